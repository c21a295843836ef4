use std::{
    collections::BTreeSet,
    io::Read,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use sprag_engine::{Archive, ArchiveHost, Archived, Duty, Error, Start, Status};
use sprag_store::{Limit, MemoryStore, Range, Store, testing::Faults};
use sprag_types::Json;
use tempfile::TempDir;

use crate::world::*;

/// Its history, and its input, outgrow the head when the input is large.
const LOOP: &str =
    "mode: stateful\nsteps: [{ for: n, in: '${range(input)}', steps: [{ call: t.do }] }]\noutput: ${range(input)}";

#[derive(Default)]
struct Outside {
    store: Mutex<MemoryStore>,
    reports: Mutex<Vec<String>>,
}

#[async_trait]
impl ArchiveHost for Outside {
    async fn open(&self) -> Result<Arc<dyn Store>, String> {
        Ok(Arc::new(self.store.lock().unwrap().clone()))
    }

    async fn report(&self, failure: &str) {
        self.reports.lock().unwrap().push(failure.into());
    }
}

struct Site {
    world: World,
    outside: Arc<Outside>,
    folder: TempDir,
}

impl Site {
    /// Passes run only when they are asked for.
    async fn new(processes: &str, configure: impl FnOnce(&mut Archive)) -> Self {
        let (outside, folder) = (Arc::<Outside>::default(), TempDir::new().unwrap());
        let mut archive = Archive {
            after: time("1 day"),
            every: time("1h"),
            history: true,
            elsewhere: false,
            data: true,
            folder: folder.path().join("archive"),
            folder_is_private: true,
            create_folder: true,
            batch: 1000.try_into().unwrap(),
            delete_on_failure: false,
            purge_after: None,
            host: outside.clone(),
        };
        configure(&mut archive);
        let mut world = World::new(processes).await;
        world.options.archive = Some(archive);
        let mut site = Self { world, outside, folder };
        site.reboot(Duty::Instances).await;
        site
    }

    async fn reboot(&mut self, duty: Duty) {
        self.world.cut_power();
        let after_crash = self.outside.store.lock().unwrap().crash();
        *self.outside.store.lock().unwrap() = after_crash;
        self.world.boot(duty).await;
    }

    async fn pass(&self) -> [u64; 3] {
        let Archived { archived, deleted, purged, .. } = self.world.archive().await.unwrap();
        [archived, deleted, purged]
    }

    fn files(&self) -> Vec<std::path::PathBuf> {
        let entries = |dir| std::fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
        entries(self.folder.path().join("archive"))
            .flat_map(|day| if day.is_dir() { entries(day).collect() } else { vec![day] })
            .collect()
    }

    /// The id on each line of each data file, sorted.
    fn lines(&self) -> Vec<String> {
        let mut text = String::new();
        for file in self.files() {
            assert!(file.to_str().unwrap().ends_with(".jsonl.gz"), "{file:?}");
            flate2::read::MultiGzDecoder::new(std::fs::File::open(file).unwrap()).read_to_string(&mut text).unwrap();
        }
        let mut ids: Vec<_> =
            text.lines().map(|line| json(line).get("id").and_then(Json::as_str).unwrap().to_owned()).collect();
        ids.sort();
        ids
    }

    /// The first bytes of the keys in the engine's store and in the other, without those of settings and versions.
    async fn tables(&self) -> [String; 2] {
        let other = self.outside.store.lock().unwrap().clone();
        [self.world.rows().await, other.scan(&Range::default(), Limit::rows(usize::MAX)).await.unwrap()].map(|rows| {
            let tables: BTreeSet<_> = rows.iter().map(|row| char::from(row.key[0])).collect();
            tables.into_iter().filter(|table| !"#VD".contains(*table)).collect()
        })
    }

    async fn repeat(&self, process: &str, id: &str, input: &str) -> Result<Json, Error> {
        let how = Start { id: Some(id.into()), wait: time("1m"), ..Start::default() };
        self.world.start(process, json(input), how).await.map(|instance| instance.output)
    }
}

#[tokio::test(start_paused = true)]
async fn an_archived_instance_reads_as_it_did_until_it_is_purged() {
    for (elsewhere, tables) in [(false, ["AEFil", ""]), (true, ["Ei", "AEFl"])] {
        let site = Site::new(LOOP, |it| (it.elsewhere, it.purge_after) = (elsewhere, Some(time("4 days")))).await;
        let world = &site.world;
        world.launch_as("p", "i", "9000").await;
        let (before, history) = (world.settled("i").await, world.items("i").await);
        let unnamed = world.start("p", json("1"), Start { wait: time("1m"), ..Start::default() }).await.unwrap().id;
        pass("23h").await;
        assert_eq!(site.pass().await, [0, 0, 0]);
        world.launch_as("p", "young", "1").await;
        pass("1h").await;
        assert_eq!(site.pass().await, [2, 0, 0]);

        assert_eq!(world.all("p").await.len(), 1);
        assert_eq!(world.settled("i").await, sprag_engine::Instance { archived: true, ..before.clone() });
        assert_eq!((world.items("i").await, world.settled(&unnamed).await.done().as_str()), (history, "[0]"));
        assert_eq!(site.repeat("p", "i", "9000").await, Ok(before.output));
        assert!(matches!(site.repeat("p", "i", "2").await, Err(Error::Refused(_))));
        assert!(matches!(world.cancel("i", &admin()).await, Err(Error::Refused(why)) if why.contains("archived")));
        pass("1 day").await;
        assert_eq!((site.pass().await, site.tables().await), ([1, 0, 0], tables.map(String::from)));

        pass("4 days").await;
        assert_eq!((site.pass().await, site.tables().await, site.files()), ([0, 0, 3], Default::default(), vec![]));
        assert!(matches!(world.instance("i", Duration::ZERO).await, Err(Error::NotFound(_))));
        assert_eq!(site.repeat("p", "i", "2").await, Ok(json("[0,1]")));
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_stays_taken_when_its_result_is_gone() {
    for (history, data) in [(false, true), (true, false), (true, true)] {
        let site = Site::new(LOOP, |it| (it.history, it.data) = (history, data)).await;
        site.world.launch_as("p", "i", "100").await;
        pass("2 days").await;
        assert_eq!(site.pass().await, if history { [1, 0, 0] } else { [0, 1, 0] });
        assert_eq!(site.files().len(), usize::from(history && data));
        site.files().into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
        assert!(matches!(site.repeat("p", "i", "100").await, Err(Error::Gone(_))));
        match site.world.instance("i", Duration::ZERO).await {
            Ok(found) => assert!(history && found.data_gone && found.status == Status::Completed),
            Err(error) => assert!(!history && matches!(error, Error::Gone(_)) && site.tables().await[0] == "Ei"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_pass_takes_more_than_a_batch_that_ended_in_one_millisecond() {
    for (batch, files) in [(1, 250), (100, 3)] {
        let site = Site::new(LOOP, |it| (it.after, it.batch) = (Duration::ZERO, batch.try_into().unwrap())).await;
        let ids = Vec::from_iter((100..350).map(|id| id.to_string()));
        futures_util::future::try_join_all(ids.iter().map(|id| site.repeat("p", id, "1"))).await.unwrap();
        assert_eq!(site.world.all("p").await.iter().map(|it| it.updated_at).collect::<BTreeSet<_>>().len(), 1);
        assert_eq!((site.pass().await, site.files().len(), site.lines()), ([250, 0, 0], files, ids));
    }
}

#[tokio::test(start_paused = true)]
async fn what_can_still_go_on_is_left_alone() {
    let processes = r#"
        steps:
          - run: booked
          - parallel: [{ steps: [{ task: { title: T, for: clerks } }] }, { steps: [{ wait: 1s }, { run: broken }] }]
        ---
        process: booked
        steps: [{ call: t.do, undo: [{ call: t.do }] }]
        ---
        process: broken
        mode: stateful
        steps: [{ raise: no }]"#;
    let mut site = Site::new(processes, |it| it.history = false).await;
    assert_eq!(site.world.run().await.status, Status::Failed);
    pass("4 days").await;
    assert_eq!(site.pass().await, [0, 0, 0]);

    site.world.options.recovery.reprocess = false;
    site.reboot(Duty::Instances).await;
    let first = site.pass().await[1];
    pass("2 days").await;
    assert_eq!((first + site.pass().await[1], site.tables().await[0].as_str()), (3, "Ei"));
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_reported_and_deletes_nothing_unless_asked_to() {
    for (delete_on_failure, elsewhere) in [(false, false), (false, true), (true, false)] {
        let site = Site::new(LOOP, |it| {
            (it.delete_on_failure, it.elsewhere, it.create_folder) = (delete_on_failure, elsewhere, elsewhere);
        })
        .await;
        let other = site.outside.store.lock().unwrap().clone();
        other.set_faults(Faults { failed_batch: 1.0, ..Faults::default() });
        site.world.launch_as("p", "i", "1").await;
        pass("2 days").await;
        let Err(Error::Failed(why)) = site.world.archive().await else { panic!("it did not fail") };
        assert!(why.contains(if elsewhere { "simulated failure" } else { "archive.create-folder" }), "{why}");
        assert_eq!(*site.outside.reports.lock().unwrap(), [why]);
        assert_eq!(site.world.all("p").await.is_empty(), delete_on_failure);

        other.set_faults(Faults::default());
        std::fs::create_dir_all(site.folder.path().join("archive")).unwrap();
        assert_eq!((site.pass().await[0], site.lines().len()), if delete_on_failure { (0, 0) } else { (1, 1) });
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_point_of_a_pass_loses_and_doubles_nothing() {
    let slow = Faults {
        sync_latency: time("2ms")..=time("9ms"),
        read_latency: Duration::ZERO..=time("1ms"),
        ..Faults::default()
    };
    for elsewhere in [false, true] {
        let mut site = Site::new(LOOP, |it| (it.elsewhere, it.batch) = (elsewhere, 3.try_into().unwrap())).await;
        let ids = Vec::from_iter((100..220).map(|id| id.to_string()));
        futures_util::future::try_join_all(ids.iter().map(|id| site.repeat("p", id, "40"))).await.unwrap();
        pass("2 days").await;
        site.world.store.set_faults(slow.clone());
        site.outside.store.lock().unwrap().set_faults(slow.clone());
        let (mut dice, mut crashes) = (fastrand::Rng::with_seed(7), 0);
        while tokio::time::timeout(Duration::from_millis(dice.u64(10..90)), site.world.archive()).await.is_err() {
            site.reboot(Duty::Instances).await;
            crashes += 1;
        }
        assert!(crashes > 30, "{crashes}");
        assert_eq!((site.lines(), site.world.all("p").await), (ids.clone(), vec![]));
        for id in &ids {
            let found = site.world.settled(id).await;
            assert_eq!((found.output.as_array().map(<[_]>::len), site.world.items(id).await.len()), (Some(40), 41));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn passes_run_by_themselves() {
    let mut site = Site::new(LOOP, |it| it.data = false).await;
    site.reboot(Duty::Everything).await;
    site.world.launch_as("p", "i", "1").await;
    assert!(!site.world.after("i", "23h").await.archived);
    assert!(site.world.after("i", "2h").await.archived);
}

#[tokio::test(start_paused = true)]
async fn nodes_that_archive_at_once_take_each_instance_once() {
    let site = Site::new(LOOP, |_| {}).await;
    let archive = site.world.options.archive.clone().map(|archive| Archive { after: Duration::ZERO, ..archive });
    let nodes: [_; 3] = World::cluster(LOOP, |options| options.archive = archive).await;
    let pause = Duration::from_millis(1)..=Duration::from_millis(3);
    nodes[0].store.set_faults(Faults { sync_latency: pause.clone(), read_latency: pause, ..Faults::default() });
    for id in 0..30 {
        let how = Start { id: Some(id.to_string().into()), wait: time("1m"), ..Start::default() };
        nodes[id % 3].start("p", json("2"), how).await.unwrap().done();
    }
    pass("1s").await;
    let passes = futures_util::future::join_all(nodes.iter().map(|node| node.archive())).await;
    assert_eq!(passes.into_iter().map(|pass| pass.unwrap().archived).sum::<u64>(), 30);
    let archived = nodes[1].instance("0", Duration::ZERO).await.unwrap();
    assert_eq!((archived.archived, archived.done()), (true, "[0,1]".into()));
    nodes[2].assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn an_id_that_a_purge_has_freed_begins_new_work() {
    let processes = "steps: [{ call: t.do, with: { tag: a } }, { start: child, with: '${input}' }]\n---\n\
                     process: child\nsteps: [{ receive: { channel: c } }]";
    let site = Site::new(processes, |it| it.purge_after = Some(time("1 day"))).await;
    site.repeat("p", "i", "1").await.unwrap();
    pass("2 days").await;
    assert_eq!(site.pass().await, [1, 0, 1]);
    site.repeat("p", "i", "2").await.unwrap();
    assert_eq!((site.world.keys("a"), site.world.all("child").await.len()), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_start_with_no_input_can_be_repeated_once_it_is_archived() {
    let site = Site::new("mode: stateful\noutput: 7", |_| {}).await;
    site.repeat("p", "i", "null").await.unwrap();
    pass("2 days").await;
    assert_eq!(site.pass().await, [1, 0, 0]);
    assert_eq!(site.repeat("p", "i", "null").await.unwrap(), json("7"));
    assert!(site.repeat("p", "i", "1").await.is_err());
}

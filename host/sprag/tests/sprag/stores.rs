//! Which store an engine opens, and when that is touched.

use std::{fs, sync::Arc, time::Duration};

use sprag::{Duty, Engine, EngineError, Error, Filter, MemoryStore, Paging, RedbStore, Store, StoreError};

use crate::support::{ECHO, Folder, PATIENCE, with_variable};

async fn read_only(project: &Folder) -> Engine {
    project.builder().duty(Duty::Nothing).open_as_stored().await.unwrap()
}

#[tokio::test]
async fn there_is_no_store_by_default() {
    let error = Engine::builder().process("echo.yaml", ECHO).open().await.unwrap_err();
    assert!(error.is_bad_input() && error.to_string().contains("has no store"), "{error}");
}

#[tokio::test]
async fn looking_creates_no_store_and_a_write_is_never_lost() {
    let project = Folder::new("");
    let engine = read_only(&project).await;
    assert_eq!(engine.instances(&Filter::default(), &Paging::default()).await.unwrap().items, []);
    assert_eq!(engine.state("stock", "pen").await.unwrap(), None);
    assert!(!engine.delete_state("stock", "pen").await.unwrap());
    engine.close(PATIENCE).await.unwrap();
    assert!(!project.path(".sprag").exists());

    let engine = read_only(&project).await;
    engine.set_state("stock", "pen", 5.into()).await.unwrap();
    engine.close(PATIENCE).await.unwrap();
    assert_eq!(project.open().await.state("stock", "pen").await.unwrap(), Some(5.into()));
}

#[tokio::test]
async fn a_store_that_appears_meanwhile_is_not_taken_for_empty() {
    let project = Folder::new("");
    let (late, early) = (read_only(&project).await, project.open().await);
    early.set_state("stock", "pen", 5.into()).await.unwrap();
    early.close(PATIENCE).await.unwrap();
    assert!(matches!(late.set_state("stock", "pen", 1.into()).await, Err(EngineError::Unavailable(_))));
    let reopened = async {
        loop {
            match late.state("stock", "pen").await {
                Ok(value) => break value,
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    assert_eq!(tokio::time::timeout(PATIENCE, reopened).await.unwrap(), Some(5.into()));
}

#[tokio::test]
async fn a_bad_project_and_a_run_that_writes_nothing_leave_the_file_as_it_was() {
    let project = Folder::new("");
    project.write("processes/echo.yaml", ECHO).open().await.close(PATIENCE).await.unwrap();
    let content = || fs::read(project.path(".sprag/store.redb")).unwrap();
    let before = content();

    let engine = project.open().await;
    assert_eq!(engine.run::<i64>("echo", &1).await.unwrap(), 1);
    engine.close(PATIENCE).await.unwrap();
    let refused = project.write("processes/bad.yaml", "process: bad").builder().open().await;
    assert!(matches!(refused, Err(Error::Project(_))));
    assert!(content() == before);
}

#[tokio::test]
async fn refuses_a_store_that_is_in_use_or_is_none() {
    let project = Folder::new("");
    let holder = project.open().await;
    let error = project.builder().open().await.unwrap_err();
    assert!(matches!(error, Error::Store(StoreError::Locked { .. })) && error.is_bad_input(), "{error}");
    holder.close(PATIENCE).await.unwrap();

    let config = "store.url = \"sprag.toml\"";
    let error = project.write("sprag.toml", config).builder().open().await.unwrap_err();
    assert!(matches!(error, Error::Store(StoreError::NotAStore { .. })), "{error}");
    assert_eq!(fs::read_to_string(project.path("sprag.toml")).unwrap(), config);
}

#[tokio::test]
async fn dropping_an_engine_loses_nothing() {
    let project = Folder::new("store.url = \"data/shop.redb\"");
    project.open().await.set_state("stock", "pen", 5.into()).await.unwrap();
    // The file is released once the runtime has dropped the engine's tasks.
    let reopened = async {
        loop {
            match project.builder().open().await {
                Err(Error::Store(StoreError::Locked { .. })) => tokio::time::sleep(Duration::from_millis(10)).await,
                other => break other.unwrap(),
            }
        }
    };
    let engine = tokio::time::timeout(PATIENCE, reopened).await.unwrap();
    assert_eq!(engine.state("stock", "pen").await.unwrap(), Some(5.into()));
    assert!(project.path("data/shop.redb").is_file());
}

#[tokio::test]
async fn the_environment_overrides_the_url() {
    if with_variable("SPRAG_STORE", "elsewhere/other.redb") {
        let project = Folder::new("store.url = \"data/shop.redb\"");
        project.open().await;
        assert!(project.path("elsewhere/other.redb").is_file() && !project.path("data").exists());
    }
}

#[tokio::test]
async fn a_database_that_cannot_be_used_is_named_without_its_password() {
    // It accepts and hangs up, as no PostgreSQL server would.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let project = Folder::new(&format!("store.url = \"PostgreSQL://me:hunter2@{address}/shop\""));
    let error = project.builder().open().await.unwrap_err();
    let expected = if cfg!(feature = "postgres") { "shop" } else { "the feature `postgres`" };
    assert!(error.is_bad_input() && error.to_string().contains(expected), "{error}");
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_has_one_engine_at_a_time() {
    let (folder, memory) = (Folder::new(""), MemoryStore::new());
    let file: Arc<dyn Store> = Arc::new(RedbStore::open(folder.path("own.redb")).unwrap());
    let stores: [[Arc<dyn Store>; 2]; 2] = [[file.clone(), file], [Arc::new(memory.clone()), Arc::new(memory)]];
    for stores in stores {
        let open = |turn: usize| Engine::builder().store(stores[turn % 2].clone()).open();
        for turn in 0..20 {
            // The last turn's engine has only been dropped.
            let engine = open(turn).await.unwrap();
            assert!(matches!(open(turn + 1).await, Err(Error::Store(StoreError::Shared))));
            assert_eq!(engine.state("b", "turn").await.unwrap(), (turn > 0).then(|| (turn as i64 - 1).into()));
            engine.set_state("b", "turn", (turn as i64).into()).await.unwrap();
        }
    }
}

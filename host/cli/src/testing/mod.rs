//! `sprag test`: each test gets an engine in memory, on a clock that skips ahead whenever nothing is running.

mod case;
mod expect;
mod mocks;
mod play;

use std::{sync::Arc, time::Duration};

use clap::Args;
use sprag::{Builder, Context, Diagnostic, Duty, Fault, Json, Project, Sandbox, SandboxOptions};
use sprag_definition::{Data, Schema, Source};
use tokio::runtime::{self, Handle};

use self::case::Case;
use crate::{
    exit::{Exit, Failure, Result},
    print, project,
    schemas::Kind,
};

/// How long one test may really take.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Test {
    /// Run only the tests with this in their name or file
    filter: Option<String>,
    /// Build the components first
    #[arg(long)]
    build: bool,
}

/// A test, and where it is written.
struct Found<'a> {
    file: &'a Source,
    data: &'a Data<'a>,
    pointer: String,
    case: Case,
}

/// What went wrong, with a JSON Pointer into the test.
type Problem = (String, String);

impl Test {
    pub async fn run(self, as_json: bool) -> Result<Exit> {
        if self.build {
            project::build().await?;
        }
        let (project, real_time) = (project::load()?, Handle::current());
        project::fetch(&project).await?;
        let running = tokio::task::spawn_blocking(move || {
            let runtime = runtime::Builder::new_current_thread().enable_all().start_paused(true).build();
            runtime.map_err(Failure::failed)?.block_on(self.run_all(&project, &real_time, as_json))
        });
        running.await.map_err(Failure::failed)?
    }

    async fn run_all(&self, project: &Project, real_time: &Handle, as_json: bool) -> Result<Exit> {
        let mut errors = Vec::new();
        let files = project.tests().into_iter().filter_map(|file| file.map_err(|error| errors.push(*error)).ok());
        let (files, schema): (Vec<_>, _) = (files.collect(), Schema::compile(&Kind::Test.schema()).ok());
        let read = |file| Data::read(file, schema.as_ref(), project.limits()).map_err(|found| errors.extend(found));
        let parsed: Vec<_> = files.iter().zip(files.iter().map(read)).collect();
        let tests = parsed.iter().filter_map(|(file, data)| Some(find(file, data.as_ref().ok()?))).flatten();
        let tests: Vec<_> = tests.filter_map(|test| test.map_err(|error| errors.push(*error)).ok()).collect();
        if !errors.is_empty() {
            return Err(project::explain(sprag::Error::Project(errors)));
        }
        let is_wanted = |test: &&Found| self.filter.as_ref().is_none_or(|it| test.title().contains(it));
        if !tests.iter().any(|test| is_wanted(&test)) {
            let which = self.filter.as_ref().map(|filter| format!(" with {filter:?} in its name")).unwrap_or_default();
            return Err(Failure::refused(format!("there is no test{which} under tests/")));
        }

        let builder = prepare(project, &tests, real_time).await?;
        let (mut results, mut failed, mut last_engine) = (Vec::new(), 0, None);
        for test in tests.iter().filter(is_wanted) {
            let (stage, deadline) = (
                play::Stage::open(&builder, &test.case, real_time).await?,
                real_time.spawn(async { tokio::time::sleep(PATIENCE).await }),
            );
            let problems = tokio::select! {
                problems = stage.play(&test.case) => problems,
                _ = deadline => vec![(String::new(), "the test is still running after a minute".into())],
            };
            // While it is there, the next engine need not load the components again.
            last_engine.replace(stage.close().await);
            let problems: Vec<_> =
                problems.into_iter().map(|(at, what)| test.data.error(&(test.pointer.clone() + &at), what)).collect();
            failed += usize::from(!problems.is_empty());
            if !as_json {
                print::text(format_args!(
                    "{} {}",
                    if problems.is_empty() { "ok    " } else { "FAILED" },
                    test.title()
                ))?;
                print::diagnostics(&problems);
            }
            results
                .push(serde_json::json!({ "name": test.title(), "passed": problems.is_empty(), "problems": problems }));
        }
        match as_json {
            true => print::json(&Json::of(&serde_json::json!({ "tests": results })).map_err(Failure::failed)?)?,
            false => print::text(format_args!("{} passed, {failed} failed", results.len() - failed))?,
        }
        Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
    }
}

impl Found<'_> {
    fn title(&self) -> String {
        format!("{}: {}", self.file.path, self.case.name.as_ref().unwrap_or(&self.case.process))
    }
}

/// The tests of one file.
fn find<'a>(file: &'a Source, data: &'a Data<'a>) -> Vec<Result<Found<'a>, Box<Diagnostic>>> {
    let read = |pointer: String, test: &Json| match test.decode("the test") {
        Ok(case) => Ok(Found { file, data, pointer, case }),
        Err(fault) => Err(data.error(&(pointer + &part_named_in(&fault.message)), fault.message).into()),
    };
    let whole = data.to_json();
    match whole.as_array() {
        Some(tests) => tests.iter().enumerate().map(|(index, test)| read(format!("/{index}"), test)).collect(),
        None => vec![read(String::new(), &whole)],
    }
}

/// The JSON Pointer for a message such as "the test does not fit at `script[0].wait`: …".
fn part_named_in(message: &str) -> String {
    let path = message.split_once(" at `").and_then(|(_, rest)| rest.split_once('`')).map_or("", |(path, _)| path);
    path.split(['.', '[', ']']).filter(|key| !key.is_empty()).flat_map(|key| ["/", key]).collect()
}

/// Checks the project, which compiles its components.
async fn prepare(project: &Project, tests: &[Found<'_>], real_time: &Handle) -> Result<Builder> {
    let cache_dir = sprag::create_data_dir(project.data_dir()).ok().map(|()| project.data_dir().join("cache"));
    let sandbox = Sandbox::new(SandboxOptions { cache_dir, ..SandboxOptions::default() }).map_err(Failure::failed)?;
    let mut builder = project::builder().sandbox(sandbox).duty(Duty::Instances);
    let checking = Arc::new(builder.clone());
    let report = real_time.spawn(async move { project::compiling(checking.check()).await }).await;
    // A service that embeds the project brings activities of its own. Those that a test mocks are taken to exist.
    let mocked = |name: &&str| tests.iter().any(|test| test.case.mocks.contains_key(*name));
    let diagnostics = report.map_err(Failure::failed)?.diagnostics;
    let unknown = diagnostics.iter().filter_map(|it| it.message.strip_prefix("unknown activity `")?.strip_suffix('`'));
    for name in unknown.filter(mocked).collect::<std::collections::BTreeSet<_>>() {
        let missing = async |_: Context, _: Json| Err::<(), _>(Fault::denied("only a service has this activity"));
        builder = builder.activity(name, missing);
    }
    Ok(builder)
}

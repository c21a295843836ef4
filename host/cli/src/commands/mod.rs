//! The commands, by topic.

mod check;
mod deploy;
mod graph;
mod instances;
mod messages;
mod node;
mod operate;
mod paging;
mod people;
mod run;
mod serve;
mod state;
mod store;
mod tokens;
mod upkeep;

use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand, builder::FalseyValueParser};
use tracing::level_filters::LevelFilter;

use crate::{
    client::{Client, Need, Request},
    exit::{Exit, Failure, Result},
    follow::Follower,
    logging, plugins, print, project, scaffold, schemas, testing,
};

const EXIT_STATUS: &str = "\
Exit status:
  0  done
  1  the instance failed or stopped, or the operation failed
  2  bad usage, project or input
  3  the instance is still waiting";

/// A durable process engine whose activities are sandboxed WebAssembly components.
#[derive(Parser)]
#[command(name = "sprag", bin_name = "sprag", version, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(flatten)]
    common: Common,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true)]
    dir: Option<PathBuf>,
    /// Use this server, with the token in SPRAG_TOKEN
    #[arg(long, global = true, value_name = "URL")]
    server: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Refuse a plugin that sprag.lock does not pin
    #[arg(long, global = true, env = "SPRAG_LOCKED", value_parser = FalseyValueParser::new())]
    locked: bool,
    /// Ask no registry, and refuse a plugin that is not cached
    #[arg(long, global = true, env = "SPRAG_OFFLINE", value_parser = FalseyValueParser::new())]
    offline: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Make a project with one plugin, one process and one test
    New(scaffold::New),
    /// Validate the project, and show each process's mode and transactions
    Check(check::Check),
    /// Draw a process, with its transactions, as Mermaid or SVG
    Graph(graph::Graph),
    /// Build the components, and check the project
    Build,
    /// Run the project's tests, in memory
    Test(testing::Test),
    /// Start an instance, and print its output
    Run(run::Run),
    /// Resume one instance, or run everything that can run
    Resume(run::Resume),
    /// Serve the HTTP API, and fire timers and triggers
    Serve(serve::Serve),
    /// Make the project's files the newest version, on a running server too
    Deploy(deploy::Deploy),
    /// List deployments, newest first
    Deployments(paging::Paging),
    /// Show an instance
    Show(operate::Which),
    /// Show what has happened to an instance, oldest first
    History(instances::History),
    /// List instances, newest first
    List(instances::List),
    /// Read and write business data
    #[command(subcommand)]
    State(state::State),
    /// Publish a message
    Send(messages::Send),
    /// List, resend and delete messages that nobody got
    DeadLetters(messages::DeadLetters),
    /// Work on tasks
    Task(people::Tasks),
    /// List and dismiss notices; for administrators, also list work items
    Inbox(people::Inbox),
    /// Get a stopped step going again
    Repair(operate::Repair),
    /// Continue a failed instance from its last checkpoint
    Reprocess(operate::Reprocess),
    /// Move an instance to the newest version
    Migrate(operate::Which),
    /// Pause an instance until it is resumed
    Suspend(operate::Which),
    /// Roll back what an instance is doing, and halt it until it is resumed
    Interrupt(operate::Which),
    /// End an instance, undoing its work
    Cancel(operate::Cancel),
    /// End an instance at once, with no undo
    Terminate(operate::Which),
    /// Find, install and publish plugins
    #[command(subcommand, alias = "plugins")]
    Plugin(plugins::Plugin),
    /// Make, list and revoke tokens for the HTTP API
    #[command(subcommand)]
    Token(tokens::Token),
    /// Show how the server stands
    Node,
    /// List the nodes that share the store, with their phases and loads
    Nodes(paging::Paging),
    /// List the calls, sessions and instances that are running now
    Activities(paging::Paging),
    /// List, block, drain and unblock queues
    #[command(alias = "queues")]
    Queue(node::Queues),
    /// Print changes as they happen
    Events(node::Events),
    /// Stop the server in good order
    SoftStop(node::SoftStop),
    /// Run an archive pass now
    Archive,
    /// Write a copy of the store, even while it is in use
    Backup(upkeep::Backup),
    /// Move the project's data to another store
    #[command(subcommand)]
    Store(store::Store),
    /// Print a JSON Schema, which gives editors completion
    Schema {
        /// The kind of file
        #[arg(ignore_case = true)]
        kind: schemas::Kind,
    },
    /// Print a script that completes commands and options in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub async fn run(self) -> Result<Exit> {
        let Self { common, command } = self;
        if let Some(dir) = &common.dir {
            let unfit = |error| Failure::refused(format!("cannot enter the folder {}: {error}", dir.display()));
            std::env::set_current_dir(dir).map_err(unfit)?;
        }
        if common.server.is_some() && matches!(command, Command::Serve(_)) {
            return Err(Failure::refused("`serve` takes its address from --listen, not from --server"));
        }
        if common.server.is_some() && matches!(command, Command::Store(_)) {
            return Err(Failure::refused("`store` opens the stores itself, and takes no --server"));
        }
        match &command {
            Command::Serve(serve) => logging::begin(LevelFilter::INFO, serve.log_format)?,
            _ => logging::begin(LevelFilter::WARN, Default::default())?,
        }
        project::get_plugins(common.locked, common.offline);
        match command {
            Command::Plugin(plugin) => plugin.run(common.json).await,
            Command::New(new) => new.run(),
            Command::Test(test) => test.run(common.json).await,
            Command::Schema { kind } => print::write(&kind.text()).map(|_| Exit::Done),
            Command::Check(check) => check.run(&common).await,
            Command::Graph(graph) => graph.run(common.json).await,
            Command::Build => check::build(&common).await,
            Command::Run(run) => run.run(&common).await,
            Command::Resume(resume) => resume.run(&common).await,
            Command::Serve(serve) => serve.run().await,
            Command::Show(which) => instances::show(&which.id, &common).await,
            Command::History(history) => history.run(&common).await,
            Command::List(list) => list.run(&common).await,
            Command::State(state) => state.run(&common).await,
            Command::Send(send) => send.run(&common).await,
            Command::DeadLetters(letters) => letters.run(&common).await,
            Command::Task(tasks) => tasks.run(&common).await,
            Command::Inbox(inbox) => inbox.run(&common).await,
            Command::Repair(repair) => repair.run(&common).await,
            Command::Reprocess(reprocess) => reprocess.run(&common).await,
            Command::Migrate(which) => which.migrate(&common).await,
            Command::Suspend(which) => which.suspend(&common).await,
            Command::Cancel(cancel) => cancel.run(&common).await,
            Command::Terminate(which) => which.terminate(&common).await,
            Command::Interrupt(which) => which.interrupt(&common).await,
            Command::Token(token) => token.run(&common).await,
            Command::Deploy(deploy) => deploy.run(&common).await,
            Command::Deployments(paging) => {
                paging.print::<sprag::Deployment>(Request::get(&["deployments"]), &common).await
            }
            Command::Nodes(paging) => paging.print::<sprag::ClusterNode>(Request::get(&["nodes"]), &common).await,
            Command::Store(store) => store.run(common.json).await,
            Command::Node => node::show(&common).await,
            Command::Activities(paging) => node::activities(paging, &common).await,
            Command::Queue(queues) => queues.run(&common).await,
            Command::Events(events) => events.run(&common).await,
            Command::SoftStop(stop) => stop.run(&common).await,
            Command::Archive => upkeep::archive(&common).await,
            Command::Backup(backup) => backup.run(&common).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "sprag", &mut script);
                print::write(&String::from_utf8_lossy(&script)).map(|_| Exit::Done)
            }
        }
    }
}

impl Common {
    /// Does a job with a client, which is closed whatever becomes of the job. Nothing runs until the job says so.
    async fn connected(&self, need: Need, job: impl AsyncFnOnce(&Client) -> Result<Exit>) -> Result<Exit> {
        let client = Client::connect(self.server.as_deref(), need).await?;
        let mut done = job(&client).await;
        if let Err(failure) = &mut done
            && failure.is(http::StatusCode::NOT_FOUND)
            && need == Need::Files
            && client.engine().is_none()
        {
            failure.message += "\nA server has the project's files as they were when it started, until `sprag deploy`.";
        }
        let closed = client.close().await;
        done.and_then(|exit| closed.map(|()| exit))
    }

    /// Does a job that needs nothing to run.
    async fn quietly(&self, job: impl AsyncFnOnce(&Client) -> Result<()>) -> Result<Exit> {
        self.simply(Need::Store, job).await
    }

    /// Does a job that makes sense only with a server.
    async fn served(&self, job: impl AsyncFnOnce(&Client) -> Result<()>) -> Result<Exit> {
        self.simply(Need::Server, job).await
    }

    async fn simply(&self, need: Need, job: impl AsyncFnOnce(&Client) -> Result<()>) -> Result<Exit> {
        self.connected(need, async |client| job(client).await.map(|()| Exit::Done)).await
    }

    /// Does a job as a server would have done it: after what fell due while nothing ran, such as an escalation.
    async fn caught_up(&self, need: Need, job: impl AsyncFnOnce(&Client) -> Result<Exit>) -> Result<Exit> {
        self.connected(need, async |client| {
            client.begin().await?;
            Follower::new(client, None).rest().await?;
            job(client).await
        })
        .await
    }
}

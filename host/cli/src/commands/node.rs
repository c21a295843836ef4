//! What concerns a running server: `node`, `soft-stop`, `queue`, `activities` and `events`.

use std::time::Duration;

use clap::{Args, Subcommand};
use sprag::{
    Event, Json, NodeInfo, Phase, QueueInfo, RunningActivity,
    units::{format_duration, parse_duration},
};

use super::{Common, paging::Paging};
use crate::{
    client::{Client, Need, Request, understand},
    exit::{Exit, Failure, Result},
    print,
};

const COMPLETIONS: [&str; 3] = ["finish-process", "finish-cycle", "finish-step"];
const DRAINS: [&str; 4] = ["all", "not-started", "not-started-no-session", "none"];

fn print_node(node: &Json, common: &Common) -> Result<()> {
    if common.json { print::json(node) } else { print::node(&understand(node)?) }
}

pub(super) async fn show(common: &Common) -> Result<Exit> {
    common.served(async |client| print_node(&client.send(&Request::get(&["node"])).await?, common)).await
}

pub(super) async fn activities(paging: Paging, common: &Common) -> Result<Exit> {
    paging.print_with::<RunningActivity>(Need::Server, Request::get(&["activities"]), common).await
}

#[derive(Args)]
pub struct SoftStop {
    /// How far running instances go on [default: as in sprag.toml]
    #[arg(long, value_name = "POLICY", value_parser = COMPLETIONS)]
    completion: Option<String>,
    /// Which queued instances are left for the next start [default: as in sprag.toml]
    #[arg(long, value_name = "POLICY", value_parser = DRAINS)]
    drain: Option<String>,
    /// When all but open sessions and at-most-once calls are interrupted [default: as in sprag.toml]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Interrupt everything now, even those
    #[arg(long)]
    force: bool,
    /// Return once the stop has begun
    #[arg(long)]
    no_wait: bool,
}

impl SoftStop {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let request = Request::post(&["node", "soft-stop"]).body(Json::object([
            ("completion", self.completion.into()),
            ("drain", self.drain.into()),
            ("timeout", self.timeout.map(format_duration).into()),
            ("force", self.force.into()),
        ]));
        common
            .served(async |client| {
                // No instance has this id, so only the node's own events come.
                let mut events = client.listen(&Request::get(&["events"]).query("instance", Some('\0'))).await?;
                let node = client.send(&request).await?;
                if self.no_wait {
                    return print_node(&node, common);
                }
                let stopped = async {
                    while let Some(event) = events.next().await? {
                        if matches!(event.to(), Ok(Event::Node { phase: Phase::Stopped })) {
                            return Ok(());
                        }
                    }
                    Err(Failure::failed("the server went away before it had stopped"))
                };
                if understand::<NodeInfo>(&node)?.phase != Phase::Stopped {
                    print::watching(stopped, async || describe_stop(client).await).await?;
                }
                if common.json {
                    print::json(&Json::object([("phase", "stopped".into())]))
                } else {
                    print::text("stopped")
                }
            })
            .await
    }
}

async fn describe_stop(client: &Client) -> String {
    let Ok(NodeInfo { phase, queues, sessions, .. }) = client.ask(&Request::get(&["node"])).await else {
        return String::new();
    };
    let busy = queues.iter().filter(|queue| queue.running + queue.waiting > 0).map(print::queue_counts);
    let sessions = (sessions > 0).then(|| format!("{sessions} open sessions"));
    Vec::from_iter([phase.to_string()].into_iter().chain(busy).chain(sessions)).join("; ")
}

#[derive(Args)]
pub struct Queues {
    #[command(subcommand)]
    action: Option<QueueAction>,
}

#[derive(Subcommand)]
enum QueueAction {
    /// List them, with their counts (the default)
    List,
    /// Have one give no more turns
    Block(WhichQueue),
    /// Halt the instances that wait in one
    Drain {
        #[command(flatten)]
        queue: WhichQueue,
        /// Which of them
        #[arg(long, value_name = "POLICY", value_parser = DRAINS, default_value = "all")]
        drain: String,
    },
    /// Have one give turns again, and put back what was drained from it
    Unblock(WhichQueue),
}

#[derive(Args)]
struct WhichQueue {
    /// The queue
    name: String,
}

impl Queues {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let post = |queue: WhichQueue, action| Request::post(&["queues", &queue.name, action]);
        let request = match self.action.unwrap_or(QueueAction::List) {
            QueueAction::List => {
                return Paging::default()
                    .print_with::<QueueInfo>(Need::Server, Request::get(&["queues"]), common)
                    .await;
            }
            QueueAction::Block(queue) => post(queue, "block"),
            QueueAction::Drain { queue, drain } => post(queue, "drain").body(Json::object([("drain", drain.into())])),
            QueueAction::Unblock(queue) => post(queue, "unblock"),
        };
        common
            .served(async |client| {
                let queue = client.send(&request).await?;
                if common.json { print::json(&queue) } else { print::text(print::queue_counts(&understand(&queue)?)) }
            })
            .await
    }
}

#[derive(Args)]
pub struct Events {
    /// Only those of this process
    #[arg(long)]
    process: Option<String>,
    /// Only those of this instance
    #[arg(long, value_name = "ID")]
    instance: Option<String>,
}

impl Events {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let request = Request::get(&["events"]).query("process", self.process).query("instance", self.instance);
        let show = |event: Json| match common.json {
            true => print::write(&(print::json_line(&event) + "\n")),
            false => print::event(&understand(&event)?),
        };
        common
            .served(async |client| {
                let mut events = client.listen(&request).await?;
                while let Some(event) = events.next().await? {
                    let is_last = matches!(event.to(), Ok(Event::Node { phase: Phase::Stopped }));
                    if !show(event)? || is_last {
                        return Ok(());
                    }
                }
                Err(Failure::failed("the server has ended the stream: it has stopped, or the token is revoked"))
            })
            .await
    }
}

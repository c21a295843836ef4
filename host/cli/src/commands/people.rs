//! `task` and `inbox`.

use clap::{Args, Subcommand};
use sprag::{InboxItem, Json, Task};

use super::{Common, operate::Patience, paging::Paging};
use crate::{
    client::{Client, Need, Request, understand},
    exit::{Exit, Result},
    input, print,
};

#[derive(Args)]
struct OnBehalf {
    /// Act for this user
    #[arg(long, global = true)]
    user: Option<String>,
    /// A group of that user's; repeat it, or use commas
    #[arg(long = "group", global = true, value_name = "GROUP", value_delimiter = ',', requires = "user")]
    groups: Vec<String>,
}

impl OnBehalf {
    fn of(&self, request: Request) -> Request {
        let groups = (!self.groups.is_empty()).then(|| self.groups.join(","));
        request.header("Sprag-User", self.user.clone()).header("Sprag-Groups", groups)
    }
}

#[derive(Args)]
pub struct Tasks {
    #[command(subcommand)]
    action: TaskAction,
    #[command(flatten)]
    on_behalf: OnBehalf,
}

#[derive(Subcommand)]
enum TaskAction {
    /// List open tasks, oldest first
    List {
        /// Only those of this instance
        #[arg(long, value_name = "ID")]
        instance: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a task, with its data and form
    Show(WhichTask),
    /// Take a task, so that nobody else can complete it
    Claim(WhichTask),
    /// Free a task that is claimed
    Release(WhichTask),
    /// Give a task to a user
    Assign {
        #[command(flatten)]
        task: WhichTask,
        /// Its new holder
        #[arg(value_name = "USER")]
        to: String,
    },
    /// Answer a task, and print its instance
    Complete {
        #[command(flatten)]
        task: WhichTask,
        /// The answer: JSON, @FILE or - [default: null]
        #[arg(long, visible_alias = "data", value_name = "JSON", allow_negative_numbers = true)]
        answer: Option<String>,
        /// Claim the instance's next task
        #[arg(long)]
        claim: bool,
        #[command(flatten)]
        patience: Patience,
    },
}

#[derive(Args)]
struct WhichTask {
    /// The task
    id: String,
}

impl Tasks {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let post = |task: &WhichTask, action| self.on_behalf.of(Request::post(&["tasks", &task.id, action]));
        let print_task = async |client: &Client, request: Request| {
            let task = client.send(&request).await?;
            if common.json { print::json(&task) } else { print::task(&understand(&task)?) }
        };
        let change = match self.action {
            TaskAction::List { instance, paging } => {
                let request = self.on_behalf.of(Request::get(&["tasks"])).query("instance", instance);
                return paging.print::<Task>(request, common).await;
            }
            TaskAction::Show(task) => {
                let request = self.on_behalf.of(Request::get(&["tasks", &task.id]));
                return common.quietly(async |client| print_task(client, request).await).await;
            }
            TaskAction::Complete { task, answer, claim, patience } => {
                let answer = input::optional_json("--answer", answer.as_deref())?.unwrap_or_default();
                let request = post(&task, "complete").flag("claim", claim).body(answer);
                return patience.wake(Need::Instances, request, common).await;
            }
            TaskAction::Claim(task) => post(&task, "claim"),
            TaskAction::Release(task) => post(&task, "release"),
            TaskAction::Assign { task, to } => post(&task, "assign").body(Json::object([("to", to.into())])),
        };
        common.caught_up(Need::Instances, async |client| print_task(client, change).await.map(|()| Exit::Done)).await
    }
}

#[derive(Args)]
pub struct Inbox {
    #[command(subcommand)]
    action: Option<InboxAction>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    on_behalf: OnBehalf,
}

#[derive(Subcommand)]
enum InboxAction {
    /// List what is in it, oldest first (the default)
    List(Paging),
    /// Take a notice out of it
    Dismiss {
        /// The notice
        id: String,
    },
}

impl Inbox {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        match self.action.unwrap_or(InboxAction::List(self.paging)) {
            InboxAction::List(paging) => {
                paging.print::<InboxItem>(self.on_behalf.of(Request::get(&["inbox"])), common).await
            }
            InboxAction::Dismiss { id } => {
                let request = self.on_behalf.of(Request::delete(&["inbox", &id]));
                common.quietly(async |client| client.send(&request).await.map(drop)).await
            }
        }
    }
}

//! What operators do to an instance. Each command prints it as it then is.

use std::time::Duration;

use clap::{Args, ValueEnum};
use sprag::{Duty, Json, Status, units::parse_duration};

use super::{Common, run::lift_hold};
use crate::{
    client::{Client, Need, Request},
    exit::{Exit, Failure, Result},
    follow::{Follower, Seen},
    input, print,
};

#[derive(Args)]
pub struct Patience {
    /// Also wait for timers that are due within this time
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    wait: Option<Duration>,
}

impl Patience {
    pub fn follower<'a>(&self, client: &'a Client) -> Follower<'a> {
        Follower::new(client, self.wait)
    }

    /// Lets an instance that has been changed go as far as it can, and prints it.
    pub(super) async fn conclude(&self, client: &Client, changed: Seen, common: &Common) -> Result<Exit> {
        let follower = self.follower(client);
        // Only the answer to the request names the task that it claimed. And the change stands whatever becomes of
        // following it, which someone who may only complete tasks cannot do.
        let followed = if changed.instance.task.is_none() { follower.follow(changed.clone()).await.ok() } else { None };
        let seen = followed.unwrap_or(changed);
        seen.print(common.json)?;
        let has_gone_wrong = matches!(seen.instance.status, Status::Failed | Status::Stopped);
        if has_gone_wrong {
            print::note("The change is made.");
            follower.advise(&seen.instance).await?;
        }
        follower.rest().await?;
        Ok(if has_gone_wrong { Exit::Failed } else { Exit::Done })
    }

    /// Sends a request that wakes an instance, and concludes.
    pub(super) async fn wake(&self, need: Need, request: Request, common: &Common) -> Result<Exit> {
        common
            .caught_up(need, async |client| {
                self.conclude(client, Seen::new(client.send(&request).await?)?, common).await
            })
            .await
    }
}

#[derive(Args)]
pub struct Which {
    /// The instance
    pub id: String,
}

/// These come before anything runs, or the instance could do the very thing that they are meant to prevent.
impl Which {
    fn request(&self, operation: &str) -> Request {
        Request::post(&["instances", &self.id, operation])
    }

    async fn apply(&self, operation: &str, client: &Client, common: &Common) -> Result<()> {
        Seen::new(client.send(&self.request(operation)).await?)?.print(common.json)
    }

    pub(super) async fn suspend(self, common: &Common) -> Result<Exit> {
        common.quietly(async |client| self.apply("suspend", client, common).await).await
    }

    pub(super) async fn interrupt(self, common: &Common) -> Result<Exit> {
        common.quietly(async |client| self.apply("interrupt", client, common).await).await
    }

    pub(super) async fn migrate(self, common: &Common) -> Result<Exit> {
        common
            .connected(Need::Files, async |client| {
                if client.engine().is_none() {
                    print::note("The newest version is the one that the server started with, or was last deployed.");
                }
                self.apply("migrate", client, common).await.map(|()| Exit::Done)
            })
            .await
    }

    pub(super) async fn terminate(self, common: &Common) -> Result<Exit> {
        common
            .connected(Need::Instances, async |client| {
                // Its children and its parent must hear of it, and nothing else may run.
                client.take_up(Duty::Asked).await?;
                self.apply("terminate", client, common).await?;
                Follower::new(client, None).rest().await.map(|()| Exit::Done)
            })
            .await
    }
}

#[derive(Args)]
pub struct Cancel {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    patience: Patience,
}

impl Cancel {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        common
            .connected(Need::Instances, async |client| {
                // Unless timers are wanted, only it and its children run.
                client.take_up(if self.patience.wait.is_none() { Duty::Asked } else { Duty::Nothing }).await?;
                client.send(&self.which.request("cancel")).await?;
                client.begin().await?;
                // With `recover = false`, an engine that begins halts whatever has work to do.
                let cancelling = lift_hold(client, &self.patience.follower(client), &self.which.id).await?;
                self.patience.conclude(client, cancelling, common).await
            })
            .await
    }
}

#[derive(Args)]
pub struct Reprocess {
    #[command(flatten)]
    which: Which,
    /// Move it to the newest version first
    #[arg(long)]
    latest: bool,
    #[command(flatten)]
    patience: Patience,
}

impl Reprocess {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let request = self.which.request("reprocess").body(Json::object([("latest", self.latest.into())]));
        self.patience.wake(Need::for_latest(self.latest), request, common).await
    }
}

#[derive(Args)]
pub struct Repair {
    #[command(flatten)]
    which: Which,
    /// How to go on
    #[arg(ignore_case = true)]
    action: Action,
    /// The step, if several are stopped
    #[arg(long)]
    step: Option<String>,
    /// The branch, as `show` numbers it, if the step is stopped in several
    #[arg(long, value_name = "NUMBER")]
    branch: Option<u64>,
    /// With retry, the step's new input: JSON, @FILE or -
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    input: Option<String>,
    /// With complete, the step's result: JSON, @FILE or -
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    result: Option<String>,
    /// Variables to assign first: a JSON object, @FILE or -
    #[arg(long, value_name = "JSON")]
    variables: Option<String>,
    /// Move the instance to the newest version first
    #[arg(long)]
    latest: bool,
    #[command(flatten)]
    patience: Patience,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    /// Run the step again
    Retry,
    /// Go on as if it had completed
    Complete,
    /// Go on without it
    Skip,
    /// Let its fault propagate after all
    Fail,
}

impl Repair {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let input = input::optional_json("--input", self.input.as_deref())?;
        if input.as_ref().is_some_and(Json::is_null) {
            return Err(Failure::refused("--input cannot be null, which means to keep the step's own: try {}"));
        }
        let variables = input::optional_json("--variables", self.variables.as_deref())?;
        let as_object = |variables: Json| {
            let unfit =
                || Failure::refused(format!("--variables is {}, not a map of names to values", variables.kind()));
            variables.as_object().cloned().ok_or_else(unfit)
        };
        let repair = sprag::Repair {
            step: self.step.map(Into::into),
            branch: self.branch,
            action: match self.action {
                Action::Retry => sprag::Action::Retry,
                Action::Complete => sprag::Action::Complete,
                Action::Skip => sprag::Action::Skip,
                Action::Fail => sprag::Action::Fail,
            },
            input,
            result: input::optional_json("--result", self.result.as_deref())?,
            variables: variables.map(as_object).transpose()?,
            latest: self.latest,
        };
        let body = Json::of(&repair).map_err(|error| Failure::refused(format!("the repair {error}")))?;
        self.patience.wake(Need::for_latest(self.latest), self.which.request("repair").body(body), common).await
    }
}

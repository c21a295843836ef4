//! `run` and `resume`.

use std::time::Duration;

use clap::Args;
use http::StatusCode;
use sprag::{Json, Name, Page, Status, Summary, units::parse_duration};

use super::Common;
use crate::{
    client::{Client, Need, Request, understand},
    exit::{Exit, Result},
    follow::{Follower, GLANCE, Seen, now},
    input, print, project,
};

#[derive(Args)]
pub struct Run {
    /// The process's name
    process: String,
    /// Its input: JSON, @FILE or - [default: null, or {} if the process refuses null]
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    input: Option<String>,
    /// An id for the instance, which makes the command safe to repeat
    #[arg(long)]
    id: Option<String>,
    /// How long to wait for it
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    wait: Duration,
    /// Build the components first
    #[arg(long)]
    build: bool,
}

impl Run {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let input = input::optional_json("--input", self.input.as_deref())?;
        if self.build {
            project::build().await?;
        }
        common
            .connected(Need::Files, async |client| {
                if self.build && client.engine().is_none() {
                    print::warning("the server goes on with its version until `sprag deploy`");
                }
                client.begin().await?;
                let follower = Follower::new(client, Some(self.wait));
                let started = Seen::new(self.start(client, input).await?)?;
                conclude(&follower, started, common).await
            })
            .await
    }

    async fn start(&self, client: &Client, input: Option<Json>) -> Result<Json> {
        // A stateless run has to be recorded if it is answered before it ends.
        let process = client.send(&Request::get(&["processes", &self.process])).await.unwrap_or_default();
        let is_stateless = process.get("mode").and_then(Json::as_str) == Some("stateless");
        let wait = if is_stateless { self.wait } else { GLANCE.min(self.wait) };
        let request = Request::post(&["processes", &self.process, "instances"]);
        let request = request.query("id", self.id.as_ref()).wait(wait).flag("past-reply", true);
        // The second is what a repeat gets, whose id was taken with `{}`.
        let is_unfit = |status| matches!(status, StatusCode::BAD_REQUEST | StatusCode::CONFLICT);
        let send = async |input| {
            let request = request.clone().body(input);
            if is_stateless { client.send_until_interrupted(&request).await } else { client.send(&request).await }
        };
        match send(input.clone().unwrap_or_default()).await {
            Err(refusal) if input.is_none() && refusal.status.is_some_and(is_unfit) => {
                send(Json::object::<Name>([])).await
            }
            answer => answer,
        }
    }
}

#[derive(Args)]
pub struct Resume {
    /// The instance, which may be suspended or halted
    id: Option<String>,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    wait: Duration,
}

impl Resume {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        common
            .connected(Need::Instances, async |client| {
                let follower = Follower::new(client, Some(self.wait));
                let Some(id) = &self.id else { return resume_all(client, &follower, common).await };
                // A mistyped id should run nothing.
                follower.look(id, Duration::ZERO).await?;
                client.begin().await?;
                conclude(&follower, lift_hold(client, &follower, id).await?, common).await
            })
            .await
    }
}

/// Resumes an instance if it is suspended or halted.
pub(super) async fn lift_hold(client: &Client, follower: &Follower<'_>, id: &str) -> Result<Seen> {
    let seen = follower.look(id, Duration::ZERO).await?;
    if !matches!(seen.instance.status, Status::Suspended | Status::Halted) {
        return Ok(seen);
    }
    match client.send(&Request::post(&["instances", id, "resume"])).await {
        // Recovery has got there first, and the instance has ended.
        Err(refusal) if refusal.is(StatusCode::CONFLICT) => follower.look(id, Duration::ZERO).await,
        answer => Seen::new(answer?),
    }
}

/// Follows an instance, and prints its result.
async fn conclude(follower: &Follower<'_>, seen: Seen, common: &Common) -> Result<Exit> {
    let Seen { instance, json } = follower.follow(seen).await?;
    if common.json {
        print::json(&json)?;
    } else if instance.replied && instance.output.is_null() {
        print::json(&instance.reply)?;
    } else if instance.status == Status::Completed {
        print::json(&instance.output)?;
    }
    follower.advise(&instance).await?;
    follower.rest().await?;
    Ok(instance.status.into())
}

/// Runs all that can run, and lists the instances that have not ended and those that have just failed or stopped.
async fn resume_all(client: &Client, follower: &Follower<'_>, common: &Common) -> Result<Exit> {
    let began = now();
    let newest = async |status: Status| {
        client.ask::<Page<Json>>(&Request::get(&["instances"]).query("status", Some(status))).await
    };
    client.begin().await?;
    follower.rest_with_timers().await?;
    while client.engine().is_none() && !follower.time_left().is_zero() {
        let Some(running) = newest(Status::Running).await?.items.pop() else { break };
        follower.look(&understand::<Summary>(&running)?.id, GLANCE).await?;
    }
    let (mut exit, mut left) = (Exit::Done, Vec::new());
    for status in Status::ALL.into_iter().filter(|status| !status.is_final()) {
        let Page { items, next } = newest(status).await?;
        if next.is_some() && !status.is_settled() {
            print::note(format_args!("More are {status} than are shown: `sprag list --status {status}` has them all."));
        }
        for item in items {
            if !status.is_settled() || understand::<Summary>(&item)?.updated_at >= began {
                exit = if exit == Exit::Failed { exit } else { status.into() };
                left.push(item);
            }
        }
    }
    if common.json || !left.is_empty() {
        let mut list = print::List::new(common.json);
        list.extend::<Summary>(&left)?;
        list.end::<Summary>(None)?;
    }
    Ok(exit)
}

//! The one way in. Every command that works on an engine is made of HTTP requests, whoever answers them.

mod events;
mod local;
mod remote;
mod request;

use std::{fmt::Display, pin::pin, time::Duration};

use axum::body::Body;
use http::StatusCode;
use http_body_util::BodyExt;
pub use request::Request;
use serde::{Deserialize, de::DeserializeOwned};
use sprag::{Completion, Drain, Duty, Engine, Json, Page, SoftStop, Status};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::{
    local::Local,
    remote::{Remote, may_get_stored_token},
};
use crate::{
    exit::{Failure, Result},
    print, project,
    record::Record,
    signals,
};

/// How long closing lets instances run on, so that one that was given no time at all still gets to its first wait.
const LAST_STEPS: Duration = Duration::from_millis(250);

/// What a command needs of the engine, if there is no server and it must open one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// A server. Without one there is nothing to ask about.
    Server,
    /// Only the store. Nothing runs, and the process files and components may be broken or gone.
    Store,
    /// Instances run too, on the versions in the store.
    Instances,
    /// The files are deployed first, and then instances run.
    Files,
    /// As `Files`, but files that are broken must not strand instances that are waiting.
    FilesIfSound,
}

impl Need {
    pub fn for_latest(latest: bool) -> Self {
        if latest { Self::Files } else { Self::Instances }
    }
}

pub struct Client {
    way: Way,
    /// Cancelled by Ctrl-C or SIGTERM.
    pub interrupted: CancellationToken,
}

enum Way {
    Remote(Remote),
    Local(Local),
}

/// What RFC 9457 calls the body of an error.
#[derive(Deserialize)]
struct Problem {
    detail: String,
}

impl Client {
    /// Reaches `server`, or else the project's running server, or else its store.
    pub async fn connect(server: Option<&str>, need: Need) -> Result<Self> {
        let token = std::env::var("SPRAG_TOKEN").ok().map(|token| token.trim().to_owned()).filter(|it| !it.is_empty());
        let (record, own) = Record::find(project::data_dir()).unzip();
        if let Some(url) = server.or(own.as_deref()) {
            let stored = || sprag_server::stored_admin_token(project::data_dir());
            let token = token.or_else(|| may_get_stored_token(url, own.as_deref()).then(stored)?);
            return Self::new(Way::Remote(Remote::new(url, token, record.filter(|_| server.is_none()))?), need);
        }
        let local = |engine| Self::new(Way::Local(Local::new(engine, token.clone())), need);
        match need {
            Need::Server => Err(Failure::failed("the project's server is not running; --server names another")),
            Need::Store | Need::Instances => local(project::open_as_stored().await?),
            _ if let Some(engine) = project::join_cluster().await? => local(engine),
            Need::Files => local(project::open().await?),
            Need::FilesIfSound => {
                // Nothing opens without `sprag.toml`, and its errors are to be shown once.
                project::load()?;
                match project::open().await {
                    Ok(engine) => local(engine),
                    Err(broken) => local(project::open_as_stored().await?)?.if_awaited(broken).await,
                }
            }
        }
    }

    fn new(way: Way, need: Need) -> Result<Self> {
        // With nothing in memory to lose and nothing to wait for, a signal may as well end the process.
        let [interrupted] = match need {
            Need::Server | Need::Store => [CancellationToken::new()],
            _ => signals::watch(["Stopping. Another Ctrl-C ends it at once."])?,
        };
        Ok(Self { way, interrupted })
    }

    /// Goes on despite broken files, if an instance is waiting.
    async fn if_awaited(self, broken: Failure) -> Result<Self> {
        let waiting = Request::get(&["instances"]).query("status", Some(Status::Waiting)).query("limit", Some(1));
        if self.ask::<Page<Json>>(&waiting).await.is_ok_and(|page| !page.items.is_empty()) {
            print::warning(format_args!("{}, so the version in the store is used", broken.message));
            return Ok(self);
        }
        self.close().await.and(Err(broken))
    }

    /// The engine, if it is in this process.
    pub fn engine(&self) -> Option<&Engine> {
        if let Way::Local(local) = &self.way { Some(&local.engine) } else { None }
    }

    /// Lets instances run, as they always do in a server.
    pub async fn begin(&self) -> Result<()> {
        self.take_up(Duty::Instances).await
    }

    /// Lets an engine in this process do this much, unless it has a duty already.
    pub async fn take_up(&self, duty: Duty) -> Result<()> {
        let Some(engine) = self.engine() else { return Ok(()) };
        engine.begin(duty).await.map_err(Failure::failed)
    }

    /// Lets what runs in this process come to rest, with the timers due within `horizon`, but not past `deadline`.
    pub async fn idle(&self, horizon: Duration, deadline: Instant) -> Result<()> {
        let Some(engine) = self.engine() else { return Ok(()) };
        let idle = tokio::time::timeout_at(deadline, engine.idle(horizon));
        self.interrupted.run_until_cancelled(idle).await.and_then(Result::ok).unwrap_or(Ok(())).map_err(Failure::failed)
    }

    /// Stores what is in memory. What is still running goes on when instances next run.
    pub async fn close(self) -> Result<()> {
        let Some(engine) = self.engine() else { return Ok(()) };
        engine.soft_stop(last_steps(LAST_STEPS));
        engine.close(LAST_STEPS).await.map_err(Failure::failed)
    }

    /// The body of the response, or `null` for none.
    pub async fn send(&self, request: &Request) -> Result<Json> {
        read(self.open(request).await?).await
    }

    /// The body of a response that is not an error, still to be read.
    pub async fn open(&self, request: &Request) -> Result<Body> {
        let response = match &self.way {
            Way::Remote(remote) => remote.send(request).await?,
            Way::Local(local) => local.send(request).await?,
        };
        let (status, body) = (response.status(), response.into_body());
        if status.is_success() {
            return Ok(body);
        }
        let Some(Problem { mut detail }) = read(body).await.ok().and_then(|body| body.to().ok()) else {
            return Err(Failure::failed(format!("the server answered {status}, and not as Sprag would")));
        };
        if status == StatusCode::UNAUTHORIZED {
            detail += "\nSet SPRAG_TOKEN to a token that the server knows.";
        }
        let failure = if status.is_client_error() { Failure::refused(detail) } else { Failure::failed(detail) };
        Err(Failure { status: Some(status), ..failure })
    }

    /// As [`Self::send`], for a request that may wait long. A signal stops an engine in this process, which answers it.
    pub async fn send_until_interrupted(&self, request: &Request) -> Result<Json> {
        let mut answer = pin!(self.send(request));
        if let Some(answer) = self.interrupted.run_until_cancelled(&mut answer).await {
            return answer;
        }
        let Some(engine) = self.engine() else { return answer.await };
        engine.soft_stop(last_steps(Duration::ZERO));
        let (answer, stopped) = tokio::join!(answer, engine.stopped());
        stopped.map_err(Failure::failed).and(answer)
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        understand(&self.send(request).await?)
    }
}

/// How a command stops its engine. Nothing could answer a session that waits, so none is waited for.
fn last_steps(timeout: Duration) -> SoftStop {
    SoftStop { completion: Completion::FinishProcess, drain: Drain::None, timeout, finish_sessions: false }
}

async fn read(body: Body) -> Result<Json> {
    let body = body.collect().await.map_err(broken)?.to_bytes();
    let body = if body.is_empty() { Ok(Json::NULL) } else { Json::parse(&String::from_utf8_lossy(&body)) };
    body.map_err(|error| Failure::failed(format!("the server's answer {error}")))
}

/// Reads what the API has answered as one of its types.
pub fn understand<T: DeserializeOwned>(answer: &Json) -> Result<T> {
    answer
        .to()
        .map_err(|error| Failure::failed(format!("the server's answer is not what this version expects: {error}")))
}

pub fn broken(error: impl Display) -> Failure {
    Failure::failed(format!("the connection to the server broke, so the outcome is unknown: {error}"))
}

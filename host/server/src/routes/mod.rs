//! Every route, and a file of handlers for each topic.

mod console;
mod deployments;
mod events;
mod instances;
mod messages;
mod node;
mod operations;
mod people;
mod queues;
mod state;
mod tokens;
mod webhooks;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{
    Router,
    extract::OriginalUri,
    handler::Handler,
    http::{Method, StatusCode, Uri},
    routing::{MethodFilter, on},
};
use serde_json::{Value, json};

use crate::{
    access::{Anyone, Caller},
    extract::{Nothing, Query},
    openapi::{Described, Document},
    response::{Problem, Reply, Result},
};

type Api = axum::extract::State<Arc<crate::Api>>;

/// How long a start waits for its result, and a completion for the next task.
const DEFAULT_WAIT: Duration = Duration::from_secs(10);

/// Each row is a method, a path, the operation's id and summary, and a handler.
macro_rules! table {
    ($routes:ident: $($method:ident $path:literal $id:ident $summary:literal $handler:path;)*) => {
        $($routes.add(Method::$method, $path, stringify!($id), $summary, $handler);)*
    };
}

fn list(routes: &mut impl Routes) {
    table! { routes:
        POST "/v1/processes/{name}/instances" startInstance "Start an instance" instances::start;
        GET "/v1/processes" listProcesses "List the newest version's processes" deployments::processes;
        GET "/v1/processes/{name}" getProcess "Get a process's mode and boundaries" deployments::process;
        GET "/v1/processes/{name}/diagram" getDiagram "Get a process laid out, with its transactions" deployments::diagram;
        GET "/v1/counts" getCounts "Count the instances that have yet to end" instances::counts;
        GET "/v1/instances" listInstances "List instances, newest first" instances::list;
        GET "/v1/instances/{id}" getInstance "Get an instance, even an archived one" instances::show;
        GET "/v1/instances/{id}/history" getHistory "List what has happened to an instance" instances::history;
        GET "/v1/instances/{id}/path" getPath "Sum up an instance's history by step" instances::path;
        POST "/v1/instances/{id}/repair" repair "Get a stopped step going again" operations::repair;
        POST "/v1/instances/{id}/reprocess" reprocess "Continue a failed instance" operations::reprocess;
        POST "/v1/instances/{id}/migrate" migrate "Move an instance to the newest version" operations::migrate;
        POST "/v1/instances/{id}/suspend" suspend "Pause an instance" operations::suspend;
        POST "/v1/instances/{id}/resume" resume "Let a suspended or halted instance go on" operations::resume;
        POST "/v1/instances/{id}/interrupt" interrupt "Roll back what it is doing, and halt it" operations::interrupt;
        POST "/v1/instances/{id}/cancel" cancel "End an instance, undoing its work" operations::cancel;
        POST "/v1/instances/{id}/terminate" terminate "End an instance at once" operations::terminate;
        POST "/v1/channels/{channel}/messages" sendMessage "Publish a message" messages::send;
        GET "/v1/dead-letters" listDeadLetters "List the messages that nobody got" messages::dead_letters;
        POST "/v1/dead-letters/{id}/resend" resendDeadLetter "Publish a dead letter again" messages::resend;
        DELETE "/v1/dead-letters/{id}" deleteDeadLetter "Delete a dead letter" messages::discard;
        GET "/v1/state" listBuckets "List the buckets that have keys" state::buckets;
        GET "/v1/state/{bucket}" listState "List a bucket's keys and values" state::list;
        GET "/v1/state/{bucket}/{*key}" getState "Get a value" state::get;
        PUT "/v1/state/{bucket}/{*key}" setState "Set a value" state::put;
        DELETE "/v1/state/{bucket}/{*key}" deleteState "Remove a key" state::delete;
        GET "/v1/tasks" listTasks "List the open tasks that the caller may see" people::tasks;
        GET "/v1/tasks/{id}" getTask "Get a task" people::task;
        POST "/v1/tasks/{id}/claim" claimTask "Take a task" people::claim;
        POST "/v1/tasks/{id}/release" releaseTask "Free a task" people::release;
        POST "/v1/tasks/{id}/assign" assignTask "Give a task to a user" people::assign;
        POST "/v1/tasks/{id}/complete" completeTask "Answer a task" people::complete;
        GET "/v1/inbox" listInbox "List the caller's notices and work items" people::inbox;
        DELETE "/v1/inbox/{id}" dismissNotice "Take a notice out of the inbox" people::dismiss;
        GET "/v1/events" streamEvents "Stream changes, as server-sent events" events::stream;
        GET "/v1/activities" listActivities "List what is under way now" queues::activities;
        GET "/v1/queues" listQueues "List the queues" queues::list;
        POST "/v1/queues/{name}/block" blockQueue "Have a queue give no more turns" queues::block;
        POST "/v1/queues/{name}/drain" drainQueue "Halt the instances that wait in a queue" queues::drain;
        POST "/v1/queues/{name}/unblock" unblockQueue "Have a queue give turns again" queues::unblock;
        GET "/v1/deployments" listDeployments "List deployments, newest first" deployments::list;
        POST "/v1/deployments" deploy "Make these processes and components the newest version" deployments::deploy;
        GET "/v1/components" listComponents "List the newest version's components, with their grants" deployments::components;
        POST "/v1/components" uploadComponent "Upload a component for a deployment" deployments::upload;
        GET "/v1/components/{digest}" getComponent "Get a component's file" deployments::component;
        GET "/v1/catalogue" searchCatalogues "Search the project's catalogues of plugins" deployments::catalogue;
        GET "/v1/me" getCaller "Get the caller's name and roles" tokens::me;
        GET "/v1/tokens" listTokens "List the tokens" tokens::list;
        POST "/v1/tokens" createToken "Make a token" tokens::create;
        DELETE "/v1/tokens/{id}" revokeToken "Revoke a token" tokens::revoke;
        GET "/v1/node" getNode "Get how the node stands" node::show;
        GET "/v1/nodes" listNodes "List the nodes that share the store" node::list;
        GET "/v1/node/trend" getTrend "Get the node's throughput, latency and faults over time" node::trend;
        GET "/v1/node/soft-stop" getSoftStop "Get the node's usual policies for a soft stop" node::soft_stop_settings;
        POST "/v1/node/soft-stop" softStop "Begin a soft stop" node::soft_stop;
        POST "/v1/archive" archive "Run an archive pass" node::archive;
        GET "/v1/backup" backup "Get a copy of the store, as a redb file" node::backup;
        GET "/v1/openapi.json" getOpenApi "Get this document" document;
        GET "/metrics" getMetrics "Get metrics for Prometheus" node::metrics;
        POST "/hooks/{name}" callWebhook "Start the process that serves a webhook" webhooks::call;
        GET "/healthz" getHealth "Find out whether the server answers" node::health;
        GET "/readyz" getReadiness "Find out whether it takes new work" node::readiness;
    }
}

/// What is made from the table: the router, and the document that describes it.
trait Routes {
    fn add<H, T: 'static, A>(&mut self, method: Method, path: &str, id: &str, summary: &str, handler: H)
    where
        H: Handler<T, Arc<crate::Api>> + Described<A>;
}

impl Routes for Router<Arc<crate::Api>> {
    fn add<H, T: 'static, A>(&mut self, method: Method, path: &str, _: &str, _: &str, handler: H)
    where
        H: Handler<T, Arc<crate::Api>> + Described<A>,
    {
        if let Ok(method) = MethodFilter::try_from(method) {
            *self = std::mem::take(self).route(path, on(method, handler));
        }
    }
}

impl Routes for Document {
    fn add<H: Described<A>, T, A>(&mut self, method: Method, path: &str, id: &str, summary: &str, _: H) {
        Document::add(self, &method, path, id, summary, H::describe);
    }
}

pub(crate) fn router() -> Router<Arc<crate::Api>> {
    let mut router = Router::new();
    list(&mut router);
    router.route("/", axum::routing::get(console::page)).method_not_allowed_fallback(wrong_method).fallback(no_route)
}

static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let mut document = Document::new();
    list(&mut document);
    document.finish()
});

async fn document(_: Caller<Anyone>, OriginalUri(uri): OriginalUri, _: Query<Nothing>) -> Result<Reply<Value>> {
    let prefix = uri.path().strip_suffix("/v1/openapi.json").filter(|prefix| !prefix.is_empty());
    let mut document = DOCUMENT.clone();
    document["servers"] = json!([{ "url": prefix.unwrap_or("/") }]);
    Ok(Reply(document))
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("{:.500} does not take {method}", uri.path()))
}

async fn no_route(uri: Uri) -> Problem {
    Problem::not_found(format!("there is no route {:.500}", uri.path()))
}

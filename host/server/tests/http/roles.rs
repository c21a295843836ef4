//! Each route with each role, and with none.

use crate::support::{Served, User};

const ADMIN: &str = "";
const CLIENT: &str = "client";
const VIEWER: &str = "viewer";
const READERS: &str = "client, viewer";
const ANYONE: &str = "anyone";
const OPEN: &str = "no token";

/// A route, its body, who besides administrators may call it, and what they get when `x` names nothing.
const ROUTES: [(&str, &str, &str, u16); 62] = [
    ("POST /v1/processes/{name}/instances", "", CLIENT, 404),
    ("GET /v1/processes", "", READERS, 200),
    ("GET /v1/processes/{name}", "", READERS, 404),
    ("GET /v1/processes/{name}/diagram", "", READERS, 404),
    ("GET /v1/counts", "", READERS, 200),
    ("GET /v1/instances", "", READERS, 200),
    ("GET /v1/instances/{id}", "", READERS, 404),
    ("GET /v1/instances/{id}/history", "", READERS, 404),
    ("GET /v1/instances/{id}/path", "", READERS, 404),
    ("POST /v1/instances/{id}/repair", r#"{"action": "skip"}"#, ADMIN, 404),
    ("POST /v1/instances/{id}/reprocess", "", ADMIN, 404),
    ("POST /v1/instances/{id}/migrate", "", ADMIN, 404),
    ("POST /v1/instances/{id}/suspend", "", ADMIN, 404),
    ("POST /v1/instances/{id}/resume", "", ADMIN, 404),
    ("POST /v1/instances/{id}/interrupt", "", ADMIN, 404),
    ("POST /v1/instances/{id}/cancel", "", ADMIN, 404),
    ("POST /v1/instances/{id}/terminate", "", ADMIN, 404),
    ("POST /v1/channels/{channel}/messages", "", CLIENT, 200),
    ("GET /v1/dead-letters", "", VIEWER, 200),
    ("POST /v1/dead-letters/{id}/resend", "", ADMIN, 404),
    ("DELETE /v1/dead-letters/{id}", "", ADMIN, 404),
    ("GET /v1/state", "", VIEWER, 200),
    ("GET /v1/state/{bucket}", "", VIEWER, 200),
    ("GET /v1/state/{bucket}/{key}", "", VIEWER, 404),
    ("PUT /v1/state/{bucket}/{key}", "1", ADMIN, 204),
    ("DELETE /v1/state/{bucket}/{key}", "", ADMIN, 204),
    ("GET /v1/tasks", "", ANYONE, 200),
    ("GET /v1/tasks/{id}", "", ANYONE, 404),
    ("POST /v1/tasks/{id}/claim", "", ANYONE, 404),
    ("POST /v1/tasks/{id}/release", "", ANYONE, 404),
    ("POST /v1/tasks/{id}/assign", r#"{"to": "ada"}"#, ANYONE, 404),
    ("POST /v1/tasks/{id}/complete", "", ANYONE, 404),
    ("GET /v1/inbox", "", ANYONE, 200),
    ("DELETE /v1/inbox/{id}", "", ANYONE, 404),
    ("GET /v1/events", "", ANYONE, 200),
    ("GET /v1/nodes", "", VIEWER, 200),
    ("GET /v1/activities", "", VIEWER, 200),
    ("GET /v1/queues", "", VIEWER, 200),
    ("POST /v1/queues/{name}/block", "", ADMIN, 404),
    ("POST /v1/queues/{name}/drain", "", ADMIN, 404),
    ("POST /v1/queues/{name}/unblock", "", ADMIN, 404),
    ("GET /v1/deployments", "", VIEWER, 200),
    ("POST /v1/deployments", r#"{"processes": {}}"#, ADMIN, 200),
    ("GET /v1/components", "", VIEWER, 200),
    ("POST /v1/components", "not a component", ADMIN, 400),
    ("GET /v1/components/{digest}", "", ADMIN, 404),
    ("GET /v1/catalogue", "", VIEWER, 200),
    ("GET /v1/me", "", ANYONE, 200),
    ("GET /v1/tokens", "", ADMIN, 200),
    ("POST /v1/tokens", r#"{"user": "ada"}"#, ADMIN, 200),
    ("DELETE /v1/tokens/{id}", "", ADMIN, 404),
    ("GET /v1/node", "", VIEWER, 200),
    ("GET /v1/node/trend", "", VIEWER, 200),
    ("GET /v1/node/soft-stop", "", VIEWER, 200),
    ("POST /v1/node/soft-stop", r#"{"drain": "or the node would stop"}"#, ADMIN, 400),
    ("POST /v1/archive", "", ADMIN, 200),
    ("GET /v1/backup", "", ADMIN, 200),
    ("GET /v1/openapi.json", "", ANYONE, 200),
    ("GET /metrics", "", VIEWER, 200),
    ("POST /hooks/{name}", "", OPEN, 404),
    ("GET /healthz", "", OPEN, 200),
    ("GET /readyz", "", OPEN, 200),
];

fn filled(route: &str) -> String {
    route.split('/').map(|part| if part.starts_with('{') { "x" } else { part }).collect::<Vec<_>>().join("/")
}

#[tokio::test]
async fn each_route_is_open_to_its_roles_alone() {
    let served = Served::new().await;
    let nobody = User::of(&served.router);
    let mut users = vec![("admin", served.admin()), ("unknown", nobody.with_token("guess")), ("unknown", nobody)];
    for role in ["admin", "client", "viewer", "delegate", "staff", "Admin"] {
        users.push((role, served.user("ada", &[role]).await));
    }
    users.push(("none", served.user("ada", &[]).await));
    users.push(("delegate", served.user("portal", &["delegate"]).await.with("Sprag-User", "ada")));
    for (role, user) in users {
        for (route, body, who, allowed) in ROUTES {
            let expected = match role {
                _ if who == OPEN => allowed,
                "unknown" => 401,
                _ if role == "admin" || who == ANYONE || who.split(", ").any(|may| may == role) => allowed,
                _ => 403,
            };
            let answer = user.open(&filled(route), body).await;
            assert_eq!(answer.status(), expected, "{route} as {role}");
            assert_eq!(answer.headers().contains_key("www-authenticate"), expected == 401);
        }
    }
}

#[tokio::test]
async fn no_route_ignores_an_unknown_parameter() {
    let served = Served::new().await;
    for (route, body, ..) in ROUTES.into_iter().filter(|(_, _, who, _)| *who != OPEN) {
        served.admin().send(&format!("{}?colour=red", filled(route)), body).await.refused(400, "`colour`");
    }
}

#[tokio::test]
async fn the_openapi_document_has_these_routes_and_no_others() {
    let document = Served::new().await.admin().ask("GET /v1/openapi.json").await.ok();
    let mut described = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            described.push((format!("{} {path}", method.to_uppercase()), operation["security"][0].is_null()));
        }
    }
    let mut routes = ROUTES.map(|(route, _, who, _)| (route.to_owned(), who == OPEN));
    described.sort();
    routes.sort();
    assert_eq!(described, routes);
    assert_eq!(document["components"]["schemas"]["Status"]["oneOf"].as_array().unwrap().len(), 9);
}

#[test]
fn the_manual_lists_these_routes_and_roles() {
    let rows = crate::manual::PAGE.lines().map(|line| line.split('|').map(|cell| cell.trim_matches([' ', '`'])));
    let rows = rows.filter_map(|mut cells| Some((cells.nth(1)?, cells.next()?)));
    let listed: Vec<_> = rows.filter(|(route, _)| route.contains(" /")).collect();
    assert_eq!(listed, ROUTES.map(|(route, _, who, _)| (route, who)));
}

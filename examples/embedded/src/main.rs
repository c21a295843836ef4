//! A service that embeds Sprag. Each tenant has an engine, with a store, tokens and an API of its own.

use std::{fs, path::Path};

use anyhow::{Context as _, Result};
use axum::{
    Json, Router,
    extract::{self, State},
    http::StatusCode,
    routing::put,
};
use serde::{Deserialize, Serialize};
use sprag::{Context, Engine, EngineError, Error, Grants, Sandbox, SandboxOptions};

/// Each tenant's name, and the bonus that it gives its regular customers, in percent.
const TENANTS: [(&str, u64); 2] = [("acme", 10), ("globex", 50)];

#[derive(Serialize, Deserialize)]
struct TopUp {
    customer: String,
    cents: u64,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    balance: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt().with_env_filter("info,sprag::span=off").init();
    let [_, ledger, data] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("usage: embedded LEDGER.wasm DATA_FOLDER");
    };
    let (app, engines) = open(Path::new(ledger), Path::new(data)).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
    println!("listening on http://{}", listener.local_addr()?);

    // The engines stop first, which answers the requests and ends the streams that the server would wait for.
    let stopping = engines.clone();
    let stopped = async move {
        drop(tokio::signal::ctrl_c().await);
        stopping.iter().for_each(|engine| engine.soft_stop(engine.soft_stop_settings()));
    };
    axum::serve(listener, app).with_graceful_shutdown(stopped).await?;
    for engine in engines {
        engine.close(engine.soft_stop_timeout()).await?;
    }
    Ok(())
}

async fn open(ledger: &Path, data: &Path) -> Result<(Router, Vec<Engine>)> {
    let ledger = fs::read(ledger).with_context(|| format!("cannot read {}", ledger.display()))?;
    // One sandbox compiles the ledger once for all tenants.
    let sandbox = Sandbox::new(SandboxOptions::default())?;
    let (mut app, mut engines) = (Router::new(), Vec::new());
    for (tenant, percent) in TENANTS {
        // A project is a folder with a sprag.toml, in which the tenant's queues or archive could be set.
        let project = data.join(tenant);
        fs::create_dir_all(&project)?;
        fs::OpenOptions::new().create(true).append(true).open(project.join("sprag.toml"))?;
        let engine = Engine::builder()
            .project(project)
            .sandbox(sandbox.clone())
            .process("top-up.yaml", include_str!("top-up.yaml"))
            .component("ledger", ledger.clone(), Grants { state: vec!["accounts".into()], ..Grants::default() })
            // The service's own code, which could as well ask its database.
            .activity("crm.bonus", move |_: Context, customer: String| async move {
                Ok(if customer == "ada" { percent } else { 0 })
            })
            .open()
            .await?;
        let routes = Router::new().route("/top-ups/{id}", put(top_up)).with_state(engine.clone());
        app = app.nest(&format!("/{tenant}"), routes.nest("/sprag", sprag_server::router(engine.clone())));
        engines.push(engine);
    }
    Ok((app, engines))
}

/// The id makes the request safe to repeat.
async fn top_up(
    State(engine): State<Engine>,
    extract::Path(id): extract::Path<String>,
    Json(top_up): Json<TopUp>,
) -> Result<Json<Receipt>, (StatusCode, String)> {
    engine.run_with_id("top-up", id, &top_up).await.map(Json).map_err(|error| {
        let status = match error {
            Error::Engine(EngineError::Refused(_) | EngineError::Gone(_)) => StatusCode::CONFLICT,
            Error::Engine(EngineError::Unavailable(_) | EngineError::Overloaded(_)) => StatusCode::SERVICE_UNAVAILABLE,
            _ if error.is_bad_input() => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, error.to_string())
    })
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, http::Request};
    use serde_json::{Value, json};
    use tower::ServiceExt;

    use super::*;

    async fn ask(app: &Router, method: &str, path: &str, token: &str, body: Value) -> Result<(u16, Value)> {
        let request = Request::builder().method(method).uri(path).header("content-type", "application/json");
        let request = request.header("authorization", format!("Bearer {token}")).body(Body::from(body.to_string()))?;
        let (head, body) = app.clone().oneshot(request).await?.into_parts();
        Ok((head.status.as_u16(), serde_json::from_slice(&axum::body::to_bytes(body, 1 << 20).await?)?))
    }

    #[tokio::test]
    async fn tenants_share_no_ids_state_or_tokens_and_a_drop_loses_nothing() -> Result<()> {
        let data = tempfile::tempdir()?;
        for _ in ["first", "after the engines were dropped"] {
            let (app, _) = open(&sprag_test_guests::ledger(), data.path()).await?;
            let token = fs::read_to_string(data.path().join("acme/.sprag/token"))?;
            let get = async |path| ask(&app, "GET", path, token.trim(), Value::Null).await;
            for (path, balance) in [("/acme/top-ups/t1", 1100), ("/globex/top-ups/t1", 1500)] {
                let answer = ask(&app, "PUT", path, "", json!({"customer": "ada", "cents": 1000})).await?;
                assert_eq!(answer, (200, json!({"balance": balance})));
            }
            assert_eq!(get("/acme/sprag/v1/state/accounts/ada").await?, (200, json!(1100)));
            assert_eq!(get("/globex/sprag/v1/state/accounts/ada").await?.0, 401);
            assert_eq!(get("/acme/sprag/v1/openapi.json").await?.1["servers"][0]["url"], "/acme/sprag");
        }
        Ok(())
    }
}

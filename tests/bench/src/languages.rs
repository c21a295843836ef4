//! A fresh call, and a cold start, in each language.

use std::{
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::json;
use sprag::{Fault, Json, Limits, Sandbox, SandboxOptions, StepInfo};
use sprag_test_guests::Language;
use sprag_types::{Activity, Call, Host, Level};

use crate::{
    Settings,
    figures::{ms, quantile, report, round, us},
    project::Project,
    server,
};

const LANGUAGES: [Language; 4] = [Language::Rust, Language::C, Language::JavaScript, Language::Python];
const SCRIPT: &str = "return { n: args.n + 1 }";

pub async fn measure(settings: &Settings) -> Result<()> {
    let (sandbox, limits) = (Sandbox::new(SandboxOptions::default())?, Arc::new(Limits::default()));
    let load =
        async |language: Language| anyhow::Ok(sandbox.load(fs::read(language.guest("steps"))?.into(), &limits).await?);
    let (input, bare) = (Json::parse(r#"{"n":1}"#)?, load(Language::Rust).await?.bare());
    let script = Json::array([SCRIPT.into(), input.clone()]);
    let mut calls = vec![("snippet".to_owned(), sandbox.javascript().await?.activity(limits.clone()), script)];
    for language in LANGUAGES {
        let step = load(language).await?.activity("steps", "step", Arc::default(), limits.clone());
        calls.push((format!("{language:?}"), step, input.clone()));
    }
    for (name, activity, input) in calls {
        // Short rounds, in turns, so that other work on the machine disturbs both alike.
        let (mut floor, mut whole) = (Vec::new(), Vec::new());
        for _ in 0..200 {
            floor.push(each(async || Ok(bare("step", r#"{"n":1}"#).await?)).await?);
            whole.push(each(async || call(&*activity, &input).await).await?);
        }
        let [floor, whole] = [floor, whole].map(|mut times| quantile(&mut times, 0.5));
        let times = round(whole.div_duration_f64(floor));
        report(
            "languages",
            &[json!({"call": name}), json!({"us": us(whole), "floor_us": us(floor), "times_floor": times})],
        );
    }

    for language in LANGUAGES {
        let wasm = fs::read(language.guest("steps"))?;
        starts(settings, &format!("{language:?}"), "call: steps.step", Some(wasm))?;
    }
    starts(settings, "snippet", &format!("snippet: {{ js: '{SCRIPT}' }}"), None)
}

async fn each(call: impl AsyncFn() -> Result<String>) -> Result<Duration> {
    const CALLS: u32 = 50;
    let began = Instant::now();
    for _ in 0..CALLS {
        ensure!(call().await? == r#"{"n":2}"#);
    }
    Ok(began.elapsed() / CALLS)
}

async fn call(activity: &dyn Activity, input: &Json) -> Result<String> {
    Ok(activity.call(Call { input: input.clone(), timeout: None, host: Arc::new(Unused) }).await?.to_string())
}

/// `sprag run`, from its start to its result, first with nothing in the compile cache.
fn starts(settings: &Settings, name: &str, step: &str, wasm: Option<Vec<u8>>) -> Result<()> {
    let project = Project::new(settings)?;
    fs::remove_dir_all(project.path().join("processes"))
        .and_then(|()| fs::create_dir(project.path().join("processes")))?;
    let process = format!("process: p\nsteps: [{{ {step}, with: {{ n: 1 }}, into: it }}]\noutput: ${{it}}");
    fs::write(project.path().join("processes/p.yaml"), process)?;
    fs::write(project.path().join("sprag.toml"), wasm.as_ref().map_or("", |_| "components.steps.source = 'it.wasm'"))?;
    fs::write(project.path().join("it.wasm"), wasm.as_deref().unwrap_or_default())?;
    let run = |_| {
        let began = Instant::now();
        server::run(&project, &["run", "p"]).map(|_| began.elapsed())
    };
    let (cold, mut warm) = (run(0)?, (0..9).map(run).collect::<Result<Vec<_>>>()?);
    let kib = wasm.map(|wasm| wasm.len() >> 10);
    report(
        "languages",
        &[json!({"run": name}), json!({"kib": kib, "cold_ms": ms(cold), "warm_ms": ms(quantile(&mut warm, 0.5))})],
    );
    Ok(())
}

/// The guests measured here never call their host.
struct Unused;

#[async_trait]
impl Host for Unused {
    fn step(&self) -> StepInfo {
        let (process, step, instance, idempotency_key) = Default::default();
        StepInfo { process, step, instance, attempt: 1, idempotency_key }
    }

    fn placeholder(&self, _: &str) -> String {
        String::new()
    }

    async fn get(&self, _: &str, _: &str) -> Result<Option<Json>, Fault> {
        Err(Fault::denied("there is no state"))
    }

    async fn set(&self, _: &str, _: &str, _: Json) -> Result<(), Fault> {
        Err(Fault::denied("there is no state"))
    }

    async fn delete(&self, _: &str, _: &str) -> Result<(), Fault> {
        Err(Fault::denied("there is no state"))
    }

    async fn scan(&self, _: &str, _: &str, _: Option<&str>, _: u32) -> Result<Vec<(String, Json)>, Fault> {
        Err(Fault::denied("there is no state"))
    }

    fn log(&self, _: Level, _: &str) {}

    fn output(&self, _: String) {}
}

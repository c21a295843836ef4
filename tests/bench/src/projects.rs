//! Checking and starting a project of a usual size, and one of ten times that.

use std::{fs, time::Instant};

use anyhow::Result;
use serde_json::json;

use crate::{
    Settings,
    figures::{ms, report},
    load::Connection,
    project::Project,
    server::{self, Server},
};

pub async fn measure(settings: &Settings) -> Result<()> {
    for (processes, components) in [(100, 10), (1000, 100)] {
        let (project, mut configuration) = (Project::new(settings)?, String::new());
        let file = fs::read(sprag_test_guests::steps())?;
        for number in 0..components {
            // A custom section of its own makes each another component.
            fs::write(project.path().join(format!("c{number}.wasm")), [&file[..], &[0, 3, 1, b'n', number]].concat())?;
            configuration += &format!("[components.c{number}]\nsource = 'c{number}.wasm'\n");
        }
        project.configure(&configuration)?;
        let process = |number: u32| {
            let step = |at| {
                format!(
                    "{{ if: '${{value.n >= 0}}', call: c{}.step, with: '${{value}}', into: value }}",
                    (number + at) % u32::from(components)
                )
            };
            let steps = Vec::from_iter((0..20).map(step)).join(", ");
            format!(
                "{{ process: p{number}, variables: {{ value: '${{input}}' }}, steps: [{steps}], output: '${{value}}' }}"
            )
        };
        project.add(Vec::from_iter((0..processes).map(process)).iter().map(String::as_str))?;

        let check = || {
            let began = Instant::now();
            server::run(&project, &["check"]).map(|_| ms(began.elapsed()))
        };
        let start = async || {
            let began = Instant::now();
            let server = Server::start(&project)?;
            Connection::open(&server).await?.expect("POST /v1/processes/p7/instances", r#"{"n":0}"#, 20).await?;
            anyhow::Ok((ms(began.elapsed()), server.pss_mib()?))
        };
        let (cold, warm, (deploying, _), (starting, pss_mib)) = (check()?, check()?, start().await?, start().await?);
        let figures = json!({
            "cold_check_ms": cold, "check_ms": warm, "first_start_ms": deploying, "start_ms": starting, "pss_mib": pss_mib
        });
        report("projects", &[json!({"processes": processes, "components": components}), figures]);
    }
    Ok(())
}

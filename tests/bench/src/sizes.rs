//! The cost of one step, as loops get longer and fan-outs wider. It should not grow.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;
use sprag::Engine;

use crate::{
    Settings,
    figures::{report, us},
    project::Project,
};

pub async fn measure(settings: &Settings) -> Result<()> {
    let long = [settings.many / 100, settings.many / 10, settings.many];
    let wide = long.map(|steps| steps / 10);
    for (process, held_bytes, lengths) in
        [("loop", 0, long), ("loop", 1 << 20, long), ("each", 0, wide), ("fan-out", 0, wide)]
    {
        let project = Project::new(settings)?;
        let engine = Engine::builder().project(project.path()).open().await?;
        for steps in lengths {
            let (input, began) = (json!({"steps": steps, "held": "x".repeat(held_bytes)}), Instant::now());
            let output: u64 = engine.run(process, &input).await?;
            ensure!(output == steps, "{process} gave {output}");
            let each = us(began.elapsed().div_f64(steps as f64));
            report(
                "loops",
                &[
                    json!({"process": process}),
                    json!({"steps": steps, "held_bytes": held_bytes}),
                    json!({"us_per_step": each}),
                ],
            );
        }
        engine.close(settings.time).await?;
    }
    Ok(())
}

//! The project that is measured, in a folder of its own.

use std::{fs, path::Path};

use anyhow::Result;
use tempfile::TempDir;

use crate::Settings;

/// `outside` is the same component as `steps`. It makes no request, but it could.
const CONFIGURATION: &str = r#"
[components.steps]
source = "steps.wasm"

[components.outside]
source = "steps.wasm"
http = ["http://127.0.0.1:9"]

[components.probe]
source = "probe.wasm"
state = ["counts"]
"#;

const PROCESSES: [&str; 8] = [
    r#"
process: echo-message
steps:
  - publish: { channel: echo, key: "${input.n}", data: "${input}" }
  - { receive: { channel: echo, key: "${input.n}" }, into: value }
output: ${value}"#,
    r#"
process: count
mode: stateful
steps: [{ call: probe.increment, with: { bucket: counts, key: "${input.key}" } }]
output: { n: "${input.n}" }"#,
    r#"
process: carry
mode: stateful
steps:
  - { call: probe.echo, with: "${input}", into: value }
  - { call: probe.echo, with: "${value}", into: value }
  - { call: probe.echo, with: "${value}", into: value }
output: { n: "${value.n}" }"#,
    r#"
process: await
steps: [{ receive: { channel: wake, key: "${input.n}" }, into: value, timeout: 30 days }]
output: ${value}"#,
    r#"
process: loop
mode: stateful
variables: { value: { n: 0 } }
steps:
  - set: { held: "${input.held + '.'}" }
  - while: ${value.n < input.steps}
    steps: [{ call: steps.step, with: "${value}", into: value }]
output: ${value.n}"#,
    r#"
process: heavy
mode: stateful
variables: { value: { n: 0 } }
steps: [{ while: "${value.n < 300}", steps: [{ call: steps.step, with: "${value}", into: value }] }]
output: { n: "${input.n + value.n}" }"#,
    r#"
process: each
mode: stateful
steps:
  - { for: n, in: "${range(input.steps)}", steps: [{ call: steps.step, with: { n: "${n}" }, into: next }], collect: "${next.n}", into: all }
output: ${all[input.steps - 1]}"#,
    r#"
process: fan-out
steps:
  - for: n
    in: ${range(input.steps)}
    concurrency: 1000000
    steps: [{ call: steps.step, with: { n: "${n}" }, into: next }]
    collect: ${next.n}
    into: all
output: ${all[input.steps - 1]}"#,
];

pub struct Project(TempDir);

impl Project {
    /// For each length, it has the processes `durable-N`, `outside-N` and `stateless-N`.
    pub fn new(settings: &Settings) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("sprag-bench-").tempdir_in(&settings.scratch)?;
        let path = folder.path();
        fs::write(path.join("sprag.toml"), CONFIGURATION)?;
        fs::copy(sprag_test_guests::steps(), path.join("steps.wasm"))?;
        fs::copy(sprag_test_guests::probe(), path.join("probe.wasm"))?;
        fs::create_dir(path.join("processes"))?;
        for (index, text) in PROCESSES.iter().enumerate() {
            fs::write(path.join(format!("processes/{index}.yaml")), text)?;
        }
        for steps in settings.steps.iter().chain(&[3]) {
            for (name, mode, component) in [
                ("durable", "stateful", "steps"),
                ("outside", "stateful", "outside"),
                ("stateless", "stateless", "steps"),
            ] {
                let call = |step| {
                    format!(
                        "  - {{ call: {component}.step, with: '${{{}}}', into: value }}\n",
                        if step == 0 { "input" } else { "value" }
                    )
                };
                let calls: String = (0..*steps).map(call).collect();
                let text = format!("process: {name}-{steps}\nmode: {mode}\nsteps:\n{calls}output: ${{value}}\n");
                fs::write(path.join(format!("processes/{name}-{steps}.yaml")), text)?;
            }
        }
        Ok(Self(folder))
    }

    pub fn add<'a>(&self, processes: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let write = |(index, text)| fs::write(self.path().join(format!("processes/more-{index}.yaml")), text);
        Ok(processes.into_iter().enumerate().try_for_each(write)?)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Adds to `sprag.toml`.
    pub fn configure(&self, more: &str) -> Result<()> {
        Ok(fs::write(self.path().join("sprag.toml"), [CONFIGURATION, more].concat())?)
    }

    pub fn store_mib(&self) -> Result<u64> {
        use std::os::unix::fs::MetadataExt;
        Ok((fs::metadata(self.path().join(".sprag/store.redb"))?.blocks() * 512) >> 20)
    }
}

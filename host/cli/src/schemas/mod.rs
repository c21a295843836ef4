//! JSON Schemas of a project's files, for editors. They are written in YAML, beside this file.

use clap::ValueEnum;
use sprag::{Json, Limits};
use sprag_definition::{Data, Source, process_schema};

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    /// A file under processes/
    Process,
    /// sprag.toml
    Config,
    /// A file under tests/
    Test,
}

impl Kind {
    pub fn schema(self) -> Json {
        let text = match self {
            Self::Process => return process_schema(),
            Self::Config => include_str!("config.yaml"),
            Self::Test => include_str!("test.yaml"),
        };
        let source = Source { path: "schema.yaml".into(), text: text.into() };
        Data::read(&source, None, &Limits::default()).map(|data| data.to_json()).unwrap_or_default()
    }

    pub fn text(self) -> String {
        format!("{:#}\n", self.schema().to::<serde_json::Value>().unwrap_or_default())
    }
}

//! `store copy`.

use std::cell::Cell;

use clap::Subcommand;
use sprag::{Copied, EngineError, Json, units::format_size};

use crate::{
    exit::{Exit, Failure, Result},
    print, project,
};

#[derive(Subcommand)]
pub enum Store {
    /// Copy all the project's data to an empty store, and verify it. Stop its nodes first
    Copy {
        /// A file, or a postgres:// URL
        #[arg(value_name = "TO", required_unless_present = "to", conflicts_with = "to")]
        target: Option<String>,
        /// The same, as an option
        #[arg(long, env = "SPRAG_COPY_TO", hide_env_values = true)]
        to: Option<String>,
        /// The store to copy [default: the project's]
        #[arg(long)]
        from: Option<String>,
    },
}

impl Store {
    pub(super) async fn run(self, as_json: bool) -> Result<Exit> {
        let (Self::Copy { target, to, from }, project) = (self, project::load()?);
        let from = project.store(from.as_deref()).await.map_err(project::explain)?;
        let to = project.store(target.or(to).as_deref()).await.map_err(project::explain)?;
        let so_far = Cell::new(Copied::default());
        let describe = async || match so_far.get() {
            Copied { rows, bytes, verified: 0, .. } => format!("Copying: {rows} rows, {}", format_size(bytes as usize)),
            Copied { rows, verified, .. } => format!("Verifying: {verified} of {rows} rows"),
        };
        let copied = print::watching(sprag::copy_store(from, to, |now| so_far.set(now)), describe).await;
        let copied = copied.map_err(|error| match error {
            EngineError::Refused(_) | EngineError::Store(_) => Failure::refused(error),
            _ => Failure::failed(error),
        })?;
        print::note("The source is as it was. To use the copy, put it in `[store] url`.");
        if as_json {
            print::json(&Json::of(&copied).map_err(Failure::failed)?)?;
        } else {
            print::text(format_args!(
                "copied and verified {} rows, {}",
                copied.rows,
                format_size(copied.bytes as usize)
            ))?;
        }
        Ok(Exit::Done)
    }
}

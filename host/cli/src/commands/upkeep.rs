//! `archive` and `backup`.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use clap::Args;
use http_body_util::BodyExt;
use sprag::{Archived, EngineError, Json, NodeInfo, units::format_size};

use super::Common;
use crate::{
    client::{Client, Request, broken, understand},
    exit::{Exit, Failure, Result},
    print::{self, Spinner},
};

/// How far the node has got with a job.
async fn progress(client: &Client, of: fn(NodeInfo) -> Option<u64>) -> u64 {
    client.ask(&Request::get(&["node"])).await.ok().and_then(of).unwrap_or(0)
}

pub(super) async fn archive(common: &Common) -> Result<Exit> {
    common
        .quietly(async |client| {
            let so_far = async || format!("Archiving: {} instances", progress(client, |node| node.archiving).await);
            let done = print::watching(client.send(&Request::post(&["archive"])), so_far).await?;
            if common.json {
                return print::json(&done);
            }
            let Archived { archived, deleted, purged, .. } = understand(&done)?;
            print::text(format_args!("archived {archived}, deleted {deleted}, purged {purged}"))
        })
        .await
}

#[derive(Args)]
pub struct Backup {
    /// The file to write, which must not exist
    file: PathBuf,
}

impl Backup {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let file = std::path::absolute(&self.file).map_err(Failure::refused)?;
        if file.symlink_metadata().is_ok() {
            return Err(Failure::refused(format!("{} exists, and a backup replaces nothing", file.display())));
        }
        common
            .quietly(async |client| {
                let bytes = match client.engine() {
                    // Through the API, it would be written twice.
                    Some(engine) => copying(client, engine.backup(&file)).await.map_err(|error| match error {
                        EngineError::Refused(why) => Failure::refused(why),
                        error => Failure::failed(error),
                    })?,
                    None => download(client, &file).await?,
                };
                let path = file.display().to_string();
                if common.json {
                    return print::json(&Json::object([("file", path.into()), ("bytes", (bytes as i64).into())]));
                }
                print::text(format_args!("{path}: {}", format_size(bytes as usize)))
            })
            .await
    }
}

async fn copying<T>(client: &Client, work: impl Future<Output = T>) -> T {
    let so_far = async || format!("Copying: {}", format_size(progress(client, |node| node.backing_up).await as usize));
    print::watching(work, so_far).await
}

/// The file appears whole and owner-only, or not at all.
async fn download(client: &Client, file: &Path) -> Result<u64> {
    let unwritable = |error: std::io::Error| {
        Failure::failed(format!("{}: its folder cannot be written to ({})", file.display(), error.kind()))
    };
    let folder = file.parent().unwrap_or(file);
    let mut draft = tempfile::Builder::new().prefix(".sprag-backup").tempfile_in(folder).map_err(unwritable)?;
    let mut body = copying(client, client.open(&Request::get(&["backup"]))).await?;
    let (spinner, mut bytes) = (Spinner::new(), 0);
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(broken)?.into_data().unwrap_or_default();
        draft.write_all(&data).map_err(unwritable)?;
        bytes += data.len();
        spinner.show(&format!("Downloading: {}", format_size(bytes)));
    }
    draft.as_file().sync_all().map_err(unwritable)?;
    draft.persist_noclobber(file).map_err(|failure| unwritable(failure.error))?;
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(unwritable)?;
    Ok(bytes as u64)
}

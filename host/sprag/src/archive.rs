//! A project's archive: its other store, and the mail when a pass fails.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::join_all;
use lettre::message::Mailbox;
use sprag_engine::{Archive, ArchiveHost};

use crate::{
    Project, Store,
    mail::Mail,
    project::ArchiveTable,
    storage::{self, Missing},
};

pub(crate) fn of(project: &Project) -> Archive {
    let table = project.config.archive.clone();
    let ArchiveTable { after, every, history, data, create_folder, batch, delete_on_failure, purge_after, .. } = table;
    let (elsewhere, folder, host) = (table.to.is_some(), project.dir().join(table.folder), Arc::new(project.clone()));
    Archive {
        after,
        every,
        history,
        elsewhere,
        data,
        folder_is_private: folder.starts_with(project.data_dir()),
        folder,
        create_folder,
        batch,
        delete_on_failure,
        purge_after,
        host,
    }
}

#[async_trait]
impl ArchiveHost for Project {
    async fn open(&self) -> Result<Arc<dyn Store>, String> {
        let to = self.config.archive.to.clone().ok_or("`archive.to` names no other store")?;
        let url = storage::url_from("SPRAG_ARCHIVE").map_err(|error| error.to_string())?.unwrap_or(to);
        // It may be in the very database that has the live tables.
        let namespace = format!("{}.archive", self.namespace());
        storage::open_at(self, url, &namespace, Missing::Defer).await.map_err(|error| error.to_string())
    }

    async fn report(&self, failure: &str) {
        let (mail, dir) = (&self.config.mail, self.dir());
        let Some(admin) = mail.admin.as_ref().filter(|_| self.config.archive.notify_on_failure) else { return };
        let subject = format!("Sprag: archiving failed in {}", dir.file_name().unwrap_or_default().display());
        let text = format!(
            "In the project {}, {failure}.\n\nThe next pass tries again, and `sprag archive` runs one now.\n",
            dir.display()
        );
        // A mail for each, as a server refuses a whole mail for one address.
        let tell = async |to: &Mailbox| {
            let notice = Mail { to: vec![to.clone()], subject: subject.clone(), text: text.clone() };
            if let Err(error) = mail.send(notice, None, Duration::from_secs(30)).await {
                tracing::error!(%error, "the administrator {to} cannot be told by mail");
            }
        };
        join_all(admin.0.iter().map(tell)).await;
    }
}

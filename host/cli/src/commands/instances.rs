//! `show`, `history` and `list`.

use clap::{Args, builder::PossibleValuesParser};
use sprag::{HistoryItem, Status, Summary};

use super::{Common, paging::Paging};
use crate::{
    client::Request,
    exit::{Exit, Result},
    follow::Seen,
};

pub(super) async fn show(id: &str, common: &Common) -> Result<Exit> {
    common
        .quietly(async |client| Seen::new(client.send(&Request::get(&["instances", id])).await?)?.print(common.json))
        .await
}

#[derive(Args)]
pub struct History {
    /// The instance
    id: String,
    #[command(flatten)]
    paging: Paging,
}

impl History {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        self.paging.print::<HistoryItem>(Request::get(&["instances", &self.id, "history"]), common).await
    }
}

#[derive(Args)]
pub struct List {
    /// Only those of this process
    #[arg(long)]
    process: Option<String>,
    /// Only those with this status
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Status::ALL.map(|it| it.to_string())))]
    status: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

impl List {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let status = self.status.map(|status| status.to_lowercase());
        let request = Request::get(&["instances"]).query("process", self.process).query("status", status);
        self.paging.print::<Summary>(request, common).await
    }
}

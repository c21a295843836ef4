//! What all commands that list have in common.

use std::num::NonZeroUsize;

use clap::Args;
use sprag::{Json, Page};

use super::Common;
use crate::{
    client::{Need, Request},
    exit::{Exit, Result},
    print::{List, Row},
};

/// The most items that the API puts on a page.
const PAGE: usize = 1000;

#[derive(Args, Default)]
pub struct Paging {
    /// The most items to print [default: all]
    #[arg(long, value_name = "COUNT")]
    limit: Option<NonZeroUsize>,
    /// Begin where an earlier --limit ended
    #[arg(long)]
    cursor: Option<String>,
}

impl Paging {
    pub(super) async fn print<T: Row>(self, request: Request, common: &Common) -> Result<Exit> {
        self.print_with::<T>(Need::Store, request, common).await
    }

    pub(super) async fn print_with<T: Row>(self, need: Need, request: Request, common: &Common) -> Result<Exit> {
        let (most, mut cursor) = (self.limit.map_or(usize::MAX, NonZeroUsize::get), self.cursor);
        common
            .simply(need, async |client| {
                let mut list = List::new(common.json);
                loop {
                    let limit = most.saturating_sub(list.count()).min(PAGE);
                    let request = request.clone().query("cursor", cursor.take()).query("limit", Some(limit));
                    let Page::<Json> { items, next } = client.ask(&request).await?;
                    if !list.extend::<T>(&items)? {
                        return Ok(());
                    }
                    if next.is_none() || list.count() >= most {
                        return list.end::<T>(next);
                    }
                    cursor = next;
                }
            })
            .await
    }
}

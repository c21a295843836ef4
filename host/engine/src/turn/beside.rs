//! Calls that do not participate. Each commits in a transaction beside the turn's, together with a row that holds
//! its receipt and result, so that a turn which runs again does not repeat it. An outside call that could owe an `undo`
//! has that row from before it begins.

use minicbor::{Decode, Encode};
use sprag_navigator::{Branch, CallRequest, Receipt, Returned};
use sprag_store::{Bytes, Limit, Txn};
use sprag_types::{Activity, Fault, Json};

use super::Turn;
use crate::{
    api::describe_state_key,
    error::Result,
    node::Work,
    rows::{self, RowKey, Table},
    serial::Serial,
};

#[derive(Encode, Decode)]
struct ReceiptRow {
    #[n(0)]
    receipt: Receipt,
    /// There is none while the call's outcome is unknown.
    #[n(1)]
    result: Option<Json>,
    /// The instance, unless a repeated start would make another that has use for the row.
    #[n(2)]
    instance: Option<Serial>,
    /// The node of a cluster that made the call.
    #[n(3)]
    node: Option<u32>,
}

/// Deletes the receipts of instances that a crash took before they had a record. Unless the node is one of a
/// cluster, nothing may be running.
pub(crate) async fn discard_orphaned_receipts(work: &mut Work<'_>) -> Result<()> {
    let mut rest = Table::Receipts.key().range();
    while let Some((key, row)) = work.node.db.scan(rest.clone(), Limit::rows(1)).await?.pop() {
        rest = rest.after(&key);
        let ReceiptRow { instance, node, .. } = rows::decode(&row)?;
        let may_run = match work.node.db.members().zip(node) {
            Some((members, node)) => members.has(node).await?,
            None => false,
        };
        if let Some(instance) = instance.filter(|_| !may_run)
            && work.txn.get(&Table::Heads.of(instance)).await?.is_none()
        {
            work.txn.delete(key);
        }
    }
    Ok(())
}

impl Turn {
    fn receipt_rows(&self) -> RowKey {
        self.origin.receipts().number(self.number)
    }

    fn receipt_row(&self, call: &CallRequest) -> Bytes {
        self.receipt_rows().raw(call.key.0).into()
    }

    fn encode_receipt(&self, receipt: &Receipt, result: Option<Json>) -> Bytes {
        let instance = Some(self.serial).filter(|serial| serial.0 == self.origin.identity.seed.0);
        let node = self.node.db.members().map(|members| members.id());
        rows::encode(&ReceiptRow { receipt: receipt.clone(), result, instance, node })
    }

    /// Makes it durable that an outside call with an `undo` is about to begin. Says whether that was news.
    pub(super) async fn note_begun(&mut self, call: &CallRequest) -> Result<bool> {
        let Some(receipt) = call.receipt.as_deref().filter(|receipt| receipt.has_undo() && !call.marked) else {
            return Ok(false);
        };
        let row = self.receipt_row(call);
        let is_news = self.node.db.get(&row).await?.is_none();
        if is_news {
            let mut txn = self.txn.beside();
            self.medium.insert(&mut txn, row.clone(), self.encode_receipt(receipt, None));
            self.mark = self.mark.max(txn.commit().await?);
            self.receipts.push((row, receipt.clone()));
        }
        self.node.db.durable(self.node.db.mark()).await?;
        Ok(is_news)
    }

    /// Takes that back, as the activity itself has said that the call did nothing.
    pub(super) async fn note_refused(&mut self, call: &CallRequest) -> Result<()> {
        let mut txn = self.txn.beside();
        txn.delete(self.receipt_row(call));
        self.mark = self.mark.max(txn.commit().await?);
        Ok(())
    }

    /// Reads what earlier runs from this checkpoint have left.
    pub(super) async fn recall_receipts(&mut self, branch: &mut Branch) -> Result<()> {
        let rows = self.node.db.scan(self.receipt_rows().range(), Limit::rows(usize::MAX)).await?;
        let made =
            rows.iter().map(|(_, row)| rows::decode(row).map(|row: ReceiptRow| (row.receipt, row.result.into())));
        let made = made.collect::<Result<Vec<_>>>()?;
        branch.recall(&made)?;
        self.receipts = rows.into_iter().zip(made).map(|((key, _), (receipt, _))| (key, receipt)).collect();
        Ok(())
    }

    /// Deletes the receipts that this checkpoint makes needless.
    pub(super) fn discard_receipts(&mut self, branch: &Branch) {
        for (key, _) in self.receipts.iter().filter(|(_, receipt)| !branch.needs(receipt)) {
            self.txn.delete(key.clone());
        }
    }

    pub(super) async fn call_beside(
        &mut self,
        call: &CallRequest,
        receipt: &Receipt,
        activity: &dyn Activity,
    ) -> Result<Returned> {
        let row = self.receipt_row(call);
        if let Some(stored) = self.node.db.get(&row).await?
            && let ReceiptRow { result: Some(result), .. } = rows::decode(&stored)?
        {
            return Ok(Ok(result).into());
        }
        let mut txn = self.txn.beside();
        loop {
            self.txn.check()?;
            let outcome;
            (txn, outcome) = self.call_in(txn, call, activity).await;
            let committed = match outcome {
                Ok((returned, _)) => {
                    self.commit_beside(&mut txn, &row, receipt, returned, activity.reaches_outside()).await
                }
                Err(error) => Err(error),
            };
            match committed {
                Err(error) if error.is_conflict() && call.session.is_some() => {
                    self.session_of(call, false).iter().for_each(|session| session.lose());
                    let lost = Fault::new(Fault::SESSION_LOST, "a conflict rolled back a call");
                    return Ok(Returned { cut_off: true, ..Err(lost).into() });
                }
                Err(error) if error.is_conflict() => txn.retry().await?,
                committed => return committed,
            }
        }
    }

    async fn commit_beside(
        &mut self,
        txn: &mut Txn,
        row: &Bytes,
        receipt: &Receipt,
        returned: Returned,
        outside: bool,
    ) -> Result<Returned> {
        if let Some(key) = self.txn.overlap(txn) {
            let key = describe_state_key(&key);
            let why = format!("it does not participate, and writes {key}, which the transaction around it uses");
            return Ok(Returned { result: Err(Fault::new("self-conflict", why)), cut_off: true, ..returned });
        }
        // One that did nothing may as well be repeated, and must not make a stateless run write.
        let result = returned.result.as_ref().ok().filter(|_| outside || txn.has_writes());
        if let Some(result) = result.cloned() {
            self.medium.put(txn, row.clone(), self.encode_receipt(receipt, Some(result)));
        }
        self.mark = self.mark.max(txn.commit().await?);
        self.receipts.extend(result.map(|_| (row.clone(), receipt.clone())));
        Ok(returned)
    }
}

//! A scan through a transaction's own changes, the overlay and the back end.
//!
//! It fetches from the back end first, and then merges under the lock, so the result is the state at one moment and
//! the transaction's read is recorded at that same moment.

use bytes::Bytes;

use super::Mark;
use super::changes::Changes;
use super::cluster::Reads;
use super::overlay::{Batch, Overlay};
use super::pipeline::Pipeline;
use super::readers::Ticket;
use crate::{Digest, Error, Limit, Range, Row};

/// A scan that begins by walking this many deleted rows notes a gap for the next.
const DELETIONS_WORTH_A_GAP: usize = 8;

/// Scans as the transaction `reader`, whose changes are `own`. Returns the rows and what they rest on.
pub async fn scan(
    pipeline: &Pipeline,
    mut reader: Option<(Ticket, &mut Reads)>,
    own: &mut Changes,
    range: Range,
    limit: Limit,
) -> Result<(Vec<(Bytes, Bytes)>, Mark), Error> {
    let range = own.gaps.skip(&range, limit.reverse).unwrap_or(range);
    let mut fetch = Fetch::begin(pipeline, &range, limit)?;
    loop {
        fetch.more().await?;
        let deciding = {
            let mut state = pipeline.live()?;
            if reader.as_ref().is_some_and(|(ticket, _)| state.readers.is_doomed(*ticket)) {
                return Err(Error::Conflict);
            }
            if limit.rows == 0 || range.is_empty() {
                return Ok(Default::default());
            }
            let Some(found) = merge(&state.overlay, own, &fetch, &range, limit) else { continue };
            // Another node can write into a gap at any time.
            if let Some(gap) =
                found.shared_gap.range(&found.covered, limit.reverse).filter(|_| pipeline.membership.is_none())
            {
                state.overlay.gaps.add(gap);
            }
            let Some((ticket, reads)) = &mut reader else { return Ok((found.rows, found.mark)) };
            state.readers.read_range(*ticket, found.covered.clone());
            match state.docket.deciding_in(&found.covered) {
                Some(batch) => batch,
                None => {
                    drop(state);
                    found.own_gap.range(&found.covered, limit.reverse).into_iter().for_each(|gap| own.gaps.add(gap));
                    if pipeline.membership.as_ref().is_some_and(|it| it.terms.is_contested_range(&range)) {
                        reads.add_range(found.covered.clone(), fetch.digest(&found.covered), fetch.queries);
                    }
                    return Ok((found.rows, found.mark));
                }
            }
        };
        pipeline.durable(deciding).await?;
        fetch = Fetch::begin(pipeline, &range, limit)?;
    }
}

/// The back end's rows so far. While it lives, the overlay keeps for it the batches that land.
struct Fetch<'a> {
    pipeline: &'a Pipeline,
    watch: u64,
    rows: Vec<Row>,
    /// What has not been fetched, unless that is nothing.
    rest: Option<Range>,
    page: Limit,
    queries: usize,
}

impl<'a> Fetch<'a> {
    fn begin(pipeline: &'a Pipeline, range: &Range, page: Limit) -> Result<Fetch<'a>, Error> {
        let watch = pipeline.serial();
        let overlay = &mut pipeline.live()?.overlay;
        overlay.watch(watch, range.clone());
        // The back end's rows in a gap are all deleted, and any written there later will be in the overlay.
        let rest = overlay.gaps.skip(range, page.reverse).unwrap_or_else(|| range.clone());
        Ok(Fetch { pipeline, watch, rows: Vec::new(), rest: (!rest.is_empty()).then_some(rest), page, queries: 0 })
    }

    fn digest(&self, covered: &Range) -> Digest {
        Digest::of(crate::range::directed(self.rows.iter().filter(|row| covered.contains(&row.key)), self.page.reverse))
    }

    async fn more(&mut self) -> Result<(), Error> {
        let Some(rest) = self.rest.take() else { return Ok(()) };
        let rows = self.pipeline.store.scan(&rest, self.page).await.map_err(|error| self.pipeline.fail(error))?;
        if self.page.is_reached(rows.len(), rows.iter().map(Row::size).sum()) {
            self.rest = rows.last().map(|last| rest.beyond(&last.key, self.page.reverse));
        }
        self.rows.extend(rows);
        self.queries += 1;
        // Each page is merged from the start again, so doubling keeps the whole linear.
        self.page.rows = self.page.rows.saturating_mul(2).max(DELETIONS_WORTH_A_GAP);
        self.page.bytes = self.page.bytes.saturating_mul(2).max(1);
        Ok(())
    }
}

impl Drop for Fetch<'_> {
    fn drop(&mut self) {
        self.pipeline.state().overlay.watches.remove(&self.watch);
    }
}

/// The deleted rows that a scan walks before its first live one.
#[derive(Default)]
struct Gap {
    deletions: usize,
    first_live: Option<Bytes>,
}

impl Gap {
    fn note(&mut self, key: &Bytes, is_live: bool) {
        match self.first_live {
            None if is_live => self.first_live = Some(key.clone()),
            None => self.deletions += 1,
            Some(_) => {}
        }
    }

    fn range(&self, covered: &Range, reverse: bool) -> Option<Range> {
        (self.deletions >= DELETIONS_WORTH_A_GAP).then(|| match &self.first_live {
            Some(key) => covered.clone().until(key, reverse),
            None => covered.clone(),
        })
    }
}

#[derive(Default)]
struct Found {
    rows: Vec<(Bytes, Bytes)>,
    covered: Range,
    mark: Mark,
    /// As this transaction sees the range.
    own_gap: Gap,
    /// As everyone else does.
    shared_gap: Gap,
}

/// One layer's version of a row.
#[derive(Clone, Copy)]
struct Seen<'a> {
    key: &'a Bytes,
    value: Option<&'a Bytes>,
    mark: Mark,
}

struct Layer<'a, 'b> {
    head: Option<Seen<'a>>,
    tail: &'b mut dyn Iterator<Item = Seen<'a>>,
}

impl<'a, 'b> Layer<'a, 'b> {
    fn new(tail: &'b mut dyn Iterator<Item = Seen<'a>>) -> Self {
        Layer { head: tail.next(), tail }
    }

    fn take(&mut self, key: &Bytes) -> Option<Seen<'a>> {
        let seen = self.head.filter(|head| head.key == key)?;
        self.head = self.tail.next();
        Some(seen)
    }
}

/// `None` if it needs more of the back end's rows.
fn merge<'a>(overlay: &'a Overlay, own: &'a Changes, fetch: &'a Fetch, range: &Range, limit: Limit) -> Option<Found> {
    let (reverse, durable) = (limit.reverse, Mark::default());
    let mut found = Found::default();
    let past_gap = overlay.gaps.skip(range, reverse).inspect(|_| found.mark = overlay.visible);
    let shared = past_gap.as_ref().unwrap_or(range);

    let batch = |batch: &'a Batch, mark| {
        shared.walk(batch, reverse).map(move |(key, row)| Seen { key, value: row.value.as_ref(), mark })
    };
    let own = range.walk(&own.rows, reverse);
    let mut own = own.map(|(key, change)| Seen { key, value: change.value.as_ref(), mark: durable });
    let held = shared.walk(&overlay.held, reverse);
    let mut held = held.map(|(key, held)| Seen { key, value: Some(&held.value), mark: held.mark });
    let mut pending = batch(&overlay.pending, overlay.visible);
    let mut flying = batch(&overlay.flying, overlay.taken);
    let mut landed = overlay.watches.get(&fetch.watch).into_iter().flat_map(|watch| batch(&watch.landed, durable));
    let stored = fetch.rows.iter().filter(|row| shared.contains(&row.key));
    let mut stored = stored.map(|row| Seen { key: &row.key, value: Some(&row.value), mark: durable });
    let mut layers =
        [&mut own as _, &mut held as _, &mut pending as _, &mut flying as _, &mut landed as _, &mut stored as _]
            .map(Layer::new);

    let mut bytes = 0;
    loop {
        let keys = layers.iter().filter_map(|layer| layer.head).map(|head| head.key);
        let next = if reverse { keys.max() } else { keys.min() };
        let [own, below @ ..] = &mut layers;
        if fetch.rest.is_some() && below.last().is_some_and(|stored| stored.head.is_none()) {
            return None;
        }
        let Some(key) = next else { return Some(Found { covered: range.clone(), ..found }) };
        let theirs = below.iter_mut().fold(None, |above, layer| above.or(layer.take(key)));
        if let Some(theirs) = theirs {
            found.mark = found.mark.max(theirs.mark);
            found.shared_gap.note(key, theirs.value.is_some());
        }
        let value = own.take(key).or(theirs).and_then(|seen| seen.value);
        found.own_gap.note(key, value.is_some());
        if let Some(value) = value {
            bytes += key.len() + value.len();
            found.rows.push((key.clone(), value.clone()));
            if limit.is_reached(found.rows.len(), bytes) {
                return Some(Found { covered: range.clone().through(key, reverse), ..found });
            }
        }
    }
}

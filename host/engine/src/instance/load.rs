//! Reading an instance from its rows.

use minicbor::Decoder;
use sprag_navigator::Heap;
use sprag_store::{Bytes, Db, Limit, Txn};
use sprag_types::Name;

use super::{Branches, Loaded, Origin, PartKind, ROOT, Record, Slot, Written, id_key};
use crate::{
    Error,
    error::Result,
    node::Node,
    rows::{self, Table, Tail},
    serial::Serial,
    wake::WaitId,
};

/// The serial of the instance with this id.
pub(crate) async fn find(txn: &mut Txn, id: &str) -> Result<Option<Serial>> {
    if id.len() > Name::MAX_BYTES {
        return Ok(None);
    }
    if let Some(serial) = Serial::parse(id)
        && let Some(row) = txn.get(&Table::Heads.of(serial)).await?
        && Head::read(&row)?.origin.identity.id == id
    {
        return Ok(Some(serial));
    }
    rows::read(txn, &id_key(id)).await
}

/// A head, with the sections that refer to the heap left encoded.
pub(crate) struct Head {
    pub origin: Origin,
    pub record: Record,
    pub values: Bytes,
    root: Bytes,
    pub(super) history: Bytes,
}

impl Head {
    pub async fn get(db: &Db, serial: Serial) -> Result<Option<Self>> {
        db.get(&Table::Heads.of(serial)).await?.map(|row| Self::read(&row)).transpose()
    }

    pub fn read(row: &Bytes) -> Result<Self> {
        let mut decoder = Decoder::new(row);
        let (origin, record): (_, Record) = (decoder.decode()?, decoder.decode()?);
        // Counting on from these would overflow, and a tick becomes the whole node's.
        if [record.tick, record.commits, record.history_len, record.last_branch].iter().any(|count| *count >= 1 << 62) {
            return Err(Error::Damaged("a stored record counts further than any instance lives".into()));
        }
        let mut section = || decoder.bytes().map(|bytes| row.slice_ref(bytes));
        Ok(Self { origin, record, values: section()?, root: section()?, history: section()? })
    }

    pub fn has_checkpoint(&self) -> bool {
        !self.root.is_empty()
    }

    pub(super) fn write(record: &Record, origin: &[u8], sections: [&[u8]; 3]) -> Vec<u8> {
        let mut row = Vec::with_capacity(origin.len() + 128 + sections.iter().map(|bytes| bytes.len()).sum::<usize>());
        row.extend_from_slice(origin);
        rows::append(&mut row, record);
        sections.into_iter().for_each(|bytes| rows::append(&mut row, &<&minicbor::bytes::ByteSlice>::from(bytes)));
        row
    }
}

impl Loaded {
    /// Its head as the archive keeps it: without a checkpoint, and with these bytes for its values.
    pub fn archived_head(&self, values: &[u8]) -> Vec<u8> {
        let history = self.written.as_ref().map_or(&[][..], |written| &written.history);
        Head::write(&self.record, &rows::encode(&*self.origin), [values, &[], history])
    }

    /// Only an instance's owner can rely on what this gives: nothing else keeps its rows still.
    pub async fn load(node: &Node, serial: Serial) -> Result<Option<Box<Self>>> {
        let Some(Head { origin, record, values, root, history }) = Head::get(&node.db, serial).await? else {
            return Ok(None);
        };
        let version = node.shared.versions.get(&node.db, record.version).await?;
        node.shared.serials.pass(record.tick);

        let (mut slots, mut objects) = (Vec::from_iter((!root.is_empty()).then(|| (ROOT, root.clone()))), Vec::new());
        for (key, row) in node.db.scan(Table::Parts.of(serial).range(), Limit::rows(usize::MAX)).await? {
            let mut key = Tail(&key);
            let number = key.number()?;
            if key.0.ends_with(&[PartKind::Branch as u8]) {
                slots.push((number, row))
            } else {
                objects.push((number, row.into()))
            }
        }
        let mut heap = Heap::of(objects);
        let (decoded_values, value_roots) = heap.decode(&values)?;
        let mut written = Written {
            origin: rows::encode(&origin).into(),
            values: values.to_vec(),
            root: root.to_vec(),
            history: history.to_vec(),
            value_roots,
            branch_roots: Default::default(),
        };
        let mut branches = Branches::default();
        for (number, row) in slots {
            let (slot, roots) = heap.decode::<Box<Slot>>(&row)?;
            if !slot.branch.fits(&version.plans) {
                return Err(Error::Damaged(format!("its checkpoint does not belong to version {}", version.id)));
            }
            // Numbers fall towards the root, so following parents ends.
            if number > record.last_branch || slot.parent.is_some_and(|parent| parent >= number) {
                return Err(Error::Damaged("its branches are out of order".into()));
            }
            written.branch_roots.insert(number, roots);
            branches.replace(number, Some(slot));
        }
        heap.finish_reading();
        if branches.len() > 0 {
            branches.wake_in_order(
                WaitId::ended(&node.db, serial).await?.into_iter().map(|wait| (wait.branch, wait.commit)),
            );
        }
        let (origin, values, mark, written) = (origin.into(), decoded_values, node.db.mark(), Some(written));
        Ok(Some(Box::new(Self {
            serial,
            origin,
            version,
            record,
            values,
            branches,
            mark,
            watchers: Vec::new(),
            reservation: None,
            is_queued: node.queues.has(serial),
            is_claimed: false,
            left_by: None,
            sessions: None,
            caller: tracing::Span::none(),
            heap,
            written,
        })))
    }
}

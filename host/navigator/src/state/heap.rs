//! Writing only what changed.
//!
//! A checkpoint is encoded whole at every commit, which is cheap because all that is large in it is an *object*:
//! an immutable row of its own, written when it is first met and referred to by number from then on. Objects are
//! recognised by their address in memory, and counted, so that a row is deleted when the last reference goes.

use std::{
    any::Any,
    collections::{BTreeMap, HashMap},
    ops::Deref,
    sync::Arc,
};

use minicbor::{Decode, Decoder, Encode, Encoder, data::Type, decode, encode};
use sprag_types::Json;

use crate::damage::NEVER_COUNTED;

/// The largest value that is written inside whatever holds it.
const INLINE_BYTES: usize = 512;

/// The objects of one instance.
#[derive(Default)]
pub struct Heap {
    objects: HashMap<u64, Object>,
    numbers: HashMap<usize, u64>,
    next_number: u64,
    bytes: usize,
    /// The references met so far in what is being encoded or decoded.
    met: Vec<u64>,
    /// Rows that were read and that nothing has referred to yet.
    unread: BTreeMap<u64, Vec<u8>>,
    unwritten: Vec<(u64, Vec<u8>)>,
    garbage: Vec<u64>,
}

struct Object {
    /// Holding it keeps its address from being used again.
    value: Arc<dyn Any + Send + Sync>,
    address: usize,
    refers_to: Vec<u64>,
    references: usize,
    bytes: usize,
}

/// The objects that one encoding refers to. They live until it is given to [`Heap::release`].
#[derive(Debug, Default)]
pub struct Roots(Vec<u64>);

impl AsMut<Self> for Heap {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Heap {
    /// A heap of these stored rows.
    pub fn of(rows: impl IntoIterator<Item = (u64, Vec<u8>)>) -> Self {
        let unread: BTreeMap<_, _> = rows.into_iter().collect();
        let next_number = unread.range(..NEVER_COUNTED).next_back().map_or(0, |(number, _)| number + 1);
        Self { unread, next_number, ..Self::default() }
    }

    /// Appends the encoding of `value` to `out`. Objects that are new wait in [`Heap::take_unwritten`].
    pub fn encode(&mut self, value: &impl Encode<Self>, out: &mut Vec<u8>) -> Roots {
        // Writing to a vector cannot fail.
        Roots(self.referring(|heap| drop(minicbor::encode_with(value, out, heap))).1)
    }

    /// Reads what [`Heap::encode`] wrote.
    pub fn decode<T: for<'b> Decode<'b, Self>>(&mut self, bytes: &[u8]) -> Result<(T, Roots), decode::Error> {
        let (value, roots) = self.referring(|heap| minicbor::decode_with(bytes, heap));
        Ok((value?, Roots(roots)))
    }

    /// Says that all stored encodings have been read, so that any other row is garbage.
    pub fn finish_reading(&mut self) {
        self.garbage.extend(std::mem::take(&mut self.unread).into_keys());
    }

    /// Lets go of an encoding that is no longer stored, or never was.
    pub fn release(&mut self, Roots(mut numbers): Roots) {
        while let Some(number) = numbers.pop() {
            let Some(object) = self.objects.get_mut(&number) else { continue };
            object.references -= 1;
            if object.references == 0 {
                numbers.append(&mut object.refers_to);
                self.bytes -= object.bytes;
                self.numbers.remove(&object.address);
                self.objects.remove(&number);
                self.garbage.push(number);
            }
        }
    }

    /// The size of its objects as rows.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The rows to write.
    pub fn take_unwritten(&mut self) -> Vec<(u64, Vec<u8>)> {
        std::mem::take(&mut self.unwritten)
    }

    /// The rows to delete. They stay listed until [`Heap::clear_garbage`], as a commit can fail.
    pub fn garbage(&self) -> &[u64] {
        &self.garbage
    }

    /// The rows that would be garbage if nothing were left but plain values with these roots.
    pub fn all_but(&self, Roots(kept): &Roots) -> impl Iterator<Item = u64> {
        self.objects.keys().copied().filter(|number| !kept.contains(number))
    }

    /// Says that the rows of [`Heap::garbage`] are gone.
    pub fn clear_garbage(&mut self) {
        self.garbage.clear();
    }

    /// Runs `work`, and counts and returns the references that it meets.
    fn referring<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<u64>) {
        let outer = std::mem::take(&mut self.met);
        let result = work(self);
        let met = std::mem::replace(&mut self.met, outer);
        for number in &met {
            self.objects.entry(*number).and_modify(|object| object.references += 1);
        }
        (result, met)
    }

    fn add(
        &mut self,
        number: u64,
        address: usize,
        value: Arc<dyn Any + Send + Sync>,
        refers_to: Vec<u64>,
        bytes: usize,
    ) {
        self.bytes += bytes;
        self.numbers.insert(address, number);
        self.objects.insert(number, Object { value, address, refers_to, references: 0, bytes });
    }

    pub(super) fn knows(&self, address: usize) -> bool {
        self.numbers.contains_key(&address)
    }

    /// The number of the object at `address`, which is made from `value` if it is new.
    pub(super) fn keep<T>(&mut self, address: usize, value: impl FnOnce() -> Arc<T>) -> u64
    where
        T: Encode<Self> + Send + Sync + 'static,
    {
        if let Some(number) = self.numbers.get(&address) {
            return *number;
        }
        let (value, mut row) = (value(), Vec::new());
        let Roots(refers_to) = self.encode(&*value, &mut row);
        let number = self.next_number;
        self.next_number += 1;
        self.add(number, address, value, refers_to, row.len());
        self.unwritten.push((number, row));
        number
    }

    pub(super) fn unread_row(&self, number: u64) -> Option<&[u8]> {
        self.unread.get(&number).map(Vec::as_slice)
    }

    pub(super) fn fetch<T>(&mut self, number: u64, address: fn(&Arc<T>) -> usize) -> Result<Arc<T>, decode::Error>
    where
        T: for<'b> Decode<'b, Self> + Send + Sync + 'static,
    {
        if let Some(row) = self.unread.remove(&number) {
            let (value, Roots(refers_to)) = self.decode::<T>(&row)?;
            let value = Arc::new(value);
            self.add(number, address(&value), value, refers_to, row.len());
        }
        let found = self.objects.get(&number).and_then(|object| object.value.clone().downcast().ok());
        found.ok_or_else(|| decode::Error::message(format_args!("object {number} is missing")))
    }

    fn refer(&mut self, number: u64) -> u64 {
        self.met.push(number);
        number
    }
}

/// A value in a checkpoint: an object if it is large.
#[derive(Clone, Debug, Default)]
pub struct Value(pub Json);

impl<C: AsMut<Heap>> Encode<C> for Value {
    fn encode<W: encode::Write>(&self, e: &mut Encoder<W>, heap: &mut C) -> Result<(), encode::Error<W::Error>> {
        let heap = heap.as_mut();
        match self.0.identity().filter(|_| self.0.size() > INLINE_BYTES) {
            Some(address) => {
                let number = heap.keep(address, || Arc::new(self.0.clone()));
                e.u64(heap.refer(number))?.ok()
            }
            None => self.0.encode(e, heap),
        }
    }
}

impl<C: AsMut<Heap>> Decode<'_, C> for Value {
    fn decode(d: &mut Decoder<'_>, heap: &mut C) -> Result<Self, decode::Error> {
        if d.datatype()? == Type::String {
            return d.decode().map(Self);
        }
        let heap = heap.as_mut();
        let number = heap.refer(d.u64()?);
        let value = heap.fetch::<Json>(number, |value| value.identity().unwrap_or_default())?;
        Ok(Self(Json::clone(&value)))
    }
}

/// Anything else that is always an object.
#[derive(Debug)]
pub(crate) struct Shared<T>(pub(super) Arc<T>);

pub(super) fn address_of<T>(value: &Arc<T>) -> usize {
    Arc::as_ptr(value).addr()
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<C: AsMut<Heap>, T: Encode<Heap> + Send + Sync + 'static> Encode<C> for Shared<T> {
    fn encode<W: encode::Write>(&self, e: &mut Encoder<W>, heap: &mut C) -> Result<(), encode::Error<W::Error>> {
        let heap = heap.as_mut();
        let number = heap.keep(address_of(&self.0), || self.0.clone());
        e.u64(heap.refer(number))?.ok()
    }
}

impl<C: AsMut<Heap>, T: for<'b> Decode<'b, Heap> + Send + Sync + 'static> Decode<'_, C> for Shared<T> {
    fn decode(d: &mut Decoder<'_>, heap: &mut C) -> Result<Self, decode::Error> {
        let heap = heap.as_mut();
        let number = heap.refer(d.u64()?);
        heap.fetch(number, address_of).map(Self)
    }
}

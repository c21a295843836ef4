//! A list that grows at one end, for what a long loop piles up.

use std::sync::Arc;

use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};

use super::heap::{Heap, Shared, address_of};

/// Each item is an object, so cloning the list or storing it again costs nothing for the items already there.
/// It can be very long, so nothing here recurses.
#[derive(Debug)]
pub(crate) struct Chain<T>(Option<Shared<Link<T>>>);

#[derive(Debug)]
struct Link<T> {
    rest: Chain<T>,
    item: T,
    len: u64,
}

impl<T> Chain<T> {
    pub(crate) fn len(&self) -> u64 {
        self.0.as_ref().map_or(0, |link| link.len)
    }

    pub(crate) fn push(&mut self, item: T) {
        let rest = std::mem::take(self);
        self.0 = Some(Link { len: rest.len() + 1, rest, item }.into());
    }

    pub(crate) fn last(&self) -> Option<&T> {
        self.0.as_ref().map(|link| &link.item)
    }

    pub(crate) fn drop_last(&mut self) {
        if let Some(link) = self.0.take() {
            *self = link.rest.clone();
        }
    }

    pub(crate) fn newest_first(&self) -> impl Iterator<Item = &T> {
        self.links().map(|link| &link.item)
    }

    fn links(&self) -> impl Iterator<Item = &Shared<Link<T>>> {
        std::iter::successors(self.0.as_ref(), |link| link.rest.0.as_ref())
    }
}

impl<T: Clone> Chain<T> {
    /// Takes all but the first `len` items, oldest first.
    pub(crate) fn split_off(&mut self, len: u64) -> Vec<T> {
        let mut items = Vec::new();
        while self.len() > len {
            items.extend(self.last().cloned());
            self.drop_last();
        }
        items.reverse();
        items
    }

    pub(crate) fn to_vec(&self) -> Vec<T> {
        self.clone().split_off(0)
    }
}

impl<T> Extend<T> for Chain<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl<T> FromIterator<T> for Chain<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut chain = Self::default();
        chain.extend(items);
        chain
    }
}

impl<T> Default for Chain<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for Chain<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Drop for Chain<T> {
    fn drop(&mut self) {
        while let Some(mut link) = self.0.take().and_then(|link| Arc::into_inner(link.0)) {
            self.0 = link.rest.0.take();
        }
    }
}

/// A link's row begins with the number of the link before it.
impl<T: Encode<Heap> + Send + Sync + 'static> Encode<Heap> for Link<T> {
    fn encode<W: encode::Write>(&self, e: &mut Encoder<W>, heap: &mut Heap) -> Result<(), encode::Error<W::Error>> {
        e.encode_with(&self.rest.0, heap)?.encode_with(&self.item, heap)?.ok()
    }
}

impl<T: for<'b> Decode<'b, Heap> + Send + Sync + 'static> Decode<'_, Heap> for Link<T> {
    fn decode(d: &mut Decoder<'_>, heap: &mut Heap) -> Result<Self, decode::Error> {
        let rest = Chain(d.decode_with(heap)?);
        Ok(Self { len: rest.len() + 1, rest, item: d.decode_with(heap)? })
    }
}

impl<C: AsMut<Heap>, T: Encode<Heap> + Send + Sync + 'static> Encode<C> for Chain<T> {
    fn encode<W: encode::Write>(&self, e: &mut Encoder<W>, heap: &mut C) -> Result<(), encode::Error<W::Error>> {
        let heap = heap.as_mut();
        let new: Vec<_> = self.links().take_while(|link| !heap.knows(address_of(&link.0))).collect();
        for link in new.into_iter().rev() {
            heap.keep(address_of(&link.0), || link.0.clone());
        }
        self.0.encode(e, heap)
    }
}

impl<C: AsMut<Heap>, T: for<'b> Decode<'b, Heap> + Send + Sync + 'static> Decode<'_, C> for Chain<T> {
    fn decode(d: &mut Decoder<'_>, heap: &mut C) -> Result<Self, decode::Error> {
        let heap = heap.as_mut();
        let mut unread = Vec::new();
        let mut next: Option<u64> = d.probe().decode()?;
        while let Some((number, row)) = next.and_then(|number| Some((number, heap.unread_row(number)?))) {
            unread.push(number);
            // Numbers only ever fall, so damaged rows cannot make this go round.
            next = minicbor::decode::<Option<u64>>(row)?.filter(|earlier| *earlier < number);
        }
        for number in unread.into_iter().rev() {
            heap.fetch::<Link<T>>(number, address_of)?;
        }
        d.decode_with(heap).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use sprag_types::Json;

    use super::{super::Value, *};

    #[test]
    fn a_long_chain_is_written_once_read_back_and_freed() {
        let large = Value(Json::from("x".repeat(10_000)));
        let (mut heap, mut rows, mut chain) = (Heap::default(), BTreeMap::new(), Chain::default());
        chain.extend((0..100_000).map(|_| large.clone()));
        let first = heap.encode(&chain, &mut Vec::new());
        rows.extend(heap.take_unwritten());
        assert_eq!(rows.len(), 100_001, "a row for each link, and one for the value that they share");

        chain.push(Value(7.into()));
        let mut bytes = Vec::new();
        let second = heap.encode(&chain, &mut bytes);
        heap.release(first);
        let added = heap.take_unwritten();
        assert_eq!((added.len(), heap.garbage().len()), (1, 0));
        rows.extend(added);

        let mut reread = Heap::of(rows.clone().into_iter().chain([(900_000, vec![0])]));
        let (read, _) = reread.decode::<Chain<Value>>(&bytes).unwrap();
        reread.finish_reading();
        assert_eq!((read.len(), &read.last().unwrap().0), (100_001, &7.into()));
        assert_eq!(reread.garbage(), [900_000]);

        heap.release(second);
        assert_eq!(heap.garbage().len(), rows.len());
    }
}

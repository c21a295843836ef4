use std::{collections::BTreeMap, sync::Arc};

use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use sprag_types::{Json, Name};

use super::{Heap, Value};

/// Named values, copied on write, so that a snapshot costs nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vars(Option<Arc<Vec<Var>>>);

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
struct Var {
    #[n(0)]
    name: Name,
    #[n(1)]
    value: Value,
    /// Whether it was set since [`Vars::inherited`], and so has to be handed back.
    #[n(2)]
    assigned: bool,
}

impl Vars {
    fn list(&self) -> &[Var] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn list_mut(&mut self) -> &mut Vec<Var> {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.list().binary_search_by(|var| var.name.as_str().cmp(name))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Json> {
        Some(&self.list()[self.find(name).ok()?].value.0)
    }

    pub(crate) fn set(&mut self, name: &Name, value: Json) {
        self.put(Var { name: name.clone(), value: Value(value), assigned: true });
    }

    /// Sets a value that every branch gets for itself, so that none hands it back.
    pub(crate) fn declare(&mut self, name: &Name, value: Json) {
        self.put(Var { name: name.clone(), value: Value(value), assigned: false });
    }

    fn put(&mut self, var: Var) {
        match self.find(&var.name) {
            Ok(index) => self.list_mut()[index] = var,
            Err(index) => self.list_mut().insert(index, var),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Name, &Json)> {
        self.list().iter().map(|var| (&var.name, &var.value.0))
    }

    /// A copy for a branch or an `undo`, in which nothing counts as assigned yet.
    pub(crate) fn inherited(&self) -> Self {
        Self(Some(Arc::new(self.list().iter().map(|var| Var { assigned: false, ..var.clone() }).collect())))
    }

    /// Takes over what was assigned in `other`, for the names that `wanted` accepts.
    pub(crate) fn adopt(&mut self, other: &Self, wanted: impl Fn(&Name) -> bool) {
        for var in other.list().iter().filter(|var| var.assigned && wanted(&var.name)) {
            self.set(&var.name, var.value.0.clone());
        }
    }

    /// Moves these names out, into a set of their own.
    pub(crate) fn take(&mut self, names: &[Name]) -> Self {
        let mut taken = Self::default();
        for name in names {
            if let Ok(index) = self.find(name) {
                taken.put(self.list_mut().remove(index));
            }
        }
        taken
    }

    /// Puts back what [`Vars::take`] took.
    pub(crate) fn restore(&mut self, taken: &Self) {
        taken.list().iter().for_each(|var| self.put(var.clone()));
    }

    /// Those that differ from `before`.
    pub(crate) fn changed_since(&self, before: &Self) -> Self {
        let mut changed = Self::default();
        changed.adopt(self, |name| self.get(name) != before.get(name));
        changed
    }

    pub(crate) fn to_json(&self) -> Json {
        Json::object(self.iter().map(|(name, value)| (name.clone(), value.clone())))
    }
}

impl<C: AsMut<Heap>> Encode<C> for Vars {
    fn encode<W: encode::Write>(&self, e: &mut Encoder<W>, heap: &mut C) -> Result<(), encode::Error<W::Error>> {
        self.list().encode(e, heap)
    }
}

impl<C: AsMut<Heap>> Decode<'_, C> for Vars {
    fn decode(d: &mut Decoder<'_>, heap: &mut C) -> Result<Self, decode::Error> {
        Ok(Self(Some(Arc::new(d.decode_with(heap)?))))
    }
}

/// The variables that snippets in the branches of one `parallel` have used: for each branch, whether it assigned them.
#[derive(Clone, Debug, Default, Encode, Decode)]
#[cbor(transparent)]
pub(crate) struct Touched(BTreeMap<Name, BTreeMap<u64, bool>>);

impl Touched {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    pub(crate) fn uses(&self, name: &str) -> impl Iterator<Item = bool> {
        self.0.get(name).into_iter().flat_map(|branches| branches.values().copied())
    }

    pub(crate) fn has_assigned(&self, name: &str, branch: u64) -> bool {
        self.0.get(name).and_then(|branches| branches.get(&branch)) == Some(&true)
    }

    pub(crate) fn note(&mut self, name: &str, branch: u64, assigns: bool) {
        *self.0.entry(name.into()).or_default().entry(branch).or_default() |= assigns;
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        for (name, branches) in &other.0 {
            branches.iter().for_each(|(branch, assigns)| self.note(name, *branch, *assigns));
        }
    }
}

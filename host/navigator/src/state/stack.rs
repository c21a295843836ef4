use std::ops::{Index, IndexMut};

use minicbor::{Decode, Encode};

/// A stack that is never empty.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Stack<T> {
    #[n(0)]
    below: Vec<T>,
    #[n(1)]
    pub(crate) top: T,
}

impl<T> Stack<T> {
    pub(crate) fn new(top: T) -> Self {
        Self { below: Vec::new(), top }
    }

    pub(crate) fn top_index(&self) -> usize {
        self.below.len()
    }

    pub(crate) fn push(&mut self, item: T) {
        self.below.push(std::mem::replace(&mut self.top, item));
    }

    /// Takes the top item, unless it is the only one.
    pub(crate) fn pop(&mut self) -> Option<T> {
        let next = self.below.pop()?;
        Some(std::mem::replace(&mut self.top, next))
    }

    /// The items from `start` up, with their indexes.
    pub(crate) fn from(&self, start: usize) -> impl DoubleEndedIterator<Item = (usize, &T)> {
        (start..=self.top_index()).map(|index| (index, &self[index]))
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.below.iter().chain([&self.top])
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.below.iter_mut().chain([&mut self.top])
    }
}

impl<T> Index<usize> for Stack<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        self.below.get(index).unwrap_or(&self.top)
    }
}

impl<T> IndexMut<usize> for Stack<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.below.get_mut(index).unwrap_or(&mut self.top)
    }
}

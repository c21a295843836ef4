//! Lets the validator read a [`Json`] where it lies, with every digit of its numbers.

use std::{borrow::Cow, cell::Cell, collections::HashSet};

use jsonschema::{
    JsonType,
    json::{self, JsonNumber, NodeIdentity},
};
use serde_json::Value;
use sprag_types::{Json, Number, Object, View};

use crate::expression::Hashed;

/// The name of this representation.
pub struct Shared;

/// A value, or the items or members of one.
#[derive(Clone, Copy)]
pub struct Instance<'a, T = &'a Json> {
    pub value: T,
    /// How many more violations may be described before lists and maps seem to end.
    allowance: Option<&'a Cell<usize>>,
}

impl<'a, T> Instance<'a, T> {
    pub fn new(value: T, allowance: Option<&'a Cell<usize>>) -> Self {
        Self { value, allowance }
    }

    fn part<U>(&self, value: U) -> Instance<'a, U> {
        Instance::new(value, self.allowance)
    }

    fn is_spent(&self) -> bool {
        self.allowance.is_some_and(|left| left.get() == 0)
    }
}

impl json::Json for Shared {
    type Node<'a> = Instance<'a>;
    type PreparedKey = Box<str>;
    type StringBuffer = ();

    const SORTED_MEMBERS: bool = true;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Box<str> {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, then: impl FnOnce(Instance<'_>) -> T) -> T {
        then(Instance::new(&string.into(), None))
    }
}

impl<'a> json::Node<'a, Shared> for Instance<'a> {
    type Object = Instance<'a, &'a Object>;
    type Array = Instance<'a, &'a [Json]>;
    type Number = Digits<'a>;

    fn as_object(&self) -> Option<Self::Object> {
        self.value.as_object().map(|members| self.part(members))
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.value.as_array().map(|items| self.part(items))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.value.as_str().map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<Digits<'a>> {
        if let View::Number(number) = self.value.view() { Some(Digits(number)) } else { None }
    }

    fn as_boolean(&self) -> Option<bool> {
        self.value.as_bool()
    }

    fn is_null(&self) -> bool {
        self.value.is_null()
    }

    fn json_type(&self) -> JsonType {
        match self.value.view() {
            View::Null => JsonType::Null,
            View::Bool(_) => JsonType::Boolean,
            View::Number(_) => JsonType::Number,
            View::String(_) => JsonType::String,
            View::Array(_) => JsonType::Array,
            View::Object(_) => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        Json::of(expected).is_ok_and(|expected| expected == *self.value)
    }

    /// With `equals_value` and `is_unique` given here, this only puts a copy of the value in each error. Ours are
    /// described from the value itself, so the copy is saved.
    fn to_value(&self) -> Cow<'a, Value> {
        if let Some(left) = self.allowance {
            left.set(left.get().saturating_sub(1));
        }
        Cow::Owned(Value::Null)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(std::ptr::from_ref(self.value).addr()))
    }
}

impl<'a> json::Object<'a, Shared> for Instance<'a, &'a Object> {
    type Node = Instance<'a>;
    type MemberName = &'a str;
    type MembersIter = Instance<'a, std::collections::btree_map::Iter<'a, sprag_types::Name, Json>>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn get(&self, key: &Box<str>) -> Option<Instance<'a>> {
        self.value.get(&**key).map(|member| self.part(member))
    }

    fn members(&self) -> Self::MembersIter {
        self.part(self.value.iter())
    }
}

impl<'a> Iterator for Instance<'a, std::collections::btree_map::Iter<'a, sprag_types::Name, Json>> {
    type Item = (&'a str, Instance<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.value.next().filter(|_| !self.is_spent()).map(|(key, member)| (key.as_str(), self.part(member)))
    }
}

impl<'a> json::Array<'a, Shared> for Instance<'a, &'a [Json]> {
    type Node = Instance<'a>;
    type ElementsIter = Instance<'a, std::slice::Iter<'a, Json>>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        self.part(self.value.iter())
    }

    #[expect(clippy::mutable_key_type, reason = "a value fills its caches, but its meaning never changes")]
    fn is_unique(&self) -> bool {
        let mut seen = HashSet::new();
        self.value.iter().all(|item| seen.insert(Hashed(item.clone())))
    }
}

impl<'a> Iterator for Instance<'a, std::slice::Iter<'a, Json>> {
    type Item = Instance<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        self.value.next().filter(|_| !self.is_spent()).map(|item| self.part(item))
    }
}

pub struct Digits<'a>(Number<'a>);

impl JsonNumber for Digits<'_> {
    fn as_u64(&self) -> Option<u64> {
        match self.0 {
            Number::Int(integer) => integer.try_into().ok(),
            Number::Digits(digits) => digits.parse().ok(),
        }
    }

    fn as_i64(&self) -> Option<i64> {
        if let Number::Int(integer) = self.0 { Some(integer) } else { None }
    }

    fn as_f64(&self) -> Option<f64> {
        self.as_str().parse().ok()
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.0.to_string().into()
    }

    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        // The same library read these digits before, so zero is never used.
        Cow::Owned(self.as_str().parse().unwrap_or_else(|_| 0.into()))
    }

    fn is_integer(&self) -> bool {
        self.as_i64().is_some()
            || self.0.to_decimal().is_some_and(|decimal| decimal.normalized().fractional_digit_count() <= 0)
    }
}

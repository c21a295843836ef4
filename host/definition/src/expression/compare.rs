//! Equality and order.

use std::{
    cmp::Ordering,
    hash::{Hash, Hasher},
};

use jiff::{SignedDuration, Timestamp};
use sprag_types::{Fault, Json, View};

use super::{
    budget::Budget,
    number::Num,
    time,
    value::{List, Outcome, Value, wrong},
};

/// Values of different types are unequal, but for a time and a string that stands for it.
pub fn equal(a: &Value, b: &Value, budget: &Budget) -> Outcome<bool> {
    match (a.as_json(), b.as_json()) {
        (Some(a), Some(b)) => budget.read(a.size().min(b.size())).map(|()| a == b),
        _ if a.is_null() || b.is_null() => Ok(false),
        _ => order(a, b, budget).map(Ordering::is_eq).or_else(|fault| absorb(fault).map(|_| false)),
    }
}

/// Lets a fault be set aside, unless it is a limit.
pub fn absorb(fault: Box<Fault>) -> Outcome<Box<Fault>> {
    if fault.name == "limit" { Err(fault) } else { Ok(fault) }
}

pub fn position(list: List, wanted: &Value, budget: &Budget) -> Outcome<Option<usize>> {
    for (index, item) in list.iter().enumerate() {
        budget.read_items(1)?;
        if equal(&item, wanted, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

pub fn order(a: &Value, b: &Value, budget: &Budget) -> Outcome<Ordering> {
    let like = if b.is_time() { b } else { a };
    match (Rank::of(a, like, budget)?, Rank::of(b, like, budget)?) {
        (Some(a), Some(b)) if a.is_like(&b) => Ok(a.cmp(&b)),
        _ => Err(incomparable(a, b)),
    }
}

/// The rank of each value. They are all of one type, so their order is total.
pub fn ranks<'a>(values: &'a [Value], budget: &Budget) -> Outcome<Vec<Rank<'a>>> {
    let Some(like) = values.iter().find(|value| value.is_time()).or(values.first()) else { return Ok(Vec::new()) };
    let model = Rank::of(like, like, budget)?.ok_or_else(|| wrong(format!("{like} cannot be put in order")))?;
    let rank = |value| {
        Rank::of(value, like, budget)?.filter(|rank| rank.is_like(&model)).ok_or_else(|| incomparable(like, value))
    };
    values.iter().map(rank).collect()
}

/// `items` in the order of their `keys`. Those with equal keys stay as they were.
pub fn sorted(items: impl Iterator<Item = Value>, keys: &[Value], budget: &Budget) -> Outcome {
    budget.iterate(keys.len() / 2)?;
    let mut ranked: Vec<_> = ranks(keys, budget)?.into_iter().zip(items).collect();
    ranked.sort_by(|(a, _), (b, _)| a.cmp(b));
    budget.list(ranked.into_iter().map(|(_, item)| Ok(item)))
}

fn incomparable(a: &Value, b: &Value) -> Box<Fault> {
    wrong(format!("cannot compare {a} with {b}"))
}

/// What a value is ordered by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank<'a> {
    Bool(bool),
    Number(Num),
    String(&'a str),
    Timestamp(Timestamp),
    Duration(SignedDuration),
}

impl<'a> Rank<'a> {
    /// A string is read as a time when it is to be compared with one, `like`.
    fn of(value: &'a Value, like: &Value, budget: &Budget) -> Outcome<Option<Self>> {
        if like.is_time() {
            return Ok(match time::revive(value) {
                Some(Value::Timestamp(timestamp)) => Some(Self::Timestamp(timestamp)),
                Some(Value::Duration(duration)) => Some(Self::Duration(duration)),
                _ => None,
            });
        }
        Ok(match value.as_json().map(Json::view) {
            Some(View::Bool(truth)) => Some(Self::Bool(truth)),
            Some(View::String(text)) => budget.read(text.len()).map(|()| Some(Self::String(text)))?,
            _ => budget.number(value)?.map(Self::Number),
        })
    }

    fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

/// A value that hashes by what it means, as it compares: `1.0` is `1`.
#[derive(PartialEq, Eq)]
pub struct Hashed(pub Json);

impl Hash for Hashed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash(&self.0, state);
    }
}

fn hash(value: &Json, state: &mut impl Hasher) {
    let view = value.view();
    std::mem::discriminant(&view).hash(state);
    match view {
        View::Null => {}
        View::Bool(truth) => truth.hash(state),
        View::String(text) => text.hash(state),
        View::Number(number) if let Some(integer) = number.as_i64() => integer.hash(state),
        View::Number(number) => match number.to_decimal() {
            Some(decimal) => decimal.normalized().into_bigint_and_exponent().hash(state),
            None => value.text().hash(state),
        },
        View::Array(items) => {
            items.len().hash(state);
            items.iter().for_each(|item| hash(item, state));
        }
        View::Object(members) => {
            members.len().hash(state);
            for (key, member) in members {
                key.hash(state);
                hash(member, state);
            }
        }
    }
}

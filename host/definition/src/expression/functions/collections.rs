//! Lists and maps, and what they have in common with strings.

use std::collections::HashSet;

use super::{Call, Function, function, index_or_none, strings};
use crate::expression::{
    compare::{Hashed, position, sorted},
    operators::holds,
    value::{List, Outcome, Value},
};

pub const TABLE: &[Function] = &[
    function("size", 1..=1, size),
    function("contains", 2..=2, contains),
    function("indexOf", 2..=2, index_of),
    function("reverse", 1..=1, reverse),
    function("first", 1..=1, |call| Ok(call.list(0)?.iter().next().unwrap_or(Value::NULL))),
    function("last", 1..=1, |call| Ok(call.list(0)?.iter().next_back().unwrap_or(Value::NULL))),
    function("slice", 2..=3, slice),
    function("sort", 1..=1, sort),
    function("distinct", 1..=1, distinct),
    function("flatten", 1..=2, flatten),
    function("range", 1..=2, range),
    function("keys", 1..=1, |call| call.budget.list(call.map(0)?.keys().map(|key| call.budget.string(key)))),
    function("values", 1..=1, |call| call.budget.list(call.map(0)?.values().map(|value| Ok(value.clone().into())))),
    function("merge", 2..=usize::MAX, merge),
    function("pick", 2..=2, |call| select(call, true)),
    function("omit", 2..=2, |call| select(call, false)),
    function("toMap", 1..=1, to_map),
];

fn size(call: &Call) -> Outcome {
    let value = call.value(0);
    match (value.as_list(), value.as_map(), value.as_str()) {
        (Some(list), ..) => Ok(list.len().into()),
        (_, Some(map), _) => Ok(map.len().into()),
        (.., Some(_)) => Ok(call.string(0)?.chars().count().into()),
        _ => Err(call.needs("a string, a list or a map", value)),
    }
}

fn contains(call: &Call) -> Outcome {
    match call.value(0).type_name() {
        "string" => Ok(call.string(0)?.contains(call.string(1)?).into()),
        "list" | "map" => holds(call.value(0), call.value(1), call.budget).map(Value::from),
        _ => Err(call.needs("a string, a list or a map", call.value(0))),
    }
}

fn index_of(call: &Call) -> Outcome {
    match call.value(0).as_list() {
        Some(list) => position(list, call.value(1), call.budget).map(index_or_none),
        None => strings::locate(call, |text, part| text.find(part)),
    }
}

fn reverse(call: &Call) -> Outcome {
    match call.value(0).as_str() {
        Some(_) => strings::convert(call, |text| text.chars().rev().collect()),
        None => call.budget.list(call.items(0)?.rev().map(Ok)),
    }
}

fn slice(call: &Call) -> Outcome {
    let (list, (start, end)) = (call.list(0)?, call.bounds()?);
    call.budget.list((start..end).map_while(|index| list.get(index)).map(Ok))
}

fn sort(call: &Call) -> Outcome {
    let items = call.budget.gather(call.items(0)?.map(Ok))?;
    sorted(items.iter().cloned(), &items, call.budget)
}

#[expect(clippy::mutable_key_type, reason = "a value fills its caches, but its meaning never changes")]
fn distinct(call: &Call) -> Outcome {
    call.budget.read(call.value(0).size())?;
    let mut seen = HashSet::new();
    call.budget.list(call.items(0)?.filter(|item| seen.insert(Hashed(item.clone().into_json()))).map(Ok))
}

fn flatten(call: &Call) -> Outcome {
    fn spread(call: &Call, list: List, levels: usize, flat: &mut Vec<Value>) -> Outcome<()> {
        call.budget.read_items(list.len())?;
        call.budget.allocate(list.len().saturating_mul(size_of::<Value>()))?;
        for item in list.iter() {
            match item.as_list().filter(|_| levels > 0) {
                Some(inner) => spread(call, inner, levels - 1, flat)?,
                None => flat.push(item),
            }
        }
        Ok(())
    }
    let mut flat = Vec::new();
    spread(call, call.list(0)?, call.optional(1, Call::count)?.unwrap_or(1), &mut flat)?;
    call.budget.list(flat.into_iter().map(Ok))
}

fn range(call: &Call) -> Outcome {
    let numbers = match (call.integer(0)?, call.optional(1, Call::integer)?) {
        (end, None) => 0..end,
        (start, Some(end)) => start..end,
    };
    call.budget.list(numbers.map(|number| Ok(number.into())))
}

fn merge(call: &Call) -> Outcome {
    let maps = (0..call.arguments.len()).map(|index| call.map(index)).collect::<Outcome<Vec<_>>>()?;
    call.budget.members(maps.into_iter().flatten())
}

fn select(call: &Call, keep: bool) -> Outcome {
    call.budget.read(call.value(1).size())?;
    let listed = call.budget.gather(call.items(1)?.map(Ok))?;
    let keys = listed.iter().map(Value::key).collect::<Outcome<HashSet<_>>>()?;
    call.budget.members(call.map(0)?.iter().filter(|(key, _)| keys.contains(key.as_str()) == keep))
}

fn to_map(call: &Call) -> Outcome {
    call.budget.map(call.items(0)?.map(|item| {
        let pair = item.as_list().filter(|pair| pair.len() == 2).and_then(|pair| pair.get(0).zip(pair.get(1)));
        pair.ok_or_else(|| call.needs("each item to be a list of a key and a value", &item))
    }))
}

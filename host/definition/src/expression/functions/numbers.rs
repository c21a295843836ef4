//! Rounding, and the least, greatest, sum and mean of several values.

use bigdecimal::RoundingMode;

use super::{Call, Function, function};
use crate::expression::{
    compare::ranks,
    operators::{Operator, negate},
    time,
    value::{Outcome, Value, wrong},
};

pub const TABLE: &[Function] = &[
    function("round", 1..=2, |call| round(call, RoundingMode::HalfUp)),
    function("floor", 1..=2, |call| round(call, RoundingMode::Floor)),
    function("ceil", 1..=2, |call| round(call, RoundingMode::Ceiling)),
    function("fixed", 2..=2, fixed),
    function("abs", 1..=1, abs),
    function("min", 1..=usize::MAX, |call| extreme(call, false)),
    function("max", 1..=usize::MAX, |call| extreme(call, true)),
    function("sum", 1..=1, sum),
    function("avg", 1..=1, avg),
];

fn round(call: &Call, mode: RoundingMode) -> Outcome {
    call.number(0)?.rounded(call.optional(1, Call::integer)?.unwrap_or(0), mode).map(Value::from)
}

fn fixed(call: &Call) -> Outcome {
    call.count(1)?;
    call.budget.string(&call.number(0)?.scaled(call.integer(1)?, RoundingMode::HalfUp)?.to_plain_string())
}

fn abs(call: &Call) -> Outcome {
    let value = quantity(call, call.value(0))?;
    let is_negative = match &value {
        Value::Duration(span) => span.is_negative(),
        number => Operator::Less.apply(number, &0i64.into(), call.budget)?.truth()?,
    };
    if is_negative { negate(&value) } else { Ok(value) }
}

/// A number or a duration.
fn quantity(call: &Call, value: &Value) -> Outcome {
    match call.budget.number(value)? {
        Some(number) => Ok(number.into()),
        None if let Some(span @ Value::Duration(_)) = time::revive(value) => Ok(span),
        None => Err(call.needs("a number or a duration", value)),
    }
}

fn extreme(call: &Call, greatest: bool) -> Outcome {
    let values = match call.arguments {
        [_] => call.items(0)?.collect(),
        several => several.to_vec(),
    };
    let ranked = ranks(&values, call.budget)?.into_iter().zip(&values);
    let best = ranked.min_by(|(a, _), (b, _)| if greatest { b.cmp(a) } else { a.cmp(b) });
    best.map(|(_, value)| value.clone()).ok_or_else(|| empty(call))
}

fn sum(call: &Call) -> Outcome {
    let mut items = call.items(0)?.map(|item| quantity(call, &item));
    let first = items.next().unwrap_or(Ok(0i64.into()))?;
    items.try_fold(first, |total, item| Operator::Add.apply(&total, &item?, call.budget))
}

fn avg(call: &Call) -> Outcome {
    match call.list(0)?.len() {
        0 => Err(empty(call)),
        count => Operator::Divide.apply(&sum(call)?, &count.into(), call.budget),
    }
}

fn empty(call: &Call) -> Box<sprag_types::Fault> {
    wrong(format!("an empty list has no `{}`", call.function.name))
}

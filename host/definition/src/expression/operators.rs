//! The operators that take two values.

use jiff::SignedDuration;
use sprag_types::Fault;

use super::{
    budget::Budget,
    compare::{equal, order, position},
    number::Num,
    time,
    value::{Outcome, Value, wrong},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// The operator with this symbol, and how strongly it binds. `||` and `&&` are 1 and 2.
    pub fn written(symbol: &str) -> Option<(Self, u8)> {
        Some(match symbol {
            "==" => (Self::Equal, 3),
            "!=" => (Self::Unequal, 3),
            "<" => (Self::Less, 3),
            "<=" => (Self::AtMost, 3),
            ">" => (Self::Greater, 3),
            ">=" => (Self::AtLeast, 3),
            "in" => (Self::In, 3),
            "+" => (Self::Add, 4),
            "-" => (Self::Subtract, 4),
            "*" => (Self::Multiply, 5),
            "/" => (Self::Divide, 5),
            "%" => (Self::Remainder, 5),
            _ => return None,
        })
    }

    pub fn apply(self, a: &Value, b: &Value, budget: &Budget) -> Outcome {
        let truth = match self {
            Self::Equal => equal(a, b, budget)?,
            Self::Unequal => !equal(a, b, budget)?,
            Self::Less => order(a, b, budget)?.is_lt(),
            Self::AtMost => order(a, b, budget)?.is_le(),
            Self::Greater => order(a, b, budget)?.is_gt(),
            Self::AtLeast => order(a, b, budget)?.is_ge(),
            Self::In => holds(b, a, budget)?,
            Self::Add => return self.calculate(a, b, Num::plus, budget),
            Self::Subtract => return self.calculate(a, b, Num::minus, budget),
            Self::Multiply => return self.calculate(a, b, Num::times, budget),
            Self::Divide => return self.calculate(a, b, Num::over, budget),
            Self::Remainder => return self.calculate(a, b, Num::remainder, budget),
        };
        Ok(truth.into())
    }

    fn calculate(
        self,
        a: &Value,
        b: &Value,
        numbers: impl FnOnce(&Num, &Num) -> Outcome<Num>,
        budget: &Budget,
    ) -> Outcome {
        let result = match (budget.number(a)?, budget.number(b)?) {
            (Some(a), Some(b)) => return numbers(&a, &b).map(Value::from),
            (None, None) if self == Self::Add => join(a, b, budget).or_else(|| self.on_times(a, b)),
            (None, None) => self.on_times(a, b),
            (None, Some(factor)) => self.scale(a, &factor),
            (Some(factor), None) => self.scale(b, &factor).filter(|_| self == Self::Multiply),
        };
        result.unwrap_or_else(|| Err(self.mismatch(a, b)))
    }

    fn on_times(self, a: &Value, b: &Value) -> Option<Outcome> {
        use Value::{Duration, Timestamp};
        Some(match (time::revive(a)?, self, time::revive(b)?) {
            (Timestamp(at), Self::Add, Duration(span)) | (Duration(span), Self::Add, Timestamp(at)) => {
                time::timestamp(at.checked_add(span).ok())
            }
            (Timestamp(at), Self::Subtract, Duration(span)) => time::timestamp(at.checked_sub(span).ok()),
            (Timestamp(a), Self::Subtract, Timestamp(b)) => time::duration(Some(a.duration_since(b))),
            (Duration(a), Self::Add, Duration(b)) => time::duration(a.checked_add(b)),
            (Duration(a), Self::Subtract, Duration(b)) => time::duration(a.checked_sub(b)),
            (Duration(_), Self::Divide, Duration(b)) if b.is_zero() => Err(wrong("cannot divide by zero")),
            (Duration(a), Self::Divide, Duration(b)) => {
                Num::quotient(&a.as_nanos().into(), &b.as_nanos().into()).map(Value::from)
            }
            _ => return None,
        })
    }

    fn scale(self, span: &Value, factor: &Num) -> Option<Outcome> {
        let nanos = match (time::revive(span)?, self) {
            (Value::Duration(span), Self::Multiply) => Ok(factor.of(span.as_nanos())),
            (Value::Duration(span), Self::Divide) => factor.share_of(span.as_nanos()),
            _ => return None,
        };
        Some(nanos.and_then(|nanos| time::duration(nanos.and_then(SignedDuration::try_from_nanos_i128))))
    }

    fn mismatch(self, a: &Value, b: &Value) -> Box<Fault> {
        wrong(match self {
            Self::Add if a.as_str().or(b.as_str()).is_some() => {
                format!("cannot add {a} and {b}: convert one with string(…), number(…) or duration(…)")
            }
            Self::Add => format!("cannot add {a} and {b}"),
            Self::Subtract => format!("cannot subtract {b} from {a}"),
            Self::Multiply => format!("cannot multiply {a} by {b}"),
            _ => format!("cannot divide {a} by {b}"),
        })
    }
}

/// `+` of two strings, lists or maps.
fn join(a: &Value, b: &Value, budget: &Budget) -> Option<Outcome> {
    if let (Some(a), Some(b)) = (a.as_str(), b.as_str()) {
        let mut text = budget.text();
        return Some(text.push(a).and_then(|()| text.push(b)).and_then(|()| text.finish()));
    }
    if let (Some(a), Some(b)) = (a.as_list(), b.as_list()) {
        return Some(budget.list(a.iter().chain(b.iter()).map(Ok)));
    }
    Some(budget.members(a.as_map()?.iter().chain(b.as_map()?)))
}

/// Whether a list has this item, or a map this key.
pub fn holds(container: &Value, wanted: &Value, budget: &Budget) -> Outcome<bool> {
    match (container.as_list(), container.as_map()) {
        (Some(list), _) => Ok(position(list, wanted, budget)?.is_some()),
        (_, Some(map)) => Ok(!wanted.is_null() && map.contains_key(&*budget.key(wanted)?)),
        _ if container.as_str().is_some() => Err(wrong("`in` needs a list or a map: for a string, use .contains(…)")),
        _ => Err(wrong(format!("`in` needs a list or a map, not {container}"))),
    }
}

pub fn negate(value: &Value) -> Outcome {
    match value.as_number()? {
        Some(number) => number.negated().map(Value::from),
        None if let Some(Value::Duration(span)) = time::revive(value) => time::duration(span.checked_neg()),
        None => Err(wrong(format!("cannot negate {value}"))),
    }
}

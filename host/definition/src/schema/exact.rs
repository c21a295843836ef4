//! The keywords that compare numbers. The library's own go through floating point.

use std::{cmp::Ordering, sync::Arc};

use bigdecimal::{BigDecimal, Zero, num_bigint::BigInt};
use jsonschema::{Keyword, Retrieve, ValidationError, ValidationOptions};
use serde_json::{Map, Value};
use sprag_types::{Json, Number, View};

use super::{
    find,
    instance::{Instance, Shared},
};
use crate::expression::{excerpt, quote};

type Options<'a> = ValidationOptions<'a, Arc<dyn Retrieve>, Shared>;

const KEYWORDS: [&str; 7] =
    ["const", "enum", "multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];

/// Replaces them for the schema `source`.
pub fn keywords<'a>(options: Options<'a>, source: &Json) -> Options<'a> {
    KEYWORDS.into_iter().fold(options, |options, keyword| {
        let source = source.clone();
        options.with_keyword(keyword, move |siblings, rounded, place| {
            // The library holds the schema with its numbers rounded; the source has them as they were written.
            let is_same = |json: &&Json| serde_json::from_str::<Value>(&json.text()).is_ok_and(|it| it == *rounded);
            let written = find(&source, place.as_str()).filter(is_same).cloned().or_else(|| Json::of(rounded).ok());
            let rule = written.and_then(|written| Rule::new(keyword, written, siblings));
            Ok(Box::new(rule.ok_or_else(|| ValidationError::schema(format!("`{keyword}` cannot have this value")))?))
        })
    })
}

struct Rule {
    test: Test,
    written: Json,
}

enum Test {
    Nothing,
    Equal,
    OneOf,
    MultipleOf(BigDecimal),
    /// A number must lie on this side of the limit or, unless it is exclusive, on it.
    Bound {
        limit: BigDecimal,
        side: Ordering,
        is_exclusive: bool,
    },
}

impl Rule {
    fn new(keyword: &str, written: Json, siblings: &Map<String, Value>) -> Option<Self> {
        let limit = || if let View::Number(number) = written.view() { number.to_decimal() } else { None };
        let bound = |side, is_exclusive| Some(Test::Bound { limit: limit()?, side, is_exclusive });
        // In draft 4, `exclusiveMinimum: true` changes the meaning of `minimum`.
        let is_set = |flag| siblings.get(flag) == Some(&Value::Bool(true));
        let test = match keyword {
            "const" => Test::Equal,
            "enum" => Test::OneOf,
            "multipleOf" => Test::MultipleOf(limit().filter(|step| !step.is_zero())?.normalized()),
            "minimum" => bound(Ordering::Greater, is_set("exclusiveMinimum"))?,
            "maximum" => bound(Ordering::Less, is_set("exclusiveMaximum"))?,
            _ if written.as_bool().is_some() => Test::Nothing,
            "exclusiveMinimum" => bound(Ordering::Greater, true)?,
            _ => bound(Ordering::Less, true)?,
        };
        Some(Self { test, written })
    }

    fn allows(&self, value: &Json) -> bool {
        match (&self.test, value.view()) {
            (Test::Equal, _) => *value == self.written,
            (Test::OneOf, _) => self.written.as_array().is_some_and(|options| options.contains(value)),
            (Test::MultipleOf(step), View::Number(number)) => {
                number.to_decimal().is_some_and(|number| is_multiple(&number.normalized(), step))
            }
            (Test::Bound { limit, side, is_exclusive }, View::Number(number)) => {
                let order = match (number, self.written.view()) {
                    (Number::Int(number), View::Number(Number::Int(limit))) => Some(number.cmp(&limit)),
                    _ => number.to_decimal().map(|number| number.cmp(limit)),
                };
                order.is_some_and(|order| order == *side || (order.is_eq() && !is_exclusive))
            }
            _ => true,
        }
    }
}

impl<'i> Keyword<'i, Shared> for Rule {
    fn validate(&self, instance: Instance<'i>) -> Result<(), ValidationError<'i>> {
        let demand = match self.test {
            _ if self.allows(instance.value) => return Ok(()),
            Test::Equal | Test::Nothing => "",
            Test::OneOf => "one of ",
            Test::MultipleOf(_) => "a multiple of ",
            Test::Bound { side: Ordering::Greater, is_exclusive: true, .. } => "more than ",
            Test::Bound { side: Ordering::Greater, .. } => "at least ",
            Test::Bound { is_exclusive: true, .. } => "less than ",
            Test::Bound { .. } => "at most ",
        };
        let (found, written) = (quote(instance.value), self.written.text());
        Err(ValidationError::custom(format!("{found} is not {demand}{}", excerpt(&written, 200))))
    }

    fn is_valid(&self, instance: Instance<'i>) -> bool {
        self.allows(instance.value)
    }
}

/// Neither has trailing zeros. Their scales are never lined up, as they may be a billion digits apart.
fn is_multiple(number: &BigDecimal, step: &BigDecimal) -> bool {
    let ((digits, scale), (step, step_scale)) = (number.as_bigint_and_scale(), step.as_bigint_and_scale());
    let shift = i128::from(step_scale) - i128::from(scale);
    digits.is_zero() || (shift >= 0 && (&*digits * BigInt::from(10).modpow(&shift.into(), &step) % &*step).is_zero())
}

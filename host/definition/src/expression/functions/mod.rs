//! The functions, in one table for each subject.

mod collections;
mod conversions;
mod numbers;
mod patterns;
mod strings;
mod times;

use std::{fmt, ops::RangeInclusive};

pub use patterns::compile;
use regex::Regex;
use sprag_types::{Fault, Object};

use super::{
    budget::Budget,
    number::Num,
    value::{List, Outcome, Value, wrong},
};

pub struct Function {
    pub name: &'static str,
    /// How many arguments it takes, counting the one before the dot. It is at least one.
    pub arity: RangeInclusive<usize>,
    pub check: Check,
    body: fn(&Call) -> Outcome,
}

/// What is done with literal arguments when an expression is parsed, to find mistakes early and do the work once.
#[derive(Clone, Copy)]
pub enum Check {
    Nothing,
    /// The second argument is compiled as a regular expression.
    Pattern,
    /// The function is called.
    Constant,
}

const fn function(name: &'static str, arity: RangeInclusive<usize>, body: fn(&Call) -> Outcome) -> Function {
    Function { name, arity, check: Check::Nothing, body }
}

impl Function {
    const fn checking(self, check: Check) -> Self {
        Self { check, ..self }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub fn all() -> impl Iterator<Item = &'static Function> {
    [collections::TABLE, conversions::TABLE, numbers::TABLE, patterns::TABLE, strings::TABLE, times::TABLE]
        .into_iter()
        .flatten()
}

pub fn named(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

/// Our name for what other languages call `name`.
pub fn known_elsewhere_as(name: &str) -> Option<&'static str> {
    Some(match name {
        "len" | "length" | "count" => "size",
        "toLowerCase" | "toLower" => "lower",
        "toUpperCase" | "toUpper" => "upper",
        "toString" | "str" => "string",
        "toFixed" => "fixed",
        "includes" => "contains",
        "default" | "coalesce" | "or" => "orValue",
        "some" | "any" => "exists",
        "every" => "all",
        "unique" => "distinct",
        "average" | "mean" => "avg",
        "format" | "strftime" => "formatTime",
        "date" => "timestamp",
        _ => return None,
    })
}

/// One call of a function. Taking an argument checks its type, and pays for reading it.
pub struct Call<'a> {
    pub function: &'a Function,
    pub arguments: &'a [Value],
    pub pattern: Option<&'a Regex>,
    pub budget: &'a Budget<'a>,
}

impl<'a> Call<'a> {
    pub fn run(&self) -> Outcome {
        (self.function.body)(self)
    }

    fn value(&self, index: usize) -> &'a Value {
        static NULL: Value = Value::NULL;
        self.arguments.get(index).unwrap_or(&NULL)
    }

    /// Takes an argument that may be left out.
    fn optional<T>(&self, index: usize, take: fn(&Self, usize) -> Outcome<T>) -> Outcome<Option<T>> {
        (index < self.arguments.len()).then(|| take(self, index)).transpose()
    }

    fn needs(&self, expected: &str, found: &Value) -> Box<Fault> {
        wrong(format!("`{}` needs {expected}, not {found}", self.function.name))
    }

    fn string(&self, index: usize) -> Outcome<&'a str> {
        let text = self.value(index).as_str().ok_or_else(|| self.needs("a string", self.value(index)))?;
        self.budget.read(text.len()).map(|()| text)
    }

    /// It costs nothing, so that a function may look at one item of a long list.
    fn list(&self, index: usize) -> Outcome<List<'a>> {
        self.value(index).as_list().ok_or_else(|| self.needs("a list", self.value(index)))
    }

    fn items(&self, index: usize) -> Outcome<impl DoubleEndedIterator<Item = Value> + use<'a>> {
        let list = self.list(index)?;
        self.budget.read_items(list.len()).map(|()| list.iter())
    }

    fn map(&self, index: usize) -> Outcome<&'a Object> {
        let map = self.value(index).as_map().ok_or_else(|| self.needs("a map", self.value(index)))?;
        self.budget.read_items(map.len()).map(|()| map)
    }

    fn number(&self, index: usize) -> Outcome<Num> {
        self.budget.number(self.value(index))?.ok_or_else(|| self.needs("a number", self.value(index)))
    }

    fn integer(&self, index: usize) -> Outcome<i64> {
        match self.budget.number(self.value(index))? {
            Some(Num::Int(integer)) => Ok(integer),
            _ => Err(self.needs("a whole number", self.value(index))),
        }
    }

    fn count(&self, index: usize) -> Outcome<usize> {
        self.integer(index)?.try_into().map_err(|_| self.needs("0 or more", self.value(index)))
    }

    /// The arguments `start` and `end` of a part of something. Past its end there is nothing more.
    fn bounds(&self) -> Outcome<(usize, usize)> {
        let (start, end) = (self.count(1)?, self.optional(2, Self::count)?.unwrap_or(usize::MAX));
        if end < start {
            return Err(self.needs(&format!("an end of {start} or more"), self.value(2)));
        }
        Ok((start, end))
    }
}

/// An index, or -1 for none.
fn index_or_none(index: Option<usize>) -> Value {
    index.map_or((-1i64).into(), Value::from)
}

#[cfg(test)]
mod tests {
    use crate::expression::macros;

    #[test]
    fn the_reference_shows_every_function_and_macro() {
        let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/expressions.md")).unwrap();
        let examples: Vec<_> = page.lines().filter_map(|row| row.rsplit(" | ").nth(1)).collect();
        for name in super::all().map(|function| function.name).chain(macros::names()) {
            assert!(examples.iter().any(|example| example.contains(&format!("{name}("))), "{name} has no example");
        }
    }
}

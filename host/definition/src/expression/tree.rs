//! A parsed expression.
//!
//! Whatever groups to the left is a flat list, so a tree is only as deep as its source nests, however long that is.

use std::ops::Range;

use regex::Regex;
use sprag_types::Name;

use super::{functions::Function, macros::Macro, operators::Operator, value::Value};

#[derive(Debug)]
pub enum Expr {
    Literal(Value),
    Now,
    Variable(Name),
    Secret(Name),
    /// A macro's variable, counted from the innermost.
    Local(usize),
    List(Vec<Entry>),
    Map(Vec<(Expr, Entry)>),
    /// A value, and what is done to it in turn.
    Chain(Box<Expr>, Vec<Link>),
    /// `a || b` if the deciding value is `true`, and `a && b` if it is `false`.
    Logic(bool, Vec<Expr>),
    /// `a ? b : c ? d : e`.
    Cases(Vec<(Expr, Expr)>, Box<Expr>),
    /// `cel.bind(name, value, body)`.
    Bind(Box<Expr>, Box<Expr>),
}

#[derive(Debug)]
pub struct Entry {
    pub value: Expr,
    /// Whether it is left out when it is `null`.
    pub optional: bool,
}

#[derive(Debug)]
pub enum Link {
    Select(Select),
    Operator(Operator, Expr),
    Not,
    Negate,
    OrValue(Expr),
    /// The value so far is the first argument. The pattern is there if it was written as a literal.
    Call(&'static Function, Vec<Expr>, Option<Box<Regex>>),
    Macro(Box<Macro>),
}

#[derive(Debug)]
pub struct Select {
    pub key: Key,
    pub mode: Mode,
    /// The source of what is selected from, for messages.
    pub operand: Range<usize>,
}

#[derive(Debug)]
pub enum Key {
    Field(Name),
    Index(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// A missing part is a fault.
    Required,
    /// A missing part is `null`.
    Optional,
    /// The result is whether the part is there.
    Presence,
}

impl Expr {
    pub fn then(self, link: Link) -> Self {
        match self {
            Self::Chain(first, mut links) => {
                links.push(link);
                Self::Chain(first, links)
            }
            first => Self::Chain(Box::new(first), vec![link]),
        }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let Self::Literal(value) = self { Some(value) } else { None }
    }
}

impl Entry {
    pub fn as_literal(&self) -> Option<Value> {
        self.value.as_literal().filter(|_| !self.optional).cloned()
    }
}

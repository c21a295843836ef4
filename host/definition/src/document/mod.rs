//! A YAML or JSON file as a tree whose every part knows its place.

mod places;
mod read;
mod scalar;
mod typing;

use std::{collections::BTreeMap, rc::Rc};

pub(crate) use places::Places;
pub(crate) use read::read;
use sprag_types::{Json, Name};

use crate::diagnostic::Span;

/// One value. Clones share their content, so an alias costs nothing until it is walked.
#[derive(Clone)]
pub(crate) struct Node {
    pub span: Span,
    pub value: Value,
    /// Whether it holds no `${` and nothing invalid, at any depth.
    pub is_data: bool,
}

#[derive(Clone)]
pub(crate) enum Value {
    /// `null`, a boolean or a number.
    Scalar(Json),
    Text(Rc<str>, Quotes),
    List(Rc<[Node]>),
    Map(Rc<Members>),
    /// What could not be read. That is reported already, so nothing more is said of it.
    Invalid,
}

/// How a string is written, which decides what its escapes are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quotes {
    None,
    Single,
    Double,
}

pub(crate) type Members = BTreeMap<Name, Member>;

#[derive(Clone)]
pub(crate) struct Member {
    pub key: Span,
    pub node: Node,
}

impl Node {
    fn new(span: Span, value: Value) -> Self {
        let is_data = match &value {
            Value::Scalar(_) => true,
            Value::Text(text, _) => !text.contains("${"),
            Value::List(items) => items.iter().all(|item| item.is_data),
            Value::Map(members) => members.iter().all(|(key, member)| member.node.is_data && !key.contains("${")),
            Value::Invalid => false,
        };
        Self { span, value, is_data }
    }

    /// A stand-in for a value that may have been written where it was not understood.
    pub fn invalid() -> Self {
        Self::new(0..0, Value::Invalid)
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Value::Text(text, _) = &self.value { Some(text) } else { None }
    }

    pub fn as_scalar(&self) -> Option<&Json> {
        if let Value::Scalar(value) = &self.value { Some(value) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Members> {
        if let Value::Map(members) = &self.value { Some(members) } else { None }
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self.value, Value::Invalid)
    }

    /// What it is, for messages: "a list".
    pub fn kind(&self) -> &'static str {
        match &self.value {
            Value::Scalar(value) => value.kind(),
            Value::Text(..) => "a string",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Invalid => "invalid",
        }
    }

    /// Its value as plain data, with nothing expanded.
    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Scalar(value) => value.clone(),
            Value::Text(text, _) => Json::from(&**text),
            Value::List(items) => Json::array(items.iter().map(Self::to_json)),
            Value::Map(members) => Json::object(members.iter().map(|(key, it)| (key.clone(), it.node.to_json()))),
            Value::Invalid => Json::NULL,
        }
    }

    /// The part that a JSON Pointer names.
    pub fn at(&self, pointer: &str) -> Option<&Node> {
        pointer.split('/').skip(1).try_fold(self, |node, token| match &node.value {
            Value::List(items) => items.get(token.parse::<usize>().ok()?),
            Value::Map(members) => Some(&members.get(token.replace("~1", "/").replace("~0", "~").as_str())?.node),
            _ => None,
        })
    }
}

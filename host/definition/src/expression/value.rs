//! What an expression works with: JSON, and a few things that become JSON when they leave it.

use std::{borrow::Cow, fmt, sync::Arc};

use bigdecimal::BigDecimal;
use jiff::{SignedDuration, Timestamp};
use sprag_types::{Fault, Json, Name, Object, View};

use super::{
    number::{self, Num},
    time,
};

/// The fault is boxed to keep the usual result small.
pub type Outcome<T = Value> = Result<T, Box<Fault>>;

#[derive(Clone, Debug)]
pub enum Value {
    Json(Json),
    /// A number that is not an `i64`, with no trailing zeros. It is only written down if it leaves.
    Decimal(Arc<BigDecimal>),
    Timestamp(Timestamp),
    Duration(SignedDuration),
    /// A list that holds timestamps or durations, both as JSON and as they are, so that they still sort by time.
    Times(Arc<(Json, Vec<Value>)>),
}

impl Value {
    pub const NULL: Self = Self::Json(Json::NULL);

    pub fn list(items: Vec<Self>) -> Self {
        if items.iter().any(Self::is_time) {
            return Self::Times(Arc::new((Json::array(items.iter().cloned().map(Self::into_json)), items)));
        }
        Json::array(items.into_iter().map(Self::into_json)).into()
    }

    pub fn map(members: Vec<(Self, Self)>) -> Outcome {
        let mut map = Object::new();
        for (key, value) in members {
            if map.insert(Name::from(&*key.key()?), value.into_json()).is_some() {
                return Err(wrong(format!("the key {} is given twice", quote(&key.into_json()))));
            }
        }
        Ok(Json::object(map).into())
    }

    pub fn into_json(self) -> Json {
        match self {
            Self::Json(json) => json,
            Self::Decimal(decimal) => number::to_json(&decimal),
            Self::Timestamp(timestamp) => time::write_timestamp(timestamp).into(),
            Self::Duration(duration) => time::write_duration(duration).into(),
            Self::Times(list) => list.0.clone(),
        }
    }

    pub fn to_json(&self) -> Cow<'_, Json> {
        self.as_json().map_or_else(|| Cow::Owned(self.clone().into_json()), Cow::Borrowed)
    }

    pub fn as_json(&self) -> Option<&Json> {
        match self {
            Self::Json(json) => Some(json),
            Self::Times(list) => Some(&list.0),
            _ => None,
        }
    }

    /// The length of its JSON text, if it has one yet: a measure of the work of reading it.
    pub fn size(&self) -> usize {
        self.as_json().map_or(0, Json::size)
    }

    pub fn is_null(&self) -> bool {
        self.as_json().is_some_and(Json::is_null)
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Timestamp(_) | Self::Duration(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_json()?.as_str()
    }

    pub fn as_map(&self) -> Option<&Object> {
        self.as_json()?.as_object()
    }

    pub fn as_list(&self) -> Option<List<'_>> {
        let typed = if let Self::Times(list) = self { list.1.as_slice() } else { &[] };
        Some(List { json: self.as_json()?.as_array()?, typed })
    }

    /// `None` if it is not a number, and a fault if it is one that is too extreme to work with.
    pub fn as_number(&self) -> Outcome<Option<Num>> {
        match self {
            Self::Json(json) if let View::Number(number) = json.view() => Num::read(number).map(Some),
            Self::Decimal(decimal) => Ok(Some(Num::Decimal(decimal.clone()))),
            _ => Ok(None),
        }
    }

    pub fn truth(&self) -> Outcome<bool> {
        let truth = self.as_json().and_then(Json::as_bool);
        truth.ok_or_else(|| wrong(format!("a condition must be true or false, not {self}")))
    }

    /// Keys are text, as in JSON, so `7` and `'7'` are one key.
    pub fn key(&self) -> Outcome<Cow<'_, str>> {
        if let Some(text) = self.as_str() {
            return Ok(text.into());
        }
        let json = self.as_number()?.map_or_else(|| self.clone(), Self::from).into_json();
        match json.view() {
            View::String(text) => Ok(text.to_owned().into()),
            View::Number(_) | View::Bool(_) => Ok(json.to_string().into()),
            _ => Err(wrong(format!("{self} cannot be the key of a map"))),
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Decimal(_) => "number",
            Self::Timestamp(_) => "timestamp",
            Self::Duration(_) => "duration",
            Self::Times(_) => "list",
            Self::Json(json) => match json.view() {
                View::Null => "null",
                View::Bool(_) => "bool",
                View::Number(_) => "number",
                View::String(_) => "string",
                View::Array(_) => "list",
                View::Object(_) => "map",
            },
        }
    }
}

/// For messages: `the string "abc"`, `a list`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.type_name() {
            "null" | "bool" => write!(f, "{}", self.to_json()),
            name @ ("list" | "map") => write!(f, "a {name}"),
            name => write!(f, "the {name} {}", quote(&self.to_json())),
        }
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        Self::Json(json)
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Json(truth.into())
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Json(integer.into())
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        i64::try_from(count).unwrap_or(i64::MAX).into()
    }
}

impl From<Num> for Value {
    fn from(number: Num) -> Self {
        match number {
            Num::Int(integer) => integer.into(),
            Num::Decimal(decimal) => Self::Decimal(decimal),
        }
    }
}

/// The items of a list.
#[derive(Clone, Copy)]
pub struct List<'a> {
    json: &'a [Json],
    /// Empty, unless the list is [`Value::Times`].
    typed: &'a [Value],
}

impl List<'_> {
    pub fn len(self) -> usize {
        self.json.len()
    }

    pub fn get(self, index: usize) -> Option<Value> {
        self.typed.get(index).cloned().or_else(|| self.json.get(index).cloned().map(Value::Json))
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value> {
        (0..self.len()).map(move |index| self.get(index).unwrap_or(Value::NULL))
    }
}

/// The fault `expression`.
pub fn wrong(message: impl Into<String>) -> Box<Fault> {
    Box::new(Fault::expression(message))
}

/// The first `most` characters of a text, marked if there were more.
pub fn excerpt(text: &str, most: usize) -> Cow<'_, str> {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// A value's text, short enough for a message.
pub fn quote(value: &Json) -> String {
    const MOST: usize = 60;
    match value.view() {
        View::String(text) => Json::from(&*excerpt(text, MOST)).to_string(),
        View::Array(_) | View::Object(_) if value.size() > MOST => value.kind().to_owned(),
        _ => excerpt(&value.text(), MOST).into_owned(),
    }
}

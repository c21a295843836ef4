//! The one value type.

mod codec;
mod number;
mod text;

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    sync::{Arc, OnceLock},
};

pub use number::Number;
pub use text::JsonError;

use crate::Name;

/// The members of a JSON object, in key order.
///
/// See [`Json`] for an example.
pub type Object = BTreeMap<Name, Json>;

/// An immutable JSON value that is cheap to clone.
///
/// A value read from text stays text, so it passes from a request to a guest to the store untouched, with every
/// digit of its numbers. Looking inside parses one level, once. A value built from others shares them.
///
/// ```
/// # use sprag_types::{Json, View};
/// let order = Json::parse(r#"{"id": 12345678901234567890123, "lines": ["pen"]}"#)?;
/// assert_eq!(order.get("id").map(Json::to_string).as_deref(), Some("12345678901234567890123"));
/// assert_eq!(order.get("lines").and_then(Json::as_array), Some(&["pen".into()][..]));
///
/// let built = Json::object([("counts", Json::array([1.into(), 2.into()]))]);
/// assert_eq!(built, Json::of(&std::collections::BTreeMap::from([("counts", [1, 2])]))?);
/// assert!(matches!(built.view(), View::Object(members) if members.len() == 1));
/// assert_eq!(Json::from(7).to::<u8>()?, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Json(Repr);

#[derive(Clone, Default)]
enum Repr {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Node(Arc<Node>),
}

/// At least one of `text` and `tree` is there.
struct Node {
    text: Option<Text>,
    tree: OnceLock<Tree>,
    size: usize,
    depth: OnceLock<usize>,
}

/// Valid JSON with no spaces between tokens. The parts of a large value share its buffer.
struct Text {
    buffer: Arc<str>,
    range: Range<usize>,
}

enum Tree {
    Number(Box<str>),
    String(Box<str>),
    Array(Vec<Json>),
    Object(Object),
}

/// The outermost level of a [`Json`].
///
/// See [`Json`] for an example.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number<'a>),
    /// A string.
    String(&'a str),
    /// A list.
    Array(&'a [Json]),
    /// A map.
    Object(&'a Object),
}

impl Json {
    /// `null`.
    pub const NULL: Self = Self(Repr::Null);

    /// The deepest nesting that is ever read. It leaves room to wrap a value and still stay within what serde_json
    /// reads back.
    pub const MAX_DEPTH: usize = 120;

    /// A list of these items.
    pub fn array(items: impl IntoIterator<Item = Json>) -> Self {
        let items: Vec<Json> = items.into_iter().collect();
        let size = items.iter().fold(1, |size: usize, item| size.saturating_add(item.size()).saturating_add(1));
        Self::built(Tree::Array(items), size.max(2))
    }

    /// A map of these members. Of two with one key, the later is kept.
    pub fn object<K: Into<Name>>(members: impl IntoIterator<Item = (K, Json)>) -> Self {
        let members: Object = members.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let size = members.iter().fold(1, |size: usize, (key, value)| {
            size.saturating_add(value.size()).saturating_add(text::quoted_size(key) + 2)
        });
        Self::built(Tree::Object(members), size.max(2))
    }

    fn built(tree: Tree, size: usize) -> Self {
        Self(Repr::Node(Arc::new(Node { text: None, tree: tree.into(), size, depth: OnceLock::new() })))
    }

    /// Looks at the outermost level.
    pub fn view(&self) -> View<'_> {
        match &self.0 {
            Repr::Null => View::Null,
            Repr::Bool(value) => View::Bool(*value),
            Repr::Int(value) => View::Number(Number::Int(*value)),
            Repr::Node(node) => match node.tree() {
                Tree::Number(digits) => View::Number(Number::Digits(digits)),
                Tree::String(text) => View::String(text),
                Tree::Array(items) => View::Array(items),
                Tree::Object(members) => View::Object(members),
            },
        }
    }

    /// The length of its text in bytes, found without writing it.
    pub fn size(&self) -> usize {
        match &self.0 {
            Repr::Null | Repr::Bool(true) => 4,
            Repr::Bool(false) => 5,
            Repr::Int(value) => {
                value.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1 + usize::from(*value < 0)
            }
            Repr::Node(node) => node.size,
        }
    }

    /// How many lists and maps lie around its innermost part.
    pub fn depth(&self) -> usize {
        let Repr::Node(node) = &self.0 else { return 0 };
        *node.depth.get_or_init(|| match (&node.text, node.tree.get()) {
            (Some(source), _) => text::survey(source.as_str()).depth,
            (None, Some(Tree::Array(items))) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            (None, Some(Tree::Object(members))) => 1 + members.values().map(Self::depth).max().unwrap_or(0),
            (None, _) => 0,
        })
    }

    /// A number that clones of this value share, and that no other value has while this one lives. Scalars too
    /// small to share have none.
    pub fn identity(&self) -> Option<usize> {
        match &self.0 {
            Repr::Node(node) => Some(Arc::as_ptr(node).addr()),
            _ => None,
        }
    }

    /// Whether it is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.0, Repr::Null)
    }

    /// Its value, if it is `true` or `false`.
    pub fn as_bool(&self) -> Option<bool> {
        if let Repr::Bool(value) = self.0 { Some(value) } else { None }
    }

    /// Its value, if it is a whole number in range, however it is written.
    pub fn as_i64(&self) -> Option<i64> {
        if let View::Number(number) = self.view() { number.as_i64() } else { None }
    }

    /// Its text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let View::String(text) = self.view() { Some(text) } else { None }
    }

    /// Its items, if it is a list.
    pub fn as_array(&self) -> Option<&[Json]> {
        if let View::Array(items) = self.view() { Some(items) } else { None }
    }

    /// Its members, if it is a map.
    pub fn as_object(&self) -> Option<&Object> {
        if let View::Object(members) = self.view() { Some(members) } else { None }
    }

    /// One member, if it is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    /// What kind of value it is, for messages: "a string".
    pub fn kind(&self) -> &'static str {
        match self.view() {
            View::Null => "null",
            View::Bool(_) => "a boolean",
            View::Number(_) => "a number",
            View::String(_) => "a string",
            View::Array(_) => "a list",
            View::Object(_) => "a map",
        }
    }
}

/// Values are equal when they mean the same: `1.0` is `1`, and the order of keys is no matter.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        if let (Repr::Node(a), Repr::Node(b)) = (&self.0, &other.0) {
            let same_text = matches!((&a.text, &b.text), (Some(a), Some(b)) if a.as_str() == b.as_str());
            if Arc::ptr_eq(a, b) || same_text {
                return true;
            }
        }
        self.view() == other.view()
    }
}

impl Eq for Json {}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Self {
        Self(Repr::Bool(value))
    }
}

impl From<i64> for Json {
    fn from(value: i64) -> Self {
        Self(Repr::Int(value))
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        let size = text::quoted_size(&text);
        Self::built(Tree::String(text.into()), size)
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}

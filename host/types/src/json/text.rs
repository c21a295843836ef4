//! Reading and writing a value's text.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt,
    str::FromStr,
    sync::{Arc, OnceLock},
};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Json, Node, Repr, Text, Tree};
use crate::Name;

/// Why text is not a [`Json`]. The message follows the name of the thing: "the input is not valid JSON: …".
///
/// ```
/// # use sprag_types::{Json, JsonError};
/// assert!(matches!(Json::parse("{"), Err(JsonError::Invalid(_))));
/// ```
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    /// It breaks JSON's grammar, or does not have the shape that was asked for.
    #[error("is not valid JSON: {0}")]
    Invalid(#[from] serde_json::Error),
    /// It nests past [`Json::MAX_DEPTH`].
    #[error("nests more than {} levels deep", Json::MAX_DEPTH)]
    TooDeep,
}

impl Json {
    /// Reads JSON text, which may begin with a byte order mark.
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let Survey { depth, spaced } = survey(text);
        if depth > Self::MAX_DEPTH {
            return Err(JsonError::TooDeep);
        }
        serde_json::from_str::<Valid>(text)?;
        let text = if spaced { Cow::Owned(without_spaces(text)) } else { Cow::Borrowed(text) };
        Ok(Self::from_valid(&text, depth.into(), || Text::whole(&text)))
    }

    fn from_valid(text: &str, depth: OnceLock<usize>, keep: impl FnOnce() -> Text) -> Self {
        Self(match text {
            "null" => Repr::Null,
            "true" => Repr::Bool(true),
            "false" => Repr::Bool(false),
            _ => match text.parse() {
                Ok(value) => Repr::Int(value),
                Err(_) => {
                    Repr::Node(Arc::new(Node { text: Some(keep()), tree: OnceLock::new(), size: text.len(), depth }))
                }
            },
        })
    }

    /// A string as it is, and anything else as JSON.
    pub fn plain(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.text(), Cow::from)
    }

    /// Its text, with no spaces between tokens.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.0 {
            Repr::Node(node) if let Some(text) = &node.text => Cow::Borrowed(text.as_str()),
            _ => {
                let mut text = String::with_capacity(self.size());
                // Writing to a string cannot fail.
                let _ = self.write(&mut text);
                Cow::Owned(text)
            }
        }
    }

    fn write(&self, out: &mut impl fmt::Write) -> fmt::Result {
        let node = match &self.0 {
            Repr::Null => return out.write_str("null"),
            Repr::Bool(value) => return write!(out, "{value}"),
            Repr::Int(value) => return write!(out, "{value}"),
            Repr::Node(node) => node,
        };
        if let Some(text) = &node.text {
            return out.write_str(text.as_str());
        }
        match node.tree() {
            Tree::Number(digits) => out.write_str(digits),
            Tree::String(text) => write_quoted(text, out),
            Tree::Array(items) => {
                out.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    out.write_str(if index == 0 { "" } else { "," })?;
                    item.write(out)?;
                }
                out.write_char(']')
            }
            Tree::Object(members) => {
                out.write_char('{')?;
                for (index, (key, value)) in members.iter().enumerate() {
                    out.write_str(if index == 0 { "" } else { "," })?;
                    write_quoted(key, out)?;
                    out.write_char(':')?;
                    value.write(out)?;
                }
                out.write_char('}')
            }
        }
    }
}

impl FromStr for Json {
    type Err = JsonError;

    fn from_str(text: &str) -> Result<Self, JsonError> {
        Self::parse(text)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f)
    }
}

impl Node {
    pub(super) fn tree(&self) -> &Tree {
        // The text was validated when it was read, so the empty list is never used.
        self.tree.get_or_init(|| self.text.as_ref().and_then(Text::split).unwrap_or(Tree::Array(Vec::new())))
    }
}

impl Text {
    fn whole(text: &str) -> Self {
        Self { buffer: text.into(), range: 0..text.len() }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.buffer[self.range.clone()]
    }

    /// Parses the outermost level.
    fn split(&self) -> Option<Tree> {
        let text = self.as_str();
        Some(match text.as_bytes().first()? {
            b'"' => Tree::String(serde_json::from_str(text).ok()?),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
                Tree::Array(items.into_iter().map(|item| self.part(item.get())).collect())
            }
            b'{' => {
                let members: BTreeMap<Name, &RawValue> = serde_json::from_str(text).ok()?;
                Tree::Object(members.into_iter().map(|(key, value)| (key, self.part(value.get()))).collect())
            }
            _ => Tree::Number(text.into()),
        })
    }

    /// A part that is most of the buffer shares it. A lesser one is copied, so that it does not keep the rest alive.
    fn part(&self, part: &str) -> Json {
        Json::from_valid(part, OnceLock::new(), || {
            if part.len() < self.buffer.len() / 2 {
                return Self::whole(part);
            }
            let start = part.as_ptr().addr() - self.buffer.as_ptr().addr();
            Self { buffer: self.buffer.clone(), range: start..start + part.len() }
        })
    }
}

fn needs_escapes(text: &str) -> bool {
    text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

fn write_quoted(text: &str, out: &mut impl fmt::Write) -> fmt::Result {
    if needs_escapes(text) {
        return out.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?);
    }
    out.write_char('"')?;
    out.write_str(text)?;
    out.write_char('"')
}

pub(super) fn quoted_size(text: &str) -> usize {
    if needs_escapes(text) { serde_json::to_string(text).map_or(0, |quoted| quoted.len()) } else { text.len() + 2 }
}

pub(super) struct Survey {
    pub(super) depth: usize,
    spaced: bool,
}

pub(super) fn survey(text: &str) -> Survey {
    let mut found = Survey { depth: 0, spaced: false };
    let mut level = 0usize;
    for (_, byte) in outside_strings(text) {
        match byte {
            b'[' | b'{' => {
                level += 1;
                found.depth = found.depth.max(level);
            }
            b']' | b'}' => level = level.saturating_sub(1),
            _ => found.spaced |= byte <= b' ',
        }
    }
    found
}

fn without_spaces(text: &str) -> String {
    let mut compact = String::with_capacity(text.len());
    let mut from = 0;
    for (at, _) in outside_strings(text).filter(|(_, byte)| *byte <= b' ') {
        compact.push_str(&text[from..at]);
        from = at + 1;
    }
    compact + &text[from..]
}

/// The bytes that are not part of a string, with their offsets.
fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        while *bytes.get(at)? == b'"' {
            at += 1;
            loop {
                at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                at += 1;
            }
        }
        at += 1;
        Some((at - 1, bytes[at - 1]))
    })
}

/// Reads any value and keeps nothing. Unlike `IgnoredAny` it decodes strings, and so refuses half a surrogate pair.
struct Valid;

impl<'de> Deserialize<'de> for Valid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for Valid {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        while members.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}

//! Values that are fixed when the file is read: names, flags, counts and the like.

use std::time::Duration;

use sprag_types::{Json, Name, View, suggest, units::parse_duration};

use super::{Lowering, fields::Fields};
use crate::{
    Schema,
    check::is_reserved,
    diagnostic::Span,
    document::Node,
    draft::Mention,
    wording::{did_you_mean, one_of},
};

/// The longest name, in bytes.
const LONGEST_NAME: usize = 128;

/// The words that CEL keeps for itself.
const KEYWORDS: &str = "as break const continue else false for function if import in let loop namespace null \
    package return true var void while";

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
        && KEYWORDS.split(' ').all(|keyword| keyword != name)
}

impl Lowering<'_> {
    /// Text, or the digits of a number. `what` begins a message: "an id".
    pub(super) fn word(&mut self, node: &Node, what: &str, expected: &str) -> Option<String> {
        let word = match (node.as_text(), node.as_scalar().map(Json::view)) {
            (Some(text), _) if text.contains("${") => {
                self.report.error(&node.span, format!("{what} cannot be an expression"));
                return None;
            }
            (Some(text), _) => text.to_owned(),
            (_, Some(View::Number(number))) => number.to_string(),
            _ => {
                self.mismatch(node, what, expected);
                return None;
            }
        };
        Some(word)
    }

    pub(super) fn name(&mut self, node: &Node, what: &str) -> Option<Name> {
        let name = self.word(node, what, "a name")?;
        let flaw = if name.trim().is_empty() {
            "cannot be empty".to_owned()
        } else if name.len() > LONGEST_NAME {
            format!("cannot be longer than {LONGEST_NAME} bytes")
        } else if name.contains(char::is_control) {
            "cannot hold control characters".to_owned()
        } else {
            return Some(name.into());
        };
        self.report.error(&node.span, format!("{what} {flaw}"));
        None
    }

    pub(super) fn url_name(&mut self, node: &Node, what: &str) -> Option<Name> {
        let name = self.name(node, what)?;
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
        if !name.chars().all(is_plain) || name.starts_with(['-', '.']) {
            let help =
                "it is part of requests: use ASCII letters, digits and `_`, and after the first also `-` and `.`";
            self.report.error(&node.span, format!("`{name}` cannot be {what}")).help(help);
        }
        Some(name)
    }

    /// One fault's name, or a list of them.
    pub(super) fn fault_names(&mut self, node: &Node) -> Vec<Name> {
        let nodes = node.as_list().unwrap_or(std::slice::from_ref(node));
        nodes.iter().filter_map(|node| self.name(node, "a fault's name")).collect()
    }

    /// Whether a variable or constant may have this name.
    pub(super) fn is_declarable(&mut self, name: &str, span: &Span) -> bool {
        if is_reserved(name) {
            let message = format!("`{name}` cannot be assigned: the name is reserved");
            self.report.error(span, message).help("expressions get it from the engine; choose another");
        } else if name.len() > LONGEST_NAME {
            self.report.error(span, format!("a name cannot be longer than {LONGEST_NAME} bytes"));
        } else if !is_identifier(name) {
            let help = "a name has letters, digits and `_`, begins with no digit, and is no word of CEL's own";
            self.report.error(span, format!("expressions could not use the name `{name}`")).help(help);
        } else {
            return true;
        }
        // An expression reads `unit-price` as two names.
        self.names.excused.extend(name.split(['-', '.', ' ']).map(Name::from));
        false
    }

    pub(super) fn assign(&mut self, name: &Name, span: &Span) {
        if self.is_declarable(name, span) {
            let (name, span) = (name.clone(), span.clone());
            self.names.assignments.push(Mention { name, field: None, span, region: self.region });
        }
    }

    /// The variable that `into` names.
    pub(super) fn target(&mut self, fields: &Fields) -> Option<Name> {
        let node = fields.get("into")?;
        let name = self.variable_name(node)?;
        self.assign(&name, &node.span);
        Some(name)
    }

    pub(super) fn variable_name(&mut self, node: &Node) -> Option<Name> {
        if let Some(meant) = node.as_text().and_then(|text| text.strip_prefix("${")?.strip_suffix('}')) {
            self.names.excused.insert(meant.trim().into());
        }
        self.name(node, "a variable's name")
    }

    pub(super) fn flag(&mut self, fields: &Fields, key: &str) -> Option<bool> {
        let node = fields.get(key)?;
        let flag = node.as_scalar().and_then(Json::as_bool);
        if flag.is_none() {
            self.mismatch(node, &format!("`{key}`"), "`true` or `false`");
        }
        flag
    }

    /// One of a few words. A misspelt one stands for the one that was meant.
    pub(super) fn setting<T: Copy>(&mut self, fields: &Fields, key: &str, values: &[(&str, T)]) -> Option<T> {
        let node = fields.get(key)?;
        let words = || values.iter().map(|(word, _)| *word);
        let written = self.word(node, &format!("`{key}`"), &one_of(words()))?;
        let meant = suggest(&written, words());
        if meant != Some(&written) {
            let help = meant.map_or_else(|| format!("write {}", one_of(words())), did_you_mean);
            self.report.error(&node.span, format!("`{key}` cannot be `{written}`")).help(help);
        }
        values.iter().find(|(word, _)| Some(*word) == meant).map(|(_, value)| *value)
    }

    pub(super) fn count(&mut self, fields: &Fields, key: &str) -> Option<u32> {
        let node = fields.get(key)?;
        let count = node.as_scalar().and_then(Json::as_i64).and_then(|count| u32::try_from(count).ok());
        let count = count.filter(|count| *count > 0);
        if count.is_none() && !node.is_invalid() {
            self.report.error(&node.span, format!("`{key}` must be a whole number from 1 to {}", u32::MAX));
        }
        count
    }

    pub(super) fn duration(&mut self, fields: &Fields, key: &str) -> Option<Duration> {
        let node = fields.get(key)?;
        let text = self.word(node, &format!("`{key}`"), "a duration")?;
        parse_duration(&text).map_err(|message| self.report.error(&node.span, message)).ok()
    }

    /// A JSON Schema, which is plain data.
    pub(super) fn schema(&mut self, fields: &Fields, key: &str) -> Option<Schema> {
        let node = fields.get(key)?;
        let report = |why: String| {
            // The reason begins with a pointer, unless it is about the whole.
            let located = why.split_once(": ").filter(|_| why.starts_with('/'));
            let (part, why) = located.and_then(|(at, why)| Some((node.at(at)?, why))).unwrap_or((node, &why));
            if !part.is_invalid() {
                self.report.error(&part.span, format!("`{key}` is not a valid JSON Schema: {why}"));
            }
        };
        Schema::compile(&node.to_json()).map_err(report).ok()
    }

    pub(super) fn description(&mut self, fields: &Fields) {
        if let Some(node) = fields.get("description").filter(|node| node.as_text().is_none()) {
            self.mismatch(node, "`description`", "a string");
        }
    }
}

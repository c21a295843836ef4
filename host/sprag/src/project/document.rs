//! Reading TOML into types, with every error and its place.

use std::{ops::Range, sync::Arc};

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use crate::{Diagnostic, suggest};

/// Each error costs a pass over the file, and nobody reads more.
const MOST_ERRORS: usize = 100;

/// Where something was declared.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    file: &'static str,
    text: Arc<str>,
    span: Range<usize>,
}

impl Place {
    /// A call on the builder, which has no file to show.
    pub fn in_builder(method: &str, name: &str) -> Self {
        let (before, name) = (format!(".{method}("), format!("{name:?}"));
        let span = before.len()..before.len() + name.len();
        Self { file: "sprag::Builder", text: format!("{before}{name}, …)").into(), span }
    }

    /// A name in what was sent to a node.
    pub fn in_deployment(name: &str) -> Self {
        let text = format!("{name:?}");
        Self { file: "the deployment", span: 0..text.len(), text: text.into() }
    }

    pub fn offset(&self) -> usize {
        self.span.start
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message, self.file, &self.text, self.span.clone())
    }

    pub fn warning(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(message, self.file, &self.text, self.span.clone())
    }
}

pub(super) struct Document<'a> {
    whole: Place,
    root: Spanned<DeValue<'a>>,
    syntax_errors: Vec<Diagnostic>,
    errors: Vec<Diagnostic>,
}

/// What messages may show of a file: the same, with stars for the password in each URL.
fn without_passwords(text: &str) -> String {
    let hide = |line: &str| {
        let (user, at) = (line.find(":/")? + 2, line.rfind('@')?);
        let password = user + line.get(user..at)?.find(':')? + 1;
        Some([&line[..password], &"*".repeat(at - password), &line[at..]].concat())
    };
    text.split_inclusive('\n').map(|line| hide(line).unwrap_or_else(|| line.into())).collect()
}

impl<'a> Document<'a> {
    pub fn parse(file: &'static str, text: &'a str) -> Self {
        let (root, errors) = DeTable::parse_recoverable(text);
        let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
        let text = &without_passwords(text);
        let place = |error: &toml::de::Error| {
            let error = Diagnostic::error(error.message(), file, text, error.span().unwrap_or(0..0));
            Diagnostic::typing_help(&error.excerpt).into_iter().fold(error, Diagnostic::with_help)
        };
        let mut syntax_errors: Vec<_> = errors.iter().take(MOST_ERRORS).map(place).collect();
        syntax_errors.sort_by_key(|error| error.line);
        syntax_errors.dedup_by_key(|error| error.line);
        Self { whole: Place { file, text: text.as_str().into(), span: 0..0 }, root, syntax_errors, errors: Vec::new() }
    }

    /// Whether it is TOML. If not, its tables are the parser's best guess.
    pub fn is_well_formed(&self) -> bool {
        self.syntax_errors.is_empty()
    }

    /// Reads it as a type whose every key is optional. Serde stops at the first error, so what is wrong is reported
    /// and left out, and the rest is read again.
    pub fn read<T: DeserializeOwned + Default>(&mut self) -> T {
        let mut rest = self.root.clone();
        for _ in 0..MOST_ERRORS {
            let error = match serde_path_to_error::deserialize(ValueDeserializer::from(rest.clone())) {
                Ok(value) => return value,
                Err(error) => error,
            };
            let path: Vec<_> = error.path().iter().collect();
            let removed = remove(&mut rest, &path);
            self.errors.push(self.explain(&path, error.inner(), removed.clone()));
            if removed.is_none() {
                break;
            }
        }
        T::default()
    }

    /// The places of a key and of its value.
    pub fn find(&self, keys: &[&str]) -> Option<(Place, Place)> {
        let (last, tables) = keys.split_last()?;
        let table = tables.iter().try_fold(&self.root, |table, key| table.get_ref().get(*key))?;
        let (key, value) = table.get_ref().as_table()?.get_key_value(*last)?;
        Some((self.place(key.span()), self.place(value.span())))
    }

    pub fn place(&self, span: Range<usize>) -> Place {
        Place { span, ..self.whole.clone() }
    }

    pub fn report(&mut self, error: Diagnostic) {
        self.errors.push(error);
    }

    /// In the file's order. What follows from an error of syntax would only mislead.
    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        self.errors.sort_by_key(|error| (error.line, error.column));
        if self.is_well_formed() { self.errors } else { self.syntax_errors }
    }

    /// Puts serde's message in the words of the file.
    fn explain(&self, path: &[&Segment], error: &toml::de::Error, removed: Option<Range<usize>>) -> Diagnostic {
        // An item that is refused once it has been read gets the span of its whole list.
        let item = removed.filter(|_| matches!(path.last(), Some(Segment::Seq { .. })));
        let (place, message) = (self.place(item.clone().or(error.span()).unwrap_or(0..0)), error.message());
        let keys = path.iter().filter_map(|part| if let Segment::Map { key } = part { Some(&**key) } else { None });
        let keys: Vec<&str> = keys.collect();
        if let Some((key, table)) = keys.split_last()
            && let Some(expected) = message.strip_prefix(&format!("unknown field `{key}`"))
        {
            let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
            let help = match suggest(key, known.iter().copied()) {
                Some(close) => format!("did you mean `{close}`?"),
                None => format!("the keys here are `{}`", known.join("`, `")),
            };
            let table = if table.is_empty() { String::new() } else { format!(" in `{}`", table.join(".")) };
            return place.error(format!("unknown key `{key}`{table}")).with_help(help);
        }
        let path = keys.join(".");
        if let Some((found, known)) =
            message.strip_prefix("unknown variant ").and_then(|it| it.split_once(", expected "))
        {
            return place.error(format!("`{path}` cannot be {found}")).with_help(format!("write {known}"));
        }
        let Some((found, expected)) = message.strip_prefix("invalid ").and_then(|rest| rest.rsplit_once(", expected "))
        else {
            return place.error(format!("`{path}`: {message}"));
        };
        let part = if item.is_some() { "an item of " } else { "" };
        let error = place.error(format!("{part}`{path}` must be {}", in_plain_words(expected)));
        match (found.starts_with("type: integer") || found.starts_with("type: floating"), expected) {
            (true, "a string") => error.with_help(r#"put it in quotes, with its unit if it has one: "30s", "256 MiB""#),
            (_, "a sequence") => error.with_help("put it in brackets, even if it has one item"),
            _ if item.is_some() && found == "type: map" => error.with_help("a table's header has single brackets"),
            _ => error,
        }
    }
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "a sequence" => "a list",
        "a boolean" => "`true` or `false`",
        "u32" | "usize" => "a whole number, and not negative or huge",
        "a nonzero u32" => "a whole number from 1 to 4294967295",
        "a nonzero u16" => "a whole number from 1 to 65535",
        "path string" => "a string",
        _ if expected == "a map" || expected.starts_with("struct ") => "a table",
        _ => expected,
    }
}

/// Returns where the value was.
fn remove(root: &mut Spanned<DeValue<'_>>, path: &[&Segment]) -> Option<Range<usize>> {
    match (root.get_mut(), path) {
        (DeValue::Table(table), [Segment::Map { key }]) => table.remove(key.as_str()).map(|value| value.span()),
        (DeValue::Table(table), [Segment::Map { key }, rest @ ..]) => remove(table.get_mut(key.as_str())?, rest),
        (DeValue::Array(items), [Segment::Seq { index }, ..]) => {
            let span = items.get(*index)?.span();
            *items = items.iter().enumerate().filter(|(at, _)| at != index).map(|(_, item)| item.clone()).collect();
            Some(span)
        }
        _ => None,
    }
}

//! Errors and warnings that point into a file.

use std::{fmt, ops::Range};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use schemars::JsonSchema;
use serde::Serialize;

/// A range of bytes in a file.
pub(crate) type Span = Range<usize>;

/// How many characters of a long line are shown before the place, and from it on.
const CONTEXT: usize = 100;

/// How many characters of a message are kept. Messages quote what users wrote, which may be of any length.
const LONGEST_MESSAGE: usize = 1000;

/// Whether a [`Diagnostic`] keeps the project from running.
///
/// See [`Diagnostic`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// Something wrong at one place in a file. It holds all that is needed to show it; `Display` is the plain form.
///
/// ```
/// # use sprag_definition::{Diagnostic, Severity};
/// let found = Diagnostic::warning("nobody reads this", "order.yaml", "set: { x: 1 }", 7..8).with_help("remove it");
/// assert_eq!((found.severity, found.line, found.column), (Severity::Warning, 1, 8));
/// assert!(found.render(false).contains("help: remove it"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Diagnostic {
    /// Whether it is an error.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// The file's path.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column, in characters from 1.
    pub column: usize,
    /// What to do about it.
    pub help: Option<String>,
    /// The line's text, cut to the part around the place.
    pub excerpt: String,
    #[serde(skip)]
    underline: Span,
}

impl Diagnostic {
    /// An error at the bytes `span` of `text`, which is the content of `file`.
    pub fn error(message: impl Into<String>, file: &str, text: &str, span: Range<usize>) -> Self {
        Cursor::new(file, text).diagnose(Severity::Error, &message.into(), span)
    }

    /// A warning at the bytes `span` of `text`, which is the content of `file`.
    pub fn warning(message: impl Into<String>, file: &str, text: &str, span: Range<usize>) -> Self {
        Cursor::new(file, text).diagnose(Severity::Warning, &message.into(), span)
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(printable(&help.into())), ..self }
    }

    /// Draws it as rustc would, with or without a terminal's colours. There is no newline at the end.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        // The fields are public, so the excerpt may no longer be the one that was measured.
        let underline = self.excerpt.get(self.underline.clone()).map_or(0..0, |_| self.underline.clone());
        let column_in_excerpt = self.excerpt[..underline.start].chars().count() + 1;
        let file = printable(&self.file);
        let snippet = Snippet::source(&self.excerpt).path(&file).line_start(self.line);
        let group = level
            .primary_title(&self.message)
            .element(snippet.annotation(AnnotationKind::Primary.span(underline)))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        let drawn = if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group]);
        // The renderer counts columns in the excerpt, which may lack the start of its line.
        let place = |column| format!("{file}:{}:{column}\n", self.line);
        drawn.replacen(&place(column_in_excerpt), &place(self.column), 1)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// Text of a bounded length, with nothing in it that a terminal would obey.
fn printable(text: &str) -> String {
    let kept = text.chars().take(LONGEST_MESSAGE).map(harmless);
    kept.chain(text.chars().nth(LONGEST_MESSAGE).map(|_| '…')).collect()
}

fn harmless(character: char) -> char {
    match character {
        '\t' => character,
        '\0'..' ' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER),
        // These reorder the text around them.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// Counts lines and columns forward through a file, so that placing any number of diagnostics reads it once.
struct Cursor<'a> {
    file: &'a str,
    text: &'a str,
    offset: usize,
    line: usize,
    column: usize,
}

impl<'a> Cursor<'a> {
    fn new(file: &'a str, text: &'a str) -> Self {
        Self { file, text, offset: text.len() - without_mark(text).len(), line: 1, column: 1 }
    }

    fn advance(&mut self, to: usize) {
        let to = self.text.floor_char_boundary(to).max(self.offset);
        let mut previous = self.text[..self.offset].chars().next_back();
        for character in self.text[self.offset..to].chars() {
            match character {
                '\n' if previous == Some('\r') => {}
                '\n' | '\r' => (self.line, self.column) = (self.line + 1, 1),
                _ => self.column += 1,
            }
            previous = Some(character);
        }
        self.offset = to;
    }

    fn diagnose(&mut self, severity: Severity, message: &str, span: Span) -> Diagnostic {
        self.advance(span.start);
        let (before, after) = self.text.split_at(self.offset);
        let shown = (self.column - 1).min(CONTEXT);
        let from = before.char_indices().rev().take(shown).last().map_or(before.len(), |(at, _)| at);
        let mut excerpt = String::from(if shown < self.column - 1 { "…" } else { "" });
        excerpt.extend(before[from..].chars().map(harmless));

        let mut underline = excerpt.len()..excerpt.len();
        let mut rest = after.char_indices().take_while(|(_, character)| !matches!(character, '\n' | '\r'));
        for (at, character) in rest.by_ref().take(CONTEXT) {
            excerpt.push(harmless(character));
            if self.offset + at < span.end {
                underline.end = excerpt.len();
            }
        }
        excerpt.extend(rest.next().map(|_| '…'));

        let (file, line, column) = (self.file.to_owned(), self.line, self.column);
        Diagnostic { severity, message: printable(message), file, line, column, help: None, excerpt, underline }
    }
}

/// The text after its byte order mark.
pub(crate) fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// What has been found in one file, in any order.
#[derive(Default)]
pub(crate) struct Report(Vec<Finding>);

/// A diagnostic that does not know its line yet.
#[derive(PartialEq, Eq)]
pub(crate) struct Finding {
    severity: Severity,
    span: Span,
    message: String,
    help: Option<String>,
}

impl Finding {
    pub fn help(&mut self, help: impl Into<String>) {
        self.help = Some(help.into());
    }

    pub fn maybe_help(&mut self, help: Option<String>) {
        self.help = help;
    }
}

impl Report {
    pub fn error(&mut self, span: &Span, message: impl Into<String>) -> &mut Finding {
        self.0.push_mut(Finding { severity: Severity::Error, span: span.clone(), message: message.into(), help: None })
    }

    pub fn warning(&mut self, span: &Span, message: impl Into<String>) -> &mut Finding {
        let finding = self.error(span, message);
        finding.severity = Severity::Warning;
        finding
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|finding| finding.severity == Severity::Error)
    }

    /// In the file's order. What was found at each use of an anchor is told once.
    pub fn into_diagnostics(mut self, file: &str, text: &str) -> Vec<Diagnostic> {
        self.0.sort_by(|a, b| (a.span.start, a.severity, &a.message).cmp(&(b.span.start, b.severity, &b.message)));
        self.0.dedup_by(|a, b| a.span == b.span && a.message == b.message);
        let mut cursor = Cursor::new(file, text);
        let place = |finding: Finding| Diagnostic {
            help: finding.help.as_deref().map(printable),
            ..cursor.diagnose(finding.severity, &finding.message, finding.span)
        };
        self.0.into_iter().map(place).collect()
    }
}

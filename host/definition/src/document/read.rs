//! Builds the tree from the YAML parser's events. JSON is YAML too, so it takes the same way.

use std::{
    collections::{HashMap, btree_map::Entry},
    path::Path,
};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use sprag_types::{Json, Limits, Name, units::format_size};

use super::{Member, Members, Node, Quotes, Value, scalar, typing};
use crate::{
    Diagnostic, Source,
    diagnostic::{Report, Span, without_mark},
};

/// The file's one document, unless it is too broken to go on with.
pub(crate) fn read(source: &Source, limits: &Limits, report: &mut Report) -> Option<Node> {
    let text = without_mark(&source.text);
    let mut reader = Reader {
        events: Parser::new_from_str(text),
        text,
        base: source.text.len() - text.len(),
        limits,
        report,
        anchors: HashMap::new(),
        size: text.len(),
        written: 0,
        deepest: 0,
    };
    reader.check_size(&(0..0), "this file is")?;
    if Path::new(&source.path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        reader.check_json()?;
    }
    reader.document()
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    text: &'a str,
    /// Where `text` begins in the file.
    base: usize,
    limits: &'a Limits,
    report: &'a mut Report,
    anchors: HashMap<usize, Anchor>,
    /// The file's size, with the aliases so far written out.
    size: usize,
    /// About how much text the values so far would take; an anchor's size is measured by it.
    written: usize,
    /// The deepest level reached in the value being read.
    deepest: usize,
}

#[derive(Clone)]
struct Anchor {
    node: Node,
    size: usize,
    height: usize,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Option<Node> {
        let mut found = None;
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => break,
                // Nothing stands between two `---`, or after a last one.
                (Event::Scalar { value, style: ScalarStyle::Plain { implicit: true, .. }, .. }, _)
                    if matches!(&*value, "" | "~") => {}
                (event, span) if event.is_node() && found.is_some() => {
                    self.report.error(&span, "a second document in one file").help("give each its own file");
                    break;
                }
                (event, span) if event.is_node() => found = Some(self.node(event, span, 0)?),
                _ => {}
            }
        }
        if found.is_none() {
            self.report
                .error(&(0..0), "this file is empty")
                .help("write it, beginning with `process: NAME`, or delete it");
        }
        found
    }

    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        match self.events.next()? {
            Ok((event, span)) => {
                let span = span.byte_range()?;
                if let Some((_, ScalarStyle::Plain { .. })) = event.scalar() {
                    self.check_spaces(&span)?;
                    self.check_quotes(&span);
                }
                Some((event, span.start + self.base..span.end + self.base))
            }
            Err(error) => {
                self.report_syntax(&error);
                None
            }
        }
    }

    /// Reads the value that begins with `event`, inside `depth` lists and maps.
    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Option<Node> {
        let (anchor, written) = (event.anchor_id(), self.written);
        let outer = std::mem::replace(&mut self.deepest, depth);
        self.written += 2;
        let tag_is_known = self.check_tag(event.tag(), &span);
        let mut node = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.written += value.len();
                let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                Node::new(span.clone(), self.scalar(&value, style, is_text, &span))
            }
            Event::SequenceStart { .. } => self.list(span, depth + 1)?,
            Event::MappingStart { .. } => self.map(span, depth + 1)?,
            other => self.alias(other.alias_id()?, span, depth)?,
        };
        if !tag_is_known {
            node = Node::new(node.span, Value::Invalid);
        }
        if let Some(id) = anchor {
            let (size, height) = (self.written - written, self.deepest - depth);
            self.anchors.insert(id, Anchor { node: node.clone(), size, height });
        }
        self.deepest = self.deepest.max(outer);
        Some(node)
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, is_text: bool, span: &Span) -> Value {
        let (resolved, quotes) = match style {
            ScalarStyle::Plain { .. } if !is_text => (scalar::resolve(text), Quotes::None),
            ScalarStyle::SingleQuoted { .. } => (Ok(None), Quotes::Single),
            ScalarStyle::DoubleQuoted { .. } => (Ok(None), Quotes::Double),
            _ => (Ok(None), Quotes::None),
        };
        match resolved {
            Ok(value) => value.map_or_else(|| Value::Text(text.into(), quotes), Value::Scalar),
            Err(message) => {
                self.report.error(span, message).help("put text in quotes, and write a number as JSON would");
                Value::Invalid
            }
        }
    }

    fn list(&mut self, start: Span, depth: usize) -> Option<Node> {
        self.check_depth(depth, &start)?;
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, end) => {
                    return Some(Node::new(start.start..end.end, Value::List(items.into())));
                }
                (event, span) => items.push(self.node(event, span, depth)?),
            }
        }
    }

    fn map(&mut self, start: Span, depth: usize) -> Option<Node> {
        self.check_depth(depth, &start)?;
        let (mut members, mut merged) = (Members::new(), Vec::new());
        let end = loop {
            let (event, key) = self.next()?;
            if let Event::MappingEnd { .. } = event {
                break key.end;
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let name = self.key(event, &key, depth)?;
            let (event, span) = self.next()?;
            self.check_colon(&name, &key)?;
            // A value that is left out has no place of its own.
            let node =
                self.node(event, if span.is_empty() { key.start..key.end.max(span.end) } else { span }, depth)?;
            match members.entry(name) {
                _ if is_merge => merged.push(node),
                Entry::Vacant(entry) => drop(entry.insert(Member { key, node })),
                Entry::Occupied(entry) => drop(self.report.error(&key, format!("`{}` is given twice", entry.key()))),
            }
        };
        for source in merged.iter().flat_map(|node| node.as_list().unwrap_or(std::slice::from_ref(node))) {
            let Some(others) = source.as_map() else {
                self.report.error(&source.span, format!("`<<` merges maps, but this is {}", source.kind()));
                return None;
            };
            for (name, member) in others {
                members.entry(name.clone()).or_insert_with(|| member.clone());
            }
        }
        Some(Node::new(start.start..end, Value::Map(members.into())))
    }

    /// A key is the text that was written, even if it looks like a number.
    fn key(&mut self, mut event: Event<'a>, span: &Span, depth: usize) -> Option<Name> {
        if let Event::Scalar { style, .. } = &mut event {
            *style = ScalarStyle::single_quoted();
        }
        let name = self.node(event, span.clone(), depth)?.as_text().map(Name::from);
        if name.is_none() {
            self.report.error(span, "a key must be text").help("an expression is written in quotes, as \"${…}\"");
        }
        name
    }

    fn alias(&mut self, id: usize, span: Span, depth: usize) -> Option<Node> {
        let Some(Anchor { node, size, height }) = self.anchors.get(&id).cloned() else {
            self.report.error(&span, "this alias is inside the value that it names");
            return None;
        };
        self.written = self.written.saturating_add(size);
        self.size = self.size.saturating_add(size);
        self.check_size(&span, "with its aliases written out, this file is")?;
        self.check_depth(depth + height, &span)?;
        Some(node)
    }

    fn check_size(&mut self, span: &Span, subject: &str) -> Option<()> {
        if self.size <= self.limits.definition_size {
            return Some(());
        }
        let most = format_size(self.limits.definition_size);
        self.report.error(span, format!("{subject} larger than {most} (limits.definition-size)"));
        None
    }

    /// Every later pass recurses over the tree, and relies on this bound.
    fn check_depth(&mut self, depth: usize, span: &Span) -> Option<()> {
        self.deepest = self.deepest.max(depth);
        let most = self.limits.definition_depth.min(Json::MAX_DEPTH);
        if depth <= most {
            return Some(());
        }
        self.report.error(span, format!("this file nests more than {most} levels deep (limits.definition-depth)"));
        None
    }

    fn check_tag(&mut self, tag: Option<&Tag>, span: &Span) -> bool {
        let Some(tag) = tag.filter(|tag| tag.core_suffix().is_none()) else { return true };
        self.report
            .error(span, format!("YAML reads `{}` as a tag, and Sprag has no such tag", tag.original()))
            .help("put text that begins with `!` in quotes; a negation is written \"${!name}\"");
        false
    }

    /// YAML would take a no-break space for text, and so make another key, value or shape of what looks the same.
    fn check_spaces(&mut self, unquoted: &Span) -> Option<()> {
        let Some(space) = self.text.get(unquoted.clone()).and_then(typing::false_space) else { return Some(()) };
        let at = self.base + unquoted.start;
        self.report
            .error(&(at + space.start..at + space.end), "this is a no-break or invisible space")
            .help("type a plain one in its place, or put the text in quotes if it is meant");
        None
    }

    fn check_quotes(&mut self, unquoted: &Span) {
        if self.text.get(unquoted.clone()).is_some_and(typing::is_in_curly_quotes) {
            self.report
                .error(&(self.base + unquoted.start..self.base + unquoted.end), "these quotes are curly")
                .help("type straight ones in their place, or around them if they are part of the text");
        }
    }

    /// YAML would take `{ a:1 }` and the end of `{ a: Dear Ada, hello }` for keys whose value is `null`.
    fn check_colon(&mut self, name: &str, key: &Span) -> Option<()> {
        let rest = self.text.get(key.end - self.base..).unwrap_or_default();
        if !rest.trim_ascii_start().starts_with([',', '}']) {
            return Some(());
        }
        self.report
            .error(key, format!("`{name}` is read as a key, and has no value"))
            .help("inside `{ }`, put a space after each `:`, and quotes around text that holds a comma");
        None
    }

    /// YAML would take a slip in JSON, such as `tru`, for text.
    fn check_json(&mut self) -> Option<()> {
        let Err(error) = serde_json::from_str::<IgnoredAny>(self.text) else { return Some(()) };
        let line: usize = self.text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let at = self.base + line + error.column().saturating_sub(1);
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        let help = self.text.lines().nth(error.line().saturating_sub(1)).and_then(Diagnostic::typing_help);
        self.report.error(&(at..at + 1), format!("this is not valid JSON: {cause}")).maybe_help(help.map(Into::into));
        None
    }

    fn report_syntax(&mut self, error: &ScanError) {
        let at = self.text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
        if let ErrorKind::RecursionLimitExceeded = error.kind() {
            self.check_depth(usize::MAX, &(self.base + at..self.base + at + 1));
        } else if let Some(span) = unquoted_expression(self.text, at) {
            self.report
                .error(&(self.base + span.start..self.base + span.end), "this expression needs quotes")
                .help("write \"${…}\": without quotes, YAML misreads one that is inside `{ }` or `[ ]`, or holds `: `");
        } else {
            // The parser may stumble a line after the cause.
            let end = self.text[at..].find('\n').map_or(self.text.len(), |length| at + length);
            let mut starts = self.text[..at].rmatch_indices('\n').map(|(newline, _)| newline + 1);
            let (line, previous) = (starts.next().unwrap_or(0), starts.next().unwrap_or(0));
            if self.check_spaces(&(previous..end)).is_some() {
                let (span, help) = (self.base + at..self.base + at + 1, Diagnostic::typing_help(&self.text[line..end]));
                let message = format!("this is not valid YAML: {}", error.info());
                self.report.error(&span, message).maybe_help(help.map(Into::into));
            }
        }
    }
}

/// The last `${…}` outside quotes that begins on the line of `at`, and no later than it.
fn unquoted_expression(text: &str, at: usize) -> Option<Span> {
    let line = text[..at].rfind(['\n', '\r']).map_or(0, |end| end + 1);
    let (mut quote, mut found) = (None, None);
    for (offset, character) in text[line..].char_indices().take_while(|(offset, _)| line + offset <= at) {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (None, '$') if text[line + offset..].starts_with("${") => found = Some(line + offset),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
    }
    let start = found?;
    let end = text[start..].find('}').map_or(text.len(), |length| start + length + 1);
    (at < end).then_some(start..end)
}

//! What web pages, word processors and Windows put into a file, where it looks right but is not.

use crate::{Diagnostic, diagnostic::Span};

const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];

impl Diagnostic {
    /// The likely cause of an error of syntax on this line of YAML, JSON or TOML.
    #[doc(hidden)]
    pub fn typing_help(line: &str) -> Option<&'static str> {
        if line.contains(is_false_space) {
            Some("this line has a no-break or invisible space: type a plain one in its place")
        } else if line.contains(CURLY_QUOTES) {
            Some("this line has curly quotes: type straight ones in their place")
        } else if line.split('"').skip(1).step_by(2).any(has_bad_escape) {
            Some("inside double quotes `\\` begins an escape: write `\\\\`, or `/` in a path")
        } else {
            None
        }
    }
}

/// Whether it has a `\` that begins none of the usual escapes.
fn has_bad_escape(quoted: &str) -> bool {
    let is_bad = |rest: &str| rest.starts_with(|next: char| !"bfnrtu/".contains(next));
    quoted.split("\\\\").any(|part| part.split('\\').skip(1).any(is_bad))
}

/// Whether it looks like a space or like nothing, and yet is text to a parser.
fn is_false_space(character: char) -> bool {
    !character.is_ascii() && character.is_whitespace() || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// The first false space in unquoted YAML that stands where a true one would not be part of the text.
pub(super) fn false_space(text: &str) -> Option<Span> {
    let is_layout = |span: &Span| {
        let (before, after) = (text[..span.start].trim_end_matches(' '), text[span.end..].trim_start_matches(' '));
        let is_item = before.strip_suffix('-').is_some_and(|rest| rest.is_empty() || rest.ends_with([' ', '\n']));
        let begins = before.is_empty() || before.ends_with(['\n', ':']);
        is_item || begins || after.is_empty() || after.starts_with(['\r', '\n', '#'])
    };
    text.match_indices(is_false_space).map(|(at, space)| at..at + space.len()).find(is_layout)
}

pub(super) fn is_in_curly_quotes(text: &str) -> bool {
    text.strip_prefix(CURLY_QUOTES).is_some_and(|rest| rest.ends_with(CURLY_QUOTES))
}

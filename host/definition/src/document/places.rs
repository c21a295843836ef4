//! From a place in a string's value back to the file, through quotes, escapes and folded lines.

use super::Quotes;
use crate::diagnostic::Span;

/// Where the characters of one string were written.
#[derive(Debug)]
pub(crate) struct Places {
    whole: Span,
    /// Each character but white space, which folding changes: its offset in the value, and its bytes in the file.
    characters: Vec<(usize, Span)>,
}

impl Places {
    /// For the string `value`, written at `whole` in `file`.
    pub fn new(value: &str, quotes: Quotes, file: &str, whole: &Span) -> Self {
        let mut at = whole.start + usize::from(quotes != Quotes::None);
        let written = std::iter::from_fn(|| {
            let (length, is_space) = next_character(file.get(at..whole.end)?, quotes)?;
            at += length;
            Some((!is_space).then_some(at - length..at))
        });
        let offsets = value.char_indices().filter(|(_, character)| !character.is_ascii_whitespace());
        Self { whole: whole.clone(), characters: offsets.map(|(offset, _)| offset).zip(written.flatten()).collect() }
    }

    /// The bytes of the file that hold the bytes `span` of the value.
    pub fn in_file(&self, span: &Span) -> Span {
        let index = |offset| self.characters.partition_point(|(at, _)| *at < offset);
        let (first, past) = (index(span.start), index(span.end));
        match self.characters.get(first).or(self.characters.last()) {
            Some((_, start)) => {
                let last = self.characters.get(first..past).and_then(<[_]>::last);
                start.start..last.map_or(start.end, |(_, last)| last.end)
            }
            None => self.whole.clone(),
        }
    }
}

/// How many bytes the first character of `written` takes, and whether it stands for white space.
fn next_character(written: &str, quotes: Quotes) -> Option<(usize, bool)> {
    let mut characters = written.chars();
    let coded = |length: usize| match u32::from_str_radix(written.get(2..length)?, 16).ok()? {
        // The first half of a surrogate pair.
        0xd800..0xdc00 => Some((length * 2, false)),
        code => Some((length, u8::try_from(code).is_ok_and(|byte| byte.is_ascii_whitespace()))),
    };
    match (quotes, characters.next()?, characters.next()) {
        (Quotes::Single, '\'', _) => Some((2, false)),
        (Quotes::Double, '\\', Some('x')) => coded(4),
        (Quotes::Double, '\\', Some('u')) => coded(6),
        (Quotes::Double, '\\', Some('U')) => coded(10),
        (Quotes::Double, '\\', Some(code)) => Some((2, "nrtf".contains(code) || code.is_ascii_whitespace())),
        (_, character, _) => Some((character.len_utf8(), character.is_ascii_whitespace())),
    }
}

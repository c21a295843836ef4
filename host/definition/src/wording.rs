//! Phrases that many diagnostics share.

use std::cell::Cell;

use sprag_types::suggest;

/// "`a`, `b` or `c`".
pub(crate) fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words: Vec<String> = words.into_iter().map(|word| format!("`{word}`")).collect();
    match words.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}

pub(crate) fn did_you_mean(word: &str) -> String {
    format!("did you mean `{word}`?")
}

/// Suggests names from lists that grow with the project. Each search reads a whole list, so only the first
/// misspellings get one, and thousands of them cannot take quadratic time.
#[derive(Default)]
pub(crate) struct Speller {
    searches: Cell<usize>,
}

impl Speller {
    const MOST_SEARCHES: usize = 100;

    pub fn help<'a>(&self, word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
        if self.searches.replace(self.searches.get() + 1) >= Self::MOST_SEARCHES {
            return None;
        }
        suggest(word, names).map(did_you_mean)
    }
}

//! Snippets in JavaScript, whose syntax only their engine can check.

use crate::{Diagnostic, Source, document::Places};

/// The code of one `snippet: {js: …}`.
#[derive(Debug)]
pub struct Script {
    /// As the engine gets it.
    pub code: String,
    pub(crate) source: usize,
    pub(crate) places: Places,
}

impl Script {
    /// An error at a line of the code, counted from 1. `sources` are those that were compiled.
    pub fn error(&self, sources: &[Source], line: usize, message: String) -> Option<Diagnostic> {
        let Source { path, text } = sources.get(self.source)?;
        let mut lines = self.code.split_inclusive('\n').map(str::len);
        let start = lines.by_ref().take(line.saturating_sub(1)).sum();
        let span = self.places.in_file(&(start..start + lines.next().unwrap_or(0)));
        Some(Diagnostic::error(message, path, text, span))
    }
}

//! Other files of a project, read by the rules of process files.

use sprag_types::{Json, Limits};

use crate::{
    Diagnostic, Schema, Source,
    check::wrong_keys,
    diagnostic::Report,
    document::{self, Node},
    wording::did_you_mean,
};

/// A YAML or JSON file of plain data, whose every part knows its place.
pub struct Data<'a> {
    source: &'a Source,
    root: Node,
}

impl<'a> Data<'a> {
    /// Reads a file, which must match `schema` if there is one.
    pub fn read(source: &'a Source, schema: Option<&Schema>, limits: &Limits) -> Result<Self, Vec<Diagnostic>> {
        let mut report = Report::default();
        let root = document::read(source, limits, &mut report).filter(|_| !report.has_errors());
        root.iter().zip(schema).for_each(|(root, schema)| check(root, schema, &mut report));
        let root = root.filter(|_| !report.has_errors());
        root.map(|root| Self { source, root }).ok_or_else(|| report.into_diagnostics(&source.path, &source.text))
    }

    /// Its value.
    pub fn to_json(&self) -> Json {
        self.root.to_json()
    }

    /// An error at the part that a JSON Pointer names, or else at the nearest around it.
    pub fn error(&self, pointer: &str, message: impl Into<String>) -> Diagnostic {
        let mut around = std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0));
        let part = around.find_map(|pointer| self.root.at(pointer)).unwrap_or(&self.root);
        Diagnostic::error(message, &self.source.path, &self.source.text, part.span.clone())
    }
}

fn check(root: &Node, schema: &Schema, report: &mut Report) {
    for violation in schema.violations(&root.to_json()) {
        let part = root.at(&violation.pointer).unwrap_or(root);
        let keys = part.as_map().map(|members| wrong_keys(&violation.message, members, schema)).unwrap_or_default();
        if keys.is_empty() {
            report.error(&part.span, &violation.message);
        }
        for wrong in keys {
            report.error(wrong.span, format!("unknown key `{}`", wrong.key)).maybe_help(wrong.meant.map(did_you_mean));
        }
    }
}

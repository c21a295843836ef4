//! Changing `sprag.toml`, and leaving its comments and layout as they are.

use std::{fs, ops::Range, path::Path};

use sprag::{
    Diagnostic, Plugins, Project, Severity,
    registry::{Digest, Reference},
};
use toml_edit::{Document, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::grants::Grant;
use crate::{
    exit::{Failure, Result},
    input, print, project,
};

const FILE: &str = "sprag.toml";

pub struct Settings {
    /// As it was read.
    bytes: Vec<u8>,
    document: DocumentMut,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let bytes = fs::read(FILE).map_err(|error| Failure::refused(format!("cannot read {FILE}: {error}")))?;
        let text = input::file(Path::new(FILE))?;
        Ok(Self { bytes, document: text.parse().map_err(unreadable)? })
    }

    pub fn get(&self, component: &str) -> Option<&Item> {
        self.document.get("components")?.get(component)
    }

    fn table(&mut self, component: &str) -> Option<&mut dyn TableLike> {
        self.document.get_mut("components")?.get_mut(component)?.as_table_like_mut()
    }

    pub fn add(&mut self, component: &str, source: &Reference) {
        // What follows the last key belongs to it, or in a file of comments alone is the file's heading.
        let trailing = self.document.trailing().as_str().unwrap_or_default().to_owned();
        let is_first = self.document.is_empty() && trailing.is_empty();
        let mut table = Table::from_iter([("source", source.to_string())]);
        table.set_position(Some(isize::MAX));
        table.decor_mut().set_prefix(if is_first {
            String::new()
        } else {
            format!("{}\n", trailing.trim_end()) + if trailing.trim().is_empty() { "" } else { "\n" }
        });
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        match self.document.entry("components").or_insert(implicit.into()) {
            Item::Table(all) => {
                all.insert(component, table.into());
                self.document.set_trailing("");
            }
            all => drop(all.as_table_like_mut().map(|all| all.insert(component, table.into_inline_table().into()))),
        }
    }

    /// Takes out its own lines. The comments above them stay, as they may be about anything.
    pub fn remove(&mut self, component: &str) -> Result<()> {
        if let Some(all) = self.document.get_mut("components").and_then(Item::as_inline_table_mut) {
            all.remove(component);
            return Ok(());
        }
        let (text, mut own) = (self.document.to_string(), Vec::new());
        let placed = Document::parse(&*text).map_err(unreadable)?;
        placed.get("components").and_then(|all| all.get(component)).into_iter().for_each(|it| places(it, &mut own));
        let (mut kept, mut end, mut is_after_cut) = (Vec::<&str>::new(), 0, false);
        for line in text.split_inclusive('\n') {
            let start = end;
            end += line.len();
            if own.iter().any(|place| place.start < end && start < place.end) {
                is_after_cut = true;
            // One gap is enough where it was.
            } else if !(is_after_cut && line.trim().is_empty() && kept.last().is_none_or(|it| it.trim().is_empty())) {
                kept.push(line);
                is_after_cut = false;
            }
        }
        kept.pop_if(|last| is_after_cut && last.trim().is_empty());
        self.document = kept.concat().parse().map_err(unreadable)?;
        Ok(())
    }

    pub fn set_source(&mut self, component: &str, source: &Reference) {
        if let Some(value) = self.table(component).and_then(|table| table.get_mut("source")?.as_value_mut()) {
            let decor = value.decor().clone();
            *value = source.to_string().into();
            *value.decor_mut() = decor;
        }
    }

    pub fn has_grant(&self, component: &str, kind: &str, name: &str) -> bool {
        let kinds = if matches!(kind, "settings" | "secrets") { &["settings", "secrets"] } else { &[kind][..] };
        kinds.iter().filter_map(|kind| self.get(component)?.get(kind)).any(|given| match given.as_array() {
            Some(names) => names.iter().any(|it| it.as_str() == Some(name)),
            None => given.get(name).is_some(),
        })
    }

    /// A secret that it has keeps its `hosts`, and a directory its `write`.
    pub fn grant(&mut self, component: &str, Grant { kind, name, value }: &Grant) {
        let is_there = self.has_grant(component, kind, name);
        let Some(table) = self.table(component) else { return };
        let Some(value) = value else {
            let names = table.entry(kind).or_insert(Value::Array(Default::default()).into());
            return names.as_array_mut().filter(|_| !is_there).into_iter().for_each(|names| names.push(name));
        };
        let all = table.entry(kind).or_insert(InlineTable::new().into());
        let Some(entries) = all.as_table_like_mut() else { return };
        if *kind == "settings" {
            entries.insert(name, value.into());
        } else if let Some(entry) = entries.entry(name).or_insert(InlineTable::new().into()).as_table_like_mut() {
            entry.remove("file");
            entry.insert(if *kind == "dirs" { "path" } else { "env" }, value.into());
        }
        all.as_inline_table_mut().filter(|all| !all.to_string().contains('\n')).map(InlineTable::fmt);
    }

    /// The project that it now describes.
    pub fn project(&self) -> Result<Project> {
        draft(&self.document)
    }

    /// The same, with no other component.
    pub fn project_of(&self, component: &str) -> Result<Project> {
        let mut document = self.document.clone();
        if let Some(all) = document.get_mut("components").and_then(Item::as_table_like_mut) {
            let others: Vec<_> = all.iter().map(|(name, _)| name.to_owned()).filter(|it| it != component).collect();
            others.iter().for_each(|other| drop(all.remove(other)));
        }
        draft(&document)
    }

    /// Writes both `sprag.lock` and `sprag.toml`, or neither.
    pub fn save(self, plugins: &mut Plugins, pins: Vec<(Reference, Digest)>) -> Result<()> {
        let mut text = self.document.to_string();
        if self.bytes.contains(&b'\r') {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.bytes.starts_with("\u{feff}".as_bytes()) {
            text.insert(0, '\u{feff}');
        }
        plugins.save(&self.project()?, pins, Some([&self.bytes, text.as_bytes()])).map_err(Failure::refused)
    }
}

fn unreadable(error: toml_edit::TomlError) -> Failure {
    Failure::refused(format!("{FILE}: {error}"))
}

fn draft(document: &DocumentMut) -> Result<Project> {
    Project::draft(".", &document.to_string()).map_err(|error| match &error {
        sprag::Error::Project(found) => refusal(found).unwrap_or_else(|| Failure::refused(&error)),
        _ => project::explain(error),
    })
}

/// The errors among these that are in a `sprag.toml` that has not been written, and so has no line to show.
pub fn refusal(found: &[Diagnostic]) -> Option<Failure> {
    let errors = found.iter().filter(|it| it.severity == Severity::Error && it.file == FILE);
    let words = errors.map(|Diagnostic { message, help, .. }| {
        print::line(&help.as_ref().map_or(message.clone(), |help| format!("{message}: {help}")))
    });
    Some(words.collect::<Vec<_>>().join("\n")).filter(|all| !all.is_empty()).map(Failure::refused)
}

/// Where an item is written: each table from its header to its last value, and each value that a dotted key leads to.
fn places(item: &Item, all: &mut Vec<Range<usize>>) {
    let Item::Table(table) = item else { return all.extend(item.span()) };
    table.iter().for_each(|(_, inner)| places(inner, all));
    if let Some(header) = table.span().filter(|_| !table.is_implicit() && !table.is_dotted()) {
        let ends = table.get_values().into_iter().filter_map(|(_, value)| Some(value.span()?.end));
        all.push(header.start..ends.fold(header.end, usize::max));
    }
}

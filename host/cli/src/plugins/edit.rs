//! Changing `sprag.toml`, and leaving its comments and layout as they are.

use std::{fs, path::Path};

use sprag::{
    Plugins, Project,
    registry::{Digest, Reference, replace_file},
};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::grants::Grant;
use crate::{
    exit::{Failure, Result},
    input, project,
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
        Ok(Self { bytes, document: text.parse().map_err(|error| Failure::refused(format!("{FILE}: {error}")))? })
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

    /// The comment above its table stays, unless it touches the table: it may be about the file or the table before.
    pub fn remove(&mut self, component: &str) {
        let all = self.document.get_mut("components").and_then(Item::as_table_like_mut);
        let Some(Item::Table(removed)) = all.and_then(|all| all.remove(component)) else { return };
        let above = removed.decor().prefix().and_then(|it| it.as_str()).unwrap_or_default().replace('\r', "");
        let is_on_top = removed.position() <= Some(1) && above.starts_with('#');
        let kept = above.rsplit_once("\n\n").map_or(if is_on_top { above.trim_end() } else { "" }, |(kept, _)| kept);
        if kept.trim().is_empty() {
            return;
        }
        let mut later = Vec::new();
        collect_tables(self.document.as_table_mut(), &mut later);
        match later.into_iter().filter(|(at, _)| Some(*at) > removed.position()).min_by_key(|(at, _)| *at) {
            Some((_, next)) => {
                next.set_prefix(format!("{kept}\n{}", next.prefix().and_then(|it| it.as_str()).unwrap_or_default()))
            }
            None => {
                self.document.set_trailing(format!("{kept}\n{}", self.document.trailing().as_str().unwrap_or_default()))
            }
        }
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

    pub fn grant(&mut self, component: &str, Grant { kind, name, value }: &Grant) {
        let Some(table) = self.table(component) else { return };
        let Some(value) = value else {
            let names = table.entry(kind).or_insert(Value::Array(Default::default()).into());
            return names.as_array_mut().into_iter().for_each(|names| names.push(name));
        };
        let inner = |key| Value::from(InlineTable::from_iter([(key, value)]));
        let value = match *kind {
            "dirs" => inner("path"),
            "secrets" => inner("env"),
            _ => value.into(),
        };
        let all = table.entry(kind).or_insert(InlineTable::new().into());
        all.as_table_like_mut().map(|all| all.insert(name, value.into()));
        all.as_inline_table_mut().filter(|all| !all.to_string().contains('\n')).map(InlineTable::fmt);
    }

    /// The project that it now describes.
    pub fn project(&self) -> Result<Project> {
        Project::draft(".", &self.document.to_string()).map_err(project::explain)
    }

    /// Writes `sprag.lock` and then `sprag.toml`.
    pub fn save(self, plugins: &mut Plugins, pins: Vec<(Reference, Digest)>) -> Result<()> {
        if fs::read(FILE).ok().as_ref() != Some(&self.bytes) {
            return Err(Failure::failed(format!("{FILE} has changed meanwhile, so nothing is written: try again")));
        }
        let mut text = self.document.to_string();
        if self.bytes.contains(&b'\r') {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.bytes.starts_with("\u{feff}".as_bytes()) {
            text.insert(0, '\u{feff}');
        }
        plugins.save(&self.project()?, pins).map_err(Failure::refused)?;
        let written = if text.as_bytes() == self.bytes { Ok(()) } else { replace_file(FILE.as_ref(), text.as_bytes()) };
        written.map_err(|error| Failure::failed(format!("cannot write {FILE}: {error}")))
    }
}

/// The place and surroundings of each table that has a header.
fn collect_tables<'t>(table: &'t mut Table, all: &mut Vec<(isize, &'t mut toml_edit::Decor)>) {
    for inner in table.iter_mut().filter_map(|(_, item)| item.as_table_mut()) {
        match inner.position().filter(|_| !inner.is_implicit()) {
            Some(at) => all.push((at, inner.decor_mut())),
            None => collect_tables(inner, all),
        }
    }
}

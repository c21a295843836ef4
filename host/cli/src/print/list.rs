//! Lists, printed a page at a time so that their length costs no memory.

use std::io;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::Style;
use serde::de::DeserializeOwned;
use sprag::Json;
use unicode_width::UnicodeWidthStr;

use super::{safe, write};
use crate::{client::understand, exit::Result};

/// A cell wider than this sticks out, rather than push its whole column aside.
const WIDEST: usize = 60;
const BOLD: Style = Style::new().bold();

/// An item that a table can show.
pub trait Row: DeserializeOwned {
    const COLUMNS: &[&str];
    /// What to say of a list without any.
    const NONE: &str;

    fn cells(&self) -> Vec<String>;
}

/// A list that is being printed, as a table or as the JSON of one long page.
pub struct List {
    as_json: bool,
    count: usize,
    table: Table,
}

impl List {
    pub fn new(as_json: bool) -> Self {
        Self { as_json, count: 0, table: Table::default() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Prints more items. Returns whether anyone still reads them.
    pub fn extend<T: Row>(&mut self, items: &[Json]) -> Result<bool> {
        let is_first = self.count == 0 && !items.is_empty();
        self.count += items.len();
        if self.as_json {
            let before = |index| if is_first && index == 0 { r#"{"items":["# } else { "," };
            let items = items.iter().enumerate().map(|(index, item)| format!("{}{}", before(index), safe::json(item)));
            return write(&items.collect::<String>());
        }
        let heading = is_first.then(|| Ok(T::COLUMNS.iter().map(ToString::to_string).collect()));
        let rows = heading.into_iter().chain(items.iter().map(|item| Ok(understand::<T>(item)?.cells())));
        let text = self.table.draw(rows.collect::<Result<Vec<_>>>()?);
        match text.split_once('\n').filter(|_| is_first && AutoStream::choice(&io::stdout()) != ColorChoice::Never) {
            Some((heading, rest)) => write(&format!("{BOLD}{heading}{BOLD:#}\n{rest}")),
            None => write(&text),
        }
    }

    /// Ends it, with the cursor of what is left.
    pub fn end<T: Row>(self, next: Option<String>) -> Result<()> {
        match next {
            _ if self.as_json => {
                let start = if self.count == 0 { r#"{"items":["# } else { "" };
                write(&format!("{start}],\"next\":{}}}\n", safe::json(&next.into())))?;
            }
            Some(cursor) => super::note(format_args!("There are more: add --cursor {}", safe::word(&cursor))),
            None if self.count == 0 => super::note(T::NONE),
            None => {}
        }
        Ok(())
    }
}

/// Columns, which grow as wider cells come.
#[derive(Default)]
pub(super) struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn draw(&mut self, rows: Vec<Vec<String>>) -> String {
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| safe::line(cell)).collect()).collect();
        for row in &rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.width().min(WIDEST).max(*width);
            }
        }
        let padded =
            |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width.saturating_sub(cell.width()) + 2);
        let line = |row: &Vec<_>| row.iter().zip(&self.widths).map(padded).collect::<String>();
        rows.iter().map(|row| format!("{}\n", line(row).trim_end_matches(' '))).collect()
    }
}

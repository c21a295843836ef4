//! Results, which go to standard output, and messages, which go to standard error.

mod list;
mod progress;
mod rows;
mod safe;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
pub use list::{List, Row};
pub use progress::{Spinner, watching};
pub use rows::{event, instance, node, queue_counts, task};
pub use safe::{json as json_line, line, word};
use sprag::{Diagnostic, Json, Severity};

use crate::{
    exit::{Failure, Result},
    logging,
};

/// Writes to standard output as it is. Returns whether anyone still reads it.
pub fn write(text: &str) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::failed(format!("cannot write to standard output: {error}"))),
    }
}

/// Prints a result for people.
pub fn text(text: impl Display) -> Result<()> {
    write(&(safe::lines(&text.to_string()) + "\n")).map(drop)
}

/// Prints a result as one line of JSON.
pub fn json(value: &Json) -> Result<()> {
    write(&(safe::json(value) + "\n")).map(drop)
}

/// With standard error gone, there is nowhere left to complain.
fn say(text: impl Display) {
    drop(io::stderr().write_all(format!("{text}\n").as_bytes()));
}

pub fn has_colour() -> bool {
    AutoStream::choice(&io::stderr()) != ColorChoice::Never
}

fn labelled(label: &str, colour: AnsiColor, message: impl Display) {
    let style = if has_colour() { colour.on_default().bold() } else { Style::new() };
    say(format_args!("{style}{label}{style:#}: {}", safe::lines(&message.to_string())));
}

pub fn error(message: impl Display) {
    if logging::is_json() {
        return tracing::error!("{message}");
    }
    labelled("error", AnsiColor::BrightRed, message);
}

pub fn warning(message: impl Display) {
    labelled("warning", AnsiColor::Yellow, message);
}

pub fn note(message: impl Display) {
    say(safe::lines(&message.to_string()));
}

/// A note for someone who is watching, which a log is spared.
pub fn progress(message: impl Display) {
    if io::stderr().is_terminal() {
        note(message);
    }
}

pub fn diagnostics(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        let Diagnostic { file, line, column, message, help, .. } = diagnostic;
        match diagnostic.severity {
            _ if !logging::is_json() => say(format_args!("{}\n", diagnostic.render(has_colour()))),
            Severity::Error => tracing::error!(file, line, column, help, "{message}"),
            Severity::Warning => tracing::warn!(file, line, column, help, "{message}"),
        }
    }
}

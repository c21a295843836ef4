//! Arguments that hold JSON, or name a file.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use sprag::{Diagnostic, Json, JsonError};

use crate::exit::{Failure, Result};

/// No value can be larger than a transaction, so reading stops here, whatever `limits.value-size` says.
const LARGEST: u64 = 1 << 30;

/// Reads the argument `name`, which is JSON text, `@FILE`, or `-` for standard input.
pub fn json(name: &str, argument: &str) -> Result<Json> {
    let (place, text) = match argument.strip_prefix('@') {
        Some(path) => {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
            (path.display().to_string(), File::open(path).and_then(read))
        }
        None if argument == "-" => ("standard input".to_owned(), read(io::stdin())),
        None => (name.to_owned(), Ok(argument.to_owned())),
    };
    let text = text.map_err(|error| Failure::refused(format!("cannot read {place}: {error}")))?;
    Json::parse(&text).map_err(|error| {
        let hint = if text.trim_start().starts_with(char::is_alphabetic) && text == argument {
            "\nText needs JSON's quotes inside the shell's, as in '\"text\"', and a file an @ before its name.".into()
        } else if let JsonError::Invalid(error) = &error {
            let line = text.lines().nth(error.line().saturating_sub(1));
            line.and_then(Diagnostic::typing_help).map(|help| format!("; {help}")).unwrap_or_default()
        } else {
            String::new()
        };
        Failure::refused(format!("{place} {error}{hint}"))
    })
}

pub fn optional_json(name: &str, argument: Option<&str>) -> Result<Option<Json>> {
    argument.map(|argument| json(name, argument)).transpose()
}

/// The text of a file.
pub fn file(path: &Path) -> Result<String> {
    File::open(path)
        .and_then(read)
        .map_err(|error| Failure::refused(format!("cannot read {}: {error}", path.display())))
}

fn read(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(LARGEST).read_to_end(&mut bytes)? as u64 == LARGEST {
        return Err(io::Error::other("it is larger than 1 GiB"));
    }
    // A byte order mark overrides the encoding, for the Windows tools that save UTF-16.
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
            Err(io::Error::other(format!("line {line} is not UTF-8: save it with that encoding")))
        }
    }
}

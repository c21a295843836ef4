//! Finding and reading a project's files.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::Path,
};

use sprag_definition::Source;
use sprag_types::units::format_size;
use walkdir::WalkDir;

use crate::{Diagnostic, Limits};

/// An error about a file as a whole.
pub(crate) fn about(file: &str, message: String) -> Diagnostic {
    Diagnostic::error(message, file, "", 0..0)
}

/// The content of a file. One that is larger than `limit` is not read, and gives [`ErrorKind::FileTooLarge`].
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {}", format_size(limit)));
    // Asked before opening, which for a pipe would never return.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let size = usize::try_from(metadata.len()).ok().filter(|size| *size <= limit).ok_or_else(too_large)?;
    let mut bytes = Vec::with_capacity(size);
    File::open(path)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(too_large()) } else { Ok(bytes) }
}

/// The text of the file that messages call `name`. `setting` follows a message about its size.
pub(crate) fn read_text(path: &Path, name: &str, limit: usize, setting: &str) -> Result<String, Box<Diagnostic>> {
    let bytes = read(path, limit).map_err(|error| {
        let setting = if error.kind() == ErrorKind::FileTooLarge { setting } else { "" };
        about(name, format!("{name} cannot be read: {error}{setting}"))
    })?;
    // A byte order mark overrides the encoding, for the Windows tools that save UTF-16.
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let error = Diagnostic::error("the file is not UTF-8", name, &text, at..at + 1);
            Err(error.with_help("save it with the encoding UTF-8").into())
        }
    }
}

/// The YAML and JSON files in one folder of the project in `dir`, in the order of their paths.
pub(super) fn definitions(
    dir: &Path,
    folder: &str,
    limits: &Limits,
) -> impl Iterator<Item = Result<Source, Box<Diagnostic>>> {
    let root = dir.join(folder);
    // A service may bring all its processes itself.
    let has_folder = root.is_symlink() || root.exists();
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(|entry| !is_private(entry.path())).filter(move |_| has_folder).filter_map(move |entry| {
        let entry = match entry {
            Ok(entry) => Some(entry).filter(|entry| !entry.file_type().is_dir() && is_process(entry.path()))?,
            // An editor's lock is a link to nowhere.
            Err(error) if error.path().is_some_and(is_private) => return None,
            Err(error) => {
                let name = name_in(dir, error.path().unwrap_or(dir));
                let why = error.io_error().map_or("it links to a folder that holds it".into(), ToString::to_string);
                return Some(Err(about(&name, format!("{name} cannot be read: {why}")).into()));
            }
        };
        let path = name_in(dir, entry.path());
        let text = read_text(entry.path(), &path, limits.definition_size, " (limits.definition-size)");
        Some(text.map(|text| Source { path, text }))
    })
}

/// The same on every system, as it is part of a version.
fn name_in(dir: &Path, path: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(dir).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}

fn is_process(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Whether it is hidden, or an editor's lock or backup.
fn is_private(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#', '~']) || name.ends_with('~')
}

//! A component as it is declared: where it comes from, and what it is granted.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::Deserialize;

use super::{
    Place,
    config::{Unsupported, some_size, some_time},
    document::Document,
    files,
};
use crate::{Bytes, Diagnostic, Grants, Name, SandboxError};

#[derive(Clone)]
pub(crate) struct Component {
    pub name: Name,
    pub origin: Origin,
    pub grants: Arc<Grants>,
    pub build: Option<String>,
    /// Of its name.
    pub place: Place,
    source_place: Place,
}

#[derive(Clone)]
pub(crate) enum Origin {
    File(PathBuf),
    Memory(Bytes),
    /// Its `source` is wrong, which has been reported.
    Unknown,
}

impl Component {
    pub fn new(name: Name, origin: Origin, grants: Grants, place: Place) -> Self {
        Self { name, origin, grants: grants.into(), build: None, source_place: place.clone(), place }
    }

    pub fn unusable(&self, why: impl Display) -> Box<Diagnostic> {
        self.source_place.error(format!("the component `{}` cannot be loaded: {why}", self.name)).into()
    }
}

pub(crate) fn read_component(component: &Component, path: &Path, limit: usize) -> Result<Bytes, Box<Diagnostic>> {
    files::read(path, limit).map(Bytes::from).map_err(|error| match error.kind() {
        ErrorKind::FileTooLarge => component.unusable(SandboxError::TooLarge { limit }),
        ErrorKind::NotFound => {
            let help = match component.build {
                Some(_) => "run `sprag build` to build it",
                None => "correct the path, or give the component a `build` command and run `sprag build`",
            };
            component.unusable(format_args!("{} does not exist", path.display())).with_help(help).into()
        }
        _ => component.unusable(format_args!("{}: {error}", path.display())),
    })
}

/// A `[components.NAME]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ComponentTable {
    source: Option<SourceFile>,
    build: Option<String>,
    state: Vec<String>,
    http: Vec<HttpOrigin>,
    settings: BTreeMap<String, Setting>,
    #[serde(deserialize_with = "some_size")]
    memory: Option<usize>,
    #[serde(deserialize_with = "some_time")]
    timeout: Option<Duration>,
    dirs: Unsupported,
    secrets: Unsupported,
    rate: Unsupported,
    networks: Unsupported,
}

impl ComponentTable {
    pub fn into_component(self, name: Name, dir: &Path, document: &mut Document<'_>) -> Component {
        let place = document.find(&["components", &name]).map_or_else(|| document.place(0..0), |(key, _)| key);
        let source_place = document.find(&["components", &name, "source"]).map(|(_, value)| value);
        if source_place.is_none() {
            let error = place.error(format!("the component `{name}` has no `source`"));
            document.report(error.with_help(format!(r#"name its file, as in `source = "plugins/{name}.wasm"`"#)));
        }
        let file = self.source.filter(|_| document.is_well_formed());
        let defaults = Grants::default();
        let grants = Grants {
            state: self.state,
            http: self.http.into_iter().map(|origin| origin.0).collect(),
            settings: self.settings.into_iter().map(|(name, setting)| (name, setting.0)).collect(),
            memory: self.memory.unwrap_or(defaults.memory),
            timeout: self.timeout.unwrap_or(defaults.timeout),
        };
        Component {
            name,
            origin: file.map_or(Origin::Unknown, |file| Origin::File(dir.join(file.0))),
            grants: grants.into(),
            build: self.build,
            source_place: source_place.unwrap_or_else(|| place.clone()),
            place,
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct SourceFile(PathBuf);

impl TryFrom<String> for SourceFile {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        match ["oci://", "builtin:"].into_iter().find(|kind| source.to_lowercase().starts_with(kind)) {
            Some(kind) => Err(format!("this version of Sprag does not support `{kind}` sources, only files")),
            None if source.trim().is_empty() || source.contains("://") => Err("write the path of a .wasm file".into()),
            None => Ok(Self(source.into())),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct HttpOrigin(String);

impl TryFrom<String> for HttpOrigin {
    type Error = String;

    fn try_from(origin: String) -> Result<Self, String> {
        check_origin(&origin).map(|()| Self(origin.trim_end_matches('/').to_lowercase()))
    }
}

/// Refuses all but a scheme, a host that may begin with a wildcard, and perhaps a port.
pub(crate) fn check_origin(origin: &str) -> Result<(), String> {
    let is_origin = || {
        let (scheme, authority) = origin.strip_suffix('/').unwrap_or(origin).split_once("://")?;
        let authority: http::uri::Authority = authority.parse().ok()?;
        let host = authority.host();
        let domain = host.strip_prefix("*.").unwrap_or(host);
        Some(
            matches!(&*scheme.to_lowercase(), "http" | "https")
                && !authority.as_str().contains('@')
                && (authority.as_str() == host || authority.port_u16().is_some())
                && (host == "*" || !(domain.is_empty() || domain.contains('*'))),
        )
    };
    if is_origin() == Some(true) {
        return Ok(());
    }
    Err(format!(
        "{origin:?} is not an origin: write http:// or https://, a host and perhaps a port, with no path, as in \
         https://*.example.com"
    ))
}

/// A setting's value, as the text that the guest gets.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Setting(String);

impl TryFrom<toml::Value> for Setting {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        use toml::Value::{Array, Boolean, Datetime, Float, Integer, String, Table};
        match value {
            String(text) => Ok(Self(text)),
            Integer(_) | Float(_) | Boolean(_) => Ok(Self(value.to_string())),
            Datetime(time) => Ok(Self(time.to_string())),
            Array(_) | Table(_) => Err("a setting is text, a number or a boolean; quote a name that has a dot in it"),
        }
    }
}

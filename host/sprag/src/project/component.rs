//! A component as it is declared: where it comes from, and what it is granted.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::ErrorKind,
    marker::PhantomData,
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
    time::Duration,
};

use serde::Deserialize;
use sprag_sandbox::{Network, Origin as HttpOrigin};

use super::{
    Place,
    config::{some_size, some_time},
    document::Document,
    files,
};
use crate::{Bytes, Diagnostic, Dir, Grants, Name, Rate, SandboxError, Secret, SecretSource, linker::Builtin};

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
    Builtin(Builtin),
    /// From a registry. A deployment may have sent a file for it.
    #[cfg(feature = "registry")]
    Plugin {
        source: sprag_registry::Reference,
        sent: Option<Bytes>,
    },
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
                _ if cfg!(unix) && path.to_string_lossy().contains(|it: char| it == '\\' || it.is_control()) => {
                    "write `/` between folders, which works on every system"
                }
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
    source: Option<Source>,
    build: Option<String>,
    state: Vec<String>,
    http: Vec<Written<HttpOrigin>>,
    settings: BTreeMap<String, Setting>,
    #[serde(deserialize_with = "some_size")]
    memory: Option<usize>,
    #[serde(deserialize_with = "some_time")]
    timeout: Option<Duration>,
    dirs: BTreeMap<String, Dir>,
    secrets: BTreeMap<String, WrittenSecret>,
    rate: Option<Rate>,
    networks: Vec<Written<Network>>,
}

impl ComponentTable {
    pub fn into_component(self, name: Name, dir: &Path, document: &mut Document<'_>) -> Component {
        let place = document.find(&["components", &name]).map_or_else(|| document.place(0..0), |(key, _)| key);
        let source_place = document.find(&["components", &name, "source"]).map(|(_, value)| value);
        if source_place.is_none() {
            let error = place.error(format!("the component `{name}` has no `source`"));
            document.report(error.with_help(format!(r#"name its file, as in `source = "plugins/{name}.wasm"`"#)));
        }
        let origin = match self.source.filter(|_| document.is_well_formed()) {
            Some(Source(Origin::File(file))) => Origin::File(dir.join(file)),
            Some(Source(origin)) => origin,
            None => Origin::Unknown,
        };
        let defaults = Grants::default();
        let grants = Grants {
            state: self.state,
            http: texts(self.http),
            networks: texts(self.networks),
            dirs: self.dirs,
            secrets: self.secrets.into_iter().map(|(name, secret)| (name, secret.0)).collect(),
            rate: self.rate,
            settings: self.settings.into_iter().map(|(name, setting)| (name, setting.0)).collect(),
            memory: self.memory.unwrap_or(defaults.memory),
            timeout: self.timeout.unwrap_or(defaults.timeout),
        };
        Component {
            name,
            origin,
            grants: grants.into(),
            build: self.build,
            source_place: source_place.unwrap_or_else(|| place.clone()),
            place,
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Source(Origin);

impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let begins = |kind| source.trim().to_lowercase().starts_with(kind);
        match Builtin::named(source.trim().as_bytes()) {
            Some(builtin) => Ok(Self(Origin::Builtin(builtin))),
            None if begins("builtin:") => Err("the built-in components are builtin:http and builtin:mail".into()),
            #[cfg(feature = "registry")]
            None if begins("oci:") => Ok(Self(Origin::Plugin { source: source.parse()?, sent: None })),
            #[cfg(not(feature = "registry"))]
            None if begins("oci:") => Err("`oci://` sources need the feature `registry` of the crate `sprag`".into()),
            None if source.trim().is_empty() || source.contains("://") => {
                Err("write the path of a .wasm file, or oci://HOST/REPOSITORY:TAG".into())
            }
            None => Ok(Self(Origin::File(source.into()))),
        }
    }
}

/// Text that reads as a `T`, which is tried here so that an error has its place.
#[derive(Deserialize)]
#[serde(try_from = "String", bound = "T: FromStr<Err = String>")]
struct Written<T>(String, PhantomData<T>);

impl<T: FromStr<Err = String>> TryFrom<String> for Written<T> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse::<T>().map(|_| Self(text, PhantomData))
    }
}

fn texts<T>(all: Vec<Written<T>>) -> Vec<String> {
    all.into_iter().map(|written| written.0).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretTable {
    env: Option<String>,
    file: Option<String>,
    #[serde(default)]
    hosts: Vec<Written<HttpOrigin>>,
}

#[derive(Deserialize)]
#[serde(try_from = "SecretTable")]
struct WrittenSecret(Secret);

impl TryFrom<SecretTable> for WrittenSecret {
    type Error = &'static str;

    fn try_from(SecretTable { env, file, hosts }: SecretTable) -> Result<Self, Self::Error> {
        let source = env.map(SecretSource::Env).xor(file.map(SecretSource::File));
        Ok(Self(Secret { source: source.ok_or("a secret has either `env` or `file`")?, hosts: texts(hosts) }))
    }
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

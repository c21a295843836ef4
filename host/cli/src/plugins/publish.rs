//! `plugin push` and `plugin keygen`.

use std::{
    collections::BTreeMap,
    fs::OpenOptions,
    io::{self, IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use clap::Args;
use sprag::{
    Json,
    registry::{PrivateKey, Pushed, Reference},
};

use super::{Describer, Unquoted, any_project};
use crate::{
    exit::{Failure, Result},
    input, print,
};

const PASSWORD: &str = "COSIGN_PASSWORD";

#[derive(Args)]
pub struct Push {
    /// The component
    file: PathBuf,
    /// Where to, as in oci://ghcr.io/acme/inventory:1.2.0
    #[arg(value_name = "REF", value_parser = Unquoted(destination))]
    reference: Reference,
    /// Sign it with the private key in this file, or in the variable that env://NAME names
    // A key itself begins with hyphens, and clap would quote it as an unknown option.
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    key: Option<String>,
    /// Say what it is for, which catalogues show
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Add an OCI annotation
    #[arg(long = "annotation", value_name = "KEY=VALUE", value_parser = pair)]
    annotations: Vec<(String, String)>,
}

fn destination(text: &str) -> Result<Reference, String> {
    let reference: Reference = text.parse()?;
    reference.tag_to_push()?;
    Ok(reference)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE")
}

impl Push {
    pub async fn run(self, as_json: bool) -> Result<()> {
        let Self { file, reference, key, description, annotations } = self;
        let (project, plugins) = any_project()?;
        let key = key.as_deref().map(private_key).transpose()?;
        let (component, manifest) = Describer::new(&project)?.file(&file).await?;
        let description = description.map(|text| ("org.opencontainers.image.description".into(), text));
        let annotations = BTreeMap::from_iter(annotations.into_iter().chain(description));
        let pushing = plugins.registries().push(&reference, (component, &manifest), annotations, key.as_ref());
        let Pushed { digest, replaced, .. } = print::watching(pushing, async || format!("Pushing {reference}")).await?;
        if as_json {
            let [reference, digest] = [reference.to_string(), digest.to_string()].map(Json::from);
            return print::json(&Json::object([
                ("reference", reference),
                ("digest", digest),
                ("replaced", replaced.map(String::from).into()),
                ("signed", key.is_some().into()),
            ]));
        }
        print::note(format_args!(
            "Pushed {reference}, {}.",
            if key.is_some() { "signed" } else { "with no signature" }
        ));
        replaced.iter().for_each(|old| print::note(format_args!("That moved the tag, which stood for {old}.")));
        print::text(digest)
    }
}

fn private_key(place: &str) -> Result<PrivateKey> {
    let pem = match place.strip_prefix("env://") {
        // Any other message would show it.
        _ if place.contains("-----") || place.contains('\n') => {
            return Err(Failure::refused("--key takes a file or env://NAME, and not the key itself"));
        }
        Some(variable) => std::env::var(variable).map_err(|_| Failure::refused(format!("{variable} is not set")))?,
        None => input::file(Path::new(place))?,
    };
    let password = || password("Password of the key: ").ok_or(format!("it has a password: set {PASSWORD}"));
    PrivateKey::parse(&pem, password).map_err(|why| Failure::refused(format!("{place} cannot sign: {why}")))
}

fn password(prompt: &str) -> Option<String> {
    let ask = || {
        let terminal = Some(console::Term::stderr()).filter(|it| it.is_term() && io::stdin().is_terminal())?;
        terminal.write_str(prompt).and_then(|()| terminal.read_secure_line()).ok()
    };
    std::env::var(PASSWORD).ok().or_else(ask)
}

#[derive(Args)]
pub struct Keygen {
    /// Writes NAME.key, which signs, and NAME.pub, which others trust
    name: String,
}

impl Keygen {
    pub fn run(self) -> Result<()> {
        let name = self.name.trim_end_matches(".key").trim_end_matches(".pub");
        if name.rsplit('/').next().is_none_or(|last| last.trim().trim_matches('.').is_empty()) {
            return Err(Failure::refused("the keys need a name, as in `sprag plugin keygen acme`"));
        }
        let [private, public] = ["key", "pub"].map(|ending| format!("{name}.{ending}"));
        if let Some(taken) = [&private, &public].into_iter().find(|file| Path::new(file).exists()) {
            return Err(Failure::refused(format!("{taken} exists, and `keygen` replaces nothing")));
        }
        let chosen = password("Password for the key, or none: ").unwrap_or_default();
        if !chosen.is_empty() && password("Once more: ").as_ref() != Some(&chosen) {
            return Err(Failure::refused("the passwords differ"));
        }
        let key = PrivateKey::generate().map_err(Failure::failed)?;
        for (path, text, mode) in
            [(&private, key.to_pem(&chosen).map_err(Failure::failed)?, 0o600), (&public, key.public_pem(), 0o644)]
        {
            let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
            let written = file.and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()));
            written.map_err(|error| Failure::failed(format!("cannot write {path}: {error}")))?;
        }
        let guard = if chosen.is_empty() { "has no password" } else { "has a password" };
        print::note(format_args!("Made {public} and {private}, which {guard}. Keep that one out of version control."));
        Ok(())
    }
}

//! Deciding what a plugin gets: by options, or by asking whoever is at the terminal.

use std::io::{self, IsTerminal, Write};

use clap::Args;
use serde::Serialize;
use sprag::{Manifest, suggest};
use sprag_sandbox::Origin;

use super::Unquoted;
use crate::{
    exit::{Failure, Result},
    print,
};

/// One entry for a component's table.
#[derive(Clone, PartialEq, Serialize)]
pub struct Grant {
    /// The table's key.
    pub kind: &'static str,
    pub name: String,
    /// A setting's value, a secret's variable, or a directory's path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(Args)]
pub struct Consent {
    /// Grant every bucket and origin that it asks for, with no questions
    #[arg(long, short)]
    yes: bool,
    /// Grant state:BUCKET, http:ORIGIN, settings:NAME=VALUE, secrets:NAME=VARIABLE or dirs:/NAME=FOLDER, with no questions
    #[arg(long = "grant", value_name = "GRANT", value_parser = Unquoted(parse))]
    pub grants: Vec<Grant>,
}

/// What a grant of this kind needs besides its name.
fn wants(kind: &str) -> Option<&'static str> {
    match kind {
        "settings" => Some("value"),
        "secrets" => Some("environment variable"),
        "dirs" => Some("folder"),
        _ => None,
    }
}

fn parse(text: &str) -> Result<Grant, String> {
    const FORMS: &str =
        "write state:BUCKET, http:ORIGIN, settings:NAME=VALUE, secrets:NAME=VARIABLE or dirs:/NAME=FOLDER";
    let (given, rest) =
        text.split_once(':').filter(|(_, rest)| !rest.is_empty() && !rest.starts_with("//")).ok_or(FORMS)?;
    let is_it = |kind: &&str| kind.trim_end_matches('s').eq_ignore_ascii_case(given.trim_end_matches('s'));
    let kind = ["state", "http", "settings", "secrets", "dirs"].into_iter().find(is_it).ok_or(FORMS)?;
    let Some(what) = wants(kind) else { return Grant { kind, name: rest.into(), value: None }.checked() };
    let split = rest.split_once('=').filter(|(name, value)| !name.is_empty() && (kind != "dirs" || !value.is_empty()));
    let (name, value) = split.ok_or_else(|| format!("write its name, `=` and its {what}"))?;
    Grant { kind, name: name.into(), value: Some(value.into()) }.checked()
}

/// Many a token has only letters, digits and `_` too, so a name with small letters counts only if it is set.
fn is_variable(name: &str) -> bool {
    name.starts_with(|it: char| !it.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && (name == name.to_ascii_uppercase() || std::env::var_os(name).is_some())
}

impl Grant {
    /// Refuses one that would put a secret in `sprag.toml`, or in a message.
    fn checked(self) -> Result<Self, String> {
        match (self.kind, &self.value) {
            ("secrets", Some(value)) if !is_variable(value) => {
                Err("a secret takes the name of an environment variable, such as SHOP_KEY, and not its value".into())
            }
            ("http", _) if self.name.contains('@') => Err("an origin cannot hold a login".into()),
            _ => Ok(self),
        }
    }

    /// Whether it gives all or some of what a plugin asks for.
    fn answers(&self, (kind, name): (&str, &str)) -> bool {
        match (self.kind, kind) {
            ("http", "http") => (self.name.parse::<Origin>().ok().zip(name.parse().ok()))
                .is_some_and(|(given, asked)| given.covers(&asked) || asked.covers(&given)),
            ("settings" | "secrets", "settings" | "secrets") => self.name == name,
            _ => self.kind == kind && self.name == name,
        }
    }
}

/// Whether there is someone to ask.
fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

fn ask(question: &str) -> Result<String> {
    let mut answer = String::new();
    match write!(io::stderr(), "{} ", print::line(question)).and_then(|()| io::stdin().read_line(&mut answer)) {
        Ok(1..) => Ok(answer.trim().into()),
        _ => Err(Failure::failed("there was no answer, so nothing has changed")),
    }
}

impl Consent {
    /// For a component that only moves along with the one that the grants were written for.
    pub fn without_grants(&self) -> Self {
        Self { yes: self.yes, grants: Vec::new() }
    }

    /// Points out each `--grant` that may be mistyped. It is still given, as a manifest need not name all that is used.
    pub fn warn_of_unasked(&self, component: &str, Manifest { needs, .. }: &Manifest) {
        for Grant { kind, name, .. } in self.grants.iter().filter(|it| !needs.each().any(|asked| it.answers(asked))) {
            let close = suggest(name, needs.each().filter(|it| it.0 == *kind).map(|it| it.1));
            let hint = close.map(|close| format!(": did you mean {kind}:{close}?")).unwrap_or_default();
            print::warning(print::line(&format!("`{component}` does not ask for {kind}:{name}{hint}")));
        }
    }

    /// The grants to give, and those that are asked for and withheld.
    pub fn decide(&self, component: &str, asked: &[(&'static str, &str)]) -> Result<[Vec<Grant>; 2]> {
        let (mut given, mut withheld) = (self.grants.clone(), Vec::new());
        let may_ask = is_attended() && !self.yes && self.grants.is_empty();
        for &(kind, name) in asked {
            let mut grant = Grant { kind, name: name.into(), value: None };
            if given.iter().chain(&withheld).any(|it: &Grant| it.kind == kind && it.name == name) {
                continue;
            }
            let is_given = match wants(kind) {
                _ if !may_ask => self.yes && wants(kind).is_none(),
                None => {
                    let what = if kind == "http" { "send requests to" } else { "read and write the bucket" };
                    matches!(&*ask(&format!("May `{component}` {what} {name:?}? [y/N]"))?.to_lowercase(), "y" | "yes")
                }
                Some(what) => {
                    let answer = ask(&format!("The {what} for {name:?} in its {kind}, or nothing to withhold it:"))?;
                    grant.value = Some(answer).filter(|answer| !answer.is_empty());
                    grant.value.is_some()
                }
            };
            if is_given { given.push(grant.checked().map_err(Failure::refused)?) } else { withheld.push(grant) }
        }
        Ok([given, withheld])
    }
}

/// What was decided, for people.
pub fn outcome(component: &str, [given, withheld]: &[Vec<Grant>; 2]) -> Vec<String> {
    let list = |all: &[Grant]| all.iter().map(|it| format!("{}:{}", it.kind, it.name)).collect::<Vec<_>>().join(", ");
    let granted = (!given.is_empty()).then(|| format!("Granted: {}", list(given)));
    let refused = (!withheld.is_empty())
        .then(|| format!("Not granted: {}. You can add those to [components.{component}].", list(withheld)));
    granted.into_iter().chain(refused).collect()
}

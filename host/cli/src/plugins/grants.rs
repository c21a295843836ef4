//! Deciding what a plugin gets: by options, or by asking whoever is at the terminal.

use std::io::{self, IsTerminal, Write};

use clap::Args;
use serde::Serialize;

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
    #[arg(long = "grant", value_name = "GRANT", value_parser = parse)]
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
    let Some(what) = wants(kind) else { return Ok(Grant { kind, name: rest.into(), value: None }) };
    let (name, value) = rest.split_once('=').ok_or_else(|| format!("add `=` and its {what}"))?;
    Ok(Grant { kind, name: name.into(), value: Some(value.into()) })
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
            if is_given { given.push(grant) } else { withheld.push(grant) }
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

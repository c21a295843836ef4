//! `plugin inspect` and `plugin list`.

use std::{collections::BTreeMap, path::Path};

use clap::Args;
use serde::{Deserialize, Serialize};
use sprag::{
    Json, Manifest, Name,
    registry::{Description, Digest, Reference, Unusable, without_login},
};

use super::{Describer, any_project, sketch};
use crate::{
    exit::{Failure, Result},
    print::{self, List, Row},
    project,
};

#[derive(Args)]
pub struct Inspect {
    /// A reference, the name of one of the project's plugins, or a .wasm file
    #[arg(value_name = "REF")]
    what: String,
    /// Download it and ask it, in the sandbox and with no grants, in place of believing the registry
    #[arg(long)]
    run: bool,
}

impl Inspect {
    pub async fn run(self, as_json: bool) -> Result<()> {
        let ((project, plugins), what) = (any_project()?, self.what);
        let (registries, own) =
            (plugins.registries(), plugins.sources().into_iter().find(|(name, ..)| name.as_str() == what));
        let reference = match (own, what.parse::<Reference>()) {
            (Some((_, source, pin)), _) => pin.map_or(source.clone(), |pin| source.with_digest(pin)),
            _ if Path::new(&what).exists() || (what.ends_with(".wasm") && !what.contains("://")) => {
                let (_, manifest) = Describer::new(&project)?.file(what.as_ref()).await?;
                return if as_json {
                    print_json(&BTreeMap::from([("manifest", manifest)]))
                } else {
                    print_lines(lines(&manifest))
                };
            }
            (_, Ok(given)) if given.tag().is_none() => registries.newest(&given, true).await?,
            (_, Ok(given)) => given,
            (_, Err(why)) => {
                let what = without_login(&what);
                return Err(Failure::refused(format!(
                    "`{what}` is no plugin of the project, file or reference: {why}"
                )));
            }
        };
        let mut described =
            print::watching(registries.describe(&reference), async || format!("Asking for {reference}")).await?;
        if self.run {
            let plugin = project::compiling(registries.get(&reference.with_digest(described.digest))).await?;
            described.manifest = Some(Describer::new(&project)?.manifest(&reference, &plugin.component).await?);
        }
        if as_json {
            return print_json(&WithReference { reference, described });
        }
        let Description { digest, size, annotations, manifest, signed, signer, .. } = described;
        let signature = match signer {
            Some(key) => format!("by {key}"),
            None if signed && registries.has_trust() => "by a key that is not in `[trust]`".into(),
            None if signed => "yes, but there is no key here to check that with".into(),
            None => "no".into(),
        };
        let mut all = vec![
            reference.to_string(),
            format!("digest  {digest}"),
            format!("size    {size} bytes"),
            format!("signed  {signature}"),
        ];
        all.extend(
            annotations
                .iter()
                .map(|(key, value)| format!("{}: {value}", key.trim_start_matches("org.opencontainers.image."))),
        );
        all.push(String::new());
        all.extend(
            manifest
                .as_ref()
                .map_or_else(|| vec!["Whoever pushed it gave no manifest: --run asks it for one.".into()], lines),
        );
        print_lines(all)
    }
}

#[derive(Serialize)]
struct WithReference {
    reference: Reference,
    #[serde(flatten)]
    described: Description,
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print::json(&Json::of(value).map_err(Failure::failed)?)
}

/// A plugin's own words never begin a line.
pub fn join(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| print::line(&line)).collect::<Vec<_>>().join("\n")
}

fn print_lines(lines: Vec<String>) -> Result<()> {
    print::text(join(lines))
}

fn lines(manifest: &Manifest) -> Vec<String> {
    let mut lines = vec!["Activities:".into()];
    for (name, activity) in &manifest.activities {
        lines.push(format!("  {name}{}", activity.summary.as_ref().map(|it| format!(": {it}")).unwrap_or_default()));
        lines.extend(activity.input.iter().map(|schema| format!("    input   {}", sketch::of(schema))));
        lines.extend(activity.output.iter().map(|schema| format!("    output  {}", sketch::of(schema))));
        lines.extend((!activity.faults.is_empty()).then(|| format!("    faults  {}", activity.faults.join(", "))));
    }
    lines.extend(asks(manifest));
    lines
}

pub fn asks(Manifest { needs, .. }: &Manifest) -> Vec<String> {
    let heading = if needs.each().next().is_some() { "It asks for:" } else { "It asks for nothing." };
    [heading.into()].into_iter().chain(needs.each().map(|(kind, name)| format!("  {kind:<9}{name}"))).collect()
}

#[derive(Serialize, Deserialize)]
struct Installed {
    name: Name,
    source: Reference,
    digest: Option<Digest>,
    /// Whole, and with any signature that it needs.
    cached: bool,
    /// What is wrong with what the cache has.
    flaw: Option<String>,
    signer: Option<String>,
}

impl Row for Installed {
    const COLUMNS: &[&str] = &["NAME", "SOURCE", "PINNED", "CACHED", "SIGNED BY"];
    const NONE: &str = "The project has no plugin from a registry.";

    fn cells(&self) -> Vec<String> {
        let pinned = self.digest.map_or("no".into(), |digest| format!("{:.19}", digest.to_string()));
        let cached = self.flaw.as_deref().unwrap_or(if self.cached { "yes" } else { "no" });
        vec![
            self.name.to_string(),
            self.source.to_string(),
            pinned,
            cached.into(),
            self.signer.clone().unwrap_or_default(),
        ]
    }
}

pub fn list(as_json: bool) -> Result<()> {
    let plugins = project::plugins(&project::load()?)?;
    let items = plugins.sources().into_iter().map(|(name, source, digest)| {
        let found = digest.map_or(Err(Unusable::Missing), |digest| plugins.registries().cached(digest));
        let flaw = match found {
            Ok(_) | Err(Unusable::Missing) => None,
            Err(Unusable::Damaged) => Some("damaged".into()),
            Err(Unusable::Untrusted) => Some("untrusted".into()),
            Err(Unusable::TooLarge) => Some("too large".into()),
        };
        Json::of(&Installed {
            name,
            source,
            digest,
            cached: found.is_ok(),
            flaw,
            signer: found.ok().and_then(|it| it.signer),
        })
    });
    let mut list = List::new(as_json);
    list.extend::<Installed>(&items.collect::<Result<Vec<_>, _>>().map_err(Failure::failed)?)?;
    list.end::<Installed>(None)
}

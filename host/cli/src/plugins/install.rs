//! `plugin add`, `update` and `remove`. Each writes nothing until all is known.

use clap::Args;
use futures_util::future::try_join_all;
use serde::Serialize;
use sprag::{
    Diagnostic, Manifest, Name, Plugins, hint,
    registry::{Digest, Plugin, Reference, without_login},
};

use super::{
    Describer, Unquoted,
    changes::{Changes, check, new_errors},
    edit::{Settings, refusal},
    grants::{self, Consent, Grant},
    show::{self, join, print_json},
};
use crate::{
    exit::{Failure, Result},
    print, project,
};

#[derive(Args)]
pub struct Add {
    /// Where it is, as in oci://ghcr.io/acme/inventory:1.2. With no tag, its newest version
    #[arg(value_name = "REF", value_parser = Unquoted(str::parse::<Reference>))]
    reference: Reference,
    /// What processes call it [default: the last part of its repository]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
struct Added {
    name: String,
    source: Reference,
    digest: Digest,
    signer: Option<String>,
    manifest: Manifest,
    granted: Vec<Grant>,
    withheld: Vec<Grant>,
}

impl Add {
    pub async fn run(self, as_json: bool) -> Result<()> {
        let project = project::load()?;
        let (mut plugins, mut settings) = (project::plugins(&project)?, Settings::read()?);
        let name = self.name.unwrap_or_else(|| self.reference.name().replace('.', "-"));
        if settings.get(&name).is_some() {
            let advice = "give this one another with --name, or use `sprag plugin update`";
            return Err(Failure::refused(format!("the project has a component `{name}`: {advice}")));
        }
        let registries = plugins.registries().clone();
        let source = if self.reference.tag().is_some() {
            self.reference
        } else {
            registries.newest(&self.reference, true).await?
        };
        settings.add(&name, &source);
        settings.project()?;
        // Another component may have this source, and keeps its pin.
        let pin = plugins.sources().into_iter().find_map(|(_, other, pin)| pin.filter(|_| other == source));
        let wanted = pin.map_or(source.clone(), |pin| source.with_digest(pin));
        let Plugin { digest, component, signer, .. } = project::compiling(registries.get(&wanted)).await?;
        let mut describer = Describer::new(&project)?;
        let manifest = describer.manifest(&source, &component).await?;

        let signed =
            signer.as_ref().map_or("The project has no `[trust]`, so no signature is checked.".into(), |key| {
                format!("It is signed by {key}.")
            });
        let activities =
            manifest.activities.keys().map(|activity| format!("{name}.{activity}")).collect::<Vec<_>>().join(", ");
        print::note(join([format!("{source} has {activities}."), signed].into_iter().chain(show::asks(&manifest))));
        let decided = self.consent.decide(&name, &manifest.needs.each().collect::<Vec<_>>())?;
        decided[0].iter().for_each(|grant| settings.grant(&name, grant));
        let alone = (settings.project_of(&name)?, vec![(name.as_str().into(), component)]);
        refusal(&check(alone, &describer.sandbox).await).map_or(Ok(()), Err)?;
        self.consent.warn_of_unasked(&name, &manifest);
        settings.save(&mut plugins, vec![(source.clone(), digest)])?;
        print::note(join(
            grants::outcome(&name, &decided)
                .into_iter()
                .chain([format!("Added `{name}` to sprag.toml and sprag.lock.")]),
        ));
        let [granted, withheld] = decided;
        if as_json { print_json(&Added { name, source, digest, signer, manifest, granted, withheld }) } else { Ok(()) }
    }
}

#[derive(Args)]
pub struct Update {
    /// The plugins [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
    /// Move to the newest version even if semver calls it incompatible
    #[arg(long, conflicts_with = "to")]
    major: bool,
    /// Move to this tag
    #[arg(long, value_name = "TAG")]
    to: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Update even if a process would break
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: Consent,
}

/// One plugin's update.
#[derive(Serialize)]
struct Move {
    name: Name,
    from: Reference,
    to: Reference,
    digest: Digest,
    changes: Changes,
    granted: Vec<Grant>,
    /// The old one is missing if it can no longer be had, or is no longer trusted.
    #[serde(skip)]
    plugins: (Option<Plugin>, Plugin),
    /// Whether it stays as it is, but for its grants.
    #[serde(skip)]
    stays: bool,
}

#[derive(Serialize)]
struct Updated<'a> {
    items: &'a [Move],
    breaks: &'a [Diagnostic],
    written: bool,
}

impl Update {
    pub async fn run(self, as_json: bool) -> Result<()> {
        let project = project::load()?;
        let (mut plugins, mut settings) = (project::plugins(&project)?, Settings::read()?);
        let finding = self.chosen(&plugins)?.into_iter().map(|source| self.find(&plugins, source));
        let mut moves: Vec<_> = project::compiling(try_join_all(finding)).await?.into_iter().flatten().collect();
        if moves.is_empty() {
            print::note("There is nothing to update.");
            return if as_json { print_json(&Updated { items: &[], breaks: &[], written: false }) } else { Ok(()) };
        }
        let mut describer = Describer::new(&project)?;
        for Move { name, from, to, digest, changes, granted, plugins: (old, new), stays } in &mut moves {
            let manifest = describer.manifest(&*to, &new.component).await?;
            let before = match old {
                Some(old) => describer.manifest(&*from, &old.component).await.ok(),
                None => None,
            };
            *changes = Changes::between(&before.unwrap_or_default(), &manifest);
            let heading = match from == to {
                true if *stays => format!("{name}: {to} has nothing newer"),
                true => format!("{name}: {to} is now {digest}"),
                false => format!("{name}: {from} → {to}"),
            };
            print::note(join([heading].into_iter().chain(changes.lines())));
            settings.set_source(name, to);
            if !self.dry_run {
                let asked = changes.asks.iter().map(|(kind, it)| (*kind, it.as_str()));
                let asked: Vec<_> = asked.filter(|(kind, it)| !settings.has_grant(name, kind, it)).collect();
                let consent = if self.is_named(name) { &self.consent } else { &self.consent.without_grants() };
                consent.warn_of_unasked(name, &manifest);
                let decided = consent.decide(name, &asked)?;
                decided[0].iter().for_each(|grant| settings.grant(name, grant));
                grants::outcome(name, &decided).iter().for_each(|line| print::note(print::line(line)));
                granted.clone_from(&decided[0]);
            }
        }

        let old = moves.iter().filter_map(|it| Some((it.name.clone(), it.plugins.0.clone()?.component))).collect();
        let new = moves.iter().map(|it| (it.name.clone(), it.plugins.1.component.clone())).collect();
        let breaks = new_errors((project, old), (settings.project()?, new), &describer.sandbox).await;
        refusal(&breaks).map_or(Ok(()), Err)?;
        print::diagnostics(&breaks);
        let written = !self.dry_run && (breaks.is_empty() || self.force);
        if written {
            settings.save(&mut plugins, moves.iter().map(|it| (it.to.clone(), it.digest)).collect())?;
            print::note("Updated. A running server has the old versions until `sprag deploy`.");
        }
        if as_json {
            print_json(&Updated { items: &moves, breaks: &breaks, written })?;
        }
        if written || breaks.is_empty() { Ok(()) } else { Err(would_break(&breaks)) }
    }

    fn is_named(&self, name: &Name) -> bool {
        self.names.is_empty() || self.names.contains(name)
    }

    fn chosen(&self, plugins: &Plugins) -> Result<Vec<(Name, Reference, Option<Digest>)>> {
        let all = plugins.sources();
        if let Some(unknown) = self.names.iter().find(|name| all.iter().all(|it| it.0 != **name)) {
            let (hint, name) = (hint(unknown, all.iter().map(|it| it.0.as_str())), without_login(unknown));
            return Err(Failure::refused(format!("the project has no plugin `{name}` from a registry{hint}")));
        }
        // Components with one source have one pin, so they move together.
        let sources: Vec<_> = all.iter().filter(|it| self.is_named(&it.0)).map(|it| it.1.clone()).collect();
        if sources.len() != 1 && (self.to.is_some() || !self.consent.grants.is_empty()) {
            return Err(Failure::refused("--to and --grant are for one plugin: name it"));
        }
        Ok(all.into_iter().filter(|it| sources.contains(&it.1)).collect())
    }

    async fn find(
        &self,
        plugins: &Plugins,
        (name, from, pin): (Name, Reference, Option<Digest>),
    ) -> Result<Option<Move>> {
        let registries = plugins.registries();
        let to = match &self.to {
            Some(tag) => from.with_tag(tag).map_err(Failure::refused)?,
            None if from.tag().is_none() => from.clone(),
            None => registries.newest(&from, self.major).await?,
        };
        let new = registries.get(&to).await?;
        let stays = to == from && pin == Some(new.digest);
        if stays && (self.consent.grants.is_empty() || !self.is_named(&name)) {
            return Ok(None);
        }
        let old = registries.get(&pin.map_or(from.clone(), |pin| from.with_digest(pin))).await.ok();
        let (changes, granted) = Default::default();
        Ok(Some(Move { name, from, to, digest: new.digest, changes, granted, plugins: (old, new), stays }))
    }
}

#[derive(Args)]
pub struct Remove {
    /// The component
    name: String,
    /// Remove it even if a process calls it
    #[arg(long)]
    force: bool,
}

impl Remove {
    pub async fn run(self) -> Result<()> {
        let (project, name) = (project::load()?, self.name);
        let (mut plugins, mut settings) = (project::plugins(&project)?, Settings::read()?);
        settings
            .get(&name)
            .ok_or_else(|| Failure::refused(format!("the project has no component `{}`", without_login(&name))))?;
        settings.remove(&name)?;
        if !self.force {
            let sandbox = Describer::new(&project)?.sandbox;
            let breaks = new_errors((project, Vec::new()), (settings.project()?, Vec::new()), &sandbox).await;
            print::diagnostics(&breaks);
            if !breaks.is_empty() {
                return Err(would_break(&breaks));
            }
        }
        settings.save(&mut plugins, Vec::new())?;
        print::note(format_args!("Removed `{name}`. What it has written to state is still there."));
        Ok(())
    }
}

fn would_break(errors: &[Diagnostic]) -> Failure {
    let mut files: Vec<_> = errors.iter().map(|error| error.file.as_str()).collect();
    files.dedup();
    Failure::failed(format!("this would break {}, so nothing has changed; --force does it anyway", files.join(", ")))
}

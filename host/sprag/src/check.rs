//! Checking a whole project, which also yields the version to deploy.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde::Serialize;
use sprag_definition::{Catalog, CatalogEntry, Compiled, Plans, Script, Source, compile, outline};
use sprag_engine::{Activities, Bundle, Part};

use crate::{
    Bytes, Diagnostic, Outline, Severity, blocking,
    builder::Setup,
    linker::{Builtin, Code, Linker},
    native::Native,
    needs,
    project::{Component, Origin, Place, read_component},
    typed,
    webhook::missing_secrets,
};

/// What checking found.
///
/// See [`Builder::check`](crate::Builder::check) for an example.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// Every error and warning: those of `sprag.toml` and the components first, then those of the processes.
    pub diagnostics: Vec<Diagnostic>,
    /// The processes by name, with their modes and boundaries. There are none if there are errors.
    pub processes: Vec<Outline>,
}

impl Report {
    /// Whether anything keeps the project from running.
    ///
    /// See [`Builder::check`](crate::Builder::check) for an example.
    pub fn has_errors(&self) -> bool {
        has_errors(&self.diagnostics)
    }
}

pub(crate) struct Checked {
    pub report: Report,
    /// There is none if there are errors.
    pub version: Option<(Bundle, Plans, Activities)>,
}

pub(crate) fn has_errors(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(|found| found.severity == Severity::Error)
}

/// What is wrong with the names and grants, wherever they were given.
pub(crate) fn declarations(components: &[Component], natives: &[Native]) -> Vec<Diagnostic> {
    const RULE: &str = "a name has up to 100 letters, digits, `-` and `_`";
    let is_word = |name: &str| {
        (1..=100).contains(&name.chars().count()) && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    let (mut found, mut taken) = (Vec::new(), BTreeSet::new());
    for Component { name, grants, place, .. } in components {
        if !is_word(name) {
            found.push(place.error(format!("`{name}` cannot be the name of a component")).with_help(RULE));
        } else if !taken.insert(name) {
            found.push(place.error(format!("a second component is named `{name}`")));
        }
        found.extend(needs::malformed(grants).into_iter().map(|why| place.error(why)));
    }
    for Native { name, .. } in natives {
        let place = Place::in_builder("activity", name);
        if !name.split_once('.').is_some_and(|(component, activity)| is_word(component) && is_word(activity)) {
            let help = format!("write `component.activity`, where {RULE}");
            found.push(place.error(format!("`{name}` cannot be the name of an activity")).with_help(help));
        } else if !taken.insert(name) {
            found.push(place.error(format!("a second activity is named `{name}`")));
        }
    }
    found
}

pub(crate) async fn all(setup: &mut Setup) -> Checked {
    // A grant that could not be read is no grant, which needs no second message.
    let trusts_grants = !has_errors(&setup.diagnostics);
    #[cfg(feature = "registry")]
    crate::plugins::resolve(setup).await;
    let Setup { project, config, components, natives, linker, .. } = &*setup;
    let catalog = Catalog { queues: config.queues.keys().cloned().collect(), ..Catalog::default() };
    let mut draft = Draft {
        bundle: Bundle { catalog, ..Bundle::default() },
        activities: linker.natives.clone(),
        diagnostics: setup.diagnostics.clone(),
        trusts_grants,
    };
    for Native { name, outside, .. } in natives {
        let entry = CatalogEntry { outside: *outside, uses_state: true, ..CatalogEntry::default() };
        draft.bundle.catalog.activities.insert(name.clone(), entry);
    }
    let loaded = join_all(components.iter().map(|component| load(component, linker))).await;
    for (component, loaded) in components.iter().zip(loaded) {
        if let Err(error) = loaded.and_then(|(bytes, code)| draft.add(component, bytes, &code, linker)) {
            draft.bundle.catalog.broken.insert(component.name.clone());
            draft.diagnostics.extend(error.map(|error| *error));
        }
    }

    let Draft { mut bundle, activities, mut diagnostics, .. } = draft;
    // Both are in `sprag.toml`, and were found in two passes.
    diagnostics.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    let project = project.clone().filter(|_| !setup.is_sent);
    let (in_memory, limits) = (setup.processes.clone(), linker.limits.clone());
    let (bundle, mut diagnostics, Compiled { plans, diagnostics: mut in_processes, scripts }) = blocking(move || {
        if let Some(project) = &project {
            bundle.sources = project.processes(&limits, &mut diagnostics);
        }
        bundle.sources.extend(in_memory);
        let compiled = compile(&bundle.sources, &bundle.catalog, &limits);
        (bundle, diagnostics, compiled)
    })
    .await;
    for error in syntax_errors(&scripts, &bundle.sources, linker).await {
        let later = in_processes.iter().position(|it| it.file == error.file && it.line > error.line);
        in_processes.insert(later.unwrap_or(in_processes.len()), error);
    }
    diagnostics.extend(in_processes);
    let (plans, dir) = (plans.filter(|_| !has_errors(&diagnostics)), linker.dir().to_owned());
    blocking(move || {
        diagnostics.extend(plans.iter().flat_map(|plans| missing_secrets(plans, &bundle.sources, &dir)));
        let processes = plans.iter().flat_map(|plans| plans.processes.values()).map(|process| outline(process));
        let report = Report { diagnostics, processes: processes.collect() };
        Checked { report, version: plans.map(|plans| (bundle, plans, activities)) }
    })
    .await
}

/// Why a component is of no use, unless that has been reported already.
type Broken = Option<Box<Diagnostic>>;

async fn load(component: &Component, linker: &Linker) -> Result<(Bytes, Code), Broken> {
    let bytes = match &component.origin {
        Origin::Memory(bytes) => bytes.clone(),
        Origin::File(path) => {
            let (component, path, limit) = (component.clone(), path.clone(), linker.limits.component_size);
            blocking(move || read_component(&component, &path, limit)).await?
        }
        Origin::Builtin(Builtin::Mail) if let Some(key) = linker.mail.missing_key() => {
            return Err(Some(component.unusable(format_args!("it sends through `[mail]`, which has no `{key}`"))));
        }
        Origin::Builtin(builtin) => return Ok((builtin.source().into(), Code::Builtin(*builtin))),
        _ => return Err(None),
    };
    let code = linker.load(bytes.clone()).await.map_err(|error| component.unusable(error))?;
    Ok((bytes, Code::Wasm(code)))
}

/// A version in the making.
struct Draft {
    bundle: Bundle,
    activities: Activities,
    diagnostics: Vec<Diagnostic>,
    trusts_grants: bool,
}

impl Draft {
    fn add(&mut self, component: &Component, bytes: Bytes, code: &Code, linker: &Linker) -> Result<(), Broken> {
        let Component { name, grants, place, .. } = component;
        let (manifest, exports) = (code.manifest(), linker.exports(name, code, grants));
        // Both are in the order of their names.
        for ((activity, export), signature) in exports.iter().zip(manifest.activities.into_values()) {
            if linker.natives.contains_key(activity) {
                self.diagnostics.push(place.error(format!("`{activity}` is also the name of a native activity")));
            }
            let (outside, uses_state) = (export.reaches_outside(), !grants.state.is_empty());
            let entry =
                CatalogEntry { signature, outside, uses_state, secrets: grants.secrets.keys().cloned().collect() };
            self.bundle.catalog.activities.insert(activity.clone(), entry);
        }
        if self.trusts_grants {
            self.diagnostics.extend(needs::unmet(component, &manifest.needs, linker));
        }
        self.activities.extend(exports);
        let grants = typed::encode("its grants", grants).map_err(|fault| component.unusable(fault.message))?;
        self.bundle.components.push(Part { name: name.clone(), bytes, grants });
        Ok(())
    }
}

/// Has the JavaScript engine parse each script. Without any, it is not even loaded.
async fn syntax_errors(scripts: &[Script], sources: &[Source], linker: &Linker) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for script in scripts {
        let checked = match linker.sandbox.javascript().await {
            Ok(engine) => engine.check(&script.code).await,
            Err(error) => Err((1, format!("the JavaScript engine cannot be loaded: {error}"))),
        };
        errors.extend(checked.err().and_then(|(line, message)| script.error(sources, line, message)));
    }
    errors
}

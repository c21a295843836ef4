//! What is wrong with a component's grants, and what it asks for and does not get.

use std::path::PathBuf;

use sprag_sandbox::{Network, Origin as HttpOrigin};
use sprag_types::Needs;

use crate::{
    Diagnostic, Grants, Json,
    linker::{Builtin, Linker},
    project::{Component, Origin},
    secrets,
};

/// What cannot be right, whatever the component and the machine.
pub(crate) fn malformed(grants: &Grants) -> Vec<String> {
    let origins = grants.http.iter().chain(grants.secrets.values().flat_map(|secret| &secret.hosts));
    let origins = origins.filter_map(|origin| origin.parse::<HttpOrigin>().err());
    let networks = grants.networks.iter().filter_map(|range| range.parse::<Network>().err());
    let dirs = grants.dirs.keys().filter(|name| !name.starts_with('/') || name.split('/').any(|part| part == ".."));
    let dirs =
        dirs.map(|name| format!("{name:?} cannot be where a component sees a directory: write a path like \"/in\""));
    let twice = grants.secrets.keys().filter(|name| grants.settings.contains_key(*name));
    origins
        .chain(networks)
        .chain(dirs)
        .chain(twice.map(|name| format!("`{name}` is both a setting and a secret")))
        .collect()
}

/// Whether the grants meet a need, as [`Needs::each`] gives it.
pub(crate) fn is_granted(grants: &Grants, key: &str, wanted: &str) -> bool {
    match key {
        "state" => grants.state.iter().any(|bucket| bucket == wanted),
        "dirs" => grants.dirs.contains_key(wanted),
        "http" => wanted.parse::<HttpOrigin>().is_ok_and(|wanted| {
            let mut granted = grants.http.iter().filter_map(|granted| granted.parse::<HttpOrigin>().ok());
            granted.any(|granted| granted.covers(&wanted) || wanted.covers(&granted))
        }),
        _ => grants.settings.contains_key(wanted) || grants.secrets.contains_key(wanted),
    }
}

/// What would go wrong when it is called, as things stand.
pub(crate) fn unmet(component: &Component, needs: &Needs, linker: &Linker) -> Vec<Diagnostic> {
    let Component { name, grants, place, origin, .. } = component;
    let mut found = Vec::new();
    for (key, it) in needs.each().filter(|(key, it)| !is_granted(grants, key, it)) {
        let (what, verb, or_else) = match key {
            "state" => ("bucket", "granted", ", or any use of it is the fault `denied`"),
            "http" => ("origin", "granted", ""),
            "dirs" => ("directory", "granted", ""),
            _ => (key.trim_end_matches('s'), "given", ""),
        };
        let warning = place.warning(format!("`{name}` needs the {what} `{it}`, which it is not {verb}"));
        found.push(warning.with_help(format!("add {} to its `{key}`{or_else}", Json::from(it))));
    }
    if matches!(origin, Origin::Builtin(Builtin::Http)) && grants.http.is_empty() {
        let warning = place.warning(format!("`{name}` is granted no origin, so it refuses every request"));
        found.push(warning.with_help(r#"list them, as in `http = ["https://api.example.com"]`"#));
    }
    for (key, secret) in &grants.secrets {
        let flaw = match secrets::read(&secret.source, linker.dir()) {
            Err(why) => Some(format!("has no value: {why}")),
            Ok(value) if value.len() < 8 => Some("is so short that other data may be redacted with it".into()),
            Ok(_) => None,
        };
        found.extend(flaw.map(|flaw| place.warning(format!("the secret `{key}` of `{name}` {flaw}"))));
        found.extend(secret.hosts.iter().filter(|host| !is_granted(grants, "http", host)).map(|host| {
            place.warning(format!("the secret `{key}` is for {host}, which is not in the `http` of `{name}`"))
        }));
    }
    found.extend(dirs(component, linker));
    found
}

fn dirs(Component { name, grants, place, .. }: &Component, linker: &Linker) -> Vec<Diagnostic> {
    let project = linker.data_dir().and(linker.dir().canonicalize().ok());
    let check = |(seen, dir): (&String, &crate::Dir)| {
        let path = linker.dir().join(&dir.path);
        let this = format!("the directory `{seen}` of `{name}`");
        // One that is missing may be made later, inside the nearest folder that there is.
        let to_be =
            path.ancestors().find_map(|there| Some(there.canonicalize().ok()?.join(path.strip_prefix(there).ok()?)));
        let is_open = |(real, project): (PathBuf, &PathBuf)| {
            project.starts_with(&real) || real.starts_with(project.join(".sprag")) || real.iter().any(|it| it == "..")
        };
        match path.canonicalize() {
            Ok(real) if !real.is_dir() => Some(place.error(format!("{this} is a file: {}", path.display()))),
            // Whoever can read that has the administrator's token, and whoever can write it runs native code.
            _ if to_be.zip(project.as_ref()).is_some_and(is_open) => {
                let error = place.error(format!("{this} would open the project's `.sprag` folder to it"));
                Some(error.with_help("grant a folder of its own, such as `inbox`"))
            }
            Err(error) if !dir.write => Some(place.warning(format!("{this} is missing: {}: {error}", path.display()))),
            _ => None,
        }
    };
    grants.dirs.iter().filter_map(check).collect()
}

//! The steps that name an activity or a component: `call`, `snippet` and `session`.

use sprag_types::Name;

use super::{Lowering, fields::Fields};
use crate::{
    Area, CallStep, CatalogEntry, JAVASCRIPT,
    diagnostic::Span,
    document::{Node, Places, Value},
    draft::Written,
    wording::one_of,
};

impl Lowering<'_> {
    pub(super) fn call(&mut self, subject: &Node, fields: &Fields, written: &mut Written) -> CallStep {
        let activity = self.word(subject, "`call`", "a name, as in `component.activity`").map(Name::from);
        let entry = activity.as_ref().and_then(|name| self.context.catalog.activities.get(name));
        if let (Some(name), None) = (&activity, entry) {
            self.unknown_activity(name, subject);
        }
        written.uses_state = entry.is_some_and(|entry| entry.uses_state);
        self.calling = Some(activity.clone().unwrap_or_default());
        let with = self.argument(fields, written);
        self.calling = None;
        CallStep {
            activity: activity.unwrap_or_default(),
            with,
            outside: entry.is_some_and(|entry| entry.outside),
            independent: false,
            at_most_once: written.at_most_once.is_some(),
            snippet: None,
            script: None,
        }
    }

    pub(super) fn snippet(&mut self, subject: &Node, fields: &Fields, written: &mut Written) -> CallStep {
        let (form, snippet) = (self.fields(subject, "`snippet`", &["js", "call"]), Some(Area(self.region)));
        let mut script = "";
        match (form.get("js"), form.get("call")) {
            (None, Some(activity)) => return CallStep { snippet, ..self.call(activity, fields, written) },
            // It is JavaScript throughout, so a `${` in it is that language's.
            (Some(node @ Node { value: Value::Text(code, quotes), .. }), None) => {
                script = code;
                self.names.scripts.push((script.into(), Places::new(code, *quotes, self.text, &node.span)));
            }
            (Some(node), None) => self.mismatch(node, "`js`", "a script: write `js: |`, and the script below it"),
            _ if form.is_doubtful || subject.as_map().is_none() => {}
            _ => _ = self.report.error(&subject.span, "a snippet has either `js` or `call`"),
        }
        let (activity, with, script) = (JAVASCRIPT.into(), self.argument(fields, written), Some(script.into()));
        CallStep { activity, with, outside: false, independent: false, at_most_once: false, snippet, script }
    }

    /// Checks a `secret('name')`.
    pub(super) fn use_secret(&mut self, name: &str, span: &Span) {
        let Some(activity) = &self.calling else {
            let help = "a secret belongs to a component, and only that component's calls can be given it";
            return self.report.error(span, "`secret()` can be used only in the `with` of a call").help(help);
        };
        let Some(CatalogEntry { secrets, .. }) = self.context.catalog.activities.get(activity) else { return };
        if !secrets.iter().any(|secret| secret == name) {
            let help = self.context.speller.help(name, secrets.iter().map(String::as_str));
            let help = help.unwrap_or_else(|| "add it to the component's `secrets` in sprag.toml".into());
            self.report.error(span, format!("`{activity}` is granted no secret `{name}`")).help(help);
        }
    }

    fn unknown_activity(&mut self, name: &str, subject: &Node) {
        let catalog = self.context.catalog;
        let component = name.split_once('.').map(|(component, _)| component);
        if catalog.broken.contains(component.unwrap_or(name)) {
            return;
        }
        let help = self.context.speller.help(name, catalog.activities.keys().map(Name::as_str)).unwrap_or_else(|| {
            let prefix = format!("{}.", component.unwrap_or(name));
            let from = catalog.activities.range(Name::from(prefix.as_str())..).map(|(name, _)| name.as_str());
            let siblings: Vec<&str> = from.take_while(|name| name.starts_with(&prefix)).take(12).collect();
            match component {
                _ if !siblings.is_empty() => format!("try {}", one_of(siblings)),
                Some(component) => format!("there is no component `{component}`: add it to sprag.toml"),
                None => "an activity is named `component.activity`".to_owned(),
            }
        });
        self.report.error(&subject.span, format!("unknown activity `{name}`")).help(help);
    }

    pub(super) fn component(&mut self, subject: &Node) -> Name {
        let Some(name) = self.name(subject, "a component's name") else { return Name::default() };
        let catalog = self.context.catalog;
        let known = || catalog.activities.keys().filter_map(|activity| Some(activity.split_once('.')?.0));
        if !catalog.broken.contains(&name) && !known().any(|component| name == component) {
            let help = self.context.speller.help(&name, known());
            let help = help.unwrap_or_else(|| "a session names a component of sprag.toml, not an activity".into());
            self.report.error(&subject.span, format!("unknown component `{name}`")).help(help);
        }
        name
    }
}

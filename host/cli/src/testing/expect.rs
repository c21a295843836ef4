//! Comparing how things stand with what a test expects.

use sprag::{EngineError, Happening, Instance, Json, Object, Paging, View};

use super::{Problem, play::Stage};

impl Stage {
    pub async fn compare(&self, expected: &Object, pointer: &str) -> Result<Vec<Problem>, EngineError> {
        let (instance, mut found) = (self.instance().await?, Differences { pointer, problems: Vec::new() });
        if let Some(status) =
            expected.get("status").and_then(Json::as_str).filter(|it| *it != instance.status.to_string())
        {
            // The rest would only repeat it.
            return Ok(vec![(
                format!("{pointer}/status"),
                format!("expected `{status}`, but {}", standing(&instance)),
            )]);
        }
        for (key, wanted) in expected {
            let members = || wanted.as_object().into_iter().flatten();
            match key.as_str() {
                "output" => found.between(&["output"], wanted, &instance.output),
                "reply" => found.between(&["reply"], wanted, &instance.reply),
                "path" => found.between(&["path"], wanted, &self.path().await?),
                "at" => found.between(
                    &["at"],
                    wanted,
                    &Json::array(instance.active.iter().map(|it| it.step.as_str().into())),
                ),
                "fault" => {
                    let Some(fault) = &instance.fault else {
                        found.note(&["fault"], format!("expected one, but {}", standing(&instance)));
                        continue;
                    };
                    if wanted.as_str().is_some_and(|name| fault.name != name) {
                        found.note(&["fault"], format!("expected {wanted}, but {}", standing(&instance)));
                    }
                    members()
                        .for_each(|(part, it)| found.between(&["fault", part], it, &member(&fault.to_json(), part)));
                }
                "variables" if instance.status.is_final() => {
                    found.note(&["variables"], "they are gone once it has ended; put them in its `output`".into());
                }
                "variables" => {
                    members().for_each(|(name, it)| {
                        found.between(&["variables", name], it, &member(&instance.variables, name))
                    });
                }
                "state" => {
                    for (bucket, entries) in members() {
                        for (key, value) in entries.as_object().into_iter().flatten() {
                            let stored = self.engine.state(bucket, key).await?.unwrap_or_default();
                            found.between(&["state", bucket, key], value, &stored);
                        }
                    }
                }
                "calls" => members().for_each(|(name, inputs)| match self.calls_of(name) {
                    Ok(made) => found.between(&["calls", name], inputs, &made),
                    Err(why) => found.note(&["calls", name], why),
                }),
                _ => {}
            }
        }
        Ok(found.problems)
    }

    /// The instance's own steps that have an id, as they completed.
    async fn path(&self) -> Result<Json, EngineError> {
        let (mut next, mut path) = (Some(Paging::default()), Vec::new());
        while let Some(paging) = next {
            let page = self.engine.history(&self.id, &paging).await?;
            next = paging.after(&page);
            let completed =
                page.items.into_iter().filter(|item| item.event == Happening::Completed && item.process.is_none());
            path.extend(
                completed.filter_map(|item| item.step).filter(|step| !step.contains('[')).map(|it| it.as_str().into()),
            );
        }
        Ok(Json::array(path))
    }
}

fn member(map: &Json, key: &str) -> Json {
    map.get(key).cloned().unwrap_or_default()
}

/// "it is waiting at `approve`".
pub fn standing(instance: &Instance) -> String {
    let steps: Vec<_> = instance.active.iter().map(|active| format!("`{}`", active.step)).take(5).collect();
    let place = if steps.is_empty() { String::new() } else { format!(" at {}", steps.join(", ")) };
    let fault = instance.fault.as_ref().map(|fault| {
        let frames = fault.data.get("backtrace").and_then(|frames| frames.as_array()?.first()?.as_str());
        format!(" with {fault}{}", frames.map(|frame| format!(", in {frame}")).unwrap_or_default())
    });
    format!("it is {}{place}{}", instance.status, fault.unwrap_or_default())
}

/// A key, as part of a JSON Pointer.
pub fn token(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

struct Differences<'a> {
    pointer: &'a str,
    problems: Vec<Problem>,
}

impl Differences<'_> {
    fn note(&mut self, path: &[&str], what: String) {
        let pointer = path.iter().fold(self.pointer.to_owned(), |pointer, key| format!("{pointer}/{}", token(key)));
        self.problems.push((pointer, format!("{}: {what}", path.join("."))));
    }

    /// Notes the smallest parts that differ.
    fn between(&mut self, path: &[&str], expected: &Json, found: &Json) {
        let shown = |value: &Json| format!("{:.500}", value.to_string());
        match (expected.view(), found.view()) {
            _ if expected == found || self.problems.len() >= 10 => {}
            (View::Object(expected), View::Object(found)) => {
                for key in expected.keys().chain(found.keys().filter(|key| !expected.contains_key(*key))) {
                    let path = [path, &[key]].concat();
                    match (expected.get(key), found.get(key)) {
                        (Some(expected), Some(found)) => self.between(&path, expected, found),
                        (Some(expected), None) => {
                            self.note(&path, format!("expected {}, but it is missing", shown(expected)))
                        }
                        (None, found) => self.note(
                            &path,
                            format!("found {}, which is not expected", found.map(shown).unwrap_or_default()),
                        ),
                    }
                }
            }
            (View::Array(expected), View::Array(found)) if expected.len() == found.len() && path != ["path"] => {
                for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
                    self.between(&[path, &[&index.to_string()]].concat(), expected, found);
                }
            }
            _ => self.note(path, format!("expected {}, found {}", shown(expected), shown(found))),
        }
    }
}

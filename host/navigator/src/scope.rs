//! What expressions see, and reading their values as the types that steps need.

use std::time::Duration;

use sprag_definition::{Scope, Template};
use sprag_types::{Fault, Json, Name, Time, units};

use crate::{
    state::{Phase, Shared},
    walk::Walk,
};

/// Each name gets a row.
const MOST_PEOPLE: usize = 10_000;

impl Scope for Walk<'_> {
    fn get(&self, name: &str) -> Option<Json> {
        let (run, instance) = (&self.branch.runs.top, self.env.instance);
        match name {
            "input" => Some(run.input.0.clone()),
            "instance" => Some(Json::object([
                ("id", instance.id.as_str().into()),
                ("started_by", instance.started_by.as_deref().into()),
            ])),
            "trigger" => {
                let field = |name| (name, instance.trigger.get(name).cloned().unwrap_or_default());
                Some(Json::object(["channel", "key", "id", "due"].map(field)))
            }
            "steps" => Some(self.tasks()),
            "fault" => self.fault_in_hand().map(|fault| fault.to_json()),
            // After a migration, a constant can have the name of an old variable.
            _ => self.process.constants.get(name).or_else(|| run.vars.get(name)).cloned(),
        }
    }

    fn now(&self) -> Time {
        self.env.now
    }

    fn placeholder(&self, name: &str) -> Json {
        self.env.instance.placeholder(name).into()
    }
}

impl Walk<'_> {
    /// Like a variable that is not yet assigned, a task that has not finished has `null` for its fields.
    fn tasks(&self) -> Json {
        let unfinished = Json::object([("by", Json::NULL), ("at", Json::NULL)]);
        let finished = &self.branch.runs.top.tasks;
        let tasks = self.process.steps.iter().filter(|step| step.keyword == "task");
        Json::object(tasks.map(|task| (task.name.clone(), finished.get(&task.name).unwrap_or(&unfinished).clone())))
    }

    pub(crate) fn fault_in_hand(&self) -> Option<&Shared<Fault>> {
        self.branch.frames.from(self.branch.runs.top.first).rev().find_map(|(_, frame)| match &frame.phase {
            Phase::Handling(fault, _) => Some(fault),
            _ => None,
        })
    }

    pub(crate) fn eval(&self, template: &Template) -> Result<Json, Fault> {
        template.eval(self, self.env.limits)
    }

    /// The step's `with`, or what a repair put in its place.
    pub(crate) fn input(&self, with: &Template) -> Result<Json, Fault> {
        self.branch.frames.top.input.as_ref().map_or_else(|| self.eval(with), |input| Ok(input.0.clone()))
    }

    pub(crate) fn holds(&self, key: &str, condition: &Template) -> Result<bool, Fault> {
        let value = self.eval(condition)?;
        value.as_bool().ok_or_else(|| wrong_type(key, "true or false", &value))
    }

    /// A value as text for people; `null` is nothing.
    pub(crate) fn text(&self, template: &Template) -> Result<String, Fault> {
        let value = self.eval(template)?;
        Ok(if value.is_null() { String::new() } else { value.plain().into() })
    }

    pub(crate) fn duration(&self, key: &str, template: &Template) -> Result<Duration, Fault> {
        // `deadline - now` is negative once the deadline has passed, and then there is nothing to wait for.
        parsed(key, "a duration", &self.eval(template)?, |text| match text.strip_prefix('-') {
            Some(past) => units::parse_duration(past).map(|_| Duration::ZERO),
            None => units::parse_duration(text),
        })
    }

    pub(crate) fn time(&self, key: &str, template: &Template) -> Result<Time, Fault> {
        parsed(key, "a time", &self.eval(template)?, str::parse)
    }

    /// Users and groups: a name, a list of names, or `null` for nobody.
    pub(crate) fn people(&self, key: &str, template: &Template) -> Result<Vec<Name>, Fault> {
        let value = self.eval(template)?;
        let entries = value.as_array().unwrap_or(std::slice::from_ref(&value));
        if entries.len() > MOST_PEOPLE {
            return Err(Fault::limit(format!("`{key}` has more than {MOST_PEOPLE} names: use a group")));
        }
        let name = |entry: &Json| match entry.as_str() {
            Some(name) => short_text(key, name),
            None => Err(wrong_type(key, "a name or a list of names", entry)),
        };
        let mut people = entries.iter().filter(|entry| !entry.is_null()).map(name).collect::<Result<Vec<_>, _>>()?;
        people.sort();
        people.dedup();
        Ok(people)
    }
}

pub(crate) fn parsed<T>(
    key: &str,
    expected: &str,
    value: &Json,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, Fault> {
    let text = value.as_str().ok_or_else(|| wrong_type(key, expected, value))?;
    parse(&short_text(key, text)?).map_err(|why| Fault::expression(format!("`{key}`: {why}")))
}

/// Text that goes into the store's keys, and so cannot be of any length.
pub(crate) fn short_text(key: &str, text: &str) -> Result<Name, Fault> {
    if text.len() > Name::MAX_BYTES {
        return Err(Fault::limit(format!("`{key}` is longer than {} bytes", Name::MAX_BYTES)));
    }
    Ok(text.into())
}

pub(crate) fn wrong_type(key: &str, expected: &str, value: &Json) -> Fault {
    Fault::expression(format!("`{key}` must be {expected}, but is {}", value.kind()))
}

//! `set`, `raise` and `end`.

use sprag_definition::{RaiseStep, Template};
use sprag_types::{Fault, Json, Name};

use crate::{
    Happening,
    scope::{short_text, wrong_type},
    state::{Cursor, Reason, Unwind, Value},
    walk::{Flow, Walk},
};

impl Walk<'_> {
    pub(super) fn set(&mut self, assignments: &[(Name, Template)]) -> Flow {
        self.assign(assignments)?;
        self.finish(Json::NULL)
    }

    /// Computes all the values before it assigns any.
    pub(super) fn assign(&mut self, assignments: &[(Name, Template)]) -> Result<(), Fault> {
        let values = assignments.iter().map(|(_, value)| self.eval(value)).collect::<Result<Vec<_>, _>>()?;
        for ((name, _), value) in assignments.iter().zip(values) {
            self.branch.runs.top.vars.set(name, value);
        }
        Ok(())
    }

    pub(super) fn raise(&mut self, raise: &RaiseStep) -> Flow {
        let name = self.eval(&raise.name)?;
        let text = name.as_str().filter(|text| !text.is_empty());
        let name = short_text("raise", text.ok_or_else(|| wrong_type("raise", "the name of a fault", &name))?)?;
        let retryable = self.eval(&raise.retryable)?;
        let retryable = match retryable.as_bool() {
            None if !retryable.is_null() => return Err(wrong_type("retryable", "true or false", &retryable)),
            given => given.unwrap_or(false),
        };
        Err(Fault { name, message: self.text(&raise.message)?, data: self.eval(&raise.data)?, retryable })
    }

    pub(super) fn end_early(&mut self, output: &Template) -> Flow {
        let reason = Reason::End(Value(self.eval(output)?));
        self.note(Happening::Completed);
        self.branch.cursor = Cursor::Unwind(Unwind { target: self.branch.runs.top.first, reason });
        Ok(None)
    }
}

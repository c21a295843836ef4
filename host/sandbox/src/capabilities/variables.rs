//! `sprag:activity/variables`, which only a `snippet` step may use.

use sprag_types::{Fault, Variables};
use wasmtime::Result;

use super::{bindings::variables, clip};
use crate::guest::Guest;

impl Guest {
    fn variables(&self) -> Result<&dyn Variables, Fault> {
        self.host()?.variables().ok_or_else(|| {
            let advice = "pass what it needs in `with`, or run it with `snippet: {call: …}`";
            Fault::denied(format!("{} may not use the process's variables; {advice}", self.policy.who))
        })
    }
}

impl variables::Host for Guest {
    fn names(&mut self) -> Result<Vec<String>> {
        Ok(self.variables()?.names().iter().map(ToString::to_string).collect())
    }

    fn get(&mut self, name: String) -> Result<Option<String>> {
        Ok(Some(self.variables()?.get(&name)?.text().into_owned()))
    }

    fn set(&mut self, name: String, value: String) -> Result<()> {
        let variables = self.variables()?;
        let value = self.policy.limits.parse_value(format_args!("the value for `{}`", clip(&name, 128)), &value)?;
        Ok(variables.set(&name, value)?)
    }
}

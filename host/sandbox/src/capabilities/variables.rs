//! `sprag:activity/variables`, which a `call` step may not use.

use sprag_types::Fault;
use wasmtime::Result;

use super::bindings::variables;
use crate::guest::Guest;

impl Guest {
    fn refuse_variables<T>(&self) -> Result<T> {
        let advice = "pass what it needs in `with`, and keep its result with `into`";
        Err(Fault::denied(format!("{} may not use the process's variables; {advice}", self.policy.who)).into())
    }
}

impl variables::Host for Guest {
    fn names(&mut self) -> Result<Vec<String>> {
        self.refuse_variables()
    }

    fn get(&mut self, _name: String) -> Result<Option<String>> {
        self.refuse_variables()
    }

    fn set(&mut self, _name: String, _value: String) -> Result<()> {
        self.refuse_variables()
    }
}

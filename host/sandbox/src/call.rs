//! An export of a component, as an [`Activity`].

use std::sync::Arc;

use async_trait::async_trait;
use sprag_types::{Activity, Call, Failure, Fault, Grants, Json, Limits};

use crate::{
    capabilities::{bindings::types, clip},
    code::{Code, RunParams, RunResults},
    guest::{Guest, Policy},
};

/// The longest name that a guest's fault may have, in bytes.
const FAULT_NAME: usize = 256;

pub(crate) struct Export {
    code: Arc<Code>,
    name: String,
    policy: Arc<Policy>,
}

impl Export {
    pub(crate) fn new(code: Arc<Code>, component: &str, name: &str, grants: Arc<Grants>, limits: Arc<Limits>) -> Self {
        let policy = Arc::new(Policy { who: format!("`{component}.{name}`"), grants, limits });
        Self { code, name: name.into(), policy }
    }

    /// The fault that the guest returned, or else the fault that says what is wrong with that one.
    fn accept_fault(&self, fault: types::Fault) -> Result<Fault, Fault> {
        let Policy { who, limits, .. } = &*self.policy;
        if fault.name.is_empty() {
            return Err(Fault::invalid_data(format!("{who} returned a fault with no name")));
        }
        if fault.name.len() > FAULT_NAME {
            return Err(Fault::limit(format!("{who} returned a fault whose name is longer than {FAULT_NAME} bytes")));
        }
        let name = fault.name;
        let data = fault.data.map(|data| limits.parse_value(format_args!("the data of {who}'s fault `{name}`"), &data));
        Ok(Fault {
            data: data.transpose()?.unwrap_or_default(),
            name: name.into(),
            message: clip(&fault.message, limits.guest_output).into_owned(),
            retryable: fault.retryable,
        })
    }
}

#[async_trait]
impl Activity for Export {
    async fn call(&self, call: Call) -> Result<Json, Failure> {
        let Self { code, name, policy } = self;
        let timeout = policy.grants.timeout.min(call.timeout.unwrap_or(policy.grants.timeout));
        let input = call.input.text();
        let guest = Guest::new(code, policy.clone(), Some(call.host));
        let (returned,) = guest.call::<RunParams, RunResults>(code, &code.run, (name, &input), timeout).await?;
        match returned {
            Ok(result) => Ok(policy.limits.parse_value(format_args!("the result of {}", policy.who), &result)?),
            Err(fault) => Err(Failure::Returned(self.accept_fault(fault)?)),
        }
    }

    fn reaches_outside(&self) -> bool {
        self.policy.grants.reach_outside()
    }
}

//! An export of a component, as an [`Activity`].

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use sprag_types::{Activity, Call, Failure, Fault, Host, Json, Session};

use crate::{
    capabilities::{bindings::types, clip},
    code::{Code, RunParams, RunResults},
    guest::{Guest, Live, Policy},
};

/// The longest name that a guest's fault may have, in bytes.
const FAULT_NAME: usize = 256;

/// What an interpreter may call it when it is refused memory, where compiled code would abort.
const OUT_OF_MEMORY: [&str; 3] = ["MemoryError", "InternalError", "error"];

/// How a guest that has run to its end has answered.
type Answer = Result<String, Failure>;

pub(crate) struct Export {
    code: Arc<Code>,
    name: String,
    policy: Arc<Policy>,
}

impl Export {
    pub(crate) fn new(code: Arc<Code>, name: &str, policy: Policy) -> Self {
        Self { code, name: name.into(), policy: policy.into() }
    }

    /// Calls the session's instance, which its first call makes.
    async fn call_in(
        &self,
        session: &Session,
        host: Arc<dyn Host>,
        input: &str,
        timeout: Duration,
    ) -> Result<Answer, Fault> {
        // The code goes with the instance, as a deployment can link the component anew meanwhile.
        let (code, mut live) = match session.take::<(Arc<Code>, Live)>() {
            Some(kept) => kept,
            None => {
                let guest = Guest::new(&self.code, self.policy.clone(), None);
                (self.code.clone(), guest.for_session(&self.code, timeout).await?)
            }
        };
        live.resume(self.policy.clone(), host);
        let answer = self.run(&mut live, &code, input, timeout).await?;
        live.rest();
        session.keep((code, live));
        Ok(answer)
    }

    async fn run(&self, live: &mut Live, code: &Code, input: &str, timeout: Duration) -> Result<Answer, Fault> {
        match live.call::<RunParams, RunResults>(code, &code.run, (&self.name, input), timeout).await? {
            (Err(fault),)
                if OUT_OF_MEMORY.contains(&&*fault.name)
                    && let Some(limit) = live.out_of_memory() =>
            {
                Err(limit)
            }
            (Ok(result),) => Ok(Ok(result)),
            (Err(fault),) => Ok(Err(match self.accept_fault(fault) {
                // A guest cannot vouch for a request whose outcome it has not heard.
                Ok(fault) if !live.is_in_doubt() => Failure::Returned(fault),
                Ok(fault) | Err(fault) => Failure::CutOff(fault),
            })),
        }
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
        let Self { code, policy, .. } = self;
        let timeout = policy.grants().timeout.min(call.timeout.unwrap_or(Duration::MAX));
        let input = call.input.text();
        let answer = match call.host.session().cloned() {
            Some(session) => Box::pin(self.call_in(&session, call.host, &input, timeout)).await?,
            None => {
                let mut live = Guest::new(code, policy.clone(), Some(call.host)).for_call(code).await?;
                self.run(&mut live, code, &input, timeout).await?
            }
        };
        Ok(policy.limits.parse_value(format_args!("the result of {}", policy.who), &answer?)?)
    }

    fn reaches_outside(&self) -> bool {
        self.policy.grants().reach_outside()
    }

    fn is_sandboxed(&self) -> bool {
        true
    }
}

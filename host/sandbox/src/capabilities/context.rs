//! `sprag:activity/context`: the step, settings, secrets and the log.

use sprag_types::Level;
use wasmtime::Result;

use super::{bindings::context, clip};
use crate::guest::Guest;

impl context::Host for Guest {
    fn current(&mut self) -> Result<context::StepInfo> {
        let step = self.host()?.step();
        Ok(context::StepInfo {
            process: step.process.as_str().into(),
            instance: step.instance,
            step: step.step.as_str().into(),
            attempt: step.attempt,
            idempotency_key: step.idempotency_key,
        })
    }

    fn setting(&mut self, name: String) -> Result<Option<String>> {
        let secret = self.host.as_deref().map(|host| self.policy.allowance.secrets.setting(&name, host)).transpose()?;
        Ok(secret.flatten().or_else(|| self.policy.grants().settings.get(&name).cloned()))
    }

    fn log(&mut self, level: context::Level, message: String) -> Result<()> {
        // The line that overruns the limit gets the truncation mark, and later ones are dropped.
        let (Some(host), Some(room)) = (&self.host, self.policy.limits.guest_output.checked_sub(self.logged)) else {
            return Ok(());
        };
        let level = match level {
            context::Level::Debug => Level::Debug,
            context::Level::Info => Level::Info,
            context::Level::Warn => Level::Warn,
            context::Level::Error => Level::Error,
        };
        host.log(level, &clip(&message, room));
        // Empty lines count too.
        self.logged = self.logged.saturating_add(message.len().max(1));
        Ok(())
    }
}

use std::{
    cell::RefCell,
    collections::BTreeMap,
    ops::Bound::{Excluded, Included, Unbounded},
    rc::Rc,
};

use crate::{
    Fault, Level, Result, Step,
    http::{Request, Response},
};

thread_local! {
    /// Each test runs on a thread of its own, and so has a host of its own.
    pub(crate) static HOST: RefCell<Host> = RefCell::default();
}

#[derive(Default)]
pub(crate) struct Host {
    pub(crate) data: Data,
    pub(crate) settings: BTreeMap<String, String>,
    pub(crate) step: Option<Step>,
    pub(crate) log: Vec<(Level, String)>,
    pub(crate) server: Option<Rc<dyn Fn(Request) -> Response>>,
}

/// What a fault rolls back.
#[derive(Clone, Default)]
pub(crate) struct Data {
    state: BTreeMap<(String, String), String>,
    variables: BTreeMap<String, String>,
}

pub(crate) fn step() -> Step {
    HOST.with_borrow(|host| host.step.clone()).unwrap_or_else(|| Step {
        process: "test-process".into(),
        instance: "test-instance".into(),
        id: "test-step".into(),
        attempt: 1,
        idempotency_key: "test-key".into(),
    })
}

pub(crate) fn setting(name: &str) -> Option<String> {
    HOST.with_borrow(|host| host.settings.get(name).cloned())
}

pub(crate) fn log(level: Level, message: &str) {
    HOST.with_borrow_mut(|host| host.log.push((level, message.into())));
}

pub(crate) fn request(request: Request) -> Result<Response> {
    let missing = || Fault::new("denied", "a unit test sends no request: answer them with `testing::set_server`");
    Ok(HOST.with_borrow(|host| host.server.clone()).ok_or_else(missing)?(request))
}

pub(crate) fn get(bucket: &str, key: &str) -> Option<String> {
    HOST.with_borrow(|host| host.data.state.get(&(bucket.into(), key.into())).cloned())
}

pub(crate) fn set(bucket: &str, key: &str, value: &str) {
    HOST.with_borrow_mut(|host| host.data.state.insert((bucket.into(), key.into()), value.into()));
}

pub(crate) fn delete(bucket: &str, key: &str) {
    HOST.with_borrow_mut(|host| host.data.state.remove(&(bucket.into(), key.into())));
}

pub(crate) fn scan(bucket: &str, prefix: &str, after: Option<&str>, limit: u32) -> Vec<(String, String)> {
    let start = match after {
        Some(after) if after >= prefix => Excluded((bucket.to_owned(), after.to_owned())),
        _ => Included((bucket.to_owned(), prefix.to_owned())),
    };
    HOST.with_borrow(|host| {
        let entries = host.data.state.range((start, Unbounded));
        let entries = entries.take_while(|((found, key), _)| found == bucket && key.starts_with(prefix));
        entries.take(limit as usize).map(|((_, key), value)| (key.clone(), value.clone())).collect()
    })
}

pub(crate) fn variable_names() -> Vec<String> {
    HOST.with_borrow(|host| host.data.variables.keys().cloned().collect())
}

pub(crate) fn variable(name: &str) -> Option<String> {
    HOST.with_borrow(|host| host.data.variables.get(name).cloned())
}

pub(crate) fn set_variable(name: &str, value: &str) {
    HOST.with_borrow_mut(|host| host.data.variables.insert(name.into(), value.into()));
}

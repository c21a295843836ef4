//! For unit tests, which run natively with `cargo test`.
//!
//! There, state, variables, settings and the log live in memory, and each test has its own: they belong to its
//! thread. Every bucket is granted. Call an activity as the function that it is, or through [`call`].

use serde_json::Value;

use crate::{
    Level, Result, Step,
    host::HOST,
    http::{Request, Response},
    internal::Plugin,
    json,
};

/// Runs an activity as Sprag does: from JSON to JSON, and discarding its writes if it returns a fault.
///
/// `P` is the type `Plugin` that [`export!`](crate::export) declares.
pub fn call<P: Plugin>(activity: &str, input: Value) -> Result<Value> {
    let before = HOST.with_borrow(|host| host.data.clone());
    let result = P::run(activity, &input.to_string());
    if result.is_err() {
        HOST.with_borrow_mut(|host| host.data = before);
    }
    json::read(format_args!("the result"), &result?)
}

/// The manifest that Sprag will read from the plugin `P`.
pub fn manifest<P: Plugin>() -> Value {
    P::describe()
}

/// Gives the component a setting.
pub fn set_setting(name: &str, value: &str) {
    HOST.with_borrow_mut(|host| host.settings.insert(name.into(), value.into()));
}

/// Sets what [`step`](crate::step) returns.
pub fn set_step(step: Step) {
    HOST.with_borrow_mut(|host| host.step = Some(step));
}

/// Has this function answer every HTTP request.
pub fn set_server(server: impl Fn(Request) -> Response + 'static) {
    HOST.with_borrow_mut(|host| host.server = Some(std::rc::Rc::new(server)));
}

/// The lines logged so far.
pub fn logged() -> Vec<(Level, String)> {
    HOST.with_borrow(|host| host.log.clone())
}

/// Forgets everything, for a test that tries many cases.
pub fn reset() {
    HOST.take();
}

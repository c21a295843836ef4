use std::marker::PhantomData;

pub(crate) use self::bindings::sprag::activity::{
    context::setting,
    state::{delete, get, scan, set},
    variables::{get as variable, names as variable_names, set as set_variable},
};
use self::bindings::{
    exports::sprag::activity::activities::{self, Guest},
    sprag::activity::{context, http},
};
use crate::{
    Fault, Level, Step,
    http::{Request, Response},
    internal::Plugin,
};

#[allow(unsafe_code, reason = "generated code, which passes pointers to and from the host")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "plugin-with-http",
        pub_export_macro: true,
        export_macro_name: "export_component",
    });
}

pub(crate) fn step() -> Step {
    let context::StepInfo { process, instance, step, attempt, idempotency_key } = context::current();
    Step { process, instance, id: step, attempt, idempotency_key }
}

pub(crate) fn log(level: Level, message: &str) {
    let level = match level {
        Level::Debug => context::Level::Debug,
        Level::Info => context::Level::Info,
        Level::Warn => context::Level::Warn,
        Level::Error => context::Level::Error,
    };
    context::log(level, message);
}

pub(crate) fn request(Request { method, url, headers, body }: Request) -> Result<Response, Fault> {
    match http::request(&method, &url, &headers, &body) {
        Ok(http::Response { status, headers, body }) => Ok(Response { status, headers, body }),
        Err(fault) => Err(Fault { retryable: fault.retryable, ..Fault::new(fault.name, fault.message) }),
    }
}

/// A plugin as the component's exports.
pub struct Exported<P>(PhantomData<P>);

impl<P: Plugin> Guest for Exported<P> {
    fn describe() -> String {
        P::describe().to_string()
    }

    fn run(name: String, input: String) -> Result<String, activities::Fault> {
        P::run(&name, &input).map_err(|fault| activities::Fault {
            name: fault.name,
            message: fault.message,
            data: (!fault.data.is_null()).then(|| fault.data.to_string()),
            retryable: fault.retryable,
        })
    }
}

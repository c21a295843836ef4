//! QuickJS as a Sprag plugin. This file gives `prelude.js` the host's functions, and that does the rest.
//!
//! `initialize` runs once, when the component is built. Every instance starts from a snapshot of what it left.

use std::cell::{Cell, OnceCell};

use exports::sprag::activity::activities::{self, Fault};
use rquickjs::{
    CatchResultExt, Context, Ctx, Function, Module, Object, Persistent, Runtime, Value, context::EvalOptions,
    promise::MaybePromise,
};
use sprag::activity::{context, variables};

wit_bindgen::generate!({
    path: "../wit",
    inline: "package sprag:snippet; world snippet { include sprag:activity/plugin@1.0.0; export initialize: func(); }",
    generate_all,
});

/// Less than the host's own limit, so that a script that recurses for ever gets an error with its backtrace.
const STACK: usize = 192 << 10;

/// The global function of `prelude.js` that hears of rejected promises.
const TRACK: &str = "sprag:track";

thread_local! {
    /// With the exports of `prelude.js`.
    static ENGINE: OnceCell<(Context, Persistent<Object<'static>>)> = const { OnceCell::new() };
    /// Zero in the snapshot, so that each instance seeds its own.
    static RANDOM: Cell<u64> = const { Cell::new(0) };
}

struct Snippets;

export!(Snippets);

impl Guest for Snippets {
    fn initialize() {
        let runtime = Runtime::new().expect("there is memory");
        runtime.set_max_stack_size(STACK);
        runtime.set_host_promise_rejection_tracker(Some(Box::new(|js, promise, reason, is_handled| {
            let track = js.globals().get::<_, Function>(TRACK);
            drop(track.and_then(|track| track.call::<_, ()>((promise, reason, is_handled))));
        })));
        let context = Context::full(&runtime).expect("there is memory");
        let prelude = context.with(|js| Persistent::save(&js, load_prelude(&js).catch(&js).expect("the prelude runs")));
        runtime.run_gc();
        ENGINE.with(|engine| drop(engine.set((context, prelude))));
    }
}

fn load_prelude<'js>(js: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    let host = Object::new(js.clone())?;
    host.set("names", Function::new(js.clone(), variables::names)?)?;
    host.set("get", Function::new(js.clone(), |name: String| variables::get(&name))?)?;
    host.set("set", Function::new(js.clone(), |name: String, value: String| variables::set(&name, &value))?)?;
    host.set("log", Function::new(js.clone(), log)?)?;
    host.set("random", Function::new(js.clone(), random)?)?;
    host.set("evaluate", Function::new(js.clone(), evaluate)?)?;
    js.globals().set("host", host)?;
    Module::declare(js.clone(), "values.js", include_str!("values.js"))?;
    let (prelude, evaluated) = Module::declare(js.clone(), "prelude.js", include_str!("prelude.js"))?.eval()?;
    evaluated.finish::<()>()?;
    prelude.namespace()
}

fn evaluate(js: Ctx<'_>, source: String) -> rquickjs::Result<Value<'_>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (true, Some("snippet".into()));
    js.eval_with_options(source, options)
}

fn log(level: usize, message: String) {
    use context::Level::{Debug, Error, Info, Warn};
    context::log([Debug, Info, Warn, Error][level], &message);
}

/// SplitMix64, as a number from 0 up to 1.
fn random() -> f64 {
    let state = Some(RANDOM.get()).filter(|state| *state != 0).unwrap_or_else(wasip2::random::random::get_random_u64);
    RANDOM.set(state.wrapping_add(0x9e37_79b9_7f4a_7c15));
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ mixed >> 31) >> 11) as f64 / (1u64 << 53) as f64
}

impl activities::Guest for Snippets {
    fn describe() -> String {
        r#"{"activities": {"run": {}, "check": {}}}"#.into()
    }

    fn run(name: String, input: String) -> Result<String, Fault> {
        ENGINE.with(|engine| {
            let (context, prelude) = engine.get().expect("the component is a snapshot");
            context.with(|js| {
                call(prelude.clone().restore(&js), &name, input).unwrap_or_else(|error| {
                    let message = match error {
                        rquickjs::Error::WouldBlock => "the script awaits a promise that nothing will settle".into(),
                        // The prelude catches all that it has the memory for.
                        _ => std::process::abort(),
                    };
                    Err(Fault { name: "error".into(), message, data: None, retryable: false })
                })
            })
        })
    }
}

/// The prelude's functions give JSON text or a fault, or a promise of either.
fn call(prelude: rquickjs::Result<Object<'_>>, name: &str, input: String) -> rquickjs::Result<Result<String, Fault>> {
    let outcome: Value = prelude?.get::<_, Function>(name)?.call::<_, MaybePromise>((input,))?.finish()?;
    let Some(fault) = outcome.as_object() else { return outcome.get().map(Ok) };
    let (name, message) = (fault.get("name")?, fault.get("message")?);
    Ok(Err(Fault { name, message, data: fault.get("data")?, retryable: fault.get("retryable")? }))
}

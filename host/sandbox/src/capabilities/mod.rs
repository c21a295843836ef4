//! Everything that a guest can import, a module for each capability.
//!
//! All of it is always linked, as toolchains import more than a program uses. What is not granted is refused on use.

mod context;
mod fetch;
mod files;
mod http;
mod output;
mod state;
mod variables;
mod wasi;

use wasmtime::{
    Engine,
    component::{HasSelf, Linker},
};

pub(crate) use self::{
    output::{PANIC, TRUNCATED, clip},
    wasi::Wasi,
};
use crate::guest::Guest;

pub(crate) mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        interfaces: "
            import sprag:activity/context@1.0.0;
            import sprag:activity/http@1.0.0;
            import sprag:activity/state@1.0.0;
            import sprag:activity/variables@1.0.0;
        ",
        imports: { "sprag:activity/state": async | trappable, "sprag:activity/http": async | trappable, default: trappable },
    });

    pub(crate) use sprag::activity::{context, http, state, types, variables};
}

impl bindings::types::Host for Guest {}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    bindings::types::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    bindings::context::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    bindings::http::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    bindings::state::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    bindings::variables::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    files::link(&mut linker)?;
    http::link(&mut linker)?;
    Ok(linker)
}

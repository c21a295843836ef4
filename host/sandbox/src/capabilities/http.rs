//! `wasi:http`. A guest can build requests, and each one that it sends is refused.

use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
    p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest},
};

use super::Wasi;
use crate::guest::Guest;

/// The size of one set of headers, and of one write to a body. The host holds both on the guest's behalf.
const BUFFER: usize = 32 << 10;

/// The length of a request's method or authority.
const NAME: usize = 1 << 10;

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;

    // The library keeps these two at any length, which would let unsent requests fill the host's memory.
    let mut types = linker.allow_shadowing(true).instance("wasi:http/types@0.2.12")?;
    types.func_wrap(
        "[method]outgoing-request.set-method",
        |mut store, (request, method): (Resource<OutgoingRequest>, Method)| match &method {
            Method::Other(name) if name.len() > NAME => Ok((Err(()),)),
            _ => Ok((store.data_mut().http().set_method(request, method)?,)),
        },
    )?;
    types.func_wrap(
        "[method]outgoing-request.set-authority",
        |mut store, (request, authority): (Resource<OutgoingRequest>, Option<String>)| match &authority {
            Some(name) if name.len() > NAME => Ok((Err(()),)),
            _ => Ok((store.data_mut().http().set_authority(request, authority)?,)),
        },
    )
}

pub(super) struct Http {
    context: WasiHttpCtx,
    sender: Sender,
}

impl Http {
    pub(super) fn new() -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(BUFFER);
        Self { context, sender: Sender }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Wasi { http, table, .. } = self.wasi();
        WasiHttpCtxView { ctx: &mut http.context, hooks: &mut http.sender, table }
    }
}

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

struct Sender;

impl WasiHttpHooks for Sender {
    /// The one place where a request could leave the sandbox.
    fn send_request(
        &mut self,
        _request: http::Request<WasiBody>,
        _options: Option<RequestOptions>,
        _response_read: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        Box::new(std::future::ready(Err(Error::HttpRequestDenied)))
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BUFFER
    }
}

//! `wasi:http`, for outgoing requests.

use std::{io, sync::Arc, time::Duration};

use sprag_types::{Host, Level};
use tokio_rustls::rustls;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
    p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest},
};

use super::Wasi;
use crate::{
    Allowance,
    guest::Guest,
    outbound::{Undelivered, causes},
};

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
    pub(super) sender: Sender,
}

impl Http {
    pub(super) fn new(sender: Sender) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(BUFFER);
        Self { context, sender }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Wasi { http, table, .. } = self.wasi();
        WasiHttpCtxView { ctx: &mut http.context, hooks: &mut http.sender, table }
    }
}

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// It has something to send with only while a call is running.
pub(super) struct Sender(Option<(Arc<Allowance>, Arc<dyn Host>)>);

impl Sender {
    pub(super) fn of(guest: &Guest) -> Self {
        Self(guest.host.clone().map(|host| (guest.policy.allowance.clone(), host)))
    }
}

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _response_read: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let way_out = self.0.clone();
        // A pooled connection has no moment of connecting to time apart.
        let patience =
            options.and_then(|it| Some(it.first_byte_timeout?.saturating_add(it.connect_timeout.unwrap_or_default())));
        Box::new(async move {
            let (allowance, host) = way_out.ok_or(Error::HttpRequestDenied)?;
            let sending =
                tokio::time::timeout(patience.unwrap_or(Duration::MAX), allowance.outbound.send(request, &*host));
            let response =
                sending.await.map_err(|_| Error::ConnectionReadTimeout)?.map_err(|why| error_code(why, &*host))?;
            Ok((response, Box::new(std::future::ready(Ok(()))) as Pending<()>))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BUFFER
    }
}

fn error_code(why: Undelivered, host: &dyn Host) -> Error {
    match why {
        Undelivered::Refused(fault) => {
            // WASI's error has no room for the reason.
            host.log(Level::Warn, &format!("a request is refused: {}", fault.message));
            Error::HttpRequestDenied
        }
        Undelivered::Unreachable(error) => {
            let cause = causes(&*error).last().unwrap_or(&*error);
            match (cause.downcast_ref::<rustls::Error>(), cause.downcast_ref::<io::Error>().map(io::Error::kind)) {
                (Some(rustls::Error::InvalidCertificate(_)), _) => Error::TlsCertificateError,
                (Some(_), _) => Error::TlsProtocolError,
                (_, Some(io::ErrorKind::ConnectionRefused)) => Error::ConnectionRefused,
                _ => Error::DestinationUnavailable,
            }
        }
        Undelivered::Broken(_) => Error::HttpResponseIncomplete,
    }
}

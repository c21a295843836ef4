//! `wasi:http`, for outgoing requests.

use std::{
    io, mem,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use sprag_types::{Host, Level};
use tokio::time::timeout;
use tokio_rustls::rustls;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
    p2::{
        bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest},
        body::{HostOutgoingBody, StreamContext},
    },
};

use super::Wasi;
use crate::{
    Allowance,
    guest::Guest,
    outbound::{CONNECT, Undelivered, causes, leaves_doubt},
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

impl Drop for Wasi {
    /// The library would end a body that the guest has not finished as if it were whole.
    fn drop(&mut self) {
        for body in self.table.iter_mut().filter_map(|resource| resource.downcast_mut()) {
            mem::replace(body, HostOutgoingBody::new(StreamContext::Request, None, 1, 1).0).abort();
        }
    }
}

impl Guest {
    /// Whether a request of this call may have had an effect that the guest has not heard of.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.wasi.as_ref().is_some_and(|wasi| wasi.http.sender.doubts.0.load(Relaxed) > 0)
    }
}

/// Counts a call's requests whose outcome is unknown.
#[derive(Clone, Default)]
pub(super) struct Doubts(Arc<AtomicUsize>);

impl Doubts {
    pub(super) fn raise(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    fn settle(&self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// Each call has its own.
pub(super) struct Sender {
    /// There is one only while a call is running.
    way_out: Option<(Arc<Allowance>, Arc<dyn Host>)>,
    pub(super) doubts: Doubts,
}

impl Sender {
    pub(super) fn of(guest: &Guest) -> Self {
        let way_out = guest.host.clone().map(|host| (guest.policy.allowance.clone(), host));
        Self { way_out, doubts: Doubts::default() }
    }
}

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _response_read: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let (way_out, doubts) = (self.way_out.clone(), self.doubts.clone());
        let RequestOptions { connect_timeout, first_byte_timeout, between_bytes_timeout } = options.unwrap_or_default();
        let patience = first_byte_timeout.unwrap_or(Duration::MAX).saturating_add(connect_timeout.unwrap_or_default());
        // From the start, as the guest may give up without waiting to hear.
        doubts.raise();
        Box::new(async move {
            let (allowance, host) = way_out.ok_or(Error::HttpRequestDenied)?;
            let sending = allowance.outbound.send(request, connect_timeout.unwrap_or(CONNECT), &*host);
            let sent = timeout(patience, sending).await.map_err(|_| Error::ConnectionReadTimeout)?;
            if !sent.as_ref().map_or_else(|why| matches!(why, Undelivered::Broken(_)), |it| leaves_doubt(it.status())) {
                doubts.settle();
            }
            let response = sent.map_err(|why| error_code(why, &*host))?;
            let response = response.map(|body| watched(body, between_bytes_timeout.unwrap_or(Duration::MAX), doubts));
            Ok((response, Box::new(std::future::ready(Ok(()))) as Pending<()>))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BUFFER
    }
}

/// A response's body that fails once it has been silent for `patience`, and whose failure raises a doubt.
fn watched(body: WasiBody, patience: Duration, doubts: Doubts) -> WasiBody {
    let frames = stream::unfold((body, doubts), move |(mut body, doubts)| async move {
        let frame = timeout(patience, body.frame()).await.unwrap_or(Some(Err(Error::ConnectionReadTimeout)))?;
        Some((frame.inspect_err(|_| doubts.raise()), (body, doubts)))
    });
    StreamBody::new(stream::StreamExt::fuse(frames)).boxed_unsync()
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
                (_, Some(io::ErrorKind::TimedOut)) => Error::ConnectionTimeout,
                _ => Error::DestinationUnavailable,
            }
        }
        Undelivered::Broken(_) => Error::HttpResponseIncomplete,
    }
}

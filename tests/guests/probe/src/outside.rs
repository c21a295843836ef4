//! Attempts to reach beyond the sandbox, at a port on loopback or a file that the test has set up.
//!
//! Each returns `"ok"`, or the error that it got.

use std::{
    fmt::Debug,
    net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket},
};

use sprag_guest::{Fault, Value, activity, data, json};
use wasip2::http::{
    outgoing_handler,
    types::{ErrorCode, Fields, Method, OutgoingRequest, RequestOptions, Scheme},
};
use wasip2::io::streams::StreamError;

fn outcome<T>(result: Result<T, impl Debug>) -> String {
    result.map_or_else(|error| format!("{error:?}"), |_| "ok".into())
}

#[data]
pub struct Port {
    host: Option<String>,
    port: u16,
}

/// Sends a GET request.
#[activity]
pub fn http(Port { host, port }: Port) -> String {
    let send = || -> Result<_, ErrorCode> {
        let request = OutgoingRequest::new(Fields::new());
        request.set_scheme(Some(&Scheme::Http)).expect("a valid scheme");
        request
            .set_authority(Some(&format!("{}:{port}", host.as_deref().unwrap_or("127.0.0.1"))))
            .expect("a valid authority");
        request.set_path_with_query(Some("/")).expect("a valid path");
        let response = outgoing_handler::handle(request, None)?;
        response.subscribe().block();
        response.get().expect("it is ready").expect("it is taken once")
    };
    outcome(send())
}

#[data]
#[derive(Default)]
#[serde(default)]
pub struct Exchange {
    url: String,
    /// In milliseconds, for connecting, for the first byte and between bytes.
    timeouts: [Option<u64>; 3],
    /// Whether it traps once it has the head of the response, with its own body unfinished.
    traps: bool,
}

/// Sends a request through `wasi:http`, reads the response, and returns a fault that says how that went.
#[activity]
pub fn exchange(Exchange { url, timeouts, traps }: Exchange) -> sprag_guest::Result<()> {
    let send = || -> Result<_, ErrorCode> {
        let (request, options) = (OutgoingRequest::new(Fields::new()), RequestOptions::new());
        let (scheme, authority) = url.split_once("://").expect("an origin");
        let [connect, first_byte, between_bytes] = timeouts.map(|it| it.map(|it| it * 1_000_000));
        (request.set_method(&Method::Post))
            .and(request.set_scheme(Some(if scheme == "http" { &Scheme::Http } else { &Scheme::Https })))
            .and(request.set_authority(Some(authority)))
            .and(request.set_path_with_query(Some("/")))
            .and(options.set_connect_timeout(connect))
            .and(options.set_first_byte_timeout(first_byte))
            .and(options.set_between_bytes_timeout(between_bytes))
            .expect("a valid request");
        let upload = traps.then(|| request.body().expect("it is taken once"));
        let pending = outgoing_handler::handle(request, Some(options))?;
        if let Some(upload) = &upload {
            upload.write().expect("it is taken once").blocking_write_and_flush(b"half").expect("it is open");
        }
        pending.subscribe().block();
        assert!(!traps);
        let response = pending.get().expect("it is ready").expect("it is taken once")?;
        let body = response.consume().expect("it is taken once");
        let stream = body.stream().expect("it is taken once");
        loop {
            match stream.blocking_read(1024) {
                Ok(_) => {}
                Err(StreamError::Closed) => return Ok(()),
                Err(StreamError::LastOperationFailed(error)) => {
                    return Err(wasip2::http::types::http_error_code(&error).unwrap_or(ErrorCode::HttpProtocolError));
                }
            }
        }
    };
    Err(Fault::new("exchanged", outcome(send())))
}

/// Sends a request through the SDK, and passes on its fault.
#[activity]
pub fn post(url: String) -> sprag_guest::Result<()> {
    sprag_guest::http::Request::new("POST", url).send().map(drop)
}

/// Gives a request that it never sends a method and an authority of this length, and returns whether each was taken.
#[activity]
pub fn long_request(length: usize) -> [bool; 2] {
    let (request, text) = (OutgoingRequest::new(Fields::new()), "a".repeat(length));
    [request.set_method(&Method::Other(text.clone())).is_ok(), request.set_authority(Some(&text)).is_ok()]
}

/// Connects, listens and sends a datagram.
#[activity]
pub fn socket(Port { port, .. }: Port) -> Value {
    let (any, address) = ((Ipv4Addr::LOCALHOST, 0), (Ipv4Addr::LOCALHOST, port));
    json!({
        "connect": outcome(TcpStream::connect(address)),
        "listen": outcome(TcpListener::bind(any)),
        "udp": outcome(UdpSocket::bind(any).and_then(|socket| socket.send_to(b"probe", address))),
    })
}

#[data]
pub struct Path {
    path: String,
}

/// Reads a file, and writes it.
#[activity]
pub fn file(Path { path }: Path) -> Value {
    json!({ "read": outcome(std::fs::read(&path)), "write": outcome(std::fs::write(&path, "probe")) })
}

/// Makes this many files in `/d/made`, each under another name first, and tries to make a link.
#[activity]
pub fn shuffle(count: u32) -> Value {
    let make = |index: u32| {
        std::fs::create_dir_all("/d/made")?;
        std::fs::write("/d/draft", index.to_string())?;
        std::fs::rename("/d/draft", format!("/d/made/{index}"))
    };
    let link = wasip2::filesystem::preopens::get_directories()[0].0.symlink_at("../private", "link");
    json!({ "made": outcome((0..count).try_for_each(make)), "linked": outcome(link) })
}

/// Opens `/d` as often as it can, and returns how often that is.
#[activity]
pub fn hold() -> usize {
    std::iter::from_fn(|| std::fs::File::open("/d").ok()).collect::<Vec<_>>().len()
}

/// Returns its environment, arguments and standard input.
#[activity]
pub fn environment() -> Value {
    json!({
        "variables": std::env::vars().collect::<Vec<_>>(),
        "arguments": std::env::args().collect::<Vec<_>>(),
        "stdin": std::io::read_to_string(std::io::stdin()).ok(),
    })
}

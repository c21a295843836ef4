//! Attempts to reach beyond the sandbox, at a port on loopback or a file that the test has set up.
//!
//! Each returns `"ok"`, or the error that it got.

use std::{
    fmt::Debug,
    net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket},
};

use sprag_guest::{Value, activity, data, json};
use wasip2::http::{
    outgoing_handler,
    types::{ErrorCode, Fields, Method, OutgoingRequest, Scheme},
};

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

//! Just enough of an HTTP client for Sprag's API. It shares no code with the command's own.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use serde_json::Value;

/// A blocking client, which keeps its connection until that breaks.
pub struct Client {
    address: SocketAddr,
    /// The lines that every request has.
    headers: String,
    connection: Option<BufReader<TcpStream>>,
}

/// What the server answered.
#[derive(Debug)]
pub struct Response {
    /// Its status.
    pub status: u16,
    /// Its body, or `null` if it has none.
    pub body: Value,
}

impl Response {
    /// Asserts its status, and returns its body.
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }
}

impl Client {
    /// A client that connects with its first request.
    pub fn new(address: SocketAddr, token: &str) -> Self {
        Self { address, headers: String::new(), connection: None }.with("Authorization", &format!("Bearer {token}"))
    }

    /// Adds a header to every request.
    #[must_use]
    pub fn with(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// A `GET` that must get an answer.
    #[track_caller]
    pub fn get(&mut self, target: &str) -> Response {
        self.send("GET", target, "").unwrap()
    }

    /// A `POST` that must get an answer.
    #[track_caller]
    pub fn post(&mut self, target: &str, body: &Value) -> Response {
        self.send("POST", target, &body.to_string()).unwrap()
    }

    /// Sends a request once. After an error, its outcome is unknown.
    pub fn send(&mut self, method: &str, target: &str, body: &str) -> io::Result<Response> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let Self { address, headers, .. } = self;
        let head = format!("Host: {address}\r\n{headers}Content-Length: {}", body.len());
        connection.get_mut().write_all(format!("{method} {target} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes())?;
        let response = read(&mut connection)?;
        self.connection = Some(connection);
        Ok(response)
    }

    fn connect(&self) -> io::Result<BufReader<TcpStream>> {
        let stream = TcpStream::connect(self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        Ok(BufReader::new(stream))
    }
}

fn read(connection: &mut BufReader<TcpStream>) -> io::Result<Response> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    let length =
        head.lines().find_map(|line| line.strip_prefix("content-length: ").or(line.strip_prefix("Content-Length: ")));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    connection.read_exact(&mut body)?;
    Ok(Response { status, body: if body.is_empty() { Value::Null } else { serde_json::from_slice(&body)? } })
}

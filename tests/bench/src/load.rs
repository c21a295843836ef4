//! An HTTP client that does next to nothing, so that it is not what is measured.

use std::io::Write;

use anyhow::{Result, ensure};
use serde::Deserialize;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::server::{Server, TOKEN};

/// One keep-alive connection.
pub struct Connection {
    socket: TcpStream,
    buffer: Vec<u8>,
}

/// The parts of an instance that are checked.
#[derive(Debug, Deserialize)]
pub struct Reply {
    pub status: sprag::Status,
    pub output: Option<Count>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Count {
    pub n: u64,
}

impl Connection {
    pub async fn open(server: &Server) -> Result<Self> {
        let socket = TcpStream::connect(server.address).await?;
        socket.set_nodelay(true)?;
        Ok(Self { socket, buffer: Vec::with_capacity(4096) })
    }

    /// Sends a request whose instance must have completed with the output `{"n": expected}`.
    pub async fn expect(&mut self, target: &str, body: &str, expected: u64) -> Result<()> {
        let reply: Reply = serde_json::from_slice(self.send(target, body).await?)?;
        ensure!(reply.status == sprag::Status::Completed && reply.output == Some(Count { n: expected }), "{reply:?}");
        Ok(())
    }

    /// `target` is a method and a path. Returns the body of a 2xx response.
    pub async fn send(&mut self, target: &str, body: &str) -> Result<&[u8]> {
        let start = self.exchange(target, body).await?;
        ensure!(self.buffer.starts_with(b"HTTP/1.1 2"), "{}", String::from_utf8_lossy(&self.buffer));
        Ok(&self.buffer[start..])
    }

    /// Returns whether the request was taken, rather than refused with 503.
    pub async fn offer(&mut self, target: &str, body: &str) -> Result<bool> {
        self.exchange(target, body).await?;
        let is_taken = self.buffer.starts_with(b"HTTP/1.1 2");
        ensure!(is_taken || self.buffer.starts_with(b"HTTP/1.1 503"), "{}", String::from_utf8_lossy(&self.buffer));
        Ok(is_taken)
    }

    /// Returns where in the buffer the response's body starts.
    async fn exchange(&mut self, target: &str, body: &str) -> Result<usize> {
        self.buffer.clear();
        write!(self.buffer, "{target} HTTP/1.1\r\nhost: sprag\r\nauthorization: Bearer {TOKEN}\r\n")?;
        write!(self.buffer, "content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        self.socket.write_all(&self.buffer).await?;
        self.buffer.clear();
        loop {
            ensure!(self.socket.read_buf(&mut self.buffer).await? > 0, "the server hung up");
            if let Some(start) = whole_response(&self.buffer)? {
                return Ok(start);
            }
        }
    }
}

/// Where the body starts, once all of it is there.
fn whole_response(bytes: &[u8]) -> Result<Option<usize>> {
    let Some(end) = bytes.windows(4).position(|window| window == b"\r\n\r\n") else { return Ok(None) };
    let mut headers = str::from_utf8(&bytes[..end])?.lines();
    let length: usize = headers.find_map(|line| line.strip_prefix("content-length: ")).unwrap_or("0").parse()?;
    Ok((bytes.len() >= end + 4 + length).then_some(end + 4))
}

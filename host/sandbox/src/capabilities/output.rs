//! Standard output and error, captured together up to a limit. Printing never blocks or fails.

use std::{
    borrow::Cow,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamResult},
};

pub(crate) const TRUNCATED: &str = "… [truncated]";

/// How Rust begins to report a panic, after the name of the thread.
pub(crate) const PANIC: &str = "panicked at ";

/// How much of standard error is kept, whatever the limit, to explain a crash.
const LAST_WORDS: usize = 4 << 10;

/// At most `limit` bytes of `text`, and a mark if there was more.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        text.into()
    } else {
        [&text[..text.floor_char_boundary(limit)], TRUNCATED].concat().into()
    }
}

pub(crate) struct Output(Arc<Mutex<Captured>>);

struct Captured {
    limit: usize,
    /// Runs one character past the limit, so that `clip` sees that there was more, and where to cut.
    first: Vec<u8>,
    last_words: Vec<u8>,
}

impl Output {
    pub(super) fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Captured { limit, first: Vec::new(), last_words: Vec::new() })))
    }

    pub(super) fn stdout(&self) -> Stream {
        Stream { captured: self.0.clone(), is_stderr: false }
    }

    pub(super) fn stderr(&self) -> Stream {
        Stream { captured: self.0.clone(), is_stderr: true }
    }

    pub(crate) fn clear(&self) {
        let Captured { first, last_words, .. } = &mut *self.0.lock();
        (*first, *last_words) = Default::default();
    }

    /// What the guest printed, if anything.
    pub(crate) fn text(&self) -> Option<String> {
        let Captured { limit, first, .. } = &*self.0.lock();
        (!first.is_empty()).then(|| clip(&String::from_utf8_lossy(first), *limit).into_owned())
    }

    /// Standard error from the report of a panic on, if there is one, and otherwise its end.
    pub(crate) fn last_words(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().last_words).into_owned()
    }
}

#[derive(Clone)]
pub(super) struct Stream {
    captured: Arc<Mutex<Captured>>,
    is_stderr: bool,
}

impl Stream {
    fn capture(&self, bytes: &[u8]) {
        let Captured { limit, first, last_words } = &mut *self.captured.lock();
        let room = limit.saturating_add(size_of::<char>()) - first.len();
        first.extend(bytes.iter().take(room));
        if self.is_stderr {
            last_words.extend_from_slice(bytes);
            let end = last_words.len().saturating_sub(LAST_WORDS);
            let start = memchr::memmem::rfind(last_words, PANIC.as_bytes()).unwrap_or(end);
            last_words.drain(..start);
            last_words.truncate(LAST_WORDS);
            last_words.shrink_to(2 * LAST_WORDS);
        }
    }
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.capture(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.capture(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

//! Advances wasmtime's epoch, which is what interrupts a guest that never calls the host.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::EngineWeak;

const TICK: Duration = Duration::from_micros(2500);

/// The ticks after which a guest yields. With one, a short call that began just before a tick would yield too.
pub(crate) const TICKS_PER_TURN: u64 = 2;

/// A thread that ticks while some guest is on a CPU, and is parked otherwise.
///
/// It cannot be a task, since the guests that it must interrupt may hold all of the runtime's threads.
pub(crate) struct Ticker {
    // Fields drop in order: the thread must find the count gone when it wakes.
    running: Arc<AtomicUsize>,
    thread: WakeOnDrop,
}

impl Ticker {
    pub(crate) fn start(engine: EngineWeak) -> io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&running);
        let thread = thread::Builder::new().name("sprag-ticker".into()).spawn(move || {
            while let Some(running) = watched.upgrade().map(|running| running.load(Ordering::SeqCst)) {
                if running == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                if let Some(engine) = engine.upgrade() {
                    engine.increment_epoch();
                }
            }
        })?;
        Ok(Self { running, thread: WakeOnDrop(thread.thread().clone()) })
    }

    /// Ticks whenever `guest` is being polled.
    pub(crate) fn watch<F: Future>(&self, mut guest: Pin<&mut F>) -> impl Future<Output = F::Output> {
        poll_fn(move |context| {
            if self.running.fetch_add(1, Ordering::SeqCst) == 0 {
                self.thread.0.unpark();
            }
            let _running = Running(&self.running);
            guest.as_mut().poll(context)
        })
    }
}

struct Running<'a>(&'a AtomicUsize);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

struct WakeOnDrop(Thread);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.unpark();
    }
}

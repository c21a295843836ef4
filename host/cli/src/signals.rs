//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{
    exit::{Failure, Result},
    print,
};

/// Returns a token that the first signal cancels. The second ends the process, with the status that a shell would give.
pub fn watch() -> Result<CancellationToken> {
    let listen = |kind| signal(kind).map_err(|error| Failure::failed(format!("cannot listen for signals: {error}")));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let token = CancellationToken::new();
    let signalled = token.clone();
    tokio::spawn(async move {
        loop {
            let kind = tokio::select! {
                _ = interrupt.recv() => SignalKind::interrupt(),
                _ = terminate.recv() => SignalKind::terminate(),
            };
            if signalled.is_cancelled() {
                std::process::exit(128 + kind.as_raw_value());
            }
            print::progress("\nStopping. Another Ctrl-C ends it at once.");
            signalled.cancel();
        }
    });
    Ok(token)
}

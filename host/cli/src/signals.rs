//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{
    exit::{Failure, Result},
    print,
};

pub fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|error| Failure::failed(format!("cannot listen for signals: {error}")))
}

/// Returns a token for each of the first signals, which it answers with these notes. One more ends the process, with
/// the status that a shell would give.
pub fn watch<const N: usize>(notes: [&'static str; N]) -> Result<[CancellationToken; N]> {
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let tokens = notes.map(|_| CancellationToken::new());
    let mut expected = tokens.clone().into_iter().zip(notes);
    tokio::spawn(async move {
        loop {
            let kind = tokio::select! {
                _ = interrupt.recv() => SignalKind::interrupt(),
                _ = terminate.recv() => SignalKind::terminate(),
            };
            let Some((token, note)) = expected.next() else { std::process::exit(128 + kind.as_raw_value()) };
            print::progress(format_args!("\n{note}"));
            token.cancel();
        }
    });
    Ok(tokens)
}

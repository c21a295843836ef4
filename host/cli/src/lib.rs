//! The `sprag` command. It is a library only so that the end-to-end tests always link a fresh copy.
//!
//! | Module | Its job |
//! |---|---|
//! | `commands` | The arguments of each command, and what it does. |
//! | `client` | The one way in: an HTTP request, to a server or to the router in this process. |
//! | `follow` | Waiting for an instance for as long as it can move, and saying how it stands. |
//! | `listen` | Accepting connections, with or without TLS. |
//! | `plugins` | Publishing, finding and installing plugins. |
//! | `print` | Tables, JSON and messages. |
//! | `scaffold`, `testing`, `watch` | An author's loop: a new project, its tests, and deploying on each change. |

mod client;
mod commands;
mod exit;
mod follow;
mod input;
mod listen;
mod logging;
mod plugins;
mod print;
mod project;
mod record;
mod scaffold;
mod schemas;
mod signals;
mod testing;
mod tls;
mod watch;

use clap::Parser;

use crate::{commands::Cli, exit::Failure};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command that this process was given, and exits.
pub fn main() -> ! {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Runtime::new();
    let done = match &runtime {
        Ok(runtime) => runtime.block_on(cli.run()),
        Err(error) => Err(Failure::failed(format!("cannot start: {error}"))),
    };
    let exit = done.unwrap_or_else(|failure| {
        print::error(&failure.message);
        failure.exit
    });
    logging::end();
    // The store is closed by now. Dropping the runtime would only wait for work that has been given up.
    std::process::exit(exit as i32)
}

//! Keeps guests from taking the file descriptors that the store and the server need.

use std::io;

/// Fails once three quarters of those that the process may have are in use.
#[cfg(unix)]
pub(crate) fn check() -> io::Result<()> {
    use std::os::fd::AsRawFd;

    // A new descriptor has the lowest number that is free.
    let lowest = u64::try_from(std::fs::File::open("/dev/null")?.as_raw_fd()).unwrap_or(0);
    match rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        Some(most) if lowest >= most / 4 * 3 => {
            Err(io::Error::other("the node is short of file descriptors (ulimit -n)"))
        }
        _ => Ok(()),
    }
}

#[cfg(not(unix))]
pub(crate) fn check() -> io::Result<()> {
    Ok(())
}

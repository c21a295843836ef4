//! Promises 1 and 2 under load and failure, with real components and a real store. `tests/endure` runs the long forms.

mod bank;
mod crashes;
mod soak;

/// How long a test goes on, from an environment variable.
fn extent(variable: &str, short: u64) -> u64 {
    std::env::var(variable).map_or(short, |value| value.parse().unwrap())
}

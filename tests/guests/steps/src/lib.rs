//! The benchmarks' guest.

use sprag_guest::{activity, data};

sprag_guest::export!(step);

#[data]
struct Count {
    n: i64,
}

/// Counts one up.
#[activity]
fn step(Count { n }: Count) -> Count {
    Count { n: n + 1 }
}

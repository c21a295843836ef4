//! Ways to crash, hang and take too much.

use std::{hint::black_box, time::Duration};

use sprag_guest::{activity, data};

use crate::Print;

#[data]
pub struct Panic {
    message: String,
    #[serde(flatten)]
    first: Print,
}

/// Prints, and then panics.
#[activity]
pub fn panic(Panic { message, first }: Panic) {
    first.print();
    panic!("{message}");
}

/// Exits with a failure.
#[activity]
pub fn exit() {
    std::process::exit(1);
}

/// Overflows the stack.
#[activity]
pub fn recurse() -> u32 {
    if black_box(true) { black_box(recurse()) + 1 } else { 0 }
}

/// Prints, and then loops for ever.
#[activity]
pub fn spin(first: Option<Print>) {
    first.unwrap_or_default().print();
    loop {
        black_box(());
    }
}

#[data]
pub struct Sleep {
    ms: u64,
}

/// Sleeps.
#[activity]
pub fn sleep(Sleep { ms }: Sleep) {
    std::thread::sleep(Duration::from_millis(ms));
}

#[data]
pub struct Hog {
    mib: usize,
    /// How long it keeps the memory. It logs `holding` before that, and `releasing` after.
    hold_ms: Option<u64>,
}

/// Takes memory a mebibyte at a time, and writes to all of it.
#[activity]
pub fn hog(Hog { mib, hold_ms }: Hog) -> usize {
    let held: Vec<_> = (0..mib).map(|_| black_box(vec![1u8; 1 << 20])).collect();
    if let Some(ms) = hold_ms {
        sprag_guest::info!("holding");
        sleep(Sleep { ms });
        sprag_guest::info!("releasing");
    }
    held.len()
}

#[data]
pub struct Size {
    bytes: usize,
}

/// Asks for memory in one piece, and returns whether it got it.
#[activity]
pub fn try_hog(Size { bytes }: Size) -> bool {
    black_box(&mut Vec::<u8>::new()).try_reserve(bytes).is_ok()
}

/// Returns a string of that many bytes.
#[activity]
pub fn large(Size { bytes }: Size) -> String {
    "x".repeat(bytes)
}

/// Opens standard output again and again, and never closes it.
#[activity]
pub fn handles() {
    loop {
        std::mem::forget(wasip2::cli::stdout::get_stdout());
    }
}

//! Write Sprag activities as plain Rust functions.
//!
//! ```
//! use sprag_guest::{Bucket, Fault, Result, activity, data};
//!
//! sprag_guest::export!(reserve; state = [STOCK]);
//!
//! const STOCK: Bucket<u32> = Bucket::new("stock");
//!
//! #[data]
//! struct Items {
//!     sku: String,
//!     count: u32,
//! }
//!
//! /// Takes items out of stock, and returns how many are left.
//! #[activity(faults = ["out-of-stock"])]
//! fn reserve(Items { sku, count }: Items) -> Result<u32> {
//!     let level = STOCK.get(&sku)?.unwrap_or(0);
//!     let left = level.checked_sub(count).ok_or_else(|| Fault::new("out-of-stock", format!("only {level} left")))?;
//!     STOCK.set(&sku, &left)?;
//!     Ok(left)
//! }
//!
//! // Natively, as in `cargo test`, state lives in memory.
//! # fn main() -> Result<()> {
//! STOCK.set("pen", &5)?;
//! assert_eq!(reserve(Items { sku: "pen".into(), count: 2 })?, 3);
//! # Ok(()) }
//! ```
//!
//! Make the crate a `cdylib`, and build it with `cargo build --release --target wasm32-wasip2`.

#![deny(unsafe_code)]

mod context;
mod fault;
pub mod http;
#[doc(hidden)]
pub mod internal;
mod json;
mod state;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
pub mod variables;

/// The calls into Sprag: the component's imports, or natively a stand-in with the same functions.
#[cfg_attr(target_family = "wasm", path = "host/component.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "host/native.rs")]
mod host;

pub use schemars;
pub use serde;
pub use serde_json::{self, Value, json};
/// Makes a function an activity, which [`export!`] can then list.
///
/// The function takes the step's `with` value as its one parameter, or takes nothing. It returns a value, or a
/// `Result` whose error converts into a [`Fault`]. The manifest gets the JSON Schemas of both types, and the first
/// paragraph of the doc comment as the summary.
///
/// | Option | Default | |
/// |---|---|---|
/// | `name = "…"` | the function's, with `-` for `_` | What a process calls it. |
/// | `faults = ["…"]` | none | The faults that it may return. |
///
/// A second parameter is an error:
///
/// ```compile_fail
/// #[sprag_guest::activity]
/// fn reserve(sku: String, count: u32) {}
/// ```
pub use sprag_guest_macros::activity;
/// Lets a struct or enum be an input, a result or a value in state.
///
/// It derives `Serialize`, `Deserialize` and `JsonSchema`, with no need to depend on serde or schemars. Their
/// `#[serde(…)]` and `#[schemars(…)]` attributes work below it, and doc comments become descriptions in the schema.
pub use sprag_guest_macros::data;

pub use crate::{
    context::{Level, Step, log, setting, step},
    fault::{Fault, Result},
    state::{Bucket, Scan},
};

/// Makes the crate a plugin with these [activities](activity). Use it once.
///
/// After a `;` come the grants that the plugin asks for: lists named `state`, `settings`, `secrets`, `http` and
/// `dirs`. Asking grants nothing, but tells the operator what to grant.
///
/// ```
/// # use sprag_guest::{Bucket, activity};
/// # #[activity] fn reserve() {}
/// # mod returns { #[sprag_guest::activity] pub fn release() {} }
/// const STOCK: Bucket<u32> = Bucket::new("stock");
///
/// sprag_guest::export!(reserve, returns::release; state = [STOCK], settings = ["region"]);
/// # fn main() {}
/// ```
///
/// It declares the type `Plugin`, for the functions in `testing`. Two activities with one name are an error:
///
/// ```compile_fail,E0080
/// # use sprag_guest::activity;
/// #[activity] fn reserve() {}
/// #[activity(name = "reserve")] fn hold() {}
/// sprag_guest::export!(reserve, hold);
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! export {
    ($($activity:path),+ $(,)? $(; $($kind:ident = [$($need:expr),* $(,)?]),* $(,)?)?) => {
        /// This crate's activities.
        pub enum Plugin {}

        const _: () = {
            use $crate::internal::{Activity as __Activity, Needs as __Needs};

            assert!(
                $crate::internal::are_distinct(&[$(<$activity as __Activity>::NAME),+]),
                "two activities have the same name",
            );

            impl $crate::internal::Plugin for Plugin {
                fn run(name: &str, input: &str) -> $crate::Result<::std::string::String> {
                    $(if name == <$activity as __Activity>::NAME {
                        return <$activity as __Activity>::run(input);
                    })+
                    ::core::result::Result::Err($crate::internal::unknown(name))
                }

                fn describe() -> $crate::Value {
                    #[allow(unused_mut)]
                    let mut needs = __Needs::default();
                    $($($(needs.$kind.push(::core::convert::AsRef::<str>::as_ref(&$need).into());)*)*)?
                    let activities = [$((<$activity as __Activity>::NAME, <$activity as __Activity>::describe())),+];
                    $crate::internal::manifest(activities, needs)
                }
            }

            #[cfg(target_family = "wasm")]
            type Exported = $crate::internal::Exported<Plugin>;
            #[cfg(target_family = "wasm")]
            $crate::internal::bindings::export_component!(Exported with_types_in $crate::internal::bindings);
        };
    };
}

/// Logs detail for whoever is debugging. It takes what `format!` takes.
#[macro_export]
macro_rules! debug {
    ($($format:tt)+) => { $crate::log($crate::Level::Debug, &::std::format!($($format)+)) };
}

/// Logs the normal course of things. It takes what `format!` takes.
#[macro_export]
macro_rules! info {
    ($($format:tt)+) => { $crate::log($crate::Level::Info, &::std::format!($($format)+)) };
}

/// Logs something unexpected that did not stop the work. It takes what `format!` takes.
#[macro_export]
macro_rules! warn {
    ($($format:tt)+) => { $crate::log($crate::Level::Warn, &::std::format!($($format)+)) };
}

/// Logs a failure. It takes what `format!` takes.
#[macro_export]
macro_rules! error {
    ($($format:tt)+) => { $crate::log($crate::Level::Error, &::std::format!($($format)+)) };
}

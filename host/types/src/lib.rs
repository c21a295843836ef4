//! The values and traits that every part of Sprag shares.
//!
//! The engine and the sandbox meet only here: the engine calls an [`Activity`], and the activity calls back
//! through a [`Host`].

mod activity;
mod actor;
mod fault;
mod folder;
mod grants;
mod json;
mod limits;
mod manifest;
mod name;
mod schemas;
mod session;
mod suggest;
mod time;
pub mod units;

pub use activity::{Activity, Call, Failure, Host, Level, StepInfo, Variables, WaitInLine};
pub use actor::Actor;
pub use fault::Fault;
pub use folder::create_private_dir;
pub use grants::{Dir, Grants, Rate, Secret, SecretSource};
pub use json::{Json, JsonError, Number, Object, View};
pub use limits::Limits;
pub use manifest::{ActivitySignature, Manifest, Needs};
pub use name::Name;
pub use session::Session;
pub use suggest::{hint, suggest};
pub use time::Time;

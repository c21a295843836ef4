//! Who is calling, and what they may do.

mod admin;
mod caller;

pub use admin::{Access, stored_admin_token};
pub(crate) use caller::{Admin, Anyone, Caller, Client, Reader, Viewer, authenticate};

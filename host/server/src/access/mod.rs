//! Who is calling, and what they may do.

mod admin;
mod caller;
mod tokens;

pub use admin::{Access, stored_admin_token};
pub(crate) use caller::{Admin, Anyone, Caller, Client, Reader, Viewer};
use sha2::{Digest as _, Sha256};
use sprag::{Actor, Name};
pub(crate) use tokens::Tokens;

use crate::response::{Problem, Result};

const ADMIN: &str = Actor::ADMIN;
const CLIENT: &str = "client";
const VIEWER: &str = "viewer";
const DELEGATE: &str = "delegate";
/// Any other role is a group.
const BUILT_IN: [&str; 4] = [ADMIN, CLIENT, VIEWER, DELEGATE];

/// Listing someone's tasks costs a scan for each of their roles.
const MOST_ROLES: usize = 256;

/// All that is kept of a token. Tokens are long and random, so a fast hash does.
type Digest = [u8; 32];

fn digest(token: &[u8]) -> Digest {
    Sha256::digest(token).into()
}

fn new_token() -> Result<String, getrandom::Error> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)?;
    Ok(format!("sprag_{}", hex::encode(random)))
}

/// Refuses a user whom the engine could not tell from another, or could not store.
fn check_actor(Actor { name, roles }: &Actor) -> Result<()> {
    if roles.len() > MOST_ROLES {
        return Err(Problem::bad_request(format!("a user can have at most {MOST_ROLES} roles and groups")));
    }
    let is_name = |name: &Name| {
        (1..=Name::MAX_BYTES).contains(&name.len()) && name.trim() == name.as_str() && !name.contains(char::is_control)
    };
    if let Some(name) = roles.iter().chain([name]).find(|name| !is_name(name)) {
        let (name, most) = (format!("{name:.100}"), Name::MAX_BYTES);
        return Err(Problem::bad_request(format!(
            "{name:?} cannot name a user or a role: a name has 1 to {most} bytes, no control character and no space at \
             either end"
        )));
    }
    // Tasks and notices are for users and roles alike, so such a user would get those of the role.
    if BUILT_IN.contains(&name.as_str()) && !roles.contains(name) {
        return Err(Problem::forbidden(format!("only a user with the role `{name}` can be named `{name}`")));
    }
    Ok(())
}

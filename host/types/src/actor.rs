use serde::{Deserialize, Serialize};

use crate::{Fault, Name};

/// Who is acting. History records the name; tasks and inboxes are matched against the name and the roles.
///
/// ```
/// # use sprag_types::Actor;
/// let grace = Actor::new("grace", ["approvers", Actor::CLIENT]);
/// assert!(grace.check().is_ok() && grace.has("approvers") && grace.is_among(&["grace".into()]));
/// assert!(!grace.is_admin() && Actor::admin().is_admin());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, minicbor::Encode, minicbor::Decode)]
pub struct Actor {
    /// The user's name.
    #[n(0)]
    pub name: Name,
    /// The user's roles, which are also their groups.
    #[n(1)]
    pub roles: Vec<Name>,
}

impl Actor {
    /// The role of administrators, and the name of the built-in one.
    pub const ADMIN: &str = "admin";

    /// The role of those who start instances, send messages and read instances.
    pub const CLIENT: &str = "client";
    /// The role of those who read everything.
    pub const VIEWER: &str = "viewer";
    /// The role of those who act for other users.
    pub const DELEGATE: &str = "delegate";
    /// Any other role is a group.
    pub const BUILT_IN: [&str; 4] = [Self::ADMIN, Self::CLIENT, Self::VIEWER, Self::DELEGATE];
    /// The most roles that a user may have. Listing someone's tasks costs a scan for each.
    pub const MOST_ROLES: usize = 256;

    /// A user with these roles.
    pub fn new(name: impl Into<Name>, roles: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { name: name.into(), roles: roles.into_iter().map(Into::into).collect() }
    }

    /// The built-in administrator.
    pub fn admin() -> Self {
        Self::new(Self::ADMIN, [Self::ADMIN])
    }

    /// Whether the user has this role.
    pub fn has(&self, role: &str) -> bool {
        self.roles.iter().any(|held| held == role)
    }

    /// Whether the user is an administrator.
    pub fn is_admin(&self) -> bool {
        self.has(Self::ADMIN)
    }

    /// Refuses a user whom the engine could not tell from another, or could not store.
    pub fn check(&self) -> Result<(), Fault> {
        let Self { name, roles } = self;
        if roles.len() > Self::MOST_ROLES {
            return Err(Fault::invalid_data(format!("a user can have at most {} roles and groups", Self::MOST_ROLES)));
        }
        let is_name = |name: &Name| {
            (1..=Name::MAX_BYTES).contains(&name.len())
                && name.trim() == name.as_str()
                && !name.contains(char::is_control)
        };
        if let Some(name) = roles.iter().chain([name]).find(|name| !is_name(name)) {
            let (name, most) = (format!("{name:.100}"), Name::MAX_BYTES);
            return Err(Fault::invalid_data(format!(
                "{name:?} cannot name a user or a role: a name has 1 to {most} bytes, no control character and no \
                 space at either end"
            )));
        }
        // Tasks and notices are for users and roles alike, so such a user would get those of the role.
        if Self::BUILT_IN.contains(&name.as_str()) && !roles.contains(name) {
            return Err(Fault::denied(format!("only a user with the role `{name}` can be named `{name}`")));
        }
        Ok(())
    }

    /// Whether the list names the user or one of their groups.
    pub fn is_among(&self, people: &[Name]) -> bool {
        people.iter().any(|entry| *entry == self.name || self.has(entry))
    }
}

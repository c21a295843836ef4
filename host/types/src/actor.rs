use serde::{Deserialize, Serialize};

use crate::Name;

/// Who is acting. History records the name; tasks and inboxes are matched against the name and the roles.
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

    /// Whether the list names the user or one of their groups.
    pub fn is_among(&self, people: &[Name]) -> bool {
        people.iter().any(|entry| *entry == self.name || self.has(entry))
    }
}

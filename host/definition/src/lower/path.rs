//! How a step without an id is named, and known again in another version.

use sha2::{Digest, Sha256};
use sprag_types::{Json, Name};

use crate::document::Node;

/// The kinds of step whose value is a list that holds steps.
const GROUPS: [&str; 5] = ["scope", "transaction", "switch", "parallel", "choice"];

/// The other keys that hold steps, and the one that is only for readers.
const LEFT_OUT: [&str; 4] = ["steps", "catch", "undo", "description"];

/// The way to a list or an item, from the nearest explicit id or else from the top.
#[derive(Clone, Default)]
pub(super) struct Path {
    text: String,
    /// A digest of the lists on the way.
    surroundings: Option<[u8; 16]>,
}

impl Path {
    pub fn from_id(id: &str) -> Self {
        Self { text: id.to_owned(), surroundings: None }
    }

    /// The way to the list `key`, of steps, cases, branches or handlers.
    pub fn list(&self, key: &str, items: &[Node]) -> Self {
        let mut digest = Sha256::new_with_prefix(self.surroundings.unwrap_or_default());
        items.iter().for_each(|item| digest.update(identity(item).text().as_bytes()));
        let dot = if self.text.is_empty() { "" } else { "." };
        Self { text: format!("{}{dot}{key}", self.text), surroundings: digest.finalize().first_chunk().copied() }
    }

    pub fn item(&self, index: usize) -> Self {
        Self { text: format!("{}[{index}]", self.text), surroundings: self.surroundings }
    }

    pub fn name(&self) -> Name {
        self.text.as_str().into()
    }

    pub fn surroundings(&self) -> Option<[u8; 16]> {
        self.surroundings
    }
}

/// An item's id, or else its content apart from nested lists.
fn identity(item: &Node) -> Json {
    let Some(members) = item.as_map() else { return Json::NULL };
    if let Some(id) = members.get("id") {
        return Json::array([id.node.to_json()]);
    }
    Json::object(members.iter().filter(|(key, _)| !LEFT_OUT.contains(&key.as_str())).map(|(key, member)| {
        (key.clone(), if GROUPS.contains(&key.as_str()) { Json::NULL } else { member.node.to_json() })
    }))
}

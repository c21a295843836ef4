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
    surroundings: Option<u128>,
}

impl Path {
    pub fn from_id(id: &str) -> Self {
        Self { text: id.to_owned(), surroundings: None }
    }

    /// The way to each item of the list `key`, of steps, cases, branches or handlers.
    ///
    /// An item's digest covers all the others, so that the step where an instance has failed can itself be corrected.
    pub fn items(&self, key: &str, items: &[Node]) -> impl Iterator<Item = Self> + use<> {
        let digest = |(index, item): (usize, &Node)| {
            let place = Sha256::new_with_prefix(self.surroundings.unwrap_or(0).to_be_bytes())
                .chain_update((index as u64).to_be_bytes());
            let digest = place.chain_update(identity(item).text().as_bytes()).finalize();
            u128::from_be_bytes(std::array::from_fn(|index| digest[index]))
        };
        let digests: Vec<_> = items.iter().enumerate().map(digest).collect();
        let all = digests.iter().fold(self.surroundings.unwrap_or(0), |all, digest| all ^ digest);
        let list = format!("{}{}{key}", self.text, if self.text.is_empty() { "" } else { "." });
        (0..).zip(digests).map(move |(index, own): (usize, _)| Self {
            text: format!("{list}[{index}]"),
            surroundings: Some(all ^ own),
        })
    }

    pub fn name(&self) -> Name {
        self.text.as_str().into()
    }

    pub fn surroundings(&self) -> Option<u128> {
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

//! Maps with known keys, and lists.

use sprag_types::{Name, suggest};

use super::Lowering;
use crate::{
    diagnostic::Span,
    document::{Member, Members, Node, Value},
    wording::{did_you_mean, one_of},
};

/// The known members of a map. A misspelt key stands for the one that was meant, so that nothing follows from it.
pub(super) struct Fields<'n> {
    /// What the map is, for messages: "a handler".
    what: String,
    /// Where to say that a key is missing.
    at: Span,
    members: Vec<(&'static str, &'n Member)>,
    /// Whether something was not understood, which may be what seems to be missing.
    pub is_doubtful: bool,
}

impl<'n> Fields<'n> {
    pub fn member(&self, key: &str) -> Option<&'n Member> {
        self.members.iter().find(|(known, _)| *known == key).map(|(_, member)| *member)
    }

    pub fn get(&self, key: &str) -> Option<&'n Node> {
        self.member(key).map(|member| &member.node)
    }

    /// The place of a key and its value, or of the key alone if the value comes from elsewhere.
    pub fn span(&self, key: &str) -> Option<Span> {
        self.member(key).map(|Member { key, node }| key.start..key.end.max(node.span.end))
    }
}

/// The message and help for a key that is spelt right but is out of place.
pub(super) type Misplaced = Option<(String, String)>;

impl Lowering<'_> {
    /// Reads a map that may have the `known` keys. Anything else gives no fields.
    pub(super) fn fields<'n>(&mut self, node: &'n Node, what: &str, known: &[&'static str]) -> Fields<'n> {
        self.fields_or(node, what, known, |_| None)
    }

    pub(super) fn fields_or<'n>(
        &mut self,
        node: &'n Node,
        what: &str,
        known: &[&'static str],
        misplaced: impl Fn(&str) -> Misplaced,
    ) -> Fields<'n> {
        let mut fields = Fields { what: what.into(), at: node.span.clone(), members: Vec::new(), is_doubtful: false };
        let Some(members) = node.as_map() else {
            self.mismatch(node, what, &format!("a map with {}", one_of(known.iter().copied())));
            return Fields { is_doubtful: true, ..fields };
        };
        for (key, member) in members {
            if let Some(key) = known.iter().find(|known| key == *known) {
                fields.members.push((key, member));
                continue;
            }
            if let Some((message, help)) = misplaced(key) {
                self.report.error(&member.key, message).help(help);
            } else {
                let meant = suggest(key, known.iter().copied().filter(|known| !members.contains_key(*known)));
                let help = meant.map_or_else(|| format!("it takes {}", one_of(known.iter().copied())), did_you_mean);
                self.report.error(&member.key, format!("unknown key `{key}` in {what}")).help(help);
                // A very short key is close to too many others to act on the guess.
                if let Some(meant) = meant.filter(|_| key.len() > 2) {
                    fields.members.push((meant, member));
                    continue;
                }
            }
            fields.is_doubtful = true;
            self.excuse(&member.node);
        }
        fields
    }

    pub(super) fn required<'n>(&mut self, fields: &Fields<'n>, key: &str) -> Option<&'n Node> {
        let node = fields.get(key);
        if node.is_none() && !fields.is_doubtful {
            self.report.error(&fields.at, format!("{} needs `{key}`", fields.what));
        }
        node
    }

    /// The items of a list. Anything else gives none.
    pub(super) fn list<'n>(&mut self, node: &'n Node, key: &str, of: &str) -> &'n [Node] {
        node.as_list().unwrap_or_else(|| {
            self.mismatch(node, &format!("`{key}`"), &format!("a list of {of}"));
            &[]
        })
    }

    /// The members of a map whose keys are names that the user chose.
    pub(super) fn members<'n>(&mut self, node: &'n Node, key: &str) -> impl Iterator<Item = Named<'n>> + use<'n> {
        if node.as_map().is_none() {
            self.mismatch(node, &format!("`{key}`"), "a map of names to values");
        }
        node.as_map().into_iter().flat_map(Members::iter)
    }

    /// Reports a value of the wrong type.
    pub(super) fn mismatch(&mut self, node: &Node, what: &str, expected: &str) {
        if !node.is_invalid() {
            let finding = self.report.error(&node.span, format!("{what} must be {expected}, not {}", node.kind()));
            if node.as_map().is_some() && expected.starts_with("a list") {
                finding.help("begin each item with `- `, or put `[ ]` around them");
            }
        }
        self.excuse(node);
    }

    /// Notes the words in a part that is left unread.
    pub(super) fn excuse(&mut self, node: &Node) {
        match &node.value {
            Value::Text(text, _) => drop(self.names.excused.insert(Name::from(&**text))),
            Value::List(items) => items.iter().for_each(|item| self.excuse(item)),
            Value::Map(members) => {
                self.names.excused.extend(members.keys().cloned());
                members.values().for_each(|member| self.excuse(&member.node));
            }
            Value::Scalar(_) | Value::Invalid => {}
        }
    }
}

type Named<'n> = (&'n Name, &'n Member);

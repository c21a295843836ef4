//! Which keys each kind of step takes.

/// The keys that every step takes.
const COMMON: [&str; 6] = ["id", "description", "if", "commit", "catch", "history"];

const GROUP: &[&str] = &["retry", "timeout", "undo", "on-fault"];
const INSTANT: &[&str] = &["undo", "on-fault"];

/// One kind of step.
pub(crate) struct Grammar {
    pub keyword: &'static str,
    own: &'static [&'static str],
    shared: &'static [&'static str],
}

const fn kind(keyword: &'static str, own: &'static [&'static str], shared: &'static [&'static str]) -> Grammar {
    Grammar { keyword, own, shared }
}

pub(crate) const KINDS: &[Grammar] = &[
    kind("call", &["with", "into", "participate", "at-most-once"], GROUP),
    kind("set", &["retry"], INSTANT),
    kind("snippet", &["with", "into"], GROUP),
    kind("scope", &[], GROUP),
    kind("transaction", &[], GROUP),
    kind("switch", &[], GROUP),
    kind("while", &["steps"], GROUP),
    kind("for", &["in", "steps", "concurrency", "collect", "into"], GROUP),
    kind("parallel", &["join"], GROUP),
    kind("raise", &["retry", "on-fault"], &[]),
    kind("end", &["on-fault"], &[]),
    kind("wait", &["timeout"], INSTANT),
    kind("receive", &["into"], GROUP),
    kind("choice", &[], GROUP),
    kind("publish", &[], INSTANT),
    kind("task", &["into"], GROUP),
    kind("notify", &[], INSTANT),
    kind("run", &["with", "into", "participate"], GROUP),
    kind("start", &["with", "into"], INSTANT),
    kind("reply", &[], INSTANT),
    kind("session", &["steps"], GROUP),
];

impl Grammar {
    pub fn of(keyword: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.keyword == keyword)
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.keyword).chain(self.own.iter().chain(self.shared).copied()).chain(COMMON)
    }

    /// The kinds of step that take `key`.
    pub fn taking(key: &str) -> impl Iterator<Item = &'static str> {
        KINDS.iter().filter(move |kind| kind.keys().any(|known| known == key)).map(|kind| kind.keyword)
    }
}

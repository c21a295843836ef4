//! `session`. The engine holds what is live; a frame only has its number.

use sprag_definition::{Block, Kind};
use sprag_types::{Fault, Json, Name};

use crate::{
    Branch, Next, Opening, SessionId,
    state::Phase,
    walk::{Flow, Walk},
};

impl Branch {
    /// The sessions that it is inside, outermost first, with their frames.
    fn sessions_from(&self, frame: usize) -> impl DoubleEndedIterator<Item = (usize, SessionId)> {
        self.frames.from(frame).filter_map(|(index, frame)| match frame.phase {
            Phase::Session(id) => Some((index, id)),
            _ => None,
        })
    }

    /// The sessions that it has opened itself, and not left.
    pub fn own_sessions(&self) -> impl Iterator<Item = SessionId> {
        self.sessions_from(self.floor()).map(|(_, id)| id)
    }

    /// Whether it is inside a session that is not among the `live`, and would raise `session-lost` if it were woken.
    pub fn has_lost_session(&self, live: &[SessionId]) -> bool {
        self.lost_session(live).is_some()
    }

    /// Undoing never depends on a session, as it must be done whatever has been lost.
    fn lost_session(&self, live: &[SessionId]) -> Option<usize> {
        let (frame, _) = self.sessions_from(0).find(|(_, id)| !live.contains(id))?;
        let is_undoing = self.frames.from(frame).any(|(_, frame)| matches!(frame.phase, Phase::Compensating(_)));
        (!is_undoing).then_some(frame)
    }
}

impl Walk<'_> {
    pub(super) fn open_session(&mut self, component: &Name, body: &Block) -> Flow {
        let id = SessionId(self.env.tick);
        self.branch.frames.top.phase = Phase::Session(id);
        self.run_block(body)?;
        Ok(Some(Next::Open(Opening { id, component: component.clone(), depth: self.top_index() })))
    }

    pub(super) fn close_session(&mut self) -> Flow {
        if self.loses_session() { Ok(None) } else { self.finish(Json::NULL) }
    }

    /// The innermost live session of an activity's component.
    pub(super) fn session_for(&self, activity: &str) -> Option<SessionId> {
        let is_its = |frame| match &self.step_at(frame).1.kind {
            Kind::Session(component, _) => activity.split_once('.').is_some_and(|(called, _)| component == called),
            _ => false,
        };
        let (_, id) = self.branch.sessions_from(0).rfind(|(frame, _)| is_its(*frame))?;
        self.env.sessions.contains(&id).then_some(id)
    }

    /// The frame of the outermost session around the top frame that is lost.
    pub(super) fn lost_session(&self) -> Option<usize> {
        self.branch.lost_session(&self.env.sessions)
    }

    /// Raises `session-lost` if there is such a session.
    pub(crate) fn loses_session(&mut self) -> bool {
        let cause = "the node restarted, the instance failed, or a call was cut off or rolled back";
        self.lost_session().inspect(|frame| self.raise_lost(*frame, cause)).is_some()
    }

    pub(super) fn raise_lost(&mut self, frame: usize, cause: &str) {
        let message = format!("`{}` has lost its live component: {cause}", self.step_at(frame).1.name);
        self.raise_at(frame, Fault::new(Fault::SESSION_LOST, message).retryable(), None);
    }
}

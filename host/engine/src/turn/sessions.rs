//! A turn's use of sessions. A live component remembers a call that its transaction takes back, so it is then lost.

use std::{collections::VecDeque, sync::Arc};

use sprag_navigator::{CallRequest, Op, Opening};

use super::Turn;
use crate::node::Live;

/// The calls to sessions that have yet to commit, one entry for each. Dropping it is a rollback.
#[derive(Default)]
pub(crate) struct SessionCalls {
    made: Vec<Arc<Live>>,
    /// Those that were made before a conflict. All is well if each is reached again, and its result remembered.
    owed: VecDeque<Arc<Live>>,
    savepoints: Vec<usize>,
}

impl SessionCalls {
    pub(super) fn follow(&mut self, ops: &[Op]) {
        for op in ops {
            match op {
                Op::Savepoint => self.savepoints.push(self.made.len()),
                Op::Release => drop(self.savepoints.pop()),
                Op::Rollback if let Some(len) = self.savepoints.pop() => {
                    self.made.drain(len..).for_each(|it| it.lose())
                }
                _ => {}
            }
        }
    }

    /// Notes a call that is about to be made, or whose result is remembered.
    pub(super) fn note(&mut self, session: &Arc<Live>, is_remembered: bool) {
        match self.owed.iter().position(|owed| Arc::ptr_eq(owed, session)) {
            Some(index) if is_remembered => drop(self.owed.remove(index)),
            Some(_) => session.lose(),
            None => {}
        }
        self.made.push(session.clone());
    }

    pub(super) fn rewind(&mut self) {
        self.made.drain(..).rev().for_each(|session| self.owed.push_front(session));
        self.savepoints.clear();
    }

    pub fn committed(mut self) {
        self.made.clear();
    }
}

impl Drop for SessionCalls {
    fn drop(&mut self) {
        self.made.iter().chain(&self.owed).for_each(|session| session.lose());
    }
}

impl Turn {
    /// Opens a session. If the node has all that it may, the instance waits without holding up its queue.
    pub(super) async fn open_session(&mut self, opening: Opening) {
        let Some(sessions) = &self.sessions else { return };
        let (node, register) = (&self.node, &self.node.sessions);
        let has_place = !sessions.is_empty() || self.origin.session.is_some_and(|parent| register.is_holder(parent));
        let place = match (!has_place).then(|| register.places.clone().try_acquire_owned()) {
            Some(Err(_)) => node.stand_aside(&self.running, register.places.clone().acquire_owned()).await.ok(),
            taken => taken.and_then(Result::ok),
        };
        sessions.open(self.number, opening, node.now(), place);
    }

    /// The session that a call is in, having noted the call.
    pub(super) fn session_of(&mut self, call: &CallRequest, is_remembered: bool) -> Option<Arc<Live>> {
        let session = self.sessions.as_ref()?.get(call.session?)?;
        // No rollback takes back a call that does not participate.
        if !call.independent {
            self.session_calls.note(&session, is_remembered);
        }
        Some(session)
    }
}

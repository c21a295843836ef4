//! `call`.

use sprag_definition::{CallStep, Kind};
use sprag_types::{Fault, Json};

use crate::{
    CallRequest, Happening, Key, Next, Returned,
    state::{Attempt, Cursor, Halt, Phase, Value},
    walk::{Flow, Walk},
};

impl<'a> Walk<'a> {
    pub(super) fn call(&mut self, call: &CallStep) -> Flow {
        let (step, input) = (self.step(), self.input(&call.with)?);
        let (place, key) = self.place_and_key();
        if self.branch.unfinished.iter().any(|earlier| earlier.place == place && earlier.in_doubt) {
            self.stop_unknown("a step around it has started over since", None);
            return Ok(None);
        }
        let mut attempt = match self.take_unfinished(place) {
            Some(earlier) if !earlier.repaired || earlier.input.0 == input => {
                Attempt { input: Value(input.clone()), repaired: false, ..earlier }
            }
            _ => Attempt::new(place, self.past_rollbacks(key), input.clone(), self.top_index()),
        };
        attempt.key = self.branch.recalled.unused(attempt.key);
        attempt.in_doubt = call.at_most_once;
        let left = self.branch.deadline().map(|(_, deadline)| deadline.since(self.env.now));
        // An `undo` is owed even if a crash hides how the call ended. A boundary says so, or without one a receipt.
        let may_owe_undo = call.outside && !step.undo.is_empty();
        let marked =
            (call.at_most_once || (may_owe_undo && step.commit_before)) && self.outermost_savepoint().is_none();
        let request = CallRequest {
            activity: call.activity.clone(),
            input: call.script.clone().map_or(input.clone(), |script| Json::array([script, input])),
            snippet: call.snippet.and_then(|area| self.begin_snippet(area)),
            process: self.process.name.clone(),
            step: step.name.clone(),
            attempt: self.branch.frames.top.attempt,
            key: attempt.key,
            timeout: step.timeout.into_iter().chain(left).min(),
            independent: call.independent,
            receipt: (call.independent || (may_owe_undo && !marked)).then(|| self.receipt(&attempt).into()),
            session: self.session_for(&call.activity),
            at_most_once: call.at_most_once,
            marked,
        };
        self.branch.frames.top.phase = Phase::Calling(Box::new(attempt));
        self.branch.cursor = Cursor::Blocked;
        if request.marked {
            self.commit();
        }
        Ok(Some(Next::Call(request)))
    }

    /// The key of a call that each halt of a block around it has undone, if it has an `undo`.
    fn past_rollbacks(&self, key: Key) -> Key {
        let halts = self.branch.frames.iter().filter_map(|frame| frame.halts.filter(|_| !self.step().undo.is_empty()));
        halts.fold(key, |key, halts| key.with(halts.to_be_bytes()))
    }

    fn call_in_flight(&self) -> Option<&'a CallStep> {
        match (&self.step().kind, &self.branch.frames.top.phase) {
            (Kind::Call(call), Phase::Calling(_)) => Some(call),
            _ => None,
        }
    }

    pub(crate) fn returned(&mut self, Returned { result, cut_off, output, snippet }: Returned) -> Flow {
        let Some(call) = self.call_in_flight() else { return Ok(None) };
        self.touch();
        match result {
            Ok(result) => {
                snippet.into_iter().for_each(|snippet| self.finish_snippet(*snippet));
                self.finish(result)?;
            }
            Err(fault) => {
                self.settle_call(cut_off);
                let timed_out = self.timed_out();
                let lost = self.lost_session().filter(|session| timed_out.is_none_or(|frame| frame > *session));
                match timed_out {
                    _ if cut_off && call.at_most_once => self.stop_unknown(&fault.to_string(), output),
                    _ if let Some(session) = lost => {
                        self.note_fault(self.top_index(), Happening::Faulted, &fault, output);
                        self.raise_lost(session, &fault.to_string());
                    }
                    Some(frame) if cut_off => {
                        self.note(Happening::Withdrawn);
                        self.time_out(frame, output);
                    }
                    _ => self.fault(fault, output),
                }
            }
        }
        // Were anything else to share this commit, its conflict would lose the one result that there will be.
        Ok(if call.at_most_once { self.commit() } else { None })
    }

    /// Goes on from a checkpoint, which may have been made as a call began.
    pub(crate) fn resume_call(&mut self) -> Flow {
        if let Some(call) = self.call_in_flight() {
            self.settle_call(true);
            if call.at_most_once {
                self.stop_unknown("it was interrupted", None);
            }
        }
        Ok(None)
    }

    /// Puts aside a call that did not complete, ready for another attempt.
    pub(crate) fn settle_call(&mut self, outcome_unknown: bool) {
        let Some(call) = self.call_in_flight() else { return };
        let Phase::Calling(attempt) = std::mem::replace(&mut self.branch.frames.top.phase, Phase::Running) else {
            return;
        };
        if outcome_unknown && call.outside && !self.step().undo.is_empty() {
            self.remember_undo((attempt.place, attempt.key), false);
        }
        self.branch.unfinished.push(Attempt { in_doubt: outcome_unknown && call.at_most_once, ..*attempt });
        if matches!(self.branch.cursor, Cursor::Blocked) {
            self.branch.cursor = Cursor::Attempt;
        }
    }

    pub(crate) fn take_unfinished(&mut self, place: Key) -> Option<Attempt> {
        let index = self.branch.unfinished.iter().position(|attempt| attempt.place == place)?;
        Some(self.branch.unfinished.remove(index))
    }

    fn stop_unknown(&mut self, cause: &str, output: Option<String>) {
        let fault = Fault::new(Fault::OUTCOME_UNKNOWN, format!("the call may or may not have taken effect: {cause}"));
        self.note_fault(self.top_index(), Happening::Faulted, &fault, output);
        self.halt(self.top_index(), fault, Halt::Stop);
    }
}

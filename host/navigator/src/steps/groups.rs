//! `transaction` and `switch`.

use sprag_definition::{Block, Template};
use sprag_types::Json;

use crate::{
    Next, Op,
    walk::{Flow, Walk},
};

impl Walk<'_> {
    pub(super) fn begin_transaction(&mut self, body: &Block) -> Flow {
        self.branch.frames.top.saved = Some(self.branch.runs.top.vars.clone());
        self.savepoint();
        self.run_block(body)
    }

    pub(super) fn finish_transaction(&mut self) -> Flow {
        if self.overruns() {
            return Ok(Some(Next::Yield));
        }
        self.release();
        self.finish(Json::NULL)
    }

    pub(super) fn savepoint(&mut self) {
        self.branch.frames.top.savepoint = true;
        self.ops.push(Op::Savepoint);
    }

    pub(super) fn release(&mut self) {
        if std::mem::take(&mut self.branch.frames.top.savepoint) {
            self.ops.push(Op::Release);
        }
    }

    pub(super) fn switch(&mut self, cases: &[(Option<Template>, Block)]) -> Flow {
        for (condition, body) in cases {
            if condition.as_ref().map_or(Ok(true), |condition| self.holds("when", condition))? {
                return self.run_block(body);
            }
        }
        self.finish(Json::NULL)
    }
}

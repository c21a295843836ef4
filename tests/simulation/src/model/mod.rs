//! What a request should come to: a sequential interpreter that knows no store, crash or conflict.
//!
//! It runs branches in written order and plays the operator's part too. Where the result depends on a race it gives
//! up, and that request is held only to the invariants.

mod faults;
mod steps;

use std::collections::BTreeMap;

use sprag_engine::{Happening, Status};

use crate::project::{Process, Project, Step};

/// How often the operator reprocesses a failed instance before cancelling it.
pub const REPROCESSES: usize = 1;
/// The number in the result that the operator completes a stopped step with.
pub const BY_HAND: i64 = 7;

/// All that follows from one request.
#[derive(Default)]
pub struct Expected {
    /// The tag and number of each committed effect.
    pub effects: Vec<(String, Option<i64>)>,
    /// One for each time that the step of an outside call is entered, however many attempts that takes.
    pub outside: Vec<Outside>,
    pub lives: Vec<Life>,
}

pub struct Outside {
    pub tag: String,
    pub n: Option<i64>,
    pub succeeds: bool,
}

/// One instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Life {
    pub tag: String,
    pub status: Status,
    pub output: Option<i64>,
    pub reply: Option<i64>,
    pub transactions: Vec<Vec<Event>>,
}

/// An item of history: the step, what happened, and the attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event(pub u32, pub Happening, pub u32);

#[derive(Clone, Copy)]
struct Fault {
    name: &'static str,
    retryable: bool,
}

/// The ways in which a step does not complete.
enum Exit {
    /// It has not been decided who takes this.
    Raised(Fault),
    /// The step at this depth retries or catches it.
    Taken(usize, Fault),
    /// Nobody takes it, so the step or its block stops, or else fails.
    Halted {
        fault: Fault,
        stops: bool,
    },
    /// The instance has failed, and will not go on.
    Failed(Fault),
    /// An `end`, with its output.
    Ended(i64),
    Undecided,
}

/// What a process sees. An `undo` keeps a copy.
#[derive(Clone)]
struct Env {
    tag: String,
    input: i64,
    variables: BTreeMap<Variable, i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Variable {
    Lane(u32),
    Counter(u32),
    Collected(u32),
}

/// What a compensation has to see to.
enum Done<'p> {
    Step(&'p Step, Env),
    FailedChild,
    /// What a child has done, and its place among the expected lives.
    CompletedChild(Vec<Done<'p>>, usize),
}

struct Effect {
    tag: String,
    n: Option<i64>,
    starts: Option<usize>,
    survives_rollback: bool,
}

/// A step that is under way and could take a fault.
struct Around<'p> {
    step: &'p Step,
    has_attempts: bool,
}

/// One instance, as it runs.
struct Run<'p, 'e> {
    project: &'p Project,
    expected: &'e mut Expected,
    env: Env,
    around: Vec<Around<'p>>,
    done: Vec<Done<'p>>,
    effects: Vec<Effect>,
    /// `None` is a boundary.
    history: Vec<Option<Event>>,
    reply: Option<i64>,
    reprocesses: usize,
    is_child: bool,
    /// How many forks it is inside, how many savepoints, and how many handlers that have compensated.
    forks: u32,
    savepoints: u32,
    compensated: u32,
    /// How many calls it has made that a rollback does not take back.
    escapes: u32,
}

/// What starting a process on this tag and number comes to, unless that depends on a race.
pub fn expect(project: &Project, process: usize, tag: &str, n: i64) -> Option<Expected> {
    let mut expected = Expected::default();
    match live(project, &mut expected, &project.processes[process], Env::new(tag.into(), n), false) {
        Err(Exit::Undecided) => None,
        _ => Some(expected),
    }
}

/// Runs an instance to its end, and then those that it starts. Returns its output, and what it could still undo.
fn live<'p>(
    project: &'p Project,
    expected: &mut Expected,
    process: &'p Process,
    env: Env,
    is_child: bool,
) -> Result<(i64, Option<Done<'p>>), Exit> {
    let tag = env.tag.clone();
    let (around, done, effects, history, reply, reprocesses, forks, savepoints, compensated, escapes) =
        Default::default();
    let mut run = Run {
        project,
        expected,
        env,
        around,
        done,
        effects,
        history,
        reply,
        reprocesses,
        is_child,
        forks,
        savepoints,
        compensated,
        escapes,
    };
    let outcome = match run.process(process) {
        Err(Exit::Undecided) => return Err(Exit::Undecided),
        // Only a stateless instance halts as a whole. A reprocess then does the same again.
        Err(Exit::Halted { .. }) if run.escapes > 0 => return Err(Exit::Undecided),
        // When a failed child is undone depends on its parent and on the operator.
        Err(_) if is_child && !run.done.is_empty() => return Err(Exit::Undecided),
        Err(exit) => run.compensate(0).map(|()| Err(exit))?,
        Ok(output) => Ok(output),
    };
    let Run { effects, history, reply, done, .. } = run;
    let transactions = if process.is_stateless { Vec::new() } else { transactions(&history) };
    let undoable = (!done.is_empty()).then_some(Done::CompletedChild(done, expected.lives.len()));
    let status = if outcome.is_ok() { Status::Completed } else { Status::Cancelled };
    expected.lives.push(Life { tag, status, output: outcome.as_ref().ok().copied(), reply, transactions });
    for Effect { tag, n, starts, .. } in effects {
        expected.effects.push((tag.clone(), n));
        if let Some((started, n)) = starts.zip(n)
            && let Err(Exit::Undecided) = live(project, expected, &project.processes[started], Env::new(tag, n), false)
        {
            return Err(Exit::Undecided);
        }
    }
    outcome.map(|output| (output, undoable))
}

fn transactions(history: &[Option<Event>]) -> Vec<Vec<Event>> {
    let commits = history.split(Option::is_none).filter(|events| !events.is_empty());
    commits.map(|events| events.iter().flatten().copied().collect()).collect()
}

impl Env {
    fn new(tag: String, input: i64) -> Self {
        Self { tag, input, variables: [(Variable::Lane(0), 1)].into() }
    }

    fn get(&self, variable: Variable) -> i64 {
        self.variables.get(&variable).copied().unwrap_or(0)
    }

    fn n(&self, step: &Step) -> i64 {
        self.get(Variable::Lane(step.place.lane))
    }

    fn assign(&mut self, step: &Step, n: i64) {
        self.variables.insert(Variable::Lane(step.place.lane), n);
    }

    fn tag(&self, step: &Step) -> String {
        let iterations: String =
            step.place.loops.iter().map(|id| format!(".{}", self.get(Variable::Counter(*id)))).collect();
        format!("{}/{}{iterations}", self.tag, step.id)
    }
}

impl<'p> Run<'p, '_> {
    /// Runs a process in the present environment, and returns its output.
    fn process(&mut self, process: &'p Process) -> Result<i64, Exit> {
        let body = |run: &mut Self| run.step(&process.body);
        match if process.is_stateless { self.atomically(body) } else { body(self) } {
            Ok(()) => Ok(self.env.n(&process.body)),
            Err(Exit::Ended(output)) => Ok(output),
            Err(exit) => Err(exit),
        }
    }

    fn boundary(&mut self) {
        self.history.push(None);
    }

    fn note(&mut self, step: &Step, event: Happening, attempt: u32) {
        if step.is_leaf() {
            self.history.push(Some(Event(step.id, event, attempt)));
        }
    }
}

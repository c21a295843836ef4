//! Drawing a project that passes `check`.

use sprag_engine::Action;

use super::{Call, Commit, Handler, Join, Kind, Mishap, Operand, Place, Process, Project, Retry, Step, Timeout, Work};
use crate::dice::Dice;

const DEEPEST: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Call,
    Set,
    Scope,
    Transaction,
    Switch,
    While,
    For,
    Parallel,
    Raise,
    End,
    Wait,
    Ask,
    Silence,
    Listen,
    Publish,
    Notify,
    Task,
    Reply,
    Run,
    Start,
}

/// How often each shape is drawn, in a project that has it at all.
const WEIGHTS: [(Shape, usize); 20] = {
    use Shape::*;
    [
        (Call, 12),
        (Set, 1),
        (Scope, 4),
        (Transaction, 4),
        (Switch, 1),
        (While, 1),
        (For, 2),
        (Parallel, 4),
        (Raise, 2),
        (End, 1),
        (Wait, 2),
        (Ask, 3),
        (Silence, 1),
        (Listen, 3),
        (Publish, 2),
        (Notify, 1),
        (Task, 2),
        (Reply, 1),
        (Run, 5),
        (Start, 1),
    ]
};

struct Generator<'a> {
    dice: &'a Dice,
    project: Project,
    /// Each project leaves some shapes out, so that the others meet each other more often.
    shapes: Vec<Shape>,
    /// The chances, in percent, of a scripted fault, of an `undo`, and of a race that the model cannot call.
    faults: u32,
    undos: u32,
    races: u32,
    last_id: u32,
    /// How many more steps the process may have before its lists are cut short.
    room: u32,
}

impl Project {
    pub fn generate(dice: &Dice) -> Self {
        let kept = WEIGHTS.into_iter().filter(|(shape, _)| *shape == Shape::Call || dice.chance(60));
        let mut generator = Generator {
            dice,
            project: Self { processes: Vec::new(), is_volatile: dice.chance(15) },
            shapes: kept.flat_map(|(shape, weight)| vec![shape; weight]).collect(),
            faults: dice.pick([0, 20, 40]),
            undos: dice.pick([0, 25, 60]),
            races: dice.pick([0, 0, 50]),
            last_id: 0,
            room: 0,
        };
        let count = dice.roll(1..=3);
        for index in 1..=count {
            let process = generator.process(index == count);
            generator.project.processes.push(process);
        }
        generator.project
    }
}

impl Generator<'_> {
    fn process(&mut self, is_last: bool) -> Process {
        let dice = self.dice;
        let is_stateless = dice.chance(if is_last { 12 } else { 40 });
        let is_volatile = self.project.is_volatile && !is_stateless && (is_last || dice.chance(50));
        self.room = if is_last { 9 } else { 3 };
        let place = Place { is_atomic: is_stateless, ..Place::default() };
        let mut steps = vec![self.plain(Kind::Set { from: 0, plus: vec![Operand::Input] }, &place)];
        steps.extend(self.block(&place, if is_last { 5 } else { 3 }));
        let mut body = self.plain(Kind::Scope(steps), &place);
        body.catch.extend(dice.chance(25).then(|| self.handler(&place)));
        Process {
            name: format!("p{}", self.project.processes.len()),
            is_stateless,
            persistence: if is_volatile { dice.pick(["never", "on-overflow"]) } else { "always" },
            shares_start: !is_stateless && dice.chance(25),
            body,
        }
    }

    fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn plain(&mut self, kind: Kind, place: &Place) -> Step {
        let (unless, commit, retry, timeout, catch, undo, declares_stop) = Default::default();
        let (id, place, remedy) = (self.id(), place.clone(), Action::Retry);
        Step { id, kind, place, unless, commit, retry, timeout, catch, undo, declares_stop, remedy }
    }

    fn block(&mut self, place: &Place, most: u32) -> Vec<Step> {
        let place = Place { depth: place.depth + 1, ..place.clone() };
        let mut steps = Vec::new();
        for _ in 0..self.dice.roll(most.div_ceil(2)..=most) {
            if steps.is_empty() || self.room > 0 {
                self.room = self.room.saturating_sub(1);
                self.add_step(&mut steps, place.clone());
            }
        }
        steps
    }

    /// The steps of a branch or an iteration, which has a lane of its own.
    fn lane(&mut self, lane: u32, plus: Vec<Operand>, around: &Place) -> Vec<Step> {
        let place = Place { lane, ..around.clone() };
        let mut steps = vec![self.plain(Kind::Set { from: around.lane, plus }, &place)];
        steps.extend(self.block(&place, 2));
        steps
    }

    fn callees(&self, must_be_stateless: bool) -> Vec<usize> {
        let processes = self.project.processes.iter().enumerate();
        processes.filter(|(_, process)| process.is_stateless || !must_be_stateless).map(|(index, _)| index).collect()
    }

    fn allows(&self, shape: Shape, place: &Place) -> bool {
        use Shape::*;
        let may_nest = place.depth <= DEEPEST && self.room > 0;
        match shape {
            Scope | Switch | Parallel => may_nest,
            While | For => may_nest && place.loops.len() < 2,
            Transaction => may_nest && !place.is_in_block,
            Wait | Ask | Silence | Listen | Task | Reply => !place.is_atomic,
            Run => !self.callees(place.is_atomic).is_empty() && place.loops.len() < 2,
            Start => !self.callees(false).is_empty() && place.loops.len() < 2,
            Call | Set | Raise | End | Publish | Notify => true,
        }
    }

    fn add_step(&mut self, steps: &mut Vec<Step>, mut place: Place) {
        let allowed: Vec<_> = self.shapes.iter().copied().filter(|shape| self.allows(*shape, &place)).collect();
        let shape = self.dice.among(&allowed).copied().unwrap_or(Shape::Call);
        let declares_stop = !place.is_atomic && shape != Shape::Raise && self.dice.chance(self.faults / 2);
        place.stops |= declares_stop;
        let mut step = Step { declares_stop, ..self.plain(Kind::End, &place) };
        let mut results = Vec::new();
        step.kind = self.kind(shape, step.id, &place, &mut results);
        self.add_options(&mut step);
        if self.dice.chance(self.undos / 2) {
            self.make_saga(&mut step);
        }
        steps.push(step);
        if !results.is_empty() {
            steps.push(self.plain(Kind::Set { from: place.lane, plus: results }, &place));
        }
    }

    /// `results` gets what the next step should fold into the lane.
    fn kind(&mut self, shape: Shape, id: u32, place: &Place, results: &mut Vec<Operand>) -> Kind {
        let dice = self.dice;
        let in_loop = Place { loops: [&place.loops[..], &[id]].concat(), ..place.clone() };
        let callee = |callees: Vec<usize>| dice.among(&callees).copied().unwrap_or_default();
        match shape {
            Shape::Call => Kind::Call(self.call(place)),
            Shape::Set => Kind::Set { from: place.lane, plus: Vec::new() },
            Shape::Scope => Kind::Scope(self.block(place, 3)),
            Shape::Transaction => {
                Kind::Transaction(self.block(&Place { is_atomic: true, is_in_block: true, ..place.clone() }, 3))
            }
            Shape::Switch => Kind::Switch(self.block(place, 2), self.block(place, 1)),
            Shape::While => Kind::While { times: 2, body: self.block(&in_loop, 2) },
            Shape::For => {
                let times = dice.pick([0, 2, 2, 2, 3, 3]);
                results.push(Operand::Collected(id, times));
                Kind::For {
                    times,
                    concurrency: dice.roll(1..=3),
                    body: self.lane(id, vec![Operand::Item(id)], &in_loop),
                }
            }
            Shape::Parallel => {
                let join =
                    if dice.chance(self.races) { Join::Race } else { dice.pick([Join::All, Join::All, Join::First]) };
                let lanes: Vec<_> = (0..dice.pick([2, 2, 3])).map(|_| self.id()).collect();
                results.extend(lanes.iter().copied().map(Operand::Lane));
                Kind::Parallel {
                    join,
                    branches: lanes.iter().map(|lane| self.lane(*lane, Vec::new(), place)).collect(),
                }
            }
            Shape::Raise => Kind::Raise { retryable: dice.chance(50) },
            Shape::End => Kind::End,
            Shape::Wait => {
                Kind::Wait { millis: dice.roll(0..=60), body: dice.chance(30).then(|| self.block(place, 1)) }
            }
            Shape::Ask => {
                let races = dice.chance(self.races);
                Kind::Ask { races, body: (races || dice.chance(30)).then(|| self.block(place, 1)) }
            }
            Shape::Silence => Kind::Silence,
            Shape::Listen => Kind::Listen { key: dice.roll(0..=1) },
            Shape::Publish => Kind::Publish,
            Shape::Notify => Kind::Notify,
            Shape::Task => Kind::Task,
            Shape::Reply => Kind::Reply,
            Shape::Run => Kind::Run(callee(self.callees(place.is_atomic))),
            Shape::Start => Kind::Start(callee(self.callees(false))),
        }
    }

    fn call(&self, place: &Place) -> Call {
        use Work::*;
        let dice = self.dice;
        let is_outside = dice.chance(35);
        let work = dice.pick([Transfer, Transfer, Audit, Book, Count, Count, CountApart, CountApart]);
        Call {
            work: if dice.chance(if is_outside { 60 } else { 5 }) { Nothing } else { work },
            is_outside,
            at_most_once: is_outside && !place.is_atomic && !self.project.is_volatile && dice.chance(25),
            failures: if dice.chance(self.faults) { dice.roll(1..=2) } else { 0 },
            fault: dice.pick([Mishap::Flaky, Mishap::Flaky, Mishap::Fatal, Mishap::Hang]),
            is_bulky: dice.chance(20),
            is_erratic: dice.chance(self.races),
        }
    }

    fn add_options(&mut self, step: &mut Step) {
        let (dice, place) = (self.dice, step.place.clone());
        let call = if let Kind::Call(call) = step.kind { Some(call) } else { None };
        let leaves = matches!(step.kind, Kind::Raise { .. } | Kind::End);
        let is_group = !step.blocks().is_empty();
        let may_fault =
            is_group || call.is_some_and(|call| call.failures > 0) || matches!(step.kind, Kind::Run(_) | Kind::Silence);

        step.unless = dice.chance(if leaves { 75 } else { 8 }).then(|| dice.pick([2, 3]));
        if !place.is_atomic && !call.is_some_and(|call| call.at_most_once) && dice.chance(35) {
            step.commit = Some(dice.pick([Commit::Before, Commit::After, Commit::Own, Commit::Participates]));
        }
        // A second attempt would wait for the answer to a question that is not asked again.
        let asks = matches!(step.kind, Kind::Ask { .. });
        // A `while` that started over would count its iterations from 0 again, but its tags would not.
        let may_restart = !asks && !matches!(step.kind, Kind::While { .. });
        if may_fault && may_restart && dice.chance(if is_group { 20 } else { 45 }) {
            let (attempts, delay_millis) = (dice.pick([2, 2, 3]), dice.pick([0, 10]));
            step.retry = Some(Retry { attempts, delay_millis, on_all: dice.chance(40) });
        }
        if (is_group && may_restart) || matches!(step.kind, Kind::Run(_) | Kind::Task) {
            let is_tight = dice.chance(self.races / 2);
            step.timeout = if is_tight {
                Some(Timeout::Tight(dice.roll(1..=60)))
            } else {
                dice.chance(15).then_some(Timeout::Ample)
            };
        }
        if may_fault && dice.chance(40) {
            step.catch = (0..dice.pick([1, 1, 1, 2])).map(|_| self.handler(&place)).collect();
        }
        let is_apart = call.is_some_and(|call| call.work == Work::CountApart);
        if !leaves
            && (is_apart || !place.is_atomic)
            && dice.chance(if call.is_some() { self.undos } else { self.undos / 3 })
        {
            step.undo = self.undo(&place);
        }
        step.remedy = match dice.pick([Action::Retry, Action::Retry, Action::Complete, Action::Skip, Action::Fail]) {
            // The operator's result is a lane, and a `for` gives a list.
            Action::Complete if matches!(step.kind, Kind::For { .. }) => Action::Skip,
            remedy => remedy,
        };
    }

    /// Has a group fail at its end and compensate, which chance alone seldom brings about.
    fn make_saga(&mut self, step: &mut Step) {
        let (Kind::Scope(body) | Kind::Transaction(body)) = &mut step.kind else { return };
        let Some(inside) = body.first().map(|first| first.place.clone()) else { return };
        body.push(self.plain(Kind::Raise { retryable: self.dice.chance(50) }, &inside));
        step.catch.push(Handler { fault: None, compensate: true, ..self.handler(&step.place) });
    }

    fn handler(&mut self, place: &Place) -> Handler {
        let dice = self.dice;
        let fault = dice.chance(35).then(|| dice.pick(["flaky", "fatal", "timeout", "raised"]));
        Handler { fault, compensate: dice.chance(60), body: self.block(place, 1) }
    }

    fn undo(&mut self, undone: &Place) -> Vec<Step> {
        let (dice, place) = (self.dice, Place { is_undo: true, ..undone.clone() });
        let call = Call { at_most_once: false, is_bulky: false, ..self.call(&place) };
        if place.is_atomic {
            return vec![self.plain(Kind::Call(Call { work: Work::CountApart, failures: 0, ..call }), &place)];
        }
        let mut steps = Vec::new();
        if dice.chance(25) {
            let kind = if dice.chance(50) { Kind::Publish } else { Kind::Wait { millis: 20, body: None } };
            steps.push(self.plain(kind, &place));
        }
        steps.push(self.plain(Kind::Call(call), &place));
        steps
    }
}

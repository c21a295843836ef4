//! A project as the files that the engine is given.

use serde_json::{Value, json};
use sprag_definition::Source;

use super::{Commit, Handler, Join, Kind, MODULUS, Mishap, Operand, Process, Project, Step, Timeout, Work};

/// The activities, with whether each reaches outside.
pub const ACTIVITIES: [(&str, bool); 2] = [("sim.inside", false), ("sim.outside", true)];

/// So many receivers that one transaction does not wake them all.
pub const CROWD: usize = 70;

impl Project {
    /// The `revised` files do the same, but their steps have moved, which gives a migration something to do.
    pub fn sources(&self, revised: bool) -> Vec<Source> {
        let generated = self.processes.iter().enumerate().map(|(index, process)| {
            let mut file = self.render(process, revised);
            if index == self.fed() {
                file["triggers"] = json!([{ "channel": "feed" }]);
            }
            file
        });
        let source = |file: Value| Source {
            path: format!("{}.json", file["process"].as_str().unwrap_or_default()),
            text: file.to_string(),
        };
        generated.chain([echo(), tally(), crowd()]).map(source).collect()
    }

    fn render(&self, process: &Process, revised: bool) -> Value {
        let mut steps = Vec::from_iter(revised.then(|| json!({ "id": "added", "set": { "added": true } })));
        steps.extend(process.body.blocks().into_iter().flat_map(|body| self.block(body)));
        let mut file = json!({
            "process": process.name,
            "mode": if process.is_stateless { "stateless" } else { "stateful" },
            "variables": { "a0": { "n": 1, "r": null } },
            "steps": steps,
            "output": lane_of(&process.body),
        });
        if !process.is_stateless {
            file["persistence"] = process.persistence.into();
            file["start-commit"] = if process.shares_start { "participates" } else { "after" }.into();
        }
        if !process.body.catch.is_empty() {
            file["catch"] = self.handlers(&process.body.catch);
        }
        file
    }

    fn handlers(&self, handlers: &[Handler]) -> Value {
        let render = |handler: &Handler| {
            let mut entry = json!({ "compensate": handler.compensate, "steps": self.block(&handler.body) });
            handler.fault.into_iter().for_each(|fault| entry["fault"] = fault.into());
            entry
        };
        handlers.iter().map(render).collect()
    }

    fn block(&self, steps: &[Step]) -> Vec<Value> {
        steps.iter().flat_map(|step| prelude(step).into_iter().chain([self.step(step)])).collect()
    }

    fn step(&self, step: &Step) -> Value {
        let commit = step.commit.map(|commit| match commit {
            Commit::Before => "before",
            Commit::After => "after",
            Commit::Own => "own",
            Commit::Participates => "participates",
        });
        let retry = step.retry.map(|retry| {
            let mut setting = json!({ "attempts": retry.attempts, "delay": format!("{}ms", retry.delay_millis) });
            if retry.on_all {
                setting["on"] = json!(["fatal", "raised"]);
            }
            setting
        });
        let timeout = step.timeout.map(|timeout| match timeout {
            Timeout::Ample => "1h".into(),
            Timeout::Tight(millis) => format!("{millis}ms"),
        });
        let options = [
            ("id", Some(format!("s{}", step.id).into())),
            ("commit", commit.map(Value::from)),
            ("retry", retry),
            ("timeout", timeout.map(Value::from)),
            ("catch", (!step.catch.is_empty()).then(|| self.handlers(&step.catch))),
            ("undo", (!step.undo.is_empty()).then(|| self.block(&step.undo).into())),
            ("on-fault", step.declares_stop.then(|| "stop".into())),
        ];
        let mut rendered = conditional(step, self.kind(step));
        for (key, value) in options {
            value.into_iter().for_each(|value| rendered[key] = value);
        }
        rendered
    }

    fn kind(&self, step: &Step) -> Value {
        let (id, lane) = (step.id, format!("a{}", step.place.lane));
        let never = json!({ "channel": "never" });
        match &step.kind {
            Kind::Call(call) => {
                let mut rendered = json!({
                    "call": ACTIVITIES[usize::from(call.is_outside)].0,
                    "with": mark(step),
                    "participate": call.work != Work::CountApart,
                    "at-most-once": call.at_most_once,
                });
                if !step.place.is_undo {
                    rendered["into"] = lane.into();
                }
                if call.failures > 0 && call.fault == Mishap::Hang {
                    rendered["timeout"] = "30ms".into();
                }
                rendered
            }
            Kind::Set { from, plus } => {
                let plus: String = plus.iter().map(|operand| format!(" + {}", expression(*operand))).collect();
                let n = format!("${{((a{from}.n{plus}) * 31 + {id}) % {MODULUS}}}");
                json!({ "set": { lane: { "n": n, "r": format!("${{a{from}.r}}") } } })
            }
            Kind::Scope(body) => json!({ "scope": self.block(body) }),
            Kind::Transaction(body) => json!({ "transaction": self.block(body) }),
            Kind::Switch(even, odd) => json!({ "switch": [
                { "when": format!("${{{lane}.n % 2 == 0}}"), "steps": self.block(even) },
                { "steps": self.block(odd) },
            ] }),
            Kind::While { times, body } => {
                let count =
                    json!({ "id": format!("count{id}"), "set": { format!("i{id}"): format!("${{i{id} + 1}}") } });
                json!({ "while": format!("${{i{id} < {times}}}"), "steps": ([vec![count], self.block(body)].concat()) })
            }
            Kind::For { times, concurrency, body } => json!({
                "for": format!("i{id}"),
                "in": Vec::from_iter(0..*times),
                "concurrency": concurrency,
                "steps": self.block(body),
                "collect": format!("${{a{id}.n}}"),
                "into": format!("c{id}"),
            }),
            Kind::Parallel { join, branches } => {
                let branch = |(index, body): (usize, &Vec<Step>)| {
                    let is_held = *join == Join::First && index > 0 && step.forks();
                    let hold = is_held.then(|| json!({ "id": format!("hold{id}-{index}"), "receive": never }));
                    json!({ "steps": Vec::from_iter(hold.into_iter().chain(self.block(body))) })
                };
                let branches = Vec::from_iter(branches.iter().enumerate().map(branch));
                json!({ "parallel": branches, "join": if *join == Join::All { "all" } else { "any" } })
            }
            Kind::Raise { retryable } => json!({ "raise": { "name": "raised", "retryable": retryable } }),
            Kind::End => json!({ "end": lane_of(step) }),
            Kind::Wait { millis, body: None } => json!({ "wait": format!("{millis}ms") }),
            Kind::Wait { millis, body: Some(body) } => {
                let timer = json!({ "wait": format!("{millis}ms"), "steps": self.block(body) });
                json!({ "choice": [{ "receive": never }, timer] })
            }
            Kind::Ask { races, body } => {
                let mut receive = json!({ "receive": { "channel": "answers", "key": tag(step) }, "into": lane });
                let Some(body) = body else { return receive };
                receive["steps"] = self.block(body).into();
                json!({ "choice": [receive, { "wait": if *races { "8ms" } else { "1h" } }] })
            }
            Kind::Silence => json!({ "receive": never, "timeout": "20ms" }),
            Kind::Listen { key } => json!({ "choice": [
                {
                    "receive": { "channel": "pool", "key": key },
                    "into": format!("m{id}"),
                    "steps": [report(&format!("heard{id}"), &format!("m{id}"))],
                },
                { "wait": "60ms" },
            ] }),
            Kind::Publish => json!({ "publish": { "channel": "void", "data": mark(step), "ttl": "1s" } }),
            Kind::Notify => json!({ "notify": { "to": "watchers", "title": "effect", "data": mark(step) } }),
            Kind::Task => json!({ "task": { "title": "task", "for": "clerks", "data": mark(step) }, "into": lane }),
            Kind::Reply => json!({ "reply": lane_of(step) }),
            Kind::Run(callee) => json!({ "run": self.processes[*callee].name, "with": mark(step), "into": lane }),
            Kind::Start(callee) => json!({ "start": self.processes[*callee].name, "with": mark(step) }),
        }
    }
}

/// What has to come before a step.
fn prelude(step: &Step) -> Option<Value> {
    let id = format!("before{}", step.id);
    match step.kind {
        Kind::While { .. } => Some(json!({ "id": id, "set": { format!("i{}", step.id): 0 } })),
        Kind::Ask { .. } => {
            Some(conditional(step, json!({ "id": id, "publish": { "channel": "questions", "data": mark(step) } })))
        }
        _ => None,
    }
}

fn conditional(step: &Step, mut rendered: Value) -> Value {
    if let Some(divisor) = step.unless {
        rendered["if"] = format!("${{a{}.n % {divisor} != 0}}", step.place.lane).into();
    }
    rendered
}

fn expression(operand: Operand) -> String {
    match operand {
        Operand::Input => "input.n".into(),
        Operand::Lane(lane) => format!("(a{lane} == null ? 0 : a{lane}.n)"),
        Operand::Item(id) => format!("i{id}"),
        Operand::Collected(id, times) => {
            let terms: String = (0..times).map(|index| format!(" + c{id}[{index}] * {}", index + 1)).collect();
            format!("(c{id} == null ? 0 : 0{terms})")
        }
    }
}

fn tag(step: &Step) -> String {
    let iterations: String = step.place.loops.iter().map(|id| format!(".${{i{id}}}")).collect();
    format!("${{input.tag}}/{}{iterations}", step.id)
}

/// The step's lane, without what makes it bulky.
fn lane_of(step: &Step) -> Value {
    let lane = format!("a{}", step.place.lane);
    let guard = if step.place.is_undo { format!("{lane} == null ? null : ") } else { String::new() };
    json!({ "n": format!("${{{guard}{lane}.n}}"), "r": format!("${{{guard}{lane}.r}}") })
}

fn mark(step: &Step) -> Value {
    let mut mark = lane_of(step);
    (mark["tag"], mark["step"], mark["instance"]) = (tag(step).into(), step.id.into(), "${instance.id}".into());
    mark
}

/// Tells of a message, in the transaction that consumes it.
fn report(id: &str, variable: &str) -> Value {
    json!({ "id": id, "notify": { "to": "watchers", "title": "heard", "data": format!("${{{variable}}}") } })
}

fn echo() -> Value {
    let data = json!({ "n": "${input.n + 1}", "r": "${input.r}" });
    json!({
        "process": "echo",
        "triggers": [{ "channel": "questions" }],
        "steps": [{ "publish": { "channel": "answers", "key": "${input.tag}", "data": data, "ttl": "5m" } }],
    })
}

/// Reports the message that starts it and perhaps one more, and leaves the rest to its successor.
fn tally() -> Value {
    let next = json!({ "channel": "readings", "key": "${trigger.key}" });
    let arm = json!({ "receive": next, "into": "next", "steps": [report("second", "next")] });
    json!({
        "process": "tally",
        "triggers": [{ "channel": "readings", "per-key": true }],
        "steps": [
            report("first", "input"),
            { "choice": [arm, { "wait": "30ms" }] },
            { "wait": "20ms" },
        ],
    })
}

fn crowd() -> Value {
    let steps = json!([{ "receive": { "channel": "siren" }, "into": "alarm" }, report("alarmed", "alarm")]);
    json!({
        "process": "crowd",
        "steps": [{ "for": "member", "in": Vec::from_iter(0..CROWD), "concurrency": CROWD, "steps": steps }],
    })
}

//! The macros that go through a list or a map.

use std::{collections::BTreeMap, ops::RangeInclusive};

use super::{
    compare::sorted,
    eval::{Evaluator, Local, Locals, decide},
    tree::Expr,
    value::{Outcome, Value, wrong},
};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    All,
    Exists,
    ExistsOne,
    Filter,
    Find,
    Map,
    MapValues,
    SortBy,
    GroupBy,
}

/// Each macro, with how many variables it takes.
const MACROS: [(&str, Kind, RangeInclusive<usize>); 11] = [
    ("all", Kind::All, 1..=2),
    ("exists", Kind::Exists, 1..=2),
    ("exists_one", Kind::ExistsOne, 1..=2),
    ("existsOne", Kind::ExistsOne, 1..=2),
    ("filter", Kind::Filter, 1..=1),
    ("find", Kind::Find, 1..=1),
    ("map", Kind::Map, 1..=1),
    ("transformList", Kind::Map, 2..=2),
    ("transformMap", Kind::MapValues, 2..=2),
    ("sortBy", Kind::SortBy, 1..=1),
    ("groupBy", Kind::GroupBy, 1..=1),
];

pub fn named(name: &str) -> Option<(Kind, RangeInclusive<usize>)> {
    MACROS.into_iter().find(|(known, ..)| *known == name).map(|(_, kind, variables)| (kind, variables))
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    MACROS.into_iter().map(|(name, ..)| name)
}

impl Kind {
    /// Whether a condition may come before the body.
    pub fn takes_filter(self) -> bool {
        matches!(self, Self::Map | Self::MapValues)
    }
}

#[derive(Debug)]
pub struct Macro {
    pub kind: Kind,
    /// Whether it has two variables: an index and an item, or a key and a value.
    pub is_keyed: bool,
    pub filter: Option<Expr>,
    pub body: Expr,
    /// The length of its source, as a measure of the work of going round once.
    pub length: usize,
}

/// One time round.
struct Round {
    /// The first variable.
    subject: Value,
    /// The value of the body.
    result: Value,
}

impl Macro {
    pub fn run(&self, over: &Value, evaluator: &Evaluator, locals: Locals) -> Outcome {
        let budget = evaluator.budget;
        let mut variables: Box<dyn Iterator<Item = (Value, Value)>> = match (over.as_list(), over.as_map()) {
            (Some(list), _) if self.is_keyed => Box::new((0usize..).map(Value::from).zip(list.iter())),
            (Some(list), _) => Box::new(list.iter().map(|item| (item, Value::NULL))),
            (_, Some(map)) => {
                Box::new(map.iter().map(|(key, value)| (Value::Json(key.as_str().into()), value.clone().into())))
            }
            _ => return Err(wrong(format!("cannot go through {over}: it is not a list or a map"))),
        };
        let is_map = over.as_map().is_some();
        let mut rounds = variables.by_ref().filter_map(|(first, second)| {
            // Each key of a map is made into a string of its own.
            let paid = budget.allocate(if is_map { first.size() } else { 0 });
            paid.and_then(|()| self.round(first, &second, evaluator, locals)).transpose()
        });
        self.collect(&mut rounds, evaluator)
    }

    fn round(&self, subject: Value, second: &Value, evaluator: &Evaluator, outer: Locals) -> Outcome<Option<Round>> {
        evaluator.budget.go_round(self.length)?;
        let first = Local { value: &subject, outer };
        let both = Local { value: second, outer: Some(&first) };
        let locals = Some(if self.is_keyed { &both } else { &first });
        if let Some(filter) = &self.filter
            && !evaluator.test(filter, locals)?
        {
            return Ok(None);
        }
        let result = evaluator.eval(&self.body, locals)?;
        Ok(Some(Round { subject, result }))
    }

    fn collect(&self, rounds: &mut dyn Iterator<Item = Outcome<Round>>, evaluator: &Evaluator) -> Outcome {
        let budget = evaluator.budget;
        let truth = |round: Outcome<Round>| round?.result.truth();
        let chosen =
            |round: Outcome<Round>| round.and_then(|it| Ok(it.result.truth()?.then_some(it.subject))).transpose();
        match self.kind {
            Kind::All => decide(false, rounds.map(truth)),
            Kind::Exists => decide(true, rounds.map(truth)),
            Kind::ExistsOne => {
                rounds.map(truth).map(|truth| truth.map(usize::from)).sum::<Outcome<usize>>().map(|n| (n == 1).into())
            }
            Kind::Filter => budget.list(rounds.filter_map(chosen)),
            Kind::Find => rounds.filter_map(chosen).next().unwrap_or(Ok(Value::NULL)),
            Kind::Map => budget.list(rounds.map(|round| Ok(round?.result))),
            Kind::MapValues => budget.map(rounds.map(|round| round.map(|it| (it.subject, it.result)))),
            Kind::SortBy => sort_by(rounds, evaluator),
            Kind::GroupBy => group_by(rounds, evaluator),
        }
    }
}

fn sort_by(rounds: &mut dyn Iterator<Item = Outcome<Round>>, evaluator: &Evaluator) -> Outcome {
    let mut items = Vec::new();
    let keys = evaluator.budget.gather(rounds.map(|round| {
        let Round { subject, result } = round?;
        items.push(subject);
        Ok(result)
    }))?;
    sorted(items.into_iter(), &keys, evaluator.budget)
}

fn group_by(rounds: &mut dyn Iterator<Item = Outcome<Round>>, evaluator: &Evaluator) -> Outcome {
    let budget = evaluator.budget;
    let mut groups = BTreeMap::<String, Vec<Value>>::new();
    for round in rounds {
        let Round { subject, result } = round?;
        let key = result.key()?;
        budget.allocate(key.len() + size_of::<Value>())?;
        groups.entry(key.into_owned()).or_default().push(subject);
    }
    budget.map(
        groups.into_iter().map(|(key, items)| Ok((Value::Json(key.into()), budget.list(items.into_iter().map(Ok))?))),
    )
}

//! Walks a tree. Variables are shared, never converted or copied.

use sprag_types::{Fault, Json, Object, suggest};

use super::{
    Scope,
    budget::Budget,
    compare::absorb,
    functions::{Call, Function},
    number::Num,
    operators,
    tree::{Entry, Expr, Key, Link, Mode, Select},
    value::{Outcome, Value, excerpt, wrong},
};

pub struct Evaluator<'a> {
    source: &'a str,
    scope: &'a dyn Scope,
    pub budget: &'a Budget<'a>,
}

/// The variables of the macros around an expression, the innermost first.
pub type Locals<'a> = Option<&'a Local<'a>>;

pub struct Local<'a> {
    pub value: &'a Value,
    pub outer: Locals<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn new(source: &'a str, scope: &'a dyn Scope, budget: &'a Budget<'a>) -> Self {
        Self { source, scope, budget }
    }

    pub fn eval(&self, expr: &Expr, locals: Locals) -> Outcome {
        match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Now => Ok(Value::Timestamp(self.scope.now().into())),
            Expr::Variable(name) => Ok(self.scope.get(name).unwrap_or_default().into()),
            Expr::Secret(name) => Ok(self.scope.placeholder(name).into()),
            Expr::Local(index) => {
                let local = std::iter::successors(locals, |local| local.outer).nth(*index);
                Ok(local.map_or(Value::NULL, |local| local.value.clone()))
            }
            Expr::List(items) => self.budget.list(items.iter().filter_map(|item| self.entry(item, locals))),
            Expr::Map(members) => self.budget.map(members.iter().filter_map(|(key, entry)| {
                Some(self.entry(entry, locals)?.and_then(|value| Ok((self.eval(key, locals)?, value))))
            })),
            Expr::Chain(first, links) => {
                links.iter().try_fold(self.eval(first, locals)?, |value, link| self.follow(value, link, locals))
            }
            Expr::Logic(deciding, terms) => decide(*deciding, terms.iter().map(|term| self.test(term, locals))),
            Expr::Cases(cases, otherwise) => {
                for (condition, result) in cases {
                    if self.test(condition, locals)? {
                        return self.eval(result, locals);
                    }
                }
                self.eval(otherwise, locals)
            }
            Expr::Bind(value, body) => {
                self.eval(body, Some(&Local { value: &self.eval(value, locals)?, outer: locals }))
            }
        }
    }

    pub fn test(&self, condition: &Expr, locals: Locals) -> Outcome<bool> {
        self.eval(condition, locals)?.truth()
    }

    fn entry(&self, entry: &Entry, locals: Locals) -> Option<Outcome> {
        Some(self.eval(&entry.value, locals))
            .filter(|value| !(entry.optional && value.as_ref().is_ok_and(Value::is_null)))
    }

    fn follow(&self, value: Value, link: &Link, locals: Locals) -> Outcome {
        match link {
            Link::Select(select) => self.select(&value, select, locals),
            Link::Operator(operator, right) => operator.apply(&value, &self.eval(right, locals)?, self.budget),
            Link::Not => Ok((!value.truth()?).into()),
            Link::Negate => operators::negate(&value),
            Link::OrValue(default) if value.is_null() => self.eval(default, locals),
            Link::OrValue(_) => Ok(value),
            Link::Call(function, rest, pattern) => self.call(function, value, rest, pattern.as_deref(), locals),
            Link::Macro(comprehension) => comprehension.run(&value, self, locals),
        }
    }

    fn call(
        &self,
        function: &Function,
        first: Value,
        rest: &[Expr],
        pattern: Option<&regex::Regex>,
        locals: Locals,
    ) -> Outcome {
        let run = |arguments: &[Value]| Call { function, arguments, pattern, budget: self.budget }.run();
        match rest {
            [] => run(&[first]),
            [second] => run(&[first, self.eval(second, locals)?]),
            _ => {
                let rest = rest.iter().map(|argument| self.eval(argument, locals));
                run(&[Ok(first)].into_iter().chain(rest).collect::<Outcome<Vec<_>>>()?)
            }
        }
    }

    fn select(&self, from: &Value, select: &Select, locals: Locals) -> Outcome {
        let found = match &select.key {
            Key::Field(name) => self.member(from, name, select)?,
            Key::Index(index) => self.item(from, &self.eval(index, locals)?, select)?,
        };
        Ok(if select.mode == Mode::Presence { found.is_some().into() } else { found.unwrap_or(Value::NULL) })
    }

    /// `None` only if the part may be missing.
    fn member(&self, from: &Value, key: &str, select: &Select) -> Outcome<Option<Value>> {
        let may_lack = select.mode != Mode::Required;
        match from.as_map() {
            Some(map) => match map.get(key) {
                None if !may_lack => Err(self.lacks(select, &no_such_key(map, key))),
                found => Ok(found.cloned().map(Value::Json)),
            },
            None if may_lack && from.is_null() => Ok(None),
            None => Err(self.lacks(select, &format!("is {from}, so it has no {:?}", excerpt(key, 60)))),
        }
    }

    fn item(&self, from: &Value, index: &Value, select: &Select) -> Outcome<Option<Value>> {
        if index.is_null() && select.mode != Mode::Required {
            return Ok(None);
        }
        let Some(list) = from.as_list() else { return self.member(from, &self.budget.key(index)?, select) };
        let Some(Num::Int(index)) = index.as_number()? else {
            return Err(self.lacks(select, &format!("is a list, so its index is a whole number, not {index}")));
        };
        match usize::try_from(index).ok().and_then(|index| list.get(index)) {
            None if select.mode == Mode::Required => {
                Err(self.lacks(select, &format!("has no index {index}: its size is {}", list.len())))
            }
            found => Ok(found),
        }
    }

    fn lacks(&self, select: &Select, problem: &str) -> Box<Fault> {
        let operand = self.source.get(select.operand.clone()).unwrap_or_default();
        wrong(format!("`{}` {problem}", excerpt(operand, 60)))
    }
}

/// As in CEL, one deciding term settles the matter even if another, before or after it, is a fault.
pub fn decide(deciding: bool, terms: impl Iterator<Item = Outcome<bool>>) -> Outcome {
    let mut first_fault = None;
    for term in terms {
        match term {
            Ok(truth) if truth == deciding => return Ok(deciding.into()),
            Ok(_) => {}
            Err(fault) => first_fault = first_fault.or(Some(absorb(fault)?)),
        }
    }
    first_fault.map_or(Ok((!deciding).into()), Err)
}

fn no_such_key(map: &Object, key: &str) -> String {
    const SEARCHED: usize = 64;
    const LISTED: usize = 10;
    let (key, keys) = (excerpt(key, 60), || map.keys().map(|key| key.as_str()));
    let quoted = |key: &str| Json::from(&*excerpt(key, 60)).to_string();
    let hint = match suggest(&key, keys().take(SEARCHED)) {
        Some(close) => format!("did you mean {}?", quoted(close)),
        None if map.is_empty() => "it is empty".to_owned(),
        None => {
            let listed: Vec<_> = keys().take(LISTED).map(quoted).collect();
            format!("it has {}{}", listed.join(", "), if map.len() > LISTED { ", …" } else { "" })
        }
    };
    format!("has no key {}: {hint}", quoted(&key))
}

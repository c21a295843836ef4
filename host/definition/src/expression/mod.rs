//! Templates, and the expressions in them: CEL with one exact kind of number.
//!
//! An expression is parsed once, into a `tree` whose functions are resolved and whose patterns are compiled, and is
//! then evaluated directly over [`Json`], within a `budget`. `docs/expressions.md` describes the language.

mod budget;
mod compare;
mod eval;
mod functions;
mod lexer;
mod macros;
mod number;
mod operators;
mod parser;
mod time;
mod tree;
mod value;

use std::{ops::Range, sync::Arc};

use sprag_types::{Fault, Json, Limits, Name, Time};

use self::{budget::Budget, eval::Evaluator, tree::Expr, value::Outcome};
pub(crate) use self::{
    compare::Hashed,
    value::{excerpt, quote},
};

/// What the names in an expression stand for.
pub trait Scope {
    /// The value of a name. `None` is treated as `null`, and `now` is never asked for here.
    fn get(&self, name: &str) -> Option<Json>;

    /// The value of `now`.
    fn now(&self) -> Time;

    /// The value of `secret(name)`.
    fn placeholder(&self, _name: &str) -> Json {
        Json::NULL
    }
}

/// A JSON value in which strings may hold `${…}`. The default is the literal `null`.
#[derive(Clone, Debug)]
pub struct Template(Form);

#[derive(Clone, Debug)]
enum Form {
    Literal(Json),
    Expression(Arc<Expression>),
    /// A string made of the text of each part.
    Text(Arc<[Template]>),
    Array(Arc<[Template]>),
    Object(Arc<[(Name, Template)]>),
}

#[derive(Debug)]
struct Expression {
    /// From `${` to `}`. The ranges in `root` are within it.
    source: Box<str>,
    root: Expr,
    uses: Vec<Use>,
}

/// A place where a template reads a name from its [`Scope`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    /// The `a` of `a.b`.
    pub name: Name,
    /// The `b` of `a.b`, `a.?b` or `a['b']`.
    pub field: Option<Name>,
    /// The bytes of the name, in the string that was given to [`Template::parse`].
    pub span: Range<usize>,
}

impl Use {
    /// The name in a use of `secret('a')`, whose field is `a`.
    pub const SECRET: &str = "secret()";
}

/// Why a string is not a [`Template`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// What is wrong.
    pub message: String,
    /// What to write instead.
    pub help: Option<String>,
    /// The bytes at fault, in the string that was given to [`Template::parse`].
    pub span: Range<usize>,
}

impl SyntaxError {
    fn new(span: Range<usize>, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { message: message.into(), help: None, span })
    }

    fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }
}

impl Default for Template {
    fn default() -> Self {
        Self::literal(Json::NULL)
    }
}

impl Template {
    /// Reads one string of a definition. A string that is exactly one `${…}` has the expression's value, others
    /// interpolate, and `$${` is a literal `${`. It reports the first error of each expression.
    pub fn parse(text: &str) -> Result<Self, Vec<SyntaxError>> {
        let (mut parts, mut errors) = (Vec::new(), Vec::new());
        let (mut plain, mut at) = (String::new(), 0);
        while let Some((before, _)) = text[at..].split_once("${") {
            let start = at + before.len();
            if let Some(before) = before.strip_suffix('$') {
                plain.extend([before, "${"]);
                at = start + 2;
                continue;
            }
            plain.push_str(before);
            if !plain.is_empty() {
                parts.push(Self::literal(std::mem::take(&mut plain).into()));
            }
            let shift = |span: Range<usize>| start + span.start..start + span.end;
            let place = |error: SyntaxError| SyntaxError { span: shift(error.span), ..error };
            let (source, tokens) = match lexer::read(&text[start..]) {
                Ok(read) => read,
                // Where this expression ends is unknown, and so is where the next one begins.
                Err(error) => return Err(errors.into_iter().chain([place(*error)]).collect()),
            };
            at = start + source.len();
            match parser::parse(source, &tokens) {
                Ok((Expr::Literal(value), _)) => parts.push(Self::literal(value.into_json())),
                Ok((root, uses)) => {
                    let uses = uses.into_iter().map(|found| Use { span: shift(found.span), ..found }).collect();
                    parts.push(Self(Form::Expression(Arc::new(Expression { source: source.into(), root, uses }))));
                }
                Err(error) => errors.push(place(*error)),
            }
        }
        plain.push_str(&text[at..]);
        if !plain.is_empty() || parts.is_empty() {
            parts.push(Self::literal(plain.into()));
        }
        match parts.as_slice() {
            _ if !errors.is_empty() => Err(errors),
            [only] => Ok(only.clone()),
            _ => Ok(Self(Form::Text(parts.into()))),
        }
    }

    /// A value with no expression in it.
    pub fn literal(value: Json) -> Self {
        Self(Form::Literal(value))
    }

    /// A list of templates; a literal if they all are.
    pub fn array(items: Vec<Self>) -> Self {
        let literals: Option<Vec<_>> = items.iter().map(|item| item.as_literal().cloned()).collect();
        literals.map_or_else(|| Self(Form::Array(items.into())), |items| Self::literal(Json::array(items)))
    }

    /// A map of templates; a literal if they all are.
    pub fn object(members: Vec<(Name, Self)>) -> Self {
        let literals: Option<Vec<_>> =
            members.iter().map(|(key, member)| Some((key.clone(), member.as_literal()?.clone()))).collect();
        literals.map_or_else(|| Self(Form::Object(members.into())), |members| Self::literal(Json::object(members)))
    }

    /// Its value, if that is known without evaluating it.
    pub fn as_literal(&self) -> Option<&Json> {
        if let Form::Literal(value) = &self.0 { Some(value) } else { None }
    }

    /// The names that it reads, `now` included, in written order.
    pub fn uses(&self) -> Vec<Use> {
        match &self.0 {
            Form::Literal(_) => Vec::new(),
            Form::Expression(expression) => expression.uses.clone(),
            Form::Text(parts) | Form::Array(parts) => parts.iter().flat_map(Self::uses).collect(),
            Form::Object(members) => members.iter().flat_map(|(_, member)| member.uses()).collect(),
        }
    }

    /// Works out its value. The faults are `expression` and `limit`; its expressions share one allowance.
    pub fn eval(&self, scope: &dyn Scope, limits: &Limits) -> Result<Json, Fault> {
        let value = self.fill(scope, &Budget::new(limits)).map_err(|fault| *fault)?;
        match &self.0 {
            Form::Expression(expression) => {
                limits.check_value("the value", &value).map_err(|fault| *expression.blame(fault.into()))?;
            }
            _ => limits.check_value("the value", &value)?,
        }
        Ok(value)
    }

    fn fill(&self, scope: &dyn Scope, budget: &Budget) -> Outcome<Json> {
        match &self.0 {
            Form::Literal(value) => Ok(value.clone()),
            Form::Expression(expression) => Evaluator::new(&expression.source, scope, budget)
                .eval(&expression.root, None)
                .map(value::Value::into_json)
                .map_err(|fault| expression.blame(fault)),
            Form::Text(parts) => {
                let mut text = budget.text();
                parts.iter().try_for_each(|part| text.push_json(&part.fill(scope, budget)?))?;
                Ok(text.finish()?.into_json())
            }
            Form::Array(items) => {
                items.iter().map(|item| item.fill(scope, budget)).collect::<Outcome<Vec<_>>>().map(Json::array)
            }
            Form::Object(members) => {
                let filled = members.iter().map(|(key, member)| Ok((key.clone(), member.fill(scope, budget)?)));
                filled.collect::<Outcome<Vec<_>>>().map(Json::object)
            }
        }
    }
}

/// Much as it was written, for people.
impl std::fmt::Display for Template {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Form::Literal(value) if let Some(text) = value.as_str() => f.write_str(text),
            Form::Literal(value) => value.fmt(f),
            Form::Expression(expression) => f.write_str(&expression.source),
            Form::Text(parts) => parts.iter().try_for_each(|part| part.fmt(f)),
            Form::Array(_) => f.write_str("[…]"),
            Form::Object(_) => f.write_str("{…}"),
        }
    }
}

impl Expression {
    fn blame(&self, mut fault: Box<Fault>) -> Box<Fault> {
        fault.message = format!("in {}: {}", excerpt(&self.source, 200), fault.message);
        fault
    }
}

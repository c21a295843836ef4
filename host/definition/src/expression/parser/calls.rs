//! What a word begins: a function, a macro, the name of a type, or a variable.

use std::ops::RangeInclusive;

use sprag_types::{Limits, Name, suggest};

use super::Parser;
use crate::expression::{
    SyntaxError, Use,
    budget::Budget,
    excerpt,
    functions::{self, Call, Check, Function},
    lexer::{Parsed, Token},
    macros::{self, Kind, Macro},
    tree::{Expr, Link, Mode},
    value::Value,
};

impl<'a> Parser<'a> {
    pub(super) fn word(&mut self, word: &'a str) -> Parsed<Expr> {
        match (self.peek(1), self.peek(2), self.peek(3)) {
            (Token::Symbol("("), ..) if word == "has" => self.has(),
            (Token::Symbol("("), ..) if word == "secret" => self.secret(),
            (Token::Symbol("("), ..) => self.call(None, word),
            (Token::Symbol("."), Token::Word("bind"), Token::Symbol("(")) if word == "cel" => self.bind(),
            (Token::Symbol("."), Token::Word(name), Token::Symbol("(")) if let Some(name) = unqualified(word, name) => {
                self.at += 2;
                self.call(None, name)
            }
            _ if let Some(name) = type_name(word).filter(|_| self.is_compared_with_type()) => {
                self.at += 1;
                Ok(Expr::Literal(Value::Json(name.into())))
            }
            _ => Ok(self.variable(word)),
        }
    }

    /// Its name is written out, so that `check` can know it and data cannot choose it.
    fn secret(&mut self) -> Parsed<Expr> {
        let span = self.span_of(self.at);
        let (Token::Text(name), Token::Symbol(")")) = (self.peek(2), self.peek(3)) else {
            return Err(SyntaxError::new(span, "`secret` takes a name in quotes").help("write secret('api-key')"));
        };
        let name = Name::from(name.as_str());
        self.at += 4;
        self.uses.push(Use { name: Use::SECRET.into(), field: Some(name.clone()), span });
        Ok(Expr::Secret(name))
    }

    /// Whether this word is the whole of one side of `type(…) == word`. Elsewhere `list` may well be a variable.
    fn is_compared_with_type(&self) -> bool {
        let is_equality = |token: &Token| matches!(token, Token::Symbol("==" | "!="));
        if is_equality(self.peek(1)) {
            return (self.peek(2), self.peek(3)) == (&Token::Word("type"), &Token::Symbol("("));
        }
        let mut before = self.tokens.iter().take(self.at).rev().map(|(token, _)| token);
        if matches!(self.peek(1), Token::Symbol("." | "[")) || !before.next().is_some_and(is_equality) {
            return false;
        }
        let mut open = 0;
        let opening = before.find(|token| {
            open += i64::from(**token == Token::Symbol(")")) - i64::from(**token == Token::Symbol("("));
            open <= 0
        });
        opening == Some(&Token::Symbol("(")) && before.next() == Some(&Token::Word("type"))
    }

    pub(super) fn method(&mut self, target: Expr, name: &'a str) -> Parsed<Expr> {
        match macros::named(name) {
            Some((kind, variables)) => Ok(target.then(self.comprehension(kind, variables)?)),
            None => self.call(Some(target), name),
        }
    }

    /// `a.f(b)` and `f(a, b)` are the same call.
    fn call(&mut self, target: Option<Expr>, name: &str) -> Parsed<Expr> {
        let first = self.at;
        let function = functions::named(name);
        if function.is_none() && name != "orValue" {
            return Err(self.unknown_function(name));
        }
        self.at += 2;
        let written = self.separated(")", Self::expression)?;
        self.resolve(first, function, target, written)
    }

    /// `function` is `None` for `orValue`, whose argument is only evaluated when it is needed.
    fn resolve(
        &self,
        first: usize,
        function: Option<&'static Function>,
        target: Option<Expr>,
        written: Vec<Expr>,
    ) -> Parsed<Expr> {
        let (name, arity) = function.map_or(("orValue", 2..=2), |function| (function.name, function.arity.clone()));
        let (implied, count) = (usize::from(target.is_some()), written.len());
        let miscounted = || self.refuse(first, miscount(name, &arity, implied, count));
        let mut arguments = target.into_iter().chain(written);
        let target = arguments.next().filter(|_| arity.contains(&(implied + count))).ok_or_else(miscounted)?;
        let Some(function) = function else {
            return Ok(target.then(Link::OrValue(arguments.next().ok_or_else(miscounted)?)));
        };
        let (rest, mut pattern) = (arguments.collect::<Vec<_>>(), None);
        match function.check {
            Check::Pattern if let Some(text) = rest.first().and_then(Expr::as_literal).and_then(Value::as_str) => {
                pattern = Some(Box::new(functions::compile(text).map_err(|fault| self.refuse(first, fault.message))?));
            }
            Check::Constant if let Some(values) = literals([&target].into_iter().chain(&rest)) => {
                let limits = Limits::default();
                let call = Call { function, arguments: &values, pattern: None, budget: &Budget::new(&limits) };
                return call.run().map(Expr::Literal).map_err(|fault| self.refuse(first, fault.message));
            }
            _ => {}
        }
        Ok(target.then(Link::Call(function, rest, pattern)))
    }

    fn unknown_function(&self, name: &str) -> Box<SyntaxError> {
        let error = SyntaxError::new(self.span_of(self.at), format!("there is no function `{}`", excerpt(name, 40)));
        let known = functions::all().map(|function| function.name).chain(macros::names()).chain(["has", "orValue"]);
        match functions::known_elsewhere_as(name).or_else(|| suggest(name, known)) {
            Some("has") => error.help("write has(a.b)"),
            Some(same) if same == name => error.help(format!("it follows a list or a map, as in items.{name}(x, …)")),
            Some(close) => error.help(format!("did you mean `{close}`?")),
            None => error,
        }
    }

    fn has(&mut self) -> Parsed<Expr> {
        let first = self.at;
        self.at += 2;
        let mut path = self.expression()?;
        self.expect(")")?;
        let mut mode = Mode::Presence;
        if let Expr::Chain(_, links) = &mut path {
            for link in links.iter_mut().rev() {
                let Link::Select(select) = link else { break };
                select.mode = std::mem::replace(&mut mode, Mode::Optional);
            }
        }
        if mode == Mode::Presence {
            return Err(self
                .refuse(first, "`has` takes a field, as in has(a.b)")
                .help("test a variable with `!= null`"));
        }
        Ok(path)
    }

    fn bind(&mut self) -> Parsed<Expr> {
        self.at += 4;
        let name = self.local().ok_or_else(|| self.unexpected("a name and a comma, as in cel.bind(x, 1, x + x)"))?;
        let value = self.expression()?;
        self.expect(",")?;
        self.locals.push(name);
        let body = self.expression()?;
        self.locals.pop();
        self.expect(")")?;
        Ok(Expr::Bind(Box::new(value), Box::new(body)))
    }

    /// Takes a name and a comma, if they come next.
    fn local(&mut self) -> Option<&'a str> {
        let (Token::Word(name), Token::Symbol(",")) = (self.peek(0), self.peek(1)) else { return None };
        self.at += 2;
        Some(name)
    }

    fn comprehension(&mut self, kind: Kind, variables: RangeInclusive<usize>) -> Parsed<Link> {
        let (first, outer) = (self.at, self.locals.len());
        self.at += 2;
        let names: Vec<_> = (0..*variables.end()).map_while(|_| self.local()).collect();
        if !variables.contains(&names.len()) {
            return Err(self.unexpected("the name of a variable and a comma"));
        }
        self.locals.extend(&names);
        let mut bodies = self.separated(")", Self::expression)?;
        self.locals.truncate(outer);
        match (bodies.pop(), bodies.pop()) {
            (Some(body), filter) if bodies.is_empty() && (filter.is_none() || kind.takes_filter()) => {
                let length = self.span_from(first).len();
                Ok(Link::Macro(Box::new(Macro { kind, is_keyed: names.len() == 2, filter, body, length })))
            }
            _ => Err(self.refuse(first, "this takes a variable and an expression, as in items.all(x, x > 0)")),
        }
    }
}

fn literals<'e>(arguments: impl Iterator<Item = &'e Expr>) -> Option<Vec<Value>> {
    arguments.map(|argument| argument.as_literal().cloned()).collect()
}

/// The functions that CEL's extensions keep in a namespace.
fn unqualified<'n>(namespace: &str, name: &'n str) -> Option<&'n str> {
    match (namespace, name) {
        ("math", "greatest") => Some("max"),
        ("math", "least") => Some("min"),
        ("math", "abs" | "ceil" | "floor" | "round") | ("lists", "range") => Some(name),
        _ => None,
    }
}

fn type_name(word: &str) -> Option<&str> {
    match word {
        "int" | "uint" | "double" => Some("number"),
        "null_type" => Some("null"),
        "bool" | "number" | "string" | "list" | "map" | "timestamp" | "duration" => Some(word),
        _ => None,
    }
}

/// `implied` is 1 when the first argument stands before the dot.
fn miscount(name: &str, arity: &RangeInclusive<usize>, implied: usize, count: usize) -> String {
    let expected = match (arity.start() - implied, arity.end() - implied) {
        (0, 0) => "no arguments".to_owned(),
        (1, 1) => "1 argument".to_owned(),
        (least, _) if *arity.end() == usize::MAX => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    format!("`{}{name}` takes {expected}, not {count}", ".".repeat(implied))
}

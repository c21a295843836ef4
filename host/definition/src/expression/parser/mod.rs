//! CEL's grammar, by recursive descent.
//!
//! The language has a parser of its own because it needs every digit of a literal and the place of every name.

mod calls;

use std::ops::Range;

use sprag_types::{Json, Name};

use super::{
    SyntaxError, Use, excerpt,
    lexer::{Parsed, Spanned, Token},
    number::Num,
    operators::Operator,
    tree::{Entry, Expr, Key, Link, Mode, Select},
    value::Value,
};

/// This bounds the recursion of parsing, evaluating and dropping.
const MAX_NESTING: usize = 64;

/// Parses the tokens of `source`, and lists the names that it reads.
pub fn parse(source: &str, tokens: &[Spanned]) -> Parsed<(Expr, Vec<Use>)> {
    let mut parser = Parser { source, tokens, at: 0, nesting: 0, locals: Vec::new(), uses: Vec::new() };
    let root = parser.expression()?;
    match parser.peek(0) {
        Token::End => Ok((root, parser.uses)),
        _ => Err(parser.unexpected("an operator or `}`")),
    }
}

struct Parser<'a> {
    source: &'a str,
    tokens: &'a [Spanned<'a>],
    at: usize,
    nesting: usize,
    /// The variables of the macros around this place, the innermost last.
    locals: Vec<&'a str>,
    uses: Vec<Use>,
}

enum Infix {
    Logic(bool),
    Operator(Operator),
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a Token<'a> {
        self.tokens.get(self.at + ahead).map_or(&Token::End, |(token, _)| token)
    }

    fn span_of(&self, index: usize) -> Range<usize> {
        self.tokens.get(index).map_or(0..self.source.len(), |(_, span)| span.clone())
    }

    /// The bytes from token `first` to the last one taken.
    fn span_from(&self, first: usize) -> Range<usize> {
        self.span_of(first).start..self.span_of(self.at.saturating_sub(1).max(first)).end
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = *self.peek(0) == Token::Symbol(symbol);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &'static str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(&format!("`{symbol}`"))) }
    }

    fn unexpected(&self, expected: &str) -> Box<SyntaxError> {
        let span = self.span_of(self.at);
        let found = match self.peek(0) {
            Token::End => "the end of the expression".to_owned(),
            _ => format!("`{}`", excerpt(&self.source[span.clone()], 40)),
        };
        let error = SyntaxError::new(span, format!("expected {expected}, but found {found}"));
        match self.peek(0) {
            Token::Word("and") => error.help("write `&&`"),
            Token::Word("or") => error.help("write `||`"),
            _ => error,
        }
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        if self.nesting == MAX_NESTING {
            let message = format!("the expression nests more than {MAX_NESTING} levels deep");
            return Err(SyntaxError::new(self.span_of(self.at), message).help("move a part of it into a variable"));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| {
            let (mut cases, mut last) = (Vec::new(), parser.binary(0)?);
            while parser.eat("?") {
                cases.push((last, parser.expression()?));
                parser.expect(":")?;
                last = parser.binary(0)?;
            }
            Ok(if cases.is_empty() { last } else { Expr::Cases(cases, Box::new(last)) })
        })
    }

    fn infix(&self) -> Option<(Infix, u8)> {
        let (Token::Symbol(symbol) | Token::Word(symbol)) = self.peek(0) else { return None };
        match *symbol {
            "||" => Some((Infix::Logic(true), 1)),
            "&&" => Some((Infix::Logic(false), 2)),
            _ => Operator::written(symbol).map(|(operator, strength)| (Infix::Operator(operator), strength)),
        }
    }

    /// Takes the operators that bind more strongly than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed<Expr> {
        let mut left = self.unary()?;
        while let Some((infix, strength)) = self.infix().filter(|(_, strength)| *strength > floor) {
            self.at += 1;
            let right = self.nested(|parser| parser.binary(strength))?;
            left = match (infix, left) {
                (Infix::Operator(operator), left) => left.then(Link::Operator(operator, right)),
                (Infix::Logic(deciding), Expr::Logic(same, mut terms)) if deciding == same => {
                    terms.push(right);
                    Expr::Logic(deciding, terms)
                }
                (Infix::Logic(deciding), left) => Expr::Logic(deciding, vec![left, right]),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        if self.eat("!") {
            return Ok(self.nested(Self::unary)?.then(Link::Not));
        }
        // A sign belongs to its literal, or the least integer could not be written.
        if !matches!(self.peek(1), Token::Number(_)) && self.eat("-") {
            return Ok(self.nested(Self::unary)?.then(Link::Negate));
        }
        let first = self.at;
        let operand = self.primary()?;
        self.members(first, operand)
    }

    /// Takes the fields, indexes and methods after `expr`, which began at token `first`.
    fn members(&mut self, first: usize, mut expr: Expr) -> Parsed<Expr> {
        let mut mode = Mode::Required;
        loop {
            let operand = self.span_from(first);
            let is_field = self.eat(".");
            if !is_field && !self.eat("[") {
                return Ok(expr);
            }
            if let (true, Token::Word(name), Token::Symbol("(")) = (is_field, self.peek(0), self.peek(1)) {
                expr = self.method(expr, name)?;
                mode = Mode::Required;
                continue;
            }
            if self.eat("?") {
                mode = Mode::Optional;
            }
            let key = if is_field { self.field()? } else { self.index()? };
            expr = expr.then(Link::Select(Select { key, mode, operand }));
        }
    }

    fn field(&mut self) -> Parsed<Key> {
        let (Token::Word(name) | Token::Field(name)) = self.peek(0) else {
            return Err(self.unexpected("the name of a field"));
        };
        self.at += 1;
        Ok(Key::Field((*name).into()))
    }

    fn index(&mut self) -> Parsed<Key> {
        let index = self.expression()?;
        self.expect("]")?;
        Ok(Key::Index(index))
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let literal: Json = match self.peek(0) {
            Token::Number(_) | Token::Symbol("-") => return self.number(),
            Token::Symbol("[") => return self.list(),
            Token::Symbol("{") => return self.map(),
            Token::Symbol("(") => {
                self.at += 1;
                return self.expression().and_then(|inner| self.expect(")").map(|()| inner));
            }
            Token::Text(text) => text.as_str().into(),
            Token::Word("true") => true.into(),
            Token::Word("false") => false.into(),
            Token::Word("null") => Json::NULL,
            Token::Word(word) if *word != "in" => return self.word(word),
            _ => return Err(self.unexpected("a value")),
        };
        self.at += 1;
        Ok(Expr::Literal(literal.into()))
    }

    fn number(&mut self) -> Parsed<Expr> {
        let first = self.at;
        let negative = self.eat("-");
        let Token::Number(digits) = self.peek(0) else { return Err(self.unexpected("a number")) };
        self.at += 1;
        let number = Num::literal(digits, negative);
        number.map(|number| Expr::Literal(number.into())).map_err(|fault| self.refuse(first, fault.message))
    }

    fn refuse(&self, first: usize, message: impl Into<String>) -> Box<SyntaxError> {
        SyntaxError::new(self.span_from(first), message)
    }

    fn variable(&mut self, name: &str) -> Expr {
        let span = self.span_of(self.at);
        self.at += 1;
        if let Some(index) = self.locals.iter().rev().position(|local| *local == name) {
            return Expr::Local(index);
        }
        self.uses.push(Use { name: name.into(), field: self.coming_field(), span });
        if name == "now" { Expr::Now } else { Expr::Variable(name.into()) }
    }

    fn coming_field(&self) -> Option<Name> {
        let key = 1 + usize::from(*self.peek(1) == Token::Symbol("?"));
        match (self.peek(0), self.peek(key), self.peek(key + 1)) {
            (_, _, Token::Symbol("(")) => None,
            (Token::Symbol("."), Token::Word(name) | Token::Field(name), _) => Some((*name).into()),
            (Token::Symbol("["), Token::Text(name), Token::Symbol("]")) => Some(name.as_str().into()),
            _ => None,
        }
    }

    /// Takes items with commas between them, and then `close`.
    fn separated<T>(&mut self, close: &'static str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && *self.peek(0) != Token::Symbol(close) {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn list(&mut self) -> Parsed<Expr> {
        self.at += 1;
        let items =
            self.separated("]", |parser| Ok(Entry { optional: parser.eat("?"), value: parser.expression()? }))?;
        let literals: Option<Vec<_>> = items.iter().map(Entry::as_literal).collect();
        Ok(literals.map_or(Expr::List(items), |items| Expr::Literal(Value::list(items))))
    }

    fn map(&mut self) -> Parsed<Expr> {
        let first = self.at;
        self.at += 1;
        let members = self.separated("}", |parser| {
            let (optional, key) = (parser.eat("?"), parser.expression()?);
            parser.expect(":")?;
            Ok((key, Entry { optional, value: parser.expression()? }))
        })?;
        self.fold_map(first, members)
    }

    fn fold_map(&self, first: usize, members: Vec<(Expr, Entry)>) -> Parsed<Expr> {
        let literal = |(key, entry): &(Expr, Entry)| Some((key.as_literal()?.clone(), entry.as_literal()?));
        match members.iter().map(literal).collect() {
            Some(members) => Value::map(members).map(Expr::Literal).map_err(|fault| self.refuse(first, fault.message)),
            None => Ok(Expr::Map(members)),
        }
    }
}

//! Splits one `${…}` into tokens, which also finds where it ends.

use std::ops::Range;

use super::SyntaxError;

pub type Parsed<T> = Result<T, Box<SyntaxError>>;

#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    /// A field's name in backticks.
    Field(&'a str),
    Number(&'a str),
    Text(String),
    Symbol(&'static str),
    /// The `}` that closes the expression.
    End,
}

pub type Spanned<'a> = (Token<'a>, Range<usize>);

/// Where one begins another, the longer is first.
const SYMBOLS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", ".", ",", "(", ")", "[", "]",
    "{", "}",
];

/// Reads the expression that `text` begins with. It returns its source, and its tokens up to [`Token::End`].
pub fn read(text: &str) -> Parsed<(&str, Vec<Spanned<'_>>)> {
    let mut lexer = Lexer { text, at: "${".len() };
    let (mut tokens, mut braces) = (Vec::new(), 0usize);
    loop {
        lexer.skip_blanks();
        let start = lexer.at;
        let token = lexer.token()?;
        match token {
            Token::Symbol("}") if braces == 0 => {
                tokens.push((Token::End, start..lexer.at));
                return Ok((&text[..lexer.at], tokens));
            }
            Token::Symbol("}") => braces -= 1,
            Token::Symbol("{") => braces += 1,
            _ => {}
        }
        tokens.push((token, start..lexer.at));
    }
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn next_char(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|next| self.at += next.len_utf8())
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|next| !wanted(next)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    /// Whether `prefix` and then a digit come next.
    fn digit_after(&self, prefix: &str) -> bool {
        self.rest().strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
    }

    fn skip_blanks(&mut self) {
        self.take_while(char::is_whitespace);
        while self.eat("//") {
            self.take_while(|next| next != '\n');
            self.take_while(char::is_whitespace);
        }
    }

    fn token(&mut self) -> Parsed<Token<'a>> {
        let start = self.at;
        if self.digit_after("") || self.digit_after(".") {
            return Ok(self.number());
        }
        let word = self.take_while(is_word);
        let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| self.rest().starts_with(quote));
        match (word, quote) {
            ("" | "r" | "R", Some(quote)) => return self.string(quote, !word.is_empty()),
            ("b" | "B", Some(_)) => return Err(SyntaxError::new(start..self.at, "JSON has no bytes: use a string")),
            ("", None) => {}
            _ => return Ok(Token::Word(word)),
        }
        if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| self.eat(symbol)) {
            return Ok(Token::Symbol(symbol));
        }
        let Some(found) = self.next_char() else {
            return Err(SyntaxError::new(0..2, "this `${` is never closed")
                .help("end the expression with `}`, or write `$${` for a literal `${`"));
        };
        if found == '`' {
            let name = self.take_while(|next| next != '`');
            return if self.eat("`") { Ok(Token::Field(name)) } else { Err(never_closed(start..start + 1)) };
        }
        let error = SyntaxError::new(start..self.at, format!("{found:?} has no meaning in an expression"));
        Err(match found {
            '=' => error.help("compare with `==`"),
            '&' => error.help("write `&&`"),
            '|' => error.help("write `||`"),
            '$' => error.help("inside `${…}`, write a name without `$`"),
            '‘' | '’' | '“' | '”' => error.help("put a string in straight quotes"),
            _ => error,
        })
    }

    /// Takes the letters that follow too, so that `0x1F` is one token and `5m` is one mistake.
    fn number(&mut self) -> Token<'a> {
        let start = self.at;
        let mut last = self.take_while(is_word);
        if self.digit_after(".") {
            self.at += 1;
            last = self.take_while(is_word);
        }
        let is_hex = last.starts_with("0x") || last.starts_with("0X");
        if !is_hex && last.ends_with(['e', 'E']) && (self.digit_after("-") || self.digit_after("+")) {
            self.at += 1;
            self.take_while(is_word);
        }
        Token::Number(&self.text[start..self.at])
    }

    fn string(&mut self, quote: &str, raw: bool) -> Parsed<Token<'a>> {
        let opening = self.at..self.at + quote.len();
        self.at = opening.end;
        let mut text = String::new();
        while !self.eat(quote) {
            let start = self.at;
            text.push(match self.next_char().ok_or_else(|| never_closed(opening.clone()))? {
                '\\' if !raw => self.escape().ok_or_else(|| {
                    SyntaxError::new(start..self.at, "this is not an escape")
                        .help(r"write `\\` for a backslash, or use a raw string, as in r'\d+'")
                })?,
                other => other,
            });
        }
        Ok(Token::Text(text))
    }

    fn escape(&mut self) -> Option<char> {
        if self.digit_after("") {
            return self.code_point(3, 8);
        }
        match self.next_char()? {
            'a' => Some('\x07'),
            'b' => Some('\x08'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            'x' | 'X' => self.code_point(2, 16),
            'u' => self.code_point(4, 16),
            'U' => self.code_point(8, 16),
            itself @ ('\\' | '\'' | '"' | '`' | '?') => Some(itself),
            _ => None,
        }
    }

    fn code_point(&mut self, digits: usize, radix: u32) -> Option<char> {
        let code = (0..digits).try_fold(0, |code, _| Some(code * radix + self.next_char()?.to_digit(radix)?))?;
        char::from_u32(code)
    }
}

fn is_word(next: char) -> bool {
    next.is_alphanumeric() || next == '_'
}

fn never_closed(span: Range<usize>) -> Box<SyntaxError> {
    SyntaxError::new(span, "this quote is never closed")
}

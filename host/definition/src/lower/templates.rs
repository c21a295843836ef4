//! Values that may hold expressions.

use sprag_types::{Json, Time, View, units::parse_duration};

use super::{Lowering, fields::Fields};
use crate::{
    Template, Use,
    document::{Node, Places, Quotes, Value},
    draft::Mention,
};

/// What a value must come to. As much of that as is certain is checked now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    Anything,
    Condition,
    List,
    Duration,
    Time,
    /// A string that is not empty.
    Name,
    Text,
    /// What compares as text, or `null`.
    Key,
    /// At least one name.
    People,
    /// Any number of names.
    Others,
}

impl Expect {
    fn describe(self) -> &'static str {
        match self {
            Self::Anything => "a value",
            Self::Condition => "`true` or `false`",
            Self::List => "a list",
            Self::Duration => "a duration with a unit, such as `30s`",
            Self::Time => "a time, such as `2027-03-28T09:30:00Z`",
            Self::Name | Self::Text => "a string",
            Self::Key => "a string or a number",
            Self::People | Self::Others => "a name or a list of names",
        }
    }

    fn allows(self, node: &Node) -> bool {
        match (self, &node.value) {
            (Self::Anything, _) | (_, Value::Invalid) => true,
            (Self::Condition | Self::List, Value::Text(text, _)) => is_one_expression(text),
            (_, Value::Text(..)) | (Self::List | Self::People | Self::Others, Value::List(_)) => true,
            (_, Value::Scalar(value)) => matches!(
                (self, value.view()),
                (Self::Condition, View::Bool(_))
                    | (Self::Key, View::Number(_))
                    | (Self::Key | Self::Text | Self::Others, View::Null)
            ),
            _ => false,
        }
    }
}

/// Whether a string has its expression's value, where any other is text.
fn is_one_expression(text: &str) -> bool {
    // A second `${` begins another expression, unless it is quoted inside the first.
    let second = text.match_indices("${").nth(1).filter(|_| !text.contains(['"', '\'']));
    text.starts_with("${") && text.ends_with('}') && second.is_none()
}

fn is_yes_or_no(text: &str) -> bool {
    ["yes", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

impl Lowering<'_> {
    /// The value of `key`, or `null` without one.
    pub(super) fn optional(&mut self, fields: &Fields, key: &str, expect: Expect) -> Template {
        fields.get(key).map(|node| self.expect(node, key, expect)).unwrap_or_default()
    }

    pub(super) fn needed(&mut self, fields: &Fields, key: &str, expect: Expect) -> Template {
        self.required(fields, key);
        self.optional(fields, key, expect)
    }

    pub(super) fn expect(&mut self, node: &Node, key: &str, expect: Expect) -> Template {
        let template = self.template(node);
        // Text with a syntax error has been reported, and stands as `null`.
        let is_broken = node.as_text().is_some() && template.as_literal().is_some_and(Json::is_null);
        if !is_broken {
            self.check_value(node, key, expect);
        }
        template
    }

    fn check_value(&mut self, node: &Node, key: &str, expect: Expect) {
        if !expect.allows(node) {
            let message = format!("`{key}` must be {}, not {}", expect.describe(), node.kind());
            let help = node.as_text().map(|text| match text.contains("${") {
                true => "text or a line break outside one `${…}` makes the whole a string: put it all inside".into(),
                false if expect == Expect::Condition && is_yes_or_no(text) => "no other word is a boolean".into(),
                false => format!("an expression is written \"${{{}}}\"", text.trim()),
            });
            return self.report.error(&node.span, message).maybe_help(help);
        }
        let flaw = match (expect, node.as_text().filter(|_| node.is_data), node.as_list()) {
            (Expect::Duration, Some(text), _) => parse_duration(text).err(),
            (Expect::Time, Some(text), _) => text.parse::<Time>().err(),
            (Expect::Name | Expect::People, Some(""), _) | (Expect::People, _, Some([])) => {
                Some(format!("`{key}` cannot be empty"))
            }
            (Expect::People | Expect::Others, _, Some(people)) => {
                for person in people.iter().filter(|person| person.as_text().is_none()) {
                    self.mismatch(person, "a user or group", "a string");
                }
                None
            }
            _ => None,
        };
        if let Some(message) = flaw {
            self.report.error(&node.span, message);
        }
    }

    pub(super) fn template(&mut self, node: &Node) -> Template {
        match &node.value {
            _ if node.is_data => Template::literal(node.to_json()),
            Value::Text(text, quotes) => self.string(node, text, *quotes),
            Value::List(items) => Template::array(items.iter().map(|item| self.template(item)).collect()),
            Value::Map(members) => {
                let mut lowered = Vec::new();
                for (key, member) in members.iter() {
                    if key.contains("${") {
                        let help = "put the whole expression in quotes; to compute keys, build the map inside one";
                        self.report.error(&member.key, "a key cannot be an expression").help(help);
                    }
                    lowered.push((key.clone(), self.template(&member.node)));
                }
                Template::object(lowered)
            }
            Value::Scalar(_) | Value::Invalid => Template::default(),
        }
    }

    fn string(&mut self, node: &Node, text: &str, quotes: Quotes) -> Template {
        let places = Places::new(text, quotes, self.text, &node.span);
        let template = Template::parse(text).unwrap_or_else(|errors| {
            for error in errors {
                self.report.error(&places.in_file(&error.span), error.message).maybe_help(error.help);
            }
            Template::default()
        });
        for used in template.uses() {
            let span = places.in_file(&used.span);
            match used.field {
                Some(secret) if used.name == Use::SECRET => self.use_secret(&secret, &span),
                field => self.names.reads.push(Mention { name: used.name, field, span, region: self.region }),
            }
        }
        template
    }
}

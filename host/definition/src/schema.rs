//! JSON Schemas, for inputs, forms and the signatures of activities.

mod exact;
mod instance;
mod nesting;

use std::{cell::Cell, fmt, sync::Arc};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Kind};
use sprag_types::{Fault, Json, View};

use self::instance::{Instance, Shared};
use crate::expression::{excerpt, quote};

const MAX_VIOLATIONS: usize = 10;
/// The length of a message or a pointer, in characters.
const MAX_TEXT: usize = 300;
/// The library gathers every violation before it returns one, so of a larger value only the first is asked for.
const MAX_SURVEYED: usize = 16 << 10;
/// Even that one holds the violations of each branch of an `anyOf`. After this many, it is shown no more of the value.
const MAX_NESTED: usize = 1000;

/// A compiled JSON Schema. It is draft 2020-12 unless its `$schema` names another.
#[derive(Clone)]
pub struct Schema {
    source: Json,
    validator: Arc<Validator<Shared>>,
}

/// One way in which a value does not match a [`Schema`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The place in the value, as a JSON pointer.
    pub pointer: String,
    /// What is wrong there.
    pub message: String,
    /// Whether it is a missing or unknown key, or a list or map where none belongs, and so holds whatever the
    /// members' values turn out to be.
    pub about_shape: bool,
}

impl Schema {
    /// Checks and compiles a schema. A `$ref` is never fetched, from the network or from disk.
    pub fn compile(source: &Json) -> Result<Self, String> {
        let schema = serde_json::from_str(&source.text()).map_err(|error| error.to_string())?;
        nesting::check(&schema)?;
        let options = exact::keywords(jsonschema::options_for::<Shared>().offline(), source);
        let validator = options.build(&schema).map_err(|error| Violation::new(&error, source).to_string())?;
        Ok(Self { source: source.clone(), validator: Arc::new(validator) })
    }

    /// The schema as it was written.
    pub fn source(&self) -> &Json {
        &self.source
    }

    /// Up to ten ways in which a value does not match, or the first if the value is larger than 16 KiB.
    pub fn violations(&self, value: &Json) -> Vec<Violation> {
        self.violations_up_to(MAX_VIOLATIONS, value)
    }

    /// The same with another bound, for a caller that will discard some.
    pub(crate) fn violations_up_to(&self, most: usize, value: &Json) -> Vec<Violation> {
        if self.validator.is_valid(Instance::new(value, None)) {
            return Vec::new();
        }
        let allowance = Cell::new(MAX_NESTED);
        let errors: Vec<_> = if value.size() <= MAX_SURVEYED {
            self.validator.iter_errors(Instance::new(value, None)).take(most).collect()
        } else {
            self.validator.validate(Instance::new(value, Some(&allowance))).err().into_iter().collect()
        };
        if errors.is_empty() {
            // The value is invalid, even if the part of it that was shown is not.
            return vec![Violation { pointer: String::new(), message: "it is not valid".into(), about_shape: false }];
        }
        errors.iter().map(|error| Violation::new(error, value)).collect()
    }

    /// Refuses a value that does not match with the fault `invalid-data`, whose data lists the `pointer` and `message`
    /// of each violation. `what` names the value: "the input".
    pub fn check(&self, what: &str, value: &Json) -> Result<(), Fault> {
        let violations = self.violations(value);
        if violations.is_empty() {
            return Ok(());
        }
        let places: Vec<_> = violations.iter().map(Violation::to_string).collect();
        let data = violations.into_iter().map(|Violation { pointer, message, .. }| {
            Json::object([("pointer", pointer.into()), ("message", message.into())])
        });
        let message = format!("{what} does not match its schema: {}", places.join("; "));
        Err(Fault::invalid_data(message).with_data(Json::array(data)))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.source).finish()
    }
}

impl Violation {
    fn new(error: &ValidationError, root: &Json) -> Self {
        let pointer = error.instance_path().as_str();
        let value = find(root, pointer);
        let about_shape = match error.kind() {
            _ if is_conditional(error.evaluation_path().as_str()) => false,
            Kind::Required { .. } | Kind::AdditionalProperties { .. } => true,
            Kind::Type { .. } => matches!(value.map(Json::view), Some(View::Array(_) | View::Object(_))),
            _ => false,
        };
        let message = match error.kind() {
            Kind::PropertyNames { error } => error.masked_with("a key").to_string(),
            Kind::UnevaluatedItems { .. } => "the list has more items than are allowed".to_owned(),
            _ => error.masked_with(value.map_or_else(|| "the value".to_owned(), quote)).to_string(),
        };
        Self { pointer: excerpt(pointer, MAX_TEXT).into(), message: excerpt(&message, MAX_TEXT).into(), about_shape }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pointer.as_str() {
            "" => f.write_str(&self.message),
            pointer => write!(f, "{pointer}: {}", self.message),
        }
    }
}

/// Whether the keyword at this path applies only because of how an `if` came out.
fn is_conditional(path: &str) -> bool {
    let mut steps = path.split('/').zip(path.split('/').skip(1));
    steps.any(|(parent, step)| matches!(step, "then" | "else") && parent != "properties")
}

/// The part of `root` at a JSON pointer.
fn find<'a>(root: &'a Json, pointer: &str) -> Option<&'a Json> {
    pointer.split('/').skip(1).try_fold(root, |value, step| match value.as_array() {
        Some(items) => items.get(step.parse::<usize>().ok()?),
        None => value.get(&step.replace("~1", "/").replace("~0", "~")),
    })
}

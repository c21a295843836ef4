use proptest::test_runner::{Config, RngSeed};
use sprag_definition::{Scope, Template};
use sprag_types::{Fault, Json, Limits, Time};

/// A scope whose names are the members of a map.
pub struct Variables(pub Json);

impl Scope for Variables {
    fn get(&self, name: &str) -> Option<Json> {
        assert_ne!(name, "now");
        self.0.get(name).cloned()
    }

    fn now(&self) -> Time {
        "2027-03-27T09:30:15.250Z".parse().unwrap()
    }
}

pub fn json(text: &str) -> Json {
    text.parse().unwrap()
}

pub fn template(expression: &str) -> Template {
    Template::parse(&format!("${{{expression}}}")).unwrap_or_else(|errors| panic!("{expression}: {errors:?}"))
}

pub fn eval_with(expression: &str, variables: &str) -> Result<Json, Fault> {
    template(expression).eval(&Variables(json(variables)), &Limits::default())
}

/// Checks that each expression's value has exactly this text.
#[track_caller]
pub fn assert_values(variables: &str, cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        let found = eval_with(expression, variables).map(|value| value.to_string());
        assert_eq!(found.as_deref(), Ok(*expected), "{expression}");
    }
}

/// Checks that each expression raises the fault `name`, with these words in its message.
#[track_caller]
pub fn assert_faults(name: &str, variables: &str, cases: &[(&str, &str)]) {
    for (expression, words) in cases {
        let fault = eval_with(expression, variables).expect_err(expression);
        assert!(fault.name == name && fault.message.contains(words), "{expression}: {fault}");
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

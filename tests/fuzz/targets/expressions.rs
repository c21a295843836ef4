//! Templates, and the same text as one expression, over the input of the manual's examples.

#![no_main]

use std::sync::LazyLock;

use sprag_definition::{Scope, Template};
use sprag_types::{Json, Limits, Time};

static INPUT: LazyLock<Json> = LazyLock::new(|| {
    let manual = include_str!("../../../docs/expressions.md");
    manual.split_once("```json").unwrap().1.split_once("```").unwrap().0.parse().unwrap()
});

/// It gives only what the template says that it uses, since `check` goes by that.
struct Variables<'a>(&'a Template);

impl Scope for Variables<'_> {
    fn get(&self, name: &str) -> Option<Json> {
        assert!(self.0.uses().iter().any(|used| used.name == name), "`{name}` is not among its uses");
        if name == "due" { Some("2027-04-01T12:00:00.000Z".into()) } else { Some(INPUT.clone()) }
    }

    fn now(&self) -> Time {
        Time::from_millis(1_806_139_815_250)
    }
}

fn try_template(text: &str) {
    let template = match Template::parse(text) {
        Ok(template) => template,
        Err(errors) => return assert!(!errors.is_empty() && errors.into_iter().all(|it| text.get(it.span).is_some())),
    };
    assert!(template.uses().into_iter().all(|used| text.get(used.span).is_some()));

    // Small limits make whatever escapes them stand out.
    let limits = Limits { expression_iterations: 5000, expression_size: 1 << 18, ..Limits::default() };
    match template.eval(&Variables(&template), &limits) {
        Ok(value) => {
            let read = Json::parse(&value.text()).unwrap();
            assert_eq!((value.size(), value.depth(), &value), (value.text().len(), read.depth(), &read));
        }
        Err(fault) => assert!(fault.name == "expression" || fault.name == "limit", "{fault}"),
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    try_template(text);
    try_template(&format!("${{{text}}}"));
});

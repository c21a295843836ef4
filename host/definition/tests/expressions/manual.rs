use sprag_definition::Template;
use sprag_types::{Json, Limits};

use crate::support::{Variables, json};

const PAGE: &str = include_str!("../../../../docs/expressions.md");

fn block(language: &str) -> &str {
    PAGE.split_once(&format!("```{language}")).unwrap().1.split_once("```").unwrap().0.trim()
}

fn scope() -> Variables {
    Variables(Json::object([("input", json(block("json"))), ("due", "2027-04-01T12:00:00.000Z".into())]))
}

#[test]
fn every_example_has_its_result() {
    let (mut kind, mut examples) = ("", 0);
    for line in PAGE.lines().filter(|line| !line.starts_with("|-")) {
        let cells: Vec<_> = line.trim_end_matches(" |").rsplit(" | ").map(|cell| cell.trim_matches('`')).collect();
        match cells[..] {
            ["Result", heading, ..] => kind = heading,
            [result, example, ..] if !kind.is_empty() => {
                let example = example.replace("\\|", "|");
                let text = if kind == "Template" { example } else { format!("${{{example}}}") };
                let template = Template::parse(&text).unwrap_or_else(|errors| panic!("{text}: {errors:?}"));
                let found = template.eval(&scope(), &Limits::default()).map(|value| value.to_string());
                assert_eq!(found.as_deref(), Ok(result), "{text}");
                examples += 1;
            }
            _ => kind = "",
        }
    }
    assert_eq!(examples, PAGE.lines().filter(|line| line.ends_with("` |")).count());
}

#[test]
fn the_fault_is_worded_as_shown() {
    let fault = Template::parse("${input.cuont + 1}").unwrap().eval(&scope(), &Limits::default()).unwrap_err();
    assert_eq!((fault.name.as_str(), fault.message.as_str()), ("expression", block("text")));
}

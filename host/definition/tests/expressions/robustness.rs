use proptest::{prelude::*, sample::select};
use sprag_definition::Template;
use sprag_types::{Json, Limits};

use crate::support::*;

/// Half of what a thread has by default, which leaves the rest to the caller.
fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn nesting_is_refused_before_the_stack_runs_out() {
    on_a_small_stack(|| {
        let pattern = format!("{}a{}", "(".repeat(15), ")*".repeat(15));
        let deep = "[".repeat(99) + &"]".repeat(99);
        let core = format!("'a'.matches('{pattern}') && 'a'.matches(p) && [d, e].distinct() == [e] && toJson(d) != ''");
        let scope = Variables(json(&format!(r#"{{"l": [1], "p": "{pattern}", "d": {deep}, "e": {deep}}}"#)));
        for (open, close) in [
            ("(", ")"),
            ("[", "]"),
            ("{'a': ", "}"),
            ("!", ""),
            ("string(", ")"),
            ("max(true, true, ", ")"),
            ("l[?", "]"),
            ("l.map(x, ", ")"),
            ("l.sortBy(x, ", ").size()"),
            ("l.transformMap(k, v, ", ")"),
            ("l.all(x, ", ") == true && true || false ? true : false"),
            ("cel.bind(x, 1, ", ")"),
            ("true ? ", " : 1"),
        ] {
            let parse = |depth| Template::parse(&format!("${{{}{core}{}}}", open.repeat(depth), close.repeat(depth)));
            let deepest = (0..100).rev().find_map(|depth| parse(depth).ok().map(|template| (depth, template)));
            let (depth, template) = deepest.unwrap();
            assert!((55..64).contains(&depth), "{open}: {depth}");
            assert!(template.eval(&scope, &Limits::default()).is_ok() || open == "l[?", "{open}");
            assert!(parse(10_000).unwrap_err()[0].message.contains("nests more than 64"), "{open}");
        }
    });
}

#[test]
fn a_long_run_is_not_nesting() {
    on_a_small_stack(|| {
        let long = |first: &str, each: &str, last: &str| format!("{first}{}{last}", each.repeat(20_000));
        assert_values(
            "{}",
            &[
                (&long("0", " + 1", ""), "20000"),
                (&long("true", " && true", ""), "true"),
                (&long("nothing", ".?a", ""), "null"),
                (&long("1", ".abs()", ""), "1"),
                (&long("", "false ? 0 : ", "1"), "1"),
            ],
        );
    });
}

/// Whatever the text, there is an answer: errors that lie within it, a known fault, or JSON.
fn survives(text: &str) {
    let variables =
        r#"{"l": [2, 1.50, 2], "m": {"a": {"b": null}}, "tiny": 1e-999999999, "z": 0e99999999999999999999}"#;
    let limits = Limits { expression_iterations: 5000, expression_size: 1 << 18, ..Limits::default() };
    match Template::parse(text).map(|template| template.eval(&Variables(json(variables)), &limits)) {
        Err(errors) => assert!(!errors.is_empty() && errors.iter().all(|error| text.get(error.span.clone()).is_some())),
        Ok(Err(fault)) => assert!(fault.name == "expression" || fault.name == "limit", "{fault}"),
        Ok(Ok(value)) => assert_eq!(Json::parse(&value.to_string()).unwrap(), value),
    }
}

const VALUES: &str = "0 1 -1 2 100 0.5 -2.75 9223372036854775807 -9223372036854775808 1e299 1e-300 tiny z null true '' 'a' \
    'é😀' '%9999Y%' '%Y%::::z%f' '(a)?' '1h' '-6999years' 'Europe/Berlin' '+25:59' l m [] {} [[1,2]] ['b','a'] [now,now] \
    now duration('1ns') duration('-6999years') timestamp('9999-12-30T22:00:00Z') timestamp('-009999-01-02T01:59:59Z')";
const OPERATORS: &str = "+ - * / % == != < >= in && ||";

fn words(text: &'static str) -> Vec<&'static str> {
    text.split_whitespace().collect()
}

/// Every name that is called on the reference page.
fn functions() -> Vec<&'static str> {
    let calls = include_str!("../../../../docs/expressions.md").split('(');
    let mut names: Vec<_> =
        calls.filter_map(|before| before.rsplit(|c: char| !c.is_ascii_alphabetic()).next()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

#[test]
fn every_function_and_operator_survives_every_pair_of_values() {
    let is_function =
        |name: &&str| (1..4).any(|n| Template::parse(&format!("${{{name}({})}}", "l,".repeat(n))).is_ok());
    let functions: Vec<_> = functions().into_iter().filter(is_function).collect();
    for a in words(VALUES) {
        functions.iter().for_each(|name| survives(&format!("${{{name}({a})}}")));
        for b in words(VALUES) {
            words(OPERATORS).iter().for_each(|operator| survives(&format!("${{{a} {operator} {b}}}")));
            functions.iter().for_each(|name| survives(&format!("${{{name}({a}, {b})}}")));
        }
    }
}

fn expression() -> impl Strategy<Value = String> {
    select(words(VALUES)).prop_map(String::from).prop_recursive(3, 12, 3, |inner| {
        let macros = words("all exists exists_one filter find map sortBy groupBy");
        prop_oneof![
            (inner.clone(), select(words(OPERATORS)), inner.clone()).prop_map(|(a, op, b)| format!("({a} {op} {b})")),
            (select(functions()), prop::collection::vec(inner.clone(), 1..4))
                .prop_map(|(name, arguments)| format!("{name}({})", arguments.join(", "))),
            (inner.clone(), select(macros), inner.clone()).prop_map(|(a, name, b)| format!("{a}.{name}(z, {b})")),
            (inner.clone(), inner).prop_map(|(a, b)| format!("[-{a}, {{{a}: {b}}}, {a}[?{b}]]")),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_expression_survives(expression in expression()) {
        survives(&format!("${{{expression}}}"));
    }

    #[test]
    fn any_text_survives(
        pieces in prop::collection::vec(
            select(words(r#"${ ${ } } $ { ( ) [ ] . , ? : - ! ' " ''' ` \ \u \x r é 😀 0 0x 1e 9 // l has map type == cel.bind"#)),
            0..12,
        )
    ) {
        survives(&format!("${{{}}}", pieces.concat()));
    }
}

//! YAML and JSON as people write and save them.

use sprag_definition::{Source, compile, outline};
use sprag_types::Limits;

use crate::support::{accepts, catalog, compile_file, order, refuses, rendered};

fn constant(yaml: &str) -> String {
    accepts(&format!("steps: []\nconstants:\n  c: {yaml}")).constants["c"].to_string()
}

#[test]
fn numbers_keep_their_digits() {
    for number in ["19.990", "0.1", "-0.5", "1e3", "123456789012345678901234567890", "-9223372036854775808", "0"] {
        assert_eq!(constant(number), number);
    }
    assert_eq!(constant("[+5, .5, 5., 0x1F, 0o17, '7', !!str 7]"), r#"[5,0.5,5,31,15,"7","7"]"#);
    assert_eq!(
        constant("[1.2.3, 2027-01-02, 12:30, 5m, 1e, ., +]"),
        r#"["1.2.3","2027-01-02","12:30","5m","1e",".","+"]"#
    );
}

#[test]
fn a_number_that_yaml_versions_read_differently_is_refused() {
    refuses(
        "steps: []\nconstants: { a: →01234, b: →1_000, c: →.inf, d: '01234', e: { 007: x } }",
        &["could be a number or text", "could be a number or text", "not a number that JSON has"],
    );
}

#[test]
fn only_true_and_false_are_booleans() {
    assert_eq!(
        constant("[true, False, yes, no, on, off, y, ~, null]"),
        r#"[true,false,"yes","no","on","off","y",null,null]"#
    );
    refuses("history: →no\nsteps: []", &["`history` must be `true` or `false`, not a string"]);
    refuses("steps: [{ if: →Yes, end: 1 }]", &["no other word is a boolean"]);
}

#[test]
fn anchors_and_merge_keys_work() {
    let merged = constant("[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {x: 0, <<: [*a, *b]}, {'<<': 1}]");
    assert_eq!(merged, r#"[{"x":1,"y":1},{"y":2,"z":2},{"x":0,"y":1,"z":2},{"<<":1}]"#);
    assert_eq!(accepts("steps: [&s { call: math.add }, *s, { <<: *s, id: third }]").steps.len(), 4);
    refuses("steps: [&s { call: →math.ad }, *s, *s]", &["unknown activity"]);
    refuses("steps: []\nconstants: { a: { <<: →3 } }", &["merges maps"]);
    refuses("steps: &s [{ scope: →*s }]", &["inside the value that it names"]);
}

#[test]
fn aliases_count_toward_the_limits() {
    let mut text = String::from("process: p\nconstants:\n  a0: &a0 [x, x]\n");
    for level in 1..40 {
        text += &format!("  a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert!(rendered(&compile_file("p.yaml", &text)).contains("aliases written out, this file is larger than 1 MiB"));

    let nest = |inner: &str| format!("{}{inner}{}", "[".repeat(40), "]".repeat(40));
    let text = format!("process: p\nconstants:\n  a: &a {}\n  b: {}", nest("1"), nest("*a"));
    assert!(rendered(&compile_file("p.yaml", &text)).contains("more than 64 levels"));
}

#[test]
fn size_and_depth_are_limited_exactly() {
    let errors = |text: &str, limits: Limits| {
        rendered(&compile(&[Source { path: "p.yaml".into(), text: text.into() }], &catalog(), &limits))
    };
    let text = "process: p\noutput: [[1]]";
    let sized = |definition_size| errors(text, Limits { definition_size, ..Limits::default() });
    assert_eq!(sized(text.len()), "");
    assert!(sized(text.len() - 1).contains("limits.definition-size"));
    let deep = |definition_depth| errors(text, Limits { definition_depth, ..Limits::default() });
    assert_eq!(deep(3), "");
    assert!(deep(2).contains("limits.definition-depth"));

    for opener in ["[", "{a: ", "- "] {
        let text = format!("process: p\noutput:\n {}", opener.repeat(100_000));
        assert!(errors(&text, Limits { definition_depth: usize::MAX, ..Limits::default() }).contains("120 levels"));
    }
}

#[test]
fn what_is_given_twice_is_refused() {
    refuses("steps: []\n→steps: []", &["`steps` is given twice"]);
    refuses("process: p\nsteps: []\n---\n→process: q\nsteps: []", &["a second document"]);
    refuses("steps: []\n===\nprocess: →p\nsteps: []", &["a second process is named `p`; the first is in p.yaml"]);
    accepts("---\nprocess: p\nsteps: []\n---\n");
}

#[test]
fn a_file_must_hold_a_map() {
    refuses("→# no process", &["this file is empty"]);
    refuses("→- process: p", &["a process must be a map"]);
}

#[test]
fn a_byte_order_mark_and_line_endings_change_nothing() {
    let broken = order().replace("${total > ", "${totl > ");
    let saved = |text: &str| [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.replace('\n', "\r")];
    let plan = |text: &str| {
        let process = compile_file("p.yaml", text).plans.unwrap().processes["order"].clone();
        (outline(&process).to_string(), process.steps.iter().map(|step| step.surroundings).collect::<Vec<_>>())
    };
    for (good, bad) in saved(order()).iter().zip(saved(&broken)) {
        assert_eq!(plan(good), plan(order()));
        assert_eq!(compile_file("p.yaml", &bad).diagnostics, compile_file("p.yaml", &broken).diagnostics);
    }
    let first_line = &compile_file("p.yaml", "\u{feff}proces: p\nsteps: []").diagnostics[0];
    assert_eq!((first_line.column, first_line.excerpt.as_str()), (1, "proces: p"));
}

#[test]
fn json_may_be_indented_with_tabs() {
    let json = "\u{feff}{\r\n\t\"process\":\t\"p\",\r\n\t\"constants\": {\r\n\t\t\"c\":[1.50,\"\\ud83d\\ude00\\/\"]\r\n\t},\r\n\t\"steps\":[]\r\n}";
    let plans = compile_file("p.json", json).plans.unwrap();
    assert_eq!(plans.processes["p"].constants["c"].to_string(), "[1.50,\"😀/\"]");
}

#[test]
fn a_slip_in_json_is_not_taken_for_yaml() {
    let found = &compile_file("p.json", "{\"process\": \"p\",\n \"output\": tru}").diagnostics[0];
    assert_eq!((found.line, found.message.as_str()), (2, "this is not valid JSON: expected ident"));
}

#[test]
fn an_expression_that_yaml_misreads_gets_a_hint() {
    for step in [
        "{ set: { a: →${input.a} } }",
        "set: { a: \"${input.b}\", b: →${input.a} }",
        "end: [→${input.a}]",
        "end: →${input.a ? 1 : 2}",
        "end: { a: Dear →${input.a} }",
    ] {
        refuses(&format!("steps:\n  - {step}"), &["this expression needs quotes"]);
    }
    refuses("steps:\n  - end:\n    - →${input.a ? 1 : 2}", &["a key cannot be an expression"]);
    refuses("steps:\n  - if: !done →x\n    end:", &["YAML reads `!done` as a tag"]);
}

#[test]
fn a_no_break_space_is_refused_where_it_looks_like_layout() {
    for text in [
        "output:\n→~~a: 1",
        "output:\n →~a: 1",
        "output: { a:→~1 }",
        "output: { a: 1,→~b: 2 }",
        "output: 12→~",
        "output: 12→\u{200b}",
        "output: a→~# note",
        "steps:\n  -→~end: 1",
        "description:→~a\noutput: 1",
        "description: a\n→~\noutput: 1",
    ] {
        refuses(&text.replace('~', "\u{a0}"), &["a no-break or invisible space"]);
    }
    assert_eq!(constant("[5\u{a0}km, '\u{a0}'] #\u{a0}"), "[\"5\u{a0}km\",\"\u{a0}\"]");
}

#[test]
fn curly_quotes_do_not_quote() {
    refuses("description: →“a”\noutput: [→‘b’, →„c“]", &["these quotes are curly"; 3]);
    assert_eq!(constant("[say “hi”, '“hi”', Ada’s]"), r#"["say “hi”","“hi”","Ada’s"]"#);
}

#[test]
fn a_key_without_a_colon_is_a_slip() {
    refuses("output: { →a:1 }", &["`a:1` is read as a key"]);
    refuses("output: { price: 1,→5, count: 2 }", &["`5` is read as a key"]);
    refuses("steps: [{ notify: { to: a, title: Dear Ada, →hello } }]", &["`hello` is read as a key"]);
    assert_eq!(constant(r#"{ a: , "b":1, c: }"#), r#"{"a":null,"b":1,"c":null}"#);
}

#[test]
fn an_error_of_syntax_names_what_was_mistyped() {
    for (file, text, help) in [
        ("p.yaml", r#"output: "C:\Users""#, Some("begins an escape")),
        ("p.json", "{\n“process”: 1}", Some("curly quotes")),
        ("p.json", "{\"process\":\u{a0}1}", Some("no-break")),
        ("p.json", r#"{"process": "C:\\Users\n",}"#, None),
    ] {
        let found = compile_file(file, text).diagnostics.remove(0).help;
        assert!(help.map_or(found.is_none(), |help| found.iter().any(|it| it.contains(help))), "{text}: {found:?}");
    }
}

#[test]
fn a_file_that_cannot_be_read_does_not_make_its_callers_wrong() {
    refuses("steps: [{ run: q }, { run: →r }]\n===\nsteps: →[", &["unknown process `r`", "not valid YAML"]);
}

use sprag_definition::Template;
use sprag_types::Limits;

use crate::support::*;

#[test]
fn iterations_are_counted_across_macros() {
    let limits = Limits { expression_iterations: 12, ..Limits::default() };
    let eval = |expression| template(expression).eval(&Variables(json(r#"{"l": [1, 2, 3]}"#)), &limits);
    assert!(eval("l.map(a, l.map(b, null))").is_ok());
    for expression in ["[1, 2, 3, 4].map(a, l.map(b, null))", "l.all(a, l.all(b, l.all(c, true))) || true"] {
        let fault = eval(expression).unwrap_err();
        assert!(fault.name == "limit" && fault.message.contains("12 iterations (limits.expression-iterations)"));
    }
}

#[test]
fn reading_a_large_value_in_a_loop_counts_as_iterating() {
    let scope = Variables(json(&format!(r#"{{"text": "{}", "l": {:?}}}"#, "a".repeat(100_000), [1; 5000])));
    let limits = Limits { expression_iterations: 2000, ..Limits::default() };
    for body in ["text.contains('b')", "2 in l", "l.sum() == 0", "text < text", "l != l", "'b'.matches('a' + '')"] {
        let fault = template(&format!("range(100).exists(n, {body})")).eval(&scope, &limits).unwrap_err();
        assert!(fault.message.contains("limits.expression-iterations"), "{body}: {fault}");
    }
}

#[test]
fn vast_values_are_refused_before_they_are_made() {
    let doubled = |pair: &str| format!("['0123456789']{}", format!(".map(x, {pair})").repeat(60));
    let (shared, joined, keyed) = (doubled("[x, x]"), doubled("x + x"), doubled("{'a': x, 'b': x}"));
    let expressions = [
        "range(9223372036854775807)",
        "range(-9223372036854775808, 9223372036854775807)",
        "'ab'.repeat(9223372036854775807)",
        "''.padEnd(999999999999)",
        "'a'.repeat(100000).replace('a', 'b'.repeat(100000))",
        "'a'.repeat(100000).replaceMatches('a+', '$0'.repeat(100000))",
        "range(100000).join('b'.repeat(100000))",
        "cel.bind(s, 'a'.repeat(1000000), range(1000).map(n, s)).size()",
        &shared,
        &joined,
        &keyed,
    ];
    assert_faults("limit", "{}", &expressions.map(|expression| (expression, "(limits.expression-size)")));
    assert_values("{}", &[("''.repeat(9223372036854775807)", r#""""#)]);
}

#[test]
fn results_are_values_like_any_other() {
    let deep = format!("[1]{}.size()", ".map(x, [x])".repeat(5000));
    let cases = [
        ("'a'.repeat(9000000)", "limits.value-size"),
        (&deep, "limits.value-depth"),
        ("fromJson('['.repeat(110) + ']'.repeat(110)).size()", "limits.value-depth"),
        ("fromJson('['.repeat(100000))", "limits.value-depth"),
    ];
    assert_faults("limit", "{}", &cases);
}

#[test]
fn the_expressions_of_a_template_share_an_allowance() {
    let limits = Limits { expression_size: 10_000, ..Limits::default() };
    let scope = Variables(json(&format!(r#"{{"s": "{}"}}"#, "a".repeat(4000))));
    assert!(template("s + s").eval(&scope, &limits).is_ok());
    for template in [Template::array(vec![template("s + s"); 2]), Template::parse("${s}${s}${s}").unwrap()] {
        assert!(template.eval(&scope, &limits).unwrap_err().message.contains("limits.expression-size"));
    }
}

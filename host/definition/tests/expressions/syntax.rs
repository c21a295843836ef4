use sprag_definition::Template;

#[test]
fn uses_are_the_free_names_with_their_places() {
    let text = "é ${a.b + c['d'].e} ${items.map(x, x.y + z.size()) + [x, now, steps.?ok]} ${type(t[0]) == string}";
    let uses = Template::array(vec![Template::parse(text).unwrap()]).uses();
    assert!(uses.iter().all(|found| found.name == text[found.span.clone()]));
    let names: Vec<_> = uses.iter().map(|found| (found.name.as_str(), found.field.as_deref())).collect();
    let plain = |name| (name, None);
    let expected = [
        ("a", Some("b")),
        ("c", Some("d")),
        plain("items"),
        plain("z"),
        plain("x"),
        plain("now"),
        ("steps", Some("ok")),
        plain("t"),
    ];
    assert_eq!(names, expected);
}

#[test]
fn errors_point_at_the_mistake() {
    for (text, place, words) in [
        ("é ${a", "${", "never closed"),
        ("${}", "}", "expected a value"),
        ("${a +}", "}", "expected a value, but found the end"),
        ("${a b}", "b", "expected an operator"),
        ("${a and b}", "and", "write `&&`"),
        ("${a = 1}", "=", "compare with `==`"),
        ("${'abc}", "'", "never closed"),
        (r"${'\d'}", r"\d", "raw string"),
        ("${[1 2]}", "2", "`,` or `]`"),
        ("${now + 5m}", "5m", "not a number"),
        ("${1e-999999999}", "1e-999999999", "too small"),
        ("${'é' + sise(a)}", "sise", "did you mean `size`?"),
        ("${a.length()}", "length", "did you mean `size`?"),
        ("${a.fitler(x, x)}", "fitler", "did you mean `filter`?"),
        ("${filter(a, x, x)}", "filter", "it follows a list"),
        ("${size()}", "size()", "`size` takes 1 argument, not 0"),
        ("${a.trim(1)}", "trim(1)", "`.trim` takes no arguments, not 1"),
        ("${a.replace('x')}", "replace('x')", "takes 2 to 3 arguments, not 1"),
        ("${a.map(x.y)}", "x", "the name of a variable"),
        ("${a.filter(x, 1, 2)}", "filter(x, 1, 2)", "a variable and an expression"),
        ("${has(a)}", "has(a)", "takes a field"),
        ("${a.matches('[')}", "matches('[')", "not a regular expression"),
        ("${duration('5')}", "duration('5')", "a number and a unit"),
        ("${timestamp('2027-03-28')}", "timestamp('2027-03-28')", "name a zone"),
        ("${{'a': 1, 'a': 2}}", "{'a': 1, 'a': 2}", "given twice"),
    ] {
        let errors = Template::parse(text).expect_err(text);
        let said = format!("{} {}", errors[0].message, errors[0].help.as_deref().unwrap_or_default());
        assert!(errors.len() == 1 && said.contains(words), "{text}: {errors:?}");
        assert_eq!(&text[errors[0].span.clone()], place, "{text}");
    }
}

#[test]
fn each_expression_of_a_string_is_checked() {
    let errors = Template::parse("${1 +} ${fine} ${nope()} ${'").unwrap_err();
    assert_eq!(errors.iter().map(|error| error.span.start).collect::<Vec<_>>(), [5, 17, 27]);
}

use std::time::Duration;

use sprag_definition::Template;
use sprag_types::{Json, Limits, Time, units};

use crate::support::*;

#[test]
fn templates_fold_when_nothing_is_computed() {
    let parse = |text| Template::parse(text).unwrap();
    assert_eq!(Template::default().as_literal(), Some(&Json::NULL));
    assert_eq!(parse("").as_literal(), Some(&"".into()));
    assert_eq!(parse("$5 {a} $${b}").as_literal(), Some(&"$5 {a} ${b}".into()));
    let plain = Template::object(vec![("a".into(), Template::array(vec![parse("x"), parse("${-1.50}")]))]);
    assert_eq!(plain.as_literal().unwrap().to_string(), r#"{"a":["x",-1.5]}"#);

    let mixed = Template::object(vec![("a".into(), Template::array(vec![parse("${x}"), parse(" ${x}${'}'}${y}")]))]);
    assert_eq!(mixed.as_literal(), None);
    let value = mixed.eval(&Variables(json(r#"{"x": 1}"#)), &Limits::default());
    assert_eq!(value, Ok(json(r#"{"a": [1, " 1}null"]}"#)));
}

#[test]
fn data_is_never_expanded() {
    assert_values(r#"{"x": "${1 + 1}"}"#, &[("x", r#""${1 + 1}""#), ("'${x}'", r#""${x}""#)]);
}

#[test]
fn variables_are_shared_and_not_read_through() {
    let items = Json::array((0..100_000).map(|id| Json::object([("id", Json::from(id))])));
    let big = json(&Json::object([("items", items)]).to_string());
    let scope = Variables(Json::object([("big", big.clone()), ("i", 99_999.into())]));
    let limits = Limits { expression_iterations: 0, expression_size: 0, ..Limits::default() };
    let eval = |expression| template(expression).eval(&scope, &limits).unwrap();
    assert_eq!(eval("big").identity(), big.identity());
    assert_eq!(eval("big.items[i]").identity(), big.get("items").unwrap().as_array().unwrap()[99_999].identity());
    assert_eq!(eval("size(big.items) + big.items.last().id"), 199_999.into());
}

#[test]
fn operators_group_as_in_cel() {
    assert_values(
        r#"{"a": 2, "list": [1], "type": "x"}"#,
        &[
            ("1 + 2 * 3 - 4 - 1", "2"),
            ("(1 + 2) * -a", "-6"),
            ("a -1", "1"),
            ("- -1", "1"),
            ("24 / 4 / a", "3"),
            ("true || false && false", "true"),
            ("(true || false) && false", "false"),
            ("!(a > 1) == false", "true"),
            ("a + 1 in [3]", "true"),
            ("a == 1 ? 'x' : a == 2 ? 'y' : 1 / 0", r#""y""#),
            ("a // two }\n + 1", "3"),
            ("{'a-b': [1,],}.`a-b`", "[1]"),
            ("math.greatest(1, math.abs(-5)) + size(lists.range(2))", "7"),
            ("type(size(list)) == int && string == type(type) && [1] == list && type(null) == null_type", "true"),
        ],
    );
}

#[test]
fn macro_variables_nest_and_shadow() {
    assert_values(
        r#"{"x": 10, "m": {"b": 1, "a": 2}}"#,
        &[
            ("[1, 2].map(x, [x].map(y, [3].map(x, x + y))).flatten(2) + [x]", "[4,5,10]"),
            ("[1].map(now, now)", "[1]"),
            ("m.map(k, k)", r#"["a","b"]"#),
            ("m.transformMap(k, v, v > 1, k)", r#"{"a":"a"}"#),
            ("[true, false].map(keep, keep, 1)", "[1]"),
            ("[0, 1].exists(n, 1 / n == 1)", "true"),
            ("[0, 1].all(n, 1 / n == 2)", "false"),
            ("[[].all(n, false), [].exists(n, true), [].sum(), [].sort()]", "[true,false,0,[]]"),
            ("x.orValue(1 / 0)", "10"),
            ("[has(nothing.a), has({'a': null}.a), has(m['a']), m[?nothing]]", "[false,true,true,null]"),
        ],
    );
}

#[test]
fn faults_say_what_was_wrong() {
    assert_faults(
        "expression",
        r#"{"order": {"id": 1, "lines": [{"sku": "a"}]}}"#,
        &[
            ("order.total", r#"in ${order.total}: `order` has no key "total": it has "id", "lines""#),
            ("order.lines[0].SKU", r#"`order.lines[0]` has no key "SKU": did you mean "sku"?"#),
            ("order.lines[1]", "`order.lines` has no index 1: its size is 1"),
            ("order.lines[0.5]", "a whole number, not the number 0.5"),
            ("order.lines.sku", r#"`order.lines` is a list, so it has no "sku""#),
            ("receipt.id", r#"`receipt` is null, so it has no "id""#),
            ("'n' + order.id", r#"cannot add the string "n" and the number 1: convert"#),
            ("order.id < '2'", r#"cannot compare the number 1 with the string "2""#),
            ("order.id ? 1 : 2", "must be true or false, not the number 1"),
            ("order.nope || false", "has no key"),
            ("[0, 1].all(n, 1 / n == 1)", "divide by zero"),
            ("order.id.trim()", "`trim` needs a string, not the number 1"),
            ("order.id.map(x, x)", "not a list or a map"),
            ("[1, 'a'].sort()", "cannot compare"),
            ("[].max()", "an empty list has no `max`"),
            ("{order.id: 1, '1': 2}", "given twice"),
            ("'a'.matches('(' + '')", "unclosed group"),
            ("fromJson('{')", "not valid JSON"),
            ("now.getHours('Mars')", "not a time zone"),
            ("now.formatTime('%')", "not a format"),
            ("now + duration('6000 years') + duration('6000 years')", "overflows"),
        ],
    );
}

#[test]
fn times_leave_as_strings_that_the_engine_reads() {
    let text = |expression| eval_with(expression, "{}").unwrap().as_str().unwrap().to_owned();
    assert_eq!(text("now + duration('36h')").parse::<Time>(), "2027-03-28T21:30:15.25Z".parse());
    assert_eq!(units::parse_duration(&text("duration('1 day') + '1ms'")), Ok(Duration::from_millis(86_400_001)));
    assert_eq!(units::parse_duration(&text("now - now")), Ok(Duration::ZERO));
    assert!(units::parse_duration(&text("duration('365 days') * 7000")).is_ok());
}

#[test]
fn times_survive_a_variable() {
    let stored = eval_with("{'at': now + duration('1h'), 'span': duration('90m'), 'late': now - (now + '1h')}", "{}");
    assert_values(
        &stored.unwrap().to_string(),
        &[
            ("[at > now, now < at, at == now + duration('1h'), now == 'soon']", "[true,true,true,false]"),
            ("[at - now, span * 2, -span, late, abs(late)]", r#"["1h","3h","-1h 30m","-1h","1h"]"#),
            ("at - span == now + late + '30m'", "true"),
            ("[at.getHours(), span.getMinutes(), now in [at, string(now)]]", "[10,90,true]"),
            ("max(now, at) == at", "true"),
            ("['2h', '10m', '1 day'].map(d, duration(d)).sort()", r#"["10m","2h","24h"]"#),
            ("[span, span].sum()", r#""3h""#),
            ("timestamp('2027-01-31', 'UTC').shift('1 month')", r#""2027-02-28T00:00:00.000Z""#),
            ("timestamp('1960-01-01t00:00:00.0019z')", r#""1960-01-01T00:00:00.001Z""#),
        ],
    );
}

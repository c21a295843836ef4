use proptest::prelude::*;

use crate::support::*;

#[test]
fn arithmetic_is_exact() {
    assert_values(
        r#"{"input": {"count": 1}, "big": 123456789012345678901234567890, "price": 1.50, "tiny": 1e-999999999}"#,
        &[
            ("0.1 + 0.2 == 0.3", "true"),
            ("1.1 + 1.3 == 2.4", "true"),
            ("19.99 * 3", "59.97"),
            ("input.count + 1", "2"),
            ("[price, price * 4, price * 1e3, price - price, -0.0, .5, 007, 1u]", "[1.50,6,1500,0,0,0.5,7,1]"),
            (
                "[big, big + 0 == 1 || big > 1e29, big / 1e20]",
                "[123456789012345678901234567890,true,1234567890.1234567890123456789]",
            ),
            ("0.12345678901234567890123456789012345678901", "0.12345678901234567890123456789012345678901"),
            ("[-9223372036854775808, 9223372036854775806.5 + 0.5]", "[-9223372036854775808,9223372036854775807]"),
            ("[-9223372036854775808 % -1, 5.5 % 2, -5.5 % 2]", "[0,1.5,-1.5]"),
            ("[1e-30 * 1.5, 1e-7 * 1]", "[1.5e-30,0.0000001]"),
            ("-1 / 3", "-0.3333333333333333333333333333333333"),
            ("1.0000000000000000000000000000000005 / 1", "1"),
            ("3.0000000000000000000000000000000015000000001 / -3", "-1.000000000000000000000000000000001"),
            ("[round(-2.5), round(0.004, 2), ceil(0.001), floor(-0.001), int(-0.5), round(4, -5)]", "[-3,0,1,-1,0,0]"),
            ("[fixed(0, 2), fixed(-0.001, 2), fixed(999.995, 2), fixed(2.5, 0)]", r#"["0.00","0.00","1000.00","3"]"#),
            ("[[5, 6][2 / 2], {1.0: 'a'}[1], [price, 1.5, 15e-1].distinct()]", r#"[6,"a",[1.50]]"#),
            ("[tiny, tiny == 0, tiny == 0.5, [tiny, 0].distinct().size()]", "[1e-999999999,false,false,2]"),
        ],
    );
}

#[test]
fn what_cannot_be_exact_is_a_fault() {
    assert_faults(
        "expression",
        r#"{"big": 123456789012345678901234567890, "tiny": 1e-999999999}"#,
        &[
            ("9223372036854775807 + 1", "overflows"),
            ("9223372036854775807 + 0.5", "overflows"),
            ("-9223372036854775808 / -1", "overflows"),
            ("abs(-9223372036854775808)", "overflows"),
            ("4294967296 * 4294967296", "overflows"),
            ("big + 1", "overflows"),
            ("int(big)", "overflows"),
            ("1 / 0", "divide by zero"),
            ("1.5 % 0.0", "divide by zero"),
            ("tiny + 1", "too small"),
            ("round(tiny)", "too small"),
            ("number('1e999999999')", "too large"),
            ("number('NaN')", "not a number"),
            ("number('1,5')", "not a number"),
            ("1e-200 * 1e-200", "nearer to zero"),
            ("round(1.5, 999999999)", "the most is 100"),
        ],
    );
}

#[test]
fn compounding_keeps_a_hundred_digits() {
    let grown = eval_with(&format!("1{}", " * 1.005".repeat(360)), "{}").unwrap().to_string();
    assert!(grown.starts_with("6.02257521226321") && grown.len() <= 101, "{grown}");
}

/// The model: an integer count of a power of ten, written without trailing zeros.
fn written(units: i128, scale: u32) -> String {
    let (whole, fraction) = (units.abs() / 10i128.pow(scale), units.abs() % 10i128.pow(scale));
    let text = format!("{}{whole}.{fraction:0width$}", if units < 0 { "-" } else { "" }, width = scale as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn in_range(units: i128, scale: u32) -> Option<String> {
    let one = 10i128.pow(scale);
    (i128::from(i64::MIN) * one..=i128::from(i64::MAX) * one).contains(&units).then(|| written(units, scale))
}

fn operand() -> impl Strategy<Value = (i128, u32)> {
    let units =
        prop_oneof![-200..200i64, any::<i32>().prop_map(i64::from), any::<i64>(), Just(i64::MIN), Just(i64::MAX)];
    (units.prop_map(i128::from), prop_oneof![Just(0), 0..5u32])
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn arithmetic_agrees_with_scaled_integers((a, a_scale) in operand(), (b, b_scale) in operand()) {
        let (left, right) = (written(a, a_scale), written(b, b_scale));
        let (x, y) = (a * 10i128.pow(4 - a_scale), b * 10i128.pow(4 - b_scale));
        let variables = format!(r#"{{"a": {left}, "b": {right}}}"#);
        let eval = |expression: &str| eval_with(expression, &variables).ok().map(|value| value.to_string());
        for (operator, expected) in [
            ("+", in_range(x + y, 4)),
            ("-", in_range(x - y, 4)),
            ("*", in_range(a * b, a_scale + b_scale)),
            ("%", x.checked_rem(y).map(|rest| written(rest, 4))),
            ("<", Some((x < y).to_string())),
            ("==", Some((x == y).to_string())),
        ] {
            prop_assert_eq!(&eval(&format!("a {operator} b")), &expected, "{}", operator);
            prop_assert_eq!(&eval(&format!("{left} {operator} {right}")), &expected, "{}", operator);
        }
        let floored = (y != 0).then(|| (x * y.signum() * 1_000_000).div_euclid(y.abs()));
        prop_assert_eq!(eval("floor(a / b, 6)"), floored.and_then(|units| in_range(units, 6)));
        prop_assert_eq!(eval("round(a, 1)"), in_range((x + 500 * x.signum()) / 1000, 1));
    }
}

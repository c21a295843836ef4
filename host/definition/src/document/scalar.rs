//! What an unquoted word means: YAML 1.2's rules, except that a number on which YAML's versions differ is refused.

use sprag_types::Json;

/// The value of an unquoted word, or `None` if it is text.
pub(super) fn resolve(word: &str) -> Result<Option<Json>, String> {
    Ok(Some(match word {
        "" | "~" | "null" | "Null" | "NULL" => Json::NULL,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => return number(word),
    }))
}

fn number(word: &str) -> Result<Option<Json>, String> {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return Ok(None);
    }
    if unsigned.eq_ignore_ascii_case(".inf") || unsigned.eq_ignore_ascii_case(".nan") {
        return Err(format!("`{word}` is not a number that JSON has"));
    }
    let is_grouped = unsigned.contains('_') && unsigned.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit());
    let digits = decimal(unsigned).or_else(|| in_another_base(unsigned));
    if is_grouped || digits.as_deref().is_some_and(has_leading_zero) {
        return Err(format!("`{word}` could be a number or text"));
    }
    let sign = if word.starts_with('-') { "-" } else { "" };
    let parse = |digits| Json::parse(&format!("{sign}{digits}")).map_err(|_| format!("`{word}` is out of range"));
    digits.map(parse).transpose()
}

/// The number as JSON writes it, which has a digit on each side of the point.
fn decimal(word: &str) -> Option<String> {
    let (mantissa, exponent) = word.split_at(word.find(['e', 'E']).unwrap_or(word.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let power = exponent.get(1..).map_or("0", |power| power.strip_prefix(['-', '+']).unwrap_or(power));
    let all_digits = [whole, fraction, power].iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit()));
    if !all_digits || power.is_empty() || whole.len() + fraction.len() == 0 {
        return None;
    }
    let whole = if whole.is_empty() { "0" } else { whole };
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{whole}{point}{fraction}{exponent}"))
}

/// One too long to be meant as a number, such as a hash, stays text.
fn in_another_base(word: &str) -> Option<String> {
    let (digits, base) = word.strip_prefix("0x").map(|rest| (rest, 16)).or(word.strip_prefix("0o").zip(Some(8)))?;
    u64::from_str_radix(digits, base).ok().filter(|_| !digits.starts_with('+')).map(|value| value.to_string())
}

fn has_leading_zero(digits: &str) -> bool {
    matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..])
}

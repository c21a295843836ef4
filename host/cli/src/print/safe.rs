//! Users' text, with nothing left in it that a terminal or a shell would obey.

use sprag::Json;

fn is_command(character: char) -> bool {
    // Those past ASCII break the line, or reorder the text around them.
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_command(character) { safe.push_str(&spell(character)) } else { safe.push(character) }
    }
    safe
}

/// Text that stays on one line.
pub fn line(text: &str) -> String {
    escape(text, |character| character.escape_default().to_string())
}

/// Text that keeps its line breaks.
pub fn lines(text: &str) -> String {
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// The same value, with escapes for the control characters that JSON lets a string hold as they are.
pub fn json(value: &Json) -> String {
    escape(&value.text(), |character| format!("\\u{:04x}", u32::from(character)))
}

/// One word of a command that someone may paste into a shell.
pub fn word(text: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.:/".contains(character);
    if text.chars().all(is_plain) { text.to_owned() } else { format!("'{}'", line(text).replace('\'', r"'\''")) }
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
///
/// ```
/// # use sprag_types::suggest;
/// assert_eq!(suggest("stat", ["source", "state"]), Some("state"));
/// ```
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.to_lowercase().replace('_', "-");
    let word = fold(word);
    let tolerance = word.chars().count().max(3) / 3;
    candidates
        .into_iter()
        // The distance is at least the difference in length, and costs the product of the lengths to find.
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance * 4 && candidate.len() <= 256)
        .map(|candidate| (strsim::osa_distance(&word, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The same as the end of a message, or nothing.
///
/// ```
/// # use sprag_types::hint;
/// assert_eq!([hint("stat", ["state"]), hint("banana", ["state"])], [": did you mean `state`?", ""]);
/// ```
pub fn hint<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    suggest(word, candidates).map(|close| format!(": did you mean `{close}`?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::suggest;

    #[test]
    fn offers_only_close_names() {
        let names = ["timeout", "on-fault", "id", "total"];
        assert_eq!(suggest("timout", names), Some("timeout"));
        assert_eq!(suggest("On_Fault", names), Some("on-fault"));
        assert_eq!(suggest("totla", names), Some("total"));
        assert_eq!(suggest("banana", names), None);
    }
}

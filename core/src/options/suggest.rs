//! Suggests the nearest name for a misspelt one.

/// The maximum number of names that a message lists when none is similar.
const MAX_LISTED: usize = 40;

/// The end of a message about the unknown `name`: the nearest of `known`, or else all of them.
pub fn suggestion<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(S::as_ref).collect();
    let name = name.to_lowercase();
    let allowed = name.chars().count().div_ceil(3);
    let nearest = known
        .iter()
        .map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other))
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= allowed);
    match nearest {
        Some((_, other)) => format!("; did you mean {other}?"),
        None if known.is_empty() || known.len() > MAX_LISTED => String::new(),
        None => format!("; choose from {}", known.join(", ")),
    }
}

//! Suggests the nearest name for a misspelt one.

/// The maximum number of names that a message lists when none is similar.
const MAX_LISTED: usize = 64;

/// The end of a message about the unknown `name`: the nearest of `known`, or else all of them.
pub fn suggestion<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(S::as_ref).collect();
    match nearest_name(name, known.iter().copied()) {
        Some(other) => format!("; did you mean {other}?"),
        None if known.is_empty() || known.len() > MAX_LISTED => String::new(),
        None => format!("; choose from {}", known.join(", ")),
    }
}

/// The one of `known` that `name` is most likely a misspelling of, if any is near enough.
pub fn nearest_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&name, &other.to_lowercase());
    let nearest = known.into_iter().min_by_key(|other| distance(other));
    nearest.filter(|other| distance(other) <= name.chars().count().div_ceil(3))
}

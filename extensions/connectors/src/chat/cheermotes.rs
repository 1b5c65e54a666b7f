//! Takes Twitch's cheermotes out of paid messages.
//!
//! A viewer pays bits by writing words such as `Cheer100`, so those words are the payment itself.
//! Each is a prefix, in any letter case, and a number of bits.

use arrow::array::StringViewArray;
use tidegraph_io::value::text_at;

use super::messages::Messages;
use super::money::BITS;

/// The prefixes that every channel has or has had, except those that end in `cheer`. A channel's own
/// prefix always does, as in `bobrossCheer`.
#[rustfmt::skip]
const GLOBAL_PREFIXES: [&str; 32] = [
    "4head", "anon", "bday", "biblethump", "bitboss", "charity", "cheerwhal", "corgo", "dansgame",
    "elegiggle", "failfish", "frankerz", "goal", "heyguys", "kappa", "kreygasm", "mrdestructoid",
    "muxy", "notlikethis", "party", "pjsalt", "pogchamp", "pride", "scoops", "seemsgood",
    "shamrock", "showlove", "streamlabs", "swiftrage", "trihard", "uni", "vohiyo",
];
/// The most unknown prefixes in one message whose combinations are tried.
const MAX_UNKNOWN_PREFIXES: usize = 8;

/// Removes the cheermotes of each paid message, and counts the messages that had a known one and
/// have an embedding.
pub fn remove(messages: &mut Messages) -> u64 {
    let paid = messages.paid.values().set_indices();
    let changes = paid.filter_map(|row| {
        let text = messages.text.value(row);
        Some((row, without(text, messages, row)?))
    });
    let changes = Vec::from_iter(changes);
    if changes.is_empty() {
        return 0;
    }
    let embedded = changes.iter().filter(|(row, _)| {
        let mut words = messages.text.value(*row).split_whitespace();
        let has_known = words.any(|word| parse(word).is_some_and(|(prefix, _)| is_known(&prefix)));
        has_known && messages.vector(*row).is_some()
    });
    let embedded = embedded.count() as u64;
    let mut texts = Vec::from_iter(messages.text.iter().map(Option::unwrap_or_default));
    for (row, text) in &changes {
        texts[*row] = text;
    }
    messages.text = StringViewArray::from_iter_values(texts);
    embedded
}

/// `text` without the cheermotes that make the payment of the message at `row`, if it has any.
pub fn without(text: &str, messages: &Messages, row: usize) -> Option<String> {
    let currency = text_at(&messages.currency, row);
    let is_in_bits = |name: &str| name.eq_ignore_ascii_case(BITS);
    if !messages.paid.value(row) || !currency.is_none_or(is_in_bits) {
        return None;
    }
    let parsed = text.split_whitespace().filter_map(parse);
    let (known, unknown): (Vec<_>, Vec<_>) = parsed.partition(|(prefix, _)| is_known(prefix));
    let stated = currency.and(messages.amount(row)).unwrap_or(0.0) as u64;
    let unexplained = stated.saturating_sub(known.iter().map(|(_, bits)| bits).sum());
    let others = prefixes_that_make(unexplained, unknown);
    if known.is_empty() && others.is_empty() {
        return None;
    }
    let is_cheermote = |word: &str| {
        parse(word).is_some_and(|(prefix, _)| is_known(&prefix) || others.contains(&prefix))
    };
    // Each word goes with the space after it, so that no gap shows where it stood.
    let words = text.split_inclusive(char::is_whitespace);
    let kept = String::from_iter(words.filter(|word| !is_cheermote(word.trim_end())));
    Some(kept.trim().to_owned())
}

/// The bits that the cheermotes of `text` pay, for a log that does not state them. Twitch takes
/// only whole words for cheermotes.
pub(super) fn bits(text: &str) -> f64 {
    let is_bare = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let words = text.split_whitespace().filter(is_bare).filter_map(parse);
    let cheers = words.filter(|(prefix, _)| is_known(prefix));
    cheers.map(|(_, bits)| bits).sum::<u64>() as f64
}

/// The prefix in lower case and the number of a word that has the form of a cheermote.
fn parse(word: &str) -> Option<(String, u64)> {
    let is_mark = |mark: char| mark.is_ascii() && !mark.is_ascii_alphanumeric() && mark != '@';
    let word = word.trim_matches(is_mark);
    let prefix = word.trim_end_matches(|digit: char| digit.is_ascii_digit());
    let bits: u32 = word[prefix.len()..].parse().ok()?;
    let is_name = !prefix.is_empty() && prefix.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_name.then(|| (prefix.to_ascii_lowercase(), bits.into()))
}

fn is_known(prefix: &str) -> bool {
    prefix.ends_with("cheer") || GLOBAL_PREFIXES.contains(&prefix)
}

/// The unknown prefixes whose `words` add up to `bits`. Twitch adds prefixes for sponsors and
/// events.
fn prefixes_that_make(bits: u64, words: Vec<(String, u64)>) -> Vec<String> {
    let mut totals = Vec::<(String, u64)>::new();
    for (prefix, number) in words
        .into_iter()
        .filter(|word| word.1 > 0 && word.1 <= bits)
    {
        match totals.iter().position(|total| total.0 == prefix) {
            Some(index) => totals[index].1 += number,
            None if totals.len() < MAX_UNKNOWN_PREFIXES => totals.push((prefix, number)),
            None => {}
        }
    }
    let members = |set: u32| {
        let all = (0..).zip(&totals);
        all.filter_map(move |(index, total)| (set >> index & 1 == 1).then_some(total))
    };
    let adds_up = |set: &u32| members(*set).map(|total| total.1).sum::<u64>() == bits;
    let fewest = (1..1u32 << totals.len())
        .filter(adds_up)
        .min_by_key(|set| set.count_ones());
    Vec::from_iter(members(fewest.unwrap_or(0)).map(|total| total.0.clone()))
}

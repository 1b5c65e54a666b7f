//! Normalizes texts for the filter, which drops messages that are too short or that repeat their
//! author.

use icu_properties::props::{
    EastAsianWidth, EmojiModifier, ExtendedPictographic, GeneralCategory, GeneralCategoryGroup,
    RegionalIndicator, VariationSelector,
};
use icu_properties::{CodePointMapData, CodePointSetData};
use rapidfuzz::distance::lcs_seq;

/// The characters that are compared, which bounds the work on a text far longer than any chat's.
const MAX_CHARACTERS: usize = 2000;
/// What a CJK character or an emoji counts as.
const WIDE: usize = 3;
/// The zero-width joiner, which combines the emoji around it into one.
const JOINER: char = '\u{200d}';

/// A text without punctuation, digits and control characters, and with one space between words.
#[derive(Default)]
pub(super) struct NormalizedText {
    characters: Vec<char>,
    /// The length, in which a CJK character or an emoji counts as [`WIDE`].
    pub length: usize,
}

impl NormalizedText {
    pub fn new(text: &str) -> Self {
        let mut characters = Vec::with_capacity(text.len().min(MAX_CHARACTERS));
        let (mut length, mut needs_space, mut joins_next) = (0, false, false);
        for next in text.chars() {
            if next.is_whitespace() {
                (needs_space, joins_next) = (!characters.is_empty(), false);
            } else if is_stripped(next) {
                joins_next |= next == JOINER;
            } else {
                let space = std::mem::take(&mut needs_space).then_some(' ');
                length += usize::from(space.is_some()) + weight(next, &mut joins_next);
                if characters.len() < MAX_CHARACTERS {
                    characters.extend(space);
                    characters.push(next);
                }
            }
        }
        Self { characters, length }
    }

    /// Whether more than `ratio` of the characters of both are in a subsequence that they share.
    pub fn is_similar(&self, other: &Self, ratio: f64) -> bool {
        let (ours, theirs) = (&self.characters, &other.characters);
        let exceeds = |shared: usize| match ours.len() + theirs.len() {
            0 => 1.0 > ratio,
            total => (2 * shared) as f64 / total as f64 > ratio,
        };
        exceeds(ours.len().min(theirs.len()))
            && exceeds(lcs_seq::similarity(
                ours.iter().copied(),
                theirs.iter().copied(),
            ))
    }
}

fn is_stripped(character: char) -> bool {
    const STRIPPED: GeneralCategoryGroup = GeneralCategoryGroup::Punctuation
        .union(GeneralCategoryGroup::DecimalNumber)
        .union(GeneralCategoryGroup::Control)
        .union(GeneralCategoryGroup::Format);
    if character.is_ascii() {
        return !character.is_ascii_alphabetic();
    }
    STRIPPED.contains(CodePointMapData::<GeneralCategory>::new().get(character))
        || CodePointSetData::new::<VariationSelector>().contains(character)
}

/// An emoji of several characters counts once. `joins_next` says that one is under way.
fn weight(character: char, joins_next: &mut bool) -> usize {
    let is_joined = std::mem::take(joins_next);
    if character.is_ascii() {
        1
    } else if CodePointSetData::new::<RegionalIndicator>().contains(character) {
        // A flag is two such letters.
        *joins_next = !is_joined;
        if is_joined { 0 } else { WIDE }
    } else if CodePointSetData::new::<EmojiModifier>().contains(character) {
        0
    } else if CodePointSetData::new::<ExtendedPictographic>().contains(character) {
        if is_joined { 0 } else { WIDE }
    } else {
        match CodePointMapData::<EastAsianWidth>::new().get(character) {
            EastAsianWidth::Wide | EastAsianWidth::Halfwidth => WIDE,
            _ => 1,
        }
    }
}

//! What simulated viewers say, as text and as vectors that stand in for a sentence encoder's.

use rand::{RngExt, SeedableRng};

use super::SimRng;

/// A sentence takes one part from each list. The last list is of small changes of tone.
#[rustfmt::skip]
const PARTS: [&[&str]; 5] = [
    &["wow", "honestly", "okay so", "no way", "wait", "I think", "chat,", "oh dear", "somehow",
      "as always", "for once", "well"],
    &["that jump", "the boss", "this song", "her cat", "the new map", "that puzzle", "the ending",
      "this team", "the camera", "that sword", "the weather", "this level", "the villain",
      "her drawing", "the shop", "that dragon", "the timer", "this quest", "the bridge",
      "that horse", "the menu", "this cave", "the microphone", "that trap"],
    &["was amazing", "is too hard", "looks cursed", "made me laugh", "needs a patch", "is so cute",
      "scares me", "was pure luck", "is underrated", "broke again", "deserves a clip", "is loud",
      "makes no sense", "saved the run", "is my favourite", "took forever", "was a mistake",
      "feels familiar", "is beautiful", "came out of nowhere", "has to be a joke", "is back",
      "will haunt us", "got better"],
    &["", "and thank you for the stream", "so here is something for snacks",
      "and congratulations on the milestone", "so please get some rest afterwards"],
    &["", "!", "!!", " haha"],
];
const THANKS: usize = 3;
const TONE: usize = 4;
/// How far a change of tone moves a vector, where each other part moves it by 1.
const TONE_WEIGHT: f32 = 0.15;
/// Too short to pass a chat graph's filter.
const REACTIONS: [&str; 6] = ["lol", "gg", "?", "hi", "F", "888"];

#[derive(Clone, Copy)]
pub(super) enum Phrase {
    /// An index in each list of [`PARTS`].
    Sentence([usize; PARTS.len()]),
    Reaction(usize),
}

impl Phrase {
    pub fn sentence(rng: &mut SimRng) -> Self {
        let mut parts = PARTS.map(|list| rng.random_range(0..list.len()));
        parts[THANKS] = 0;
        Self::Sentence(parts)
    }

    pub fn reaction(rng: &mut SimRng) -> Self {
        Self::Reaction(rng.random_range(0..REACTIONS.len()))
    }

    /// The same words in any tone.
    pub fn echoed(self, rng: &mut SimRng) -> Self {
        self.with(TONE, rng.random_range(0..PARTS[TONE].len()))
    }

    pub fn with_thanks(self, rng: &mut SimRng) -> Self {
        self.with(THANKS, 1 + rng.random_range(0..PARTS[THANKS].len() - 1))
    }

    fn with(mut self, list: usize, part: usize) -> Self {
        if let Self::Sentence(parts) = &mut self {
            parts[list] = part;
        }
        self
    }

    pub fn text(self) -> String {
        match self {
            Self::Reaction(number) => REACTIONS[number].into(),
            Self::Sentence(parts) => {
                let words = (0..TONE).map(|list| PARTS[list][parts[list]]);
                let words = Vec::from_iter(words.filter(|words| !words.is_empty()));
                words.join(" ") + PARTS[TONE][parts[TONE]]
            }
        }
    }
}

/// A random direction for each part and each reaction. They are the same for every seed, so that a
/// model of one stream can score another.
pub(super) struct PhraseEmbeddings {
    parts: [Vec<Vec<f32>>; PARTS.len()],
    reactions: Vec<Vec<f32>>,
}

impl PhraseEmbeddings {
    pub fn new(width: usize) -> Self {
        let mut rng = SimRng::seed_from_u64(0);
        let mut directions = |texts: &[&str]| {
            let direction = |text: &&str| {
                let item = |_| (rng.random::<f64>() - 0.5) as f32 * f32::from(!text.is_empty());
                Vec::from_iter((0..width).map(item))
            };
            Vec::from_iter(texts.iter().map(direction))
        };
        Self {
            parts: PARTS.map(&mut directions),
            reactions: directions(&REACTIONS),
        }
    }

    /// Writes the phrase's unit vector over zeros.
    pub fn embed(&self, phrase: Phrase, vector: &mut [f32]) {
        match phrase {
            Phrase::Reaction(number) => vector.copy_from_slice(&self.reactions[number]),
            Phrase::Sentence(parts) => {
                for (list, part) in parts.into_iter().enumerate() {
                    let weight = if list == TONE { TONE_WEIGHT } else { 1.0 };
                    for (sum, item) in vector.iter_mut().zip(&self.parts[list][part]) {
                        *sum += weight * item;
                    }
                }
            }
        }
        let scale = crate::chat_graph::dot(vector, vector).sqrt().recip();
        vector.iter_mut().for_each(|item| *item *= scale);
    }
}

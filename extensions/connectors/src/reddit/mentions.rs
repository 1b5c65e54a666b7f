//! Whether a text names one of some whole words.

use std::sync::Arc;

use tidegraph_io::{Error, Result};

/// The words, in lower case.
#[derive(Debug, Clone)]
pub(super) struct Mentions(Arc<[String]>);

impl Mentions {
    pub fn new(words: &[String]) -> Result<Self> {
        match words.is_empty() {
            true => Err(Error::option(
                "mentions",
                "give at least one word, as in 'GME, GameStop'",
            )),
            false => Ok(Self(words.iter().map(|word| word.to_lowercase()).collect())),
        }
    }

    pub fn are_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let in_word = |next: char| next.is_alphanumeric() || next == '_';
        self.0.iter().any(|word| {
            let mut starts = memchr::memmem::find_iter(text.as_bytes(), word);
            starts.any(|at| {
                !text[..at].ends_with(in_word) && !text[at + word.len()..].starts_with(in_word)
            })
        })
    }
}

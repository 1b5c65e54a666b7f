//! Who wrote each post and comment: all that `reddit()` keeps in memory.

use std::sync::Arc;

use hashbrown::HashMap;

use super::dump::Kind;

/// An author's place in [`Authors::names`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Author(u32);

impl Author {
    /// Stands for every author whom Reddit no longer names.
    const GONE: Self = Self(u32::MAX);
}

/// What is kept of a post or a comment.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    author: Author,
    /// Whether it has had its turn to become an edge. Dumps that overlap hold rows twice.
    pub is_done: bool,
}

impl Entry {
    pub fn author(&self) -> Option<Author> {
        Some(self.author).filter(|author| *author != Author::GONE)
    }
}

/// The entries of one kind.
#[derive(Default)]
struct Entries {
    /// Those whose id is [`packed`], as all of Reddit's own are.
    packed: HashMap<u64, Entry>,
    others: HashMap<Box<str>, Entry>,
}

#[derive(Default)]
pub(super) struct Authors {
    entries: [Entries; 2],
    names: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, Author>,
}

/// Whether `author` names somebody.
pub(super) fn is_named(author: &str) -> bool {
    !matches!(author.trim(), "" | "[deleted]" | "[removed]")
}

impl Authors {
    /// Where an id comes twice, its first named author stands.
    pub fn insert(&mut self, kind: Kind, id: &str, author: &str) {
        let author = if is_named(author) {
            self.number(author)
        } else {
            Author::GONE
        };
        let (entries, new) = (
            &mut self.entries[kind as usize],
            Entry {
                author,
                is_done: false,
            },
        );
        let entry = match packed(id) {
            Some(id) => entries.packed.entry(id).or_insert(new),
            None => entries.others.entry(id.into()).or_insert(new),
        };
        entry.author = entry.author().unwrap_or(author);
    }

    pub fn get(&mut self, kind: Kind, id: &str) -> Option<&mut Entry> {
        let entries = &mut self.entries[kind as usize];
        match packed(id) {
            Some(id) => entries.packed.get_mut(&id),
            None => entries.others.get_mut(id),
        }
    }

    pub fn name(&self, author: Author) -> &str {
        &self.names[author.0 as usize]
    }

    fn number(&mut self, name: &str) -> Author {
        if let Some(known) = self.numbers.get(name) {
            return *known;
        }
        let (author, name) = (Author(self.names.len() as u32), Arc::<str>::from(name));
        self.names.push(name.clone());
        self.numbers.insert(name, author);
        author
    }
}

/// An id of at most 12 digits and small letters as one number. No digit is zero, so `0a` is not `a`.
fn packed(id: &str) -> Option<u64> {
    let digit = |byte: u8| match byte {
        b'0'..=b'9' => Some(byte - b'0' + 1),
        b'a'..=b'z' => Some(byte - b'a' + 11),
        _ => None,
    };
    let mut digits = (id.len() <= 12).then(|| id.bytes())?;
    digits.try_fold(0, |number, byte| {
        Some(number * 37 + u64::from(digit(byte)?))
    })
}

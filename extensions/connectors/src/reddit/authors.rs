//! Who wrote each post and comment: all that `reddit()` keeps in memory.

use hashbrown::HashMap;

use super::dump::Kind;

/// Follows each name. No text holds it.
const END: u8 = 0xff;

/// Where an author's name starts in [`Authors::names`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Author(u64);

impl Author {
    /// Stands for every author whom Reddit no longer names.
    const GONE: Self = Self(u64::MAX >> 1);
}

/// What is kept of a post or a comment: its author, and in the lowest bit whether it has had its
/// turn to become an edge.
#[derive(Debug, Clone, Copy)]
pub(super) struct AuthorEntry(u64);

impl AuthorEntry {
    fn new(author: Author) -> Self {
        Self(author.0 << 1)
    }

    pub fn author(&self) -> Option<Author> {
        Some(Author(self.0 >> 1)).filter(|author| *author != Author::GONE)
    }

    /// Whether this is its first turn. Dumps that overlap hold rows twice.
    pub fn take_turn(&mut self) -> bool {
        let is_first = self.0 & 1 == 0;
        self.0 |= 1;
        is_first
    }
}

/// The entries of one kind.
#[derive(Default)]
struct Entries {
    /// Those whose id is [`packed`], as all of Reddit's own are.
    packed: HashMap<u64, AuthorEntry>,
    others: HashMap<Box<str>, AuthorEntry>,
}

#[derive(Default)]
pub(super) struct Authors {
    entries: [Entries; 2],
    /// A name for each entry. Finding each name's twins would save little, and take most of the time.
    names: Vec<u8>,
}

/// Whether `author` names somebody.
pub(super) fn is_named(author: &str) -> bool {
    !matches!(author.trim(), "" | "[deleted]" | "[removed]")
}

impl Authors {
    /// Where an id comes twice, its first named author stands.
    pub fn insert(&mut self, kind: Kind, id: &str, author: &str) {
        let (entries, gone) = (
            &mut self.entries[kind as usize],
            AuthorEntry::new(Author::GONE),
        );
        let entry = match packed(id) {
            Some(id) => entries.packed.entry(id).or_insert(gone),
            None => entries.others.entry(id.into()).or_insert(gone),
        };
        if entry.author().is_none() && is_named(author) {
            *entry = AuthorEntry::new(Author(self.names.len() as u64));
            self.names.extend_from_slice(author.as_bytes());
            self.names.push(END);
        }
    }

    /// Draws the entries of `ids` into the cache. With nothing between them, these reads overlap.
    pub fn prefetch<'a>(&self, kind: Kind, ids: impl Iterator<Item = &'a str>) {
        let ids = Vec::from_iter(ids.filter_map(|id| packed(kind.bare(id))));
        let entries = &self.entries[kind as usize].packed;
        std::hint::black_box(ids.iter().filter(|id| entries.contains_key(*id)).count());
    }

    pub fn get(&mut self, kind: Kind, id: &str) -> Option<&mut AuthorEntry> {
        let entries = &mut self.entries[kind as usize];
        match packed(id) {
            Some(id) => entries.packed.get_mut(&id),
            None => entries.others.get_mut(id),
        }
    }

    pub fn name(&self, author: Author) -> &str {
        let rest = &self.names[author.0 as usize..];
        let name = &rest[..memchr::memchr(END, rest).unwrap_or_default()];
        str::from_utf8(name).expect("names are stored from text")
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

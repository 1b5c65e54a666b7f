//! The ids of posts and comments as numbers, which take less memory and hash faster than text.

use std::sync::RwLock;

use hashbrown::HashMap;

/// Digits and small letters count from 1, so that `0a` is not `a`.
const BASE: u64 = 37;
const MAX_PACKED_LENGTH: usize = 12;
/// The numbers from here on stand for ids that cannot be packed.
const FIRST_INTERNED: u64 = BASE.pow(MAX_PACKED_LENGTH as u32);
const COMMENT_BIT: u64 = 1 << 63;
const DIGITS: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Post,
    Comment,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Post => "post",
            Self::Comment => "comment",
        }
    }

    /// The kind that a full name such as `t3_abc` states, if any, and the id without its prefix.
    pub fn split(id: &str) -> (Option<Self>, &str) {
        match id.split_at_checked(3) {
            Some(("t3_", bare)) => (Some(Self::Post), bare),
            Some(("t1_", bare)) => (Some(Self::Comment), bare),
            _ => (None, id),
        }
    }
}

/// The kind and the id of a post or a comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(pub u64);

impl Key {
    pub const NONE: Self = Self(0);

    pub fn kind(self) -> Kind {
        if self.0 & COMMENT_BIT == 0 {
            Kind::Post
        } else {
            Kind::Comment
        }
    }
}

/// Turns ids into keys and back. Reddit's own ids need no table.
#[derive(Default)]
pub(super) struct Ids {
    interned: RwLock<(HashMap<String, u64>, Vec<String>)>,
}

impl Ids {
    /// An empty id gives [`Key::NONE`].
    pub fn key(&self, kind: Kind, id: &str) -> Key {
        let number = packed(id).unwrap_or_else(|| self.intern(id));
        Key(if kind == Kind::Comment && number > 0 {
            number | COMMENT_BIT
        } else {
            number
        })
    }

    #[cold]
    fn intern(&self, id: &str) -> u64 {
        let (numbers, ids) = &mut *self.interned.write().expect("no holder of the lock panics");
        *numbers.entry_ref(id).or_insert_with(|| {
            ids.push(id.to_owned());
            FIRST_INTERNED + ids.len() as u64 - 1
        })
    }

    /// Calls `read` with the id of `key`, which has no prefix.
    pub fn with_id<T>(&self, key: Key, read: impl FnOnce(&str) -> T) -> T {
        let mut number = key.0 & !COMMENT_BIT;
        if let Some(index) = number.checked_sub(FIRST_INTERNED) {
            let (_, ids) = &*self.interned.read().expect("no holder of the lock panics");
            return read(&ids[index as usize]);
        }
        let (mut id, mut start) = ([0; MAX_PACKED_LENGTH], MAX_PACKED_LENGTH);
        while number > 0 {
            start -= 1;
            id[start] = DIGITS[(number % BASE - 1) as usize];
            number /= BASE;
        }
        read(str::from_utf8(&id[start..]).expect("digits are ASCII"))
    }
}

fn packed(id: &str) -> Option<u64> {
    let digit = |byte: u8| match byte {
        b'0'..=b'9' => Some(byte - b'0' + 1),
        b'a'..=b'z' => Some(byte - b'a' + 11),
        _ => None,
    };
    let mut digits = (id.len() <= MAX_PACKED_LENGTH).then(|| id.bytes())?;
    digits.try_fold(0, |number, byte| {
        Some(number * BASE + u64::from(digit(byte)?))
    })
}

/// The id, in base 36, that `decimal` is the number of. A data frame may have added `.0`.
pub(super) fn from_base_10(decimal: &str) -> Option<String> {
    let number: u64 = decimal.strip_suffix(".0").unwrap_or(decimal).parse().ok()?;
    let quotients = std::iter::successors(Some(number), |it| Some(it / 36).filter(|it| *it > 0));
    let digits = Vec::from_iter(quotients.map(|it| char::from(DIGITS[(it % 36) as usize])));
    Some(digits.iter().rev().collect())
}

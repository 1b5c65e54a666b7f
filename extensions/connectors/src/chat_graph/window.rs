//! The recent messages of one stream, and the search among them for those like a new one.

use std::collections::VecDeque;
use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;
use hashbrown::HashMap;
use tidegraph_core::Timestamp;

use super::ChatGraphOptions;
use super::cosine_prefilter::{LANES, PrefixIndex, dot};
use super::filter::Stripped;

/// The messages of its author's that a message is compared with. No person writes so many in a
/// window, and a program that does must not make the work quadratic.
const MAX_COMPARED: usize = 1000;

/// An edge to a message.
pub(super) struct Link {
    pub sender: Arc<str>,
    pub cosine: f64,
}

/// A kept message's vector, ready to be compared.
pub(super) struct PreparedVector {
    /// The vector, and then its head.
    numbers: Vec<f32>,
    width: usize,
    /// The vector's dot product with itself, which is positive.
    square: f32,
}

impl PreparedVector {
    fn head(&self) -> &[f32] {
        &self.numbers[self.width..]
    }

    fn cosine(&self, other: &Self) -> f64 {
        let product = dot(&self.numbers[..self.width], &other.numbers[..self.width]);
        let lengths = (f64::from(self.square) * f64::from(other.square)).sqrt();
        (f64::from(product) / lengths).clamp(-1.0, 1.0)
    }
}

struct WindowEntry {
    ts: Timestamp,
    /// Shared with the key among the viewers, which outlasts it.
    author: Arc<str>,
    /// The time of its author's next kept message. It is the latest before any time up to that.
    until: Timestamp,
    direction: PreparedVector,
}

#[derive(Default)]
struct AuthorState {
    /// The kept messages that may be repeated, oldest first.
    said: VecDeque<(Timestamp, Stripped)>,
    /// The latest kept message's place among the entries, if it has one.
    entry: Option<usize>,
}

pub(super) struct Window {
    options: ChatGraphOptions,
    viewers: HashMap<Arc<str>, AuthorState>,
    /// The kept messages that can have edges, in order.
    entries: Vec<WindowEntry>,
    prefixes: PrefixIndex,
    /// The time of the latest kept message.
    pub latest: Timestamp,
    /// The entries and viewers that the last sweep left.
    swept: usize,
}

impl Window {
    pub fn new(options: ChatGraphOptions, width: usize) -> Self {
        Self {
            options,
            viewers: HashMap::new(),
            entries: Vec::new(),
            prefixes: PrefixIndex::new(width, options.similarity),
            latest: Timestamp::MIN,
            swept: 0,
        }
    }

    /// Whether a message is kept. One that `may_repeat` is compared with its author's others.
    pub fn admit(&mut self, author: &str, ts: Timestamp, text: Stripped, may_repeat: bool) -> bool {
        let ChatGraphOptions {
            window, duplicate, ..
        } = self.options;
        let viewer = self.viewers.raw_entry_mut().from_key(author);
        let (_, AuthorState { said, .. }) =
            viewer.or_insert_with(|| (author.into(), AuthorState::default()));
        said.drain(..said.partition_point(|(then, _)| ts - *then > window));
        let repeats = |(_, earlier): &(_, Stripped)| text.is_like(earlier, duplicate);
        if may_repeat && duplicate < 1.0 && said.iter().rev().take(MAX_COMPARED).any(repeats) {
            return false;
        }
        said.push_back((ts, text));
        self.latest = ts;
        true
    }

    /// `None` for a vector of zeros, which points nowhere.
    pub fn direction(&self, vector: &[f16]) -> Option<PreparedVector> {
        let mut numbers = vec![0.0; vector.len()];
        vector.convert_to_f32_slice(&mut numbers);
        let square = Some(dot(&numbers, &numbers)).filter(|square| *square > 0.0)?;
        let head = Vec::from_iter(self.prefixes.of(&numbers, square));
        numbers.reserve_exact(head.len());
        numbers.extend(head);
        Some(PreparedVector {
            numbers,
            width: vector.len(),
            square,
        })
    }

    /// Makes an admitted message its author's latest, and gives its place if it can have edges.
    pub fn enter(
        &mut self,
        author: &str,
        ts: Timestamp,
        direction: Option<PreparedVector>,
    ) -> Option<usize> {
        let (author, viewer) = self.viewers.get_key_value_mut(author)?;
        if let Some(earlier) = viewer.entry.take() {
            self.entries[earlier].until = ts;
        }
        let direction = direction?;
        self.prefixes.push(direction.head());
        viewer.entry = Some(self.entries.len());
        self.entries.push(WindowEntry {
            ts,
            author: author.clone(),
            until: Timestamp::MAX,
            direction,
        });
        viewer.entry
    }

    /// The edges to each of the entries at `places`, newest sender first.
    ///
    /// Neighbouring entries look at nearly the same tiles, so each tile is read once for them all.
    pub fn links(&self, places: &[usize]) -> Vec<Vec<Link>> {
        let before = |ts| self.entries.partition_point(|entry| entry.ts < ts);
        let mut searches = Vec::from_iter(places.iter().map(|place| {
            let entry = &self.entries[*place];
            let unseen = before(entry.ts - self.options.window)..before(entry.ts);
            (entry, unseen, Vec::new())
        }));
        loop {
            let ends = searches.iter().filter(|search| !search.1.is_empty());
            let Some(tile) = ends.map(|search| (search.1.end - 1) / LANES).max() else {
                return searches.into_iter().map(|search| search.2).collect();
            };
            for (entry, unseen, links) in &mut searches {
                let inside = unseen.start.max(tile * LANES)..unseen.end;
                if !inside.is_empty() {
                    self.search(entry, tile, inside.clone(), links);
                    let is_full = links.len() == self.options.max_edges;
                    unseen.end = if is_full { unseen.start } else { inside.start };
                }
            }
        }
    }

    /// Adds the edges to `entry` from the entries at `places`, which lie in `tile`.
    fn search(
        &self,
        entry: &WindowEntry,
        tile: usize,
        places: std::ops::Range<usize>,
        links: &mut Vec<Link>,
    ) {
        let wanted = u64::MAX >> (LANES - places.len()) << (places.start % LANES);
        let mut candidates = wanted & self.prefixes.candidates(tile, entry.direction.head());
        while candidates != 0 && links.len() < self.options.max_edges {
            let lane = candidates.ilog2();
            candidates ^= 1 << lane;
            let other = &self.entries[tile * LANES + lane as usize];
            if other.until < entry.ts || Arc::ptr_eq(&other.author, &entry.author) {
                continue;
            }
            let cosine = entry.direction.cosine(&other.direction);
            if cosine > self.options.similarity {
                let sender = other.author.clone();
                links.push(Link { sender, cosine });
            }
        }
    }

    /// Forgets what no message from `now` on can meet, once the window has doubled.
    pub fn sweep(&mut self, now: Timestamp) {
        if self.entries.len() + self.viewers.len() < 2 * self.swept {
            return;
        }
        let is_recent = |ts: Timestamp| now - ts <= self.options.window;
        self.viewers.retain(|_, viewer| {
            viewer.entry = None;
            viewer.said.back().is_some_and(|(ts, _)| is_recent(*ts))
        });
        let is_live = |entry: &WindowEntry| entry.until >= now && entry.until > entry.ts;
        self.entries
            .retain(|entry| is_recent(entry.ts) && is_live(entry));
        self.prefixes.clear();
        for (place, entry) in self.entries.iter().enumerate() {
            self.prefixes.push(entry.direction.head());
            if entry.until == Timestamp::MAX
                && let Some(viewer) = self.viewers.get_mut(&entry.author)
            {
                viewer.entry = Some(place);
            }
        }
        self.swept = self.entries.len() + self.viewers.len();
    }
}

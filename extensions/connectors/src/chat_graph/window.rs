//! The recent messages of one stream, and the search among them for those like a new one.

use std::collections::VecDeque;
use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;
use hashbrown::HashMap;
use tidegraph_core::Timestamp;

use super::ChatGraphOptions;
use super::cosine_prefilter::{LANES, PrefixIndex, dot};
use super::filter::NormalizedText;

/// The most earlier messages of its author that a message is compared with. It keeps a bot's flood
/// from making the work quadratic.
const MAX_COMPARED: usize = 1000;

/// An edge to a message.
pub(super) struct SimilarEdge {
    pub sender: Arc<str>,
    pub cosine: f64,
}

/// A kept message's vector, ready to be compared.
pub(super) struct PreparedVector {
    /// The vector, and then its prefix.
    numbers: Vec<f32>,
    width: usize,
    /// The vector's dot product with itself, which is positive.
    squared_norm: f32,
}

impl PreparedVector {
    fn prefix(&self) -> &[f32] {
        &self.numbers[self.width..]
    }

    fn cosine(&self, other: &Self) -> f64 {
        let product = dot(&self.numbers[..self.width], &other.numbers[..self.width]);
        let lengths = (f64::from(self.squared_norm) * f64::from(other.squared_norm)).sqrt();
        (f64::from(product) / lengths).clamp(-1.0, 1.0)
    }
}

struct WindowEntry {
    ts: Timestamp,
    /// Shared with the key in `authors`, so that authors are compared by pointer.
    author: Arc<str>,
    /// The time of its author's next kept message. Until then, this is the author's latest.
    until: Timestamp,
    prepared: PreparedVector,
}

#[derive(Default)]
struct AuthorState {
    /// The kept messages that may be repeated, oldest first.
    recent: VecDeque<(Timestamp, NormalizedText)>,
    /// The latest kept message's index among the entries, if it has one.
    entry: Option<usize>,
}

pub(super) struct Window {
    options: ChatGraphOptions,
    authors: HashMap<Arc<str>, AuthorState>,
    /// The kept messages that can have edges, in order.
    entries: Vec<WindowEntry>,
    prefixes: PrefixIndex,
    /// The time of the latest kept message.
    pub latest: Timestamp,
    /// The number of entries and authors after the last eviction.
    size_after_eviction: usize,
}

impl Window {
    pub fn new(options: ChatGraphOptions, width: usize) -> Self {
        Self {
            options,
            authors: HashMap::new(),
            entries: Vec::new(),
            prefixes: PrefixIndex::new(width, options.similarity),
            latest: Timestamp::MIN,
            size_after_eviction: 0,
        }
    }

    /// Whether a message is kept. One that `may_repeat` is compared with its author's others.
    pub fn admit(
        &mut self,
        author: &str,
        ts: Timestamp,
        text: NormalizedText,
        may_repeat: bool,
    ) -> bool {
        let ChatGraphOptions {
            window, duplicate, ..
        } = self.options;
        let state = self.authors.raw_entry_mut().from_key(author);
        let (_, AuthorState { recent, .. }) =
            state.or_insert_with(|| (author.into(), AuthorState::default()));
        recent.drain(..recent.partition_point(|(then, _)| ts - *then > window));
        let repeats = |(_, earlier): &(_, NormalizedText)| text.is_similar(earlier, duplicate);
        if may_repeat && duplicate < 1.0 && recent.iter().rev().take(MAX_COMPARED).any(repeats) {
            return false;
        }
        recent.push_back((ts, text));
        self.latest = ts;
        true
    }

    /// Prepares a vector for comparisons. A vector of zeros has no cosine, and gives `None`.
    pub fn prepare(&self, vector: &[f16]) -> Option<PreparedVector> {
        let mut numbers = vec![0.0; vector.len()];
        vector.convert_to_f32_slice(&mut numbers);
        let squared_norm =
            Some(dot(&numbers, &numbers)).filter(|squared_norm| *squared_norm > 0.0)?;
        let prefix = Vec::from_iter(self.prefixes.of(&numbers, squared_norm));
        numbers.reserve_exact(prefix.len());
        numbers.extend(prefix);
        Some(PreparedVector {
            numbers,
            width: vector.len(),
            squared_norm,
        })
    }

    /// Makes an admitted message its author's latest, and gives its index if it can have edges.
    pub fn insert(
        &mut self,
        author: &str,
        ts: Timestamp,
        prepared: Option<PreparedVector>,
    ) -> Option<usize> {
        let (author, state) = self.authors.get_key_value_mut(author)?;
        if let Some(earlier) = state.entry.take() {
            self.entries[earlier].until = ts;
        }
        let prepared = prepared?;
        self.prefixes.push(prepared.prefix());
        state.entry = Some(self.entries.len());
        self.entries.push(WindowEntry {
            ts,
            author: author.clone(),
            until: Timestamp::MAX,
            prepared,
        });
        state.entry
    }

    /// The edges to each of the entries at `indices`, newest sender first.
    ///
    /// Neighbouring entries look at nearly the same tiles, so each tile is read once for them all.
    pub fn edges(&self, indices: &[usize]) -> Vec<Vec<SimilarEdge>> {
        let before = |ts| self.entries.partition_point(|entry| entry.ts < ts);
        let mut searches = Vec::from_iter(indices.iter().map(|index| {
            let entry = &self.entries[*index];
            let remaining = before(entry.ts - self.options.window)..before(entry.ts);
            (entry, remaining, Vec::new())
        }));
        loop {
            let ends = searches.iter().filter(|search| !search.1.is_empty());
            let Some(tile) = ends.map(|search| (search.1.end - 1) / LANES).max() else {
                return searches.into_iter().map(|search| search.2).collect();
            };
            for (entry, remaining, edges) in &mut searches {
                let inside = remaining.start.max(tile * LANES)..remaining.end;
                if !inside.is_empty() {
                    self.search(entry, tile, inside.clone(), edges);
                    let is_full = edges.len() == self.options.max_edges;
                    remaining.end = if is_full {
                        remaining.start
                    } else {
                        inside.start
                    };
                }
            }
        }
    }

    /// Adds the edges to `entry` from the entries at `indices`, which lie in `tile`.
    fn search(
        &self,
        entry: &WindowEntry,
        tile: usize,
        indices: std::ops::Range<usize>,
        edges: &mut Vec<SimilarEdge>,
    ) {
        let wanted = u64::MAX >> (LANES - indices.len()) << (indices.start % LANES);
        let mut candidates = wanted & self.prefixes.candidates(tile, entry.prepared.prefix());
        while candidates != 0 && edges.len() < self.options.max_edges {
            let lane = candidates.ilog2();
            candidates ^= 1 << lane;
            let other = &self.entries[tile * LANES + lane as usize];
            if other.until < entry.ts || Arc::ptr_eq(&other.author, &entry.author) {
                continue;
            }
            let cosine = entry.prepared.cosine(&other.prepared);
            if cosine > self.options.similarity {
                let sender = other.author.clone();
                edges.push(SimilarEdge { sender, cosine });
            }
        }
    }

    /// Drops the entries that no message from `now` on can match, once the window has doubled in
    /// size.
    pub fn evict_expired(&mut self, now: Timestamp) {
        if self.entries.len() + self.authors.len() < 2 * self.size_after_eviction {
            return;
        }
        let is_recent = |ts: Timestamp| now - ts <= self.options.window;
        self.authors.retain(|_, state| {
            state.entry = None;
            state.recent.back().is_some_and(|(ts, _)| is_recent(*ts))
        });
        let is_live = |entry: &WindowEntry| entry.until >= now && entry.until > entry.ts;
        self.entries
            .retain(|entry| is_recent(entry.ts) && is_live(entry));
        self.prefixes.clear();
        for (index, entry) in self.entries.iter().enumerate() {
            self.prefixes.push(entry.prepared.prefix());
            if entry.until == Timestamp::MAX
                && let Some(state) = self.authors.get_mut(&entry.author)
            {
                state.entry = Some(index);
            }
        }
        self.size_after_eviction = self.entries.len() + self.authors.len();
    }
}

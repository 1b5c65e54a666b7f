//! Random chats, and their graphs by the plain words of the manual.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use arrow::datatypes::Float32Type;
use half::f16;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::sandbox::batch;

#[derive(Clone)]
pub struct Message {
    pub second: i64,
    pub author: String,
    pub text: String,
    pub paid: bool,
    pub stream: &'static str,
    pub vector: Option<Vec<f32>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub window: i64,
    pub similarity: f64,
    pub max_edges: usize,
    pub min_length: usize,
    pub duplicate: f64,
}

impl Rules {
    pub fn random(random: &mut Xoshiro256PlusPlus) -> Self {
        Self {
            window: *[1, 7, 30].choose(random).unwrap(),
            similarity: *[0.9659, 0.9659, 0.866, 0.5, -0.2].choose(random).unwrap(),
            max_edges: *[0, 1, 10, 10, 1000].choose(random).unwrap(),
            min_length: *[0, 5, 5, 9].choose(random).unwrap(),
            duplicate: *[0.5, 0.8, 0.8, 1.0].choose(random).unwrap(),
        }
    }

    pub fn with_options<T>(self, work: impl FnOnce(&[(&str, &str)]) -> T) -> T {
        work(&[
            ("window", &self.window.to_string()),
            ("similarity", &self.similarity.to_string()),
            ("max_edges", &self.max_edges.to_string()),
            ("min_length", &self.min_length.to_string()),
            ("duplicate", &self.duplicate.to_string()),
        ])
    }
}

/// Messages in time order, with many ties, repeats and vectors at every angle to a few topics.
pub fn messages(count: usize, random: &mut Xoshiro256PlusPlus) -> Vec<Message> {
    const WORDS: [&str; 10] = [
        "nice", "one", "gg", "hello", "hullo", "!!", "42", "草", "😀", " ",
    ];
    let (width, authors) = (
        *[3, 40, 100].choose(random).unwrap(),
        random.random_range(2..200),
    );
    let (pace, mut second) = (random.random_range(0.02..0.9), 0);
    let noise = |random: &mut Xoshiro256PlusPlus| random.random_range(-1.0..1.0f32);
    let topics = [(); 6].map(|()| Vec::from_iter((0..width).map(|_| noise(random))));
    let message = |_| {
        second += i64::from(random.random_bool(pace)) + 40 * i64::from(random.random_bool(0.002));
        let words = (0..random.random_range(0..4)).map(|_| *WORDS.choose(random).unwrap());
        let text = Vec::from_iter(words).join(" ");
        let (topic, spread) = (topics.choose(random).unwrap(), noise(random).powi(2) * 0.6);
        let length = *[0.0, 0.01, 1.0, 1.0, 1.0, 1.0, 1.0, 90.0]
            .choose(random)
            .unwrap();
        let vector = topic
            .iter()
            .map(|item| (item + spread * noise(random)) * length);
        let vector = Vec::from_iter(vector);
        Message {
            second,
            author: format!("viewer number {}", random.random_range(0..authors)),
            text,
            paid: random.random_bool(0.1),
            stream: ["a", "a", "a", "b"].choose(random).unwrap(),
            vector: random.random_bool(0.98).then_some(vector),
        }
    };
    (0..count).map(message).collect()
}

/// The table of `messages`. With a `width`, it has their vectors.
pub fn rows(messages: &[Message], width: Option<usize>) -> RecordBatch {
    let all = || messages.iter();
    let texts =
        |text: fn(&Message) -> &str| Arc::new(StringArray::from_iter_values(all().map(text)));
    let times = TimestampMicrosecondArray::from_iter_values(all().map(|it| it.second * 1_000_000));
    let amounts = Float64Array::from_iter(all().map(|it| it.paid.then_some(5.0)));
    let mut columns: Vec<(_, ArrayRef)> = vec![
        ("ts", Arc::new(times)),
        ("author", texts(|it| &it.author)),
        ("text", texts(|it| &it.text)),
        (
            "paid",
            Arc::new(BooleanArray::from_iter(all().map(|it| Some(it.paid)))),
        ),
        ("amount", Arc::new(amounts)),
        ("stream", texts(|it| it.stream)),
    ];
    if let Some(width) = width {
        let lists = all().map(|it| Some(it.vector.as_ref()?.iter().copied().map(Some)));
        let lists =
            FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(lists, width as i32);
        columns.push(("embedding", Arc::new(lists)));
    }
    batch(columns)
}

pub fn width(messages: &[Message]) -> Option<usize> {
    messages
        .iter()
        .find_map(|it| Some(it.vector.as_ref()?.len()))
}

fn stripped(text: &str) -> Vec<char> {
    let kept = text.replace(
        |it: char| it.is_ascii_punctuation() || it.is_ascii_digit(),
        "",
    );
    Vec::from_iter(kept.split_whitespace())
        .join(" ")
        .chars()
        .collect()
}

fn ratio(left: &[char], right: &[char]) -> f64 {
    let mut shared = vec![vec![0; right.len() + 1]; left.len() + 1];
    for (i, j) in (0..left.len()).flat_map(|i| (0..right.len()).map(move |j| (i, j))) {
        let diagonal = shared[i][j] + u32::from(left[i] == right[j]);
        shared[i + 1][j + 1] = diagonal.max(shared[i][j + 1]).max(shared[i + 1][j]);
    }
    match left.len() + right.len() {
        0 => 1.0,
        total => f64::from(2 * shared[left.len()][right.len()]) / total as f64,
    }
}

/// NaN where there is none.
fn cosine(left: &Message, right: &Message) -> f64 {
    let dot = |left: &Message, right: &Message| -> f64 {
        let pairs = left
            .vector
            .iter()
            .flatten()
            .zip(right.vector.iter().flatten());
        pairs
            .map(|(a, b)| f16::from_f32(*a).to_f64() * f16::from_f32(*b).to_f64())
            .sum()
    };
    match left.text.trim().is_empty() || right.text.trim().is_empty() {
        true => f64::NAN,
        false => dot(left, right) / (dot(left, left) * dot(right, right)).sqrt(),
    }
}

/// Each row as `src|dst|second|kind|text|paid|stream`, with its weight.
pub fn graph(messages: &[Message], rules: Rules) -> Vec<(String, Option<f64>)> {
    let mut sorted = Vec::from_iter(messages);
    sorted.sort_by_key(|message| message.second);
    let (mut kept, mut rows) = (Vec::<&Message>::new(), Vec::new());
    for message in sorted {
        let Message {
            second,
            author,
            text,
            paid,
            stream,
            ..
        } = message;
        let recent = kept
            .iter()
            .rev()
            .take_while(|it| second - it.second <= rules.window);
        let recent = Vec::from_iter(recent.filter(|it| it.stream == *stream).copied());
        let letters = stripped(text);
        let length: usize = letters
            .iter()
            .map(|it| if it.is_ascii() { 1 } else { 3 })
            .sum();
        let mut own = recent.iter().filter(|it| it.author == *author);
        let is_repeat = own.any(|it| ratio(&letters, &stripped(&it.text)) > rules.duplicate);
        let is_long = length >= rules.min_length && !text.trim().is_empty();
        let is_kept = is_long && !is_repeat && message.vector.is_some();
        let kind = if is_kept { "message" } else { "filtered" };
        rows.push((
            format!("{author}|{author}|{second}|{kind}|{text}|{paid}|{stream}"),
            None,
        ));
        if !is_kept {
            continue;
        }
        let mut seen = HashSet::from([author]);
        let latest = recent
            .iter()
            .filter(|it| it.second < *second && seen.insert(&it.author));
        let cosines = latest.map(|other| (&other.author, cosine(message, other)));
        let similar = cosines.filter(|(_, cosine)| *cosine > rules.similarity);
        for (other, cosine) in similar.take(rules.max_edges) {
            rows.push((
                format!("{other}|{author}|{second}|similar|NULL|NULL|{stream}"),
                Some(cosine),
            ));
        }
        kept.push(message);
    }
    rows
}

//! A simulated live chat, in which some messages are paid.
//!
//! Viewers come and go. Each pays after a random number of messages, and in the last few before
//! that mostly echoes what somebody else has just said, which others seldom do.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, RecordBatch, StringViewArray,
    TimestampMicrosecondArray,
};
use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use tidegraph_core::{Options, Timestamp};
use tidegraph_storage::PropertyType;

use super::chance::Chance;
use super::phrases::{Phrase, PhraseEmbeddings};
use crate::chat::messages::{message_schema, rows_at_once};
use tidegraph_io::MAX_VECTOR_WIDTH;
use tidegraph_io::value::vector;
use tidegraph_io::{Batches, Error, Result};

const MAX_MESSAGES: usize = 20_000_000;
const RATES: std::ops::RangeInclusive<f64> = 0.1..=10_000.0;

/// Noon on 1 January 2021. Other times here are seconds since then.
const START: Timestamp = Timestamp::from_seconds(1_609_502_400);
/// The mean time between two messages of one viewer.
const GAP: f64 = 150.0;
/// Where only company tells, nobody writes twice within this time. A message soon after a payment
/// would share its label, and so make the gap a signal.
const REST: f64 = 31.0;
/// The chance of leaving after a message.
const LEAVES: f64 = 1.0 / 60.0;
/// A viewer is keen from this many messages before paying.
const KEEN: u32 = 4;
/// The chance of an echo, for a keen viewer and for another.
const ECHOES: [f64; 2] = [0.9, 0.05];
/// How long a sentence stays in sight.
const IN_SIGHT: f64 = 20.0;
const AMOUNTS: [f64; 8] = [2.0, 2.0, 5.0, 5.0, 5.0, 10.0, 20.0, 50.0];

/// What tells who pays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Signal {
    /// Echoes, words of thanks, how much a viewer writes, and earlier payments.
    All,
    /// Echoes alone. Viewers are alike, and an echo is a sentence like any other.
    Company,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default)]
struct StreamOptions {
    messages: usize,
    /// The same seed gives the same stream, of which fewer messages are the start.
    seed: u64,
    signal: Signal,
    /// The width of the column `embedding`; 0 leaves it out.
    width: usize,
    /// Messages a second.
    rate: f64,
}

impl Default for StreamOptions {
    fn default() -> Self {
        Self {
            messages: 20_000,
            seed: 0,
            signal: Signal::All,
            width: 32,
            rate: 1.0,
        }
    }
}

/// The messages of a simulated stream, in time order, with the columns of a [`Chat`](crate::Chat).
#[derive(Debug, Clone)]
pub struct SimulatedChat(StreamOptions);

impl SimulatedChat {
    /// The options are `messages`, `seed`, `signal`, `width` and `rate`.
    pub fn new(mut options: Options) -> Result<Self> {
        let given: StreamOptions = options.take()?;
        options.finish()?;
        let refuse = |name, range| Err(Error::option(name, format!("must be from {range}")));
        if !(1..=MAX_MESSAGES).contains(&given.messages) {
            return refuse("messages", format!("1 to {MAX_MESSAGES}"));
        }
        if given.width > MAX_VECTOR_WIDTH {
            return refuse("width", format!("0 to {MAX_VECTOR_WIDTH}"));
        }
        if !RATES.contains(&given.rate) {
            return refuse("rate", format!("{} to {}", RATES.start(), RATES.end()));
        }
        Ok(Self(given))
    }

    /// The columns.
    pub fn schema(&self) -> SchemaRef {
        let width = self.0.width as u32;
        message_schema((width > 0).then_some(PropertyType::Vector(width)))
    }

    /// Simulates the messages.
    pub fn batches(&self) -> Batches {
        let (this, mut room) = (self.clone(), Simulation::new(self.0));
        let (total, step) = (self.0.messages, rows_at_once(self.0.width));
        let meanings = PhraseEmbeddings::new(self.0.width);
        Box::new((0..total).step_by(step).map(move |start| {
            let said = (start..total.min(start + step)).map(|_| room.next_message());
            this.table(&Vec::from_iter(said), &meanings)
        }))
    }

    fn table(&self, messages: &[ChatMessage], meanings: &PhraseEmbeddings) -> Result<RecordBatch> {
        let texts = |text: &dyn Fn(&ChatMessage) -> Option<String>| {
            Arc::new(StringViewArray::from_iter(messages.iter().map(text))) as ArrayRef
        };
        let all = || messages.iter();
        let times = all().map(|message| START.0 + (message.time * 1e6) as i64);
        let paid = all().map(|message| message.amount.is_some());
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(TimestampMicrosecondArray::from_iter_values(times)),
            texts(&|message| Some(format!("viewer{}", message.author))),
            texts(&|message| Some(message.phrase.text())),
            Arc::new(BooleanArray::from(Vec::from_iter(paid))),
            Arc::new(Float64Array::from_iter(all().map(|message| message.amount))),
            texts(&|message| message.amount.map(|_| "USD".into())),
            texts(&|_| Some(format!("stream{}", self.0.seed))),
            texts(&|_| Some("simulated".into())),
        ];
        if let width @ 1.. = self.0.width {
            let mut floats = vec![0.0; messages.len() * width];
            for (message, vector) in all().zip(floats.chunks_exact_mut(width)) {
                meanings.embed(message.phrase, vector);
            }
            let floats = Arc::new(Float32Array::from(floats));
            columns.push(vector::of_items(floats, width, None));
        }
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }
}

#[derive(Clone, Copy)]
struct ChatMessage {
    time: f64,
    author: usize,
    phrase: Phrase,
    amount: Option<f64>,
}

struct Viewer {
    number: usize,
    /// The chance of taking a turn to write.
    talkativeness: f64,
    /// The chance that any one message is paid.
    generosity: f64,
    /// The unpaid messages before the next paid one.
    unpaid: u32,
    last_wrote: f64,
}

impl Viewer {
    fn new(number: usize, signal: Signal, chance: &mut Chance) -> Self {
        let (talkativeness, generosity) = match signal {
            Signal::Company => (1.0, 0.025),
            Signal::All if chance.happens(0.1) => (chance.log_normal(0.3, 0.6), 0.08),
            Signal::All => (chance.log_normal(0.15, 0.8), 0.004),
        };
        let mut viewer = Self {
            number,
            talkativeness,
            generosity,
            unpaid: 0,
            last_wrote: f64::NEG_INFINITY,
        };
        viewer.plan_payment(chance);
        viewer
    }

    /// The draw is geometric, so that the time since the last payment says nothing.
    fn plan_payment(&mut self, chance: &mut Chance) {
        self.unpaid = chance.exponential(-1.0 / (1.0 - self.generosity).ln()) as u32;
    }
}

struct Simulation {
    options: StreamOptions,
    chance: Chance,
    time: f64,
    viewers: Vec<Viewer>,
    /// How many viewers there have been.
    arrivals: usize,
    /// The latest sentences, oldest first.
    in_sight: VecDeque<ChatMessage>,
}

impl Simulation {
    fn new(options: StreamOptions) -> Self {
        let (mut chance, arrivals) = (Chance::new(options.seed), (options.rate * GAP) as usize);
        let viewers = (0..arrivals).map(|number| Viewer::new(number, options.signal, &mut chance));
        Self {
            options,
            viewers: viewers.collect(),
            chance,
            time: 0.0,
            arrivals,
            in_sight: VecDeque::new(),
        }
    }

    fn next_message(&mut self) -> ChatMessage {
        let seat = self.next_writer();
        let (author, unpaid) = (self.viewers[seat].number, self.viewers[seat].unpaid);
        let message = ChatMessage {
            time: self.time,
            author,
            phrase: self.phrase(author, unpaid),
            amount: (unpaid == 0).then(|| AMOUNTS[self.chance.below(AMOUNTS.len())]),
        };
        if matches!(message.phrase, Phrase::Sentence(_)) {
            self.in_sight.push_back(message);
        }
        let viewer = &mut self.viewers[seat];
        viewer.last_wrote = self.time;
        match unpaid {
            _ if self.chance.happens(LEAVES) => {
                *viewer = Viewer::new(self.arrivals, self.options.signal, &mut self.chance);
                self.arrivals += 1;
            }
            0 => viewer.plan_payment(&mut self.chance),
            _ => viewer.unpaid -= 1,
        }
        message
    }

    /// Moves the clock to the next message, and gives its author's place among the viewers.
    fn next_writer(&mut self) -> usize {
        self.time += self.chance.exponential(1.0 / self.options.rate);
        loop {
            let seat = self.chance.below(self.viewers.len());
            let viewer = &self.viewers[seat];
            if self.options.signal == Signal::Company && self.time - viewer.last_wrote < REST {
                // Time passes, so that even a room in which everybody rests goes on.
                self.time += 0.01 / self.options.rate;
            } else if self.chance.happens(viewer.talkativeness) {
                return seat;
            }
        }
    }

    fn phrase(&mut self, author: usize, unpaid: u32) -> Phrase {
        let (chance, in_sight) = (&mut self.chance, &mut self.in_sight);
        let gone = in_sight.partition_point(|said| said.time < self.time - IN_SIGHT);
        in_sight.drain(..gone);
        let echoes = chance.happens(ECHOES[usize::from(unpaid > KEEN)]) && !in_sight.is_empty();
        let echoed = echoes.then(|| in_sight[chance.below(in_sight.len())]);
        let phrase = match echoed.filter(|said| said.author != author) {
            Some(said) => said.phrase.echoed(chance),
            None => Phrase::sentence(chance),
        };
        match self.options.signal {
            Signal::All if unpaid == 0 && chance.happens(0.5) => phrase.with_thanks(chance),
            Signal::All if unpaid > 0 && chance.happens(0.15) => Phrase::reaction(chance),
            _ => phrase,
        }
    }
}

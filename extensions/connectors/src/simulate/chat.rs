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
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, Geometric};
use serde::Deserialize;
use tidegraph_core::{Options, Timestamp};
use tidegraph_io::value::vector;
use tidegraph_io::{Batches, Error, MAX_VECTOR_WIDTH, Result};
use tidegraph_storage::PropertyType;

use super::phrases::{Phrase, PhraseEmbeddings};
use super::{SimRng, log_normal};
use crate::chat::messages::{message_schema, rows_per_batch};

const MAX_MESSAGES: usize = 20_000_000;
const RATES: std::ops::RangeInclusive<f64> = 0.1..=10_000.0;

/// Noon on 1 January 2021. Other times here are seconds since then.
const START: Timestamp = Timestamp::from_seconds(1_609_502_400);
/// The mean time between two messages of one viewer.
const MEAN_GAP: f64 = 150.0;
/// With `Signal::Company`, nobody writes twice within this time. A message soon after a payment
/// would share its label, which would make the time delta a signal.
const MIN_GAP: f64 = 31.0;
/// The chance of leaving after a message.
const LEAVE_PROBABILITY: f64 = 1.0 / 60.0;
/// A viewer echoes others from this many messages before paying.
const ECHO_LEAD: u32 = 4;
/// The probability of an echo, for a viewer who is about to pay and for any other.
const ECHO_PROBABILITIES: [f64; 2] = [0.9, 0.05];
/// How long a sentence can be echoed.
const VISIBLE_SECONDS: f64 = 20.0;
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
        let (this, mut simulation) = (self.clone(), Simulation::new(self.0));
        let (total, step) = (self.0.messages, rows_per_batch(self.0.width));
        let embeddings = PhraseEmbeddings::new(self.0.width);
        Box::new((0..total).step_by(step).map(move |start| {
            let message = (start..total.min(start + step)).map(|_| simulation.next_message());
            this.table(&Vec::from_iter(message), &embeddings)
        }))
    }

    fn table(
        &self,
        messages: &[ChatMessage],
        embeddings: &PhraseEmbeddings,
    ) -> Result<RecordBatch> {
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
                embeddings.embed(message.phrase, vector);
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
    /// The relative rate at which the viewer writes.
    activity: f64,
    /// The chance that any one message is paid.
    pay_probability: f64,
    /// The unpaid messages before the next paid one.
    unpaid: u32,
    last_wrote: f64,
}

impl Viewer {
    fn new(number: usize, signal: Signal, rng: &mut SimRng) -> Self {
        let (activity, pay_probability) = match signal {
            Signal::Company => (1.0, 0.025),
            Signal::All if rng.random_bool(0.1) => (rng.sample(log_normal(0.3, 0.6)), 0.08),
            Signal::All => (rng.sample(log_normal(0.15, 0.8)), 0.004),
        };
        let mut viewer = Self {
            number,
            activity,
            pay_probability,
            unpaid: 0,
            last_wrote: f64::NEG_INFINITY,
        };
        viewer.plan_payment(rng);
        viewer
    }

    /// The draw is geometric, so that the time since the last payment says nothing.
    fn plan_payment(&mut self, rng: &mut SimRng) {
        let unpaid = Geometric::new(self.pay_probability).expect("it is a probability");
        self.unpaid = rng.sample(unpaid) as u32;
    }
}

struct Simulation {
    options: StreamOptions,
    rng: SimRng,
    time: f64,
    viewers: Vec<Viewer>,
    /// How many viewers there have been.
    arrivals: usize,
    /// The latest sentences, oldest first.
    visible: VecDeque<ChatMessage>,
}

impl Simulation {
    fn new(options: StreamOptions) -> Self {
        let (mut rng, arrivals) = (
            SimRng::seed_from_u64(options.seed),
            (options.rate * MEAN_GAP) as usize,
        );
        let viewers = (0..arrivals).map(|number| Viewer::new(number, options.signal, &mut rng));
        Self {
            options,
            viewers: viewers.collect(),
            rng,
            time: 0.0,
            arrivals,
            visible: VecDeque::new(),
        }
    }

    fn next_message(&mut self) -> ChatMessage {
        let index = self.next_writer();
        let (author, unpaid) = (self.viewers[index].number, self.viewers[index].unpaid);
        let message = ChatMessage {
            time: self.time,
            author,
            phrase: self.phrase(author, unpaid),
            amount: (unpaid == 0).then(|| AMOUNTS[self.rng.random_range(0..AMOUNTS.len())]),
        };
        if matches!(message.phrase, Phrase::Sentence(_)) {
            self.visible.push_back(message);
        }
        let viewer = &mut self.viewers[index];
        viewer.last_wrote = self.time;
        match unpaid {
            _ if self.rng.random_bool(LEAVE_PROBABILITY) => {
                *viewer = Viewer::new(self.arrivals, self.options.signal, &mut self.rng);
                self.arrivals += 1;
            }
            0 => viewer.plan_payment(&mut self.rng),
            _ => viewer.unpaid -= 1,
        }
        message
    }

    /// Moves the clock to the next message, and gives its author's index among the viewers.
    fn next_writer(&mut self) -> usize {
        self.time += self.rng.sample::<f64, _>(Exp1) / self.options.rate;
        loop {
            let index = self.rng.random_range(0..self.viewers.len());
            let viewer = &self.viewers[index];
            if self.options.signal == Signal::Company && self.time - viewer.last_wrote < MIN_GAP {
                // Time advances, so that the loop ends even if every viewer has just written.
                self.time += 0.01 / self.options.rate;
            } else if self.rng.random_bool(viewer.activity.min(1.0)) {
                return index;
            }
        }
    }

    fn phrase(&mut self, author: usize, unpaid: u32) -> Phrase {
        let (rng, visible) = (&mut self.rng, &mut self.visible);
        let gone = visible.partition_point(|message| message.time < self.time - VISIBLE_SECONDS);
        visible.drain(..gone);
        let echoes = rng.random_bool(ECHO_PROBABILITIES[usize::from(unpaid > ECHO_LEAD)])
            && !visible.is_empty();
        let echoed = echoes.then(|| visible[rng.random_range(0..visible.len())]);
        let phrase = match echoed.filter(|message| message.author != author) {
            Some(message) => message.phrase.echoed(rng),
            None => Phrase::sentence(rng),
        };
        match self.options.signal {
            Signal::All if unpaid == 0 && rng.random_bool(0.5) => phrase.with_thanks(rng),
            Signal::All if unpaid > 0 && rng.random_bool(0.15) => Phrase::reaction(rng),
            _ => phrase,
        }
    }
}

//! A simulated forum, for trying Tidegraph without a download.
//!
//! Members join, stay for a while and leave, and a few write far more than the rest. A post is a
//! loop on its author, and a comment is an edge to the author of what it answers. Activity follows
//! the hour of the day and jumps after news, which also brings newcomers.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field, Schema};
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rand_distr::weighted::WeightedAliasIndex;
use rayon::prelude::*;
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, Timestamp};
use tidegraph_io::{Error, Result};
use tidegraph_storage::TIMESTAMP;

use super::{SimRng, log_normal};

const MAX_EDGES: usize = 20_000_000;

/// 1 January 2021, in seconds since the epoch. Other times here are seconds since then.
const START: i64 = 1_609_459_200;
const MINUTE: f64 = 60.0;
const HOUR: f64 = 60.0 * MINUTE;
const DAY: f64 = 24.0 * HOUR;
/// January to March.
const DURATION: f64 = 90.0 * DAY;

const EDGES_PER_MEMBER: usize = 8;
/// The share of members who are there on the first day.
const FOUNDER_SHARE: f64 = 0.2;
/// Each period of this length has one news event, at a random time.
const NEWS_PERIOD: f64 = 15.0 * DAY;
/// The share of posts, and of newcomers, that news brings.
const NEWS_SHARE: f64 = 0.3;
/// The hour, in UTC, at which the forum is busiest.
const PEAK_TIME: f64 = 19.0 * HOUR;
const MAX_COMMENTS: usize = 400;
/// The share of comments that answer the post, and not another comment.
const TOP_LEVEL_SHARE: f64 = 0.55;
/// The chance that whoever is answered writes back.
const REPLY_PROBABILITY: f64 = 0.3;

#[derive(Deserialize)]
#[serde(default)]
struct ForumOptions {
    /// The number of posts and comments.
    edges: usize,
    /// The same seed gives the same forum.
    seed: u64,
}

impl Default for ForumOptions {
    fn default() -> Self {
        Self {
            edges: 40_000,
            seed: 0,
        }
    }
}

/// The `src`, `dst` and `ts` of a simulated forum from January to March 2021, in time order.
///
/// The options are `edges` and `seed`. Ids are `user0`, `user1`, ... in order of first appearance.
pub fn simulate_forum(mut options: Options, monitor: &Monitor) -> Result<RecordBatch> {
    let ForumOptions { edges, seed } = options.take()?;
    options.finish()?;
    if !(1..=MAX_EDGES).contains(&edges) {
        let reason = format!("must be from 1 to {MAX_EDGES}");
        return Err(Error::option("edges", reason));
    }
    let mut rng = SimRng::seed_from_u64(seed);
    let forum = Forum::new(edges.div_ceil(EDGES_PER_MEMBER).max(20), &mut rng);
    let mut messages = Vec::new();
    while messages.len() < edges {
        monitor.check()?;
        messages.extend(forum.thread(&mut rng));
    }
    // A thread lists each message after the one that it answers, so no answer is left dangling.
    messages.truncate(edges);
    messages.par_sort_by(|left, right| left.time.total_cmp(&right.time));
    Ok(table(&messages, forum.members.len()))
}

/// Rejection sampling: repeats `propose` until a time is accepted by the daily cycle of activity.
fn active_time(rng: &mut SimRng, propose: impl Fn(&mut SimRng) -> f64) -> f64 {
    loop {
        let time = propose(rng);
        if rng.random::<f64>() < 0.6 + 0.4 * (TAU * (time - PEAK_TIME) / DAY).cos() {
            return time;
        }
    }
}

fn weighted(weights: impl Iterator<Item = f64>) -> WeightedAliasIndex<f64> {
    WeightedAliasIndex::new(weights.collect()).expect("the weights are positive")
}

/// The times of the news events, and their weights.
struct News {
    times: Vec<f64>,
    weights: WeightedAliasIndex<f64>,
}

impl News {
    fn new(rng: &mut SimRng) -> Self {
        let periods = 0..(DURATION / NEWS_PERIOD) as u32;
        let times = periods.map(|period| (f64::from(period) + rng.random::<f64>()) * NEWS_PERIOD);
        let times = Vec::from_iter(times);
        let weights = weighted(times.iter().map(|_| rng.sample(log_normal(1.0, 0.7))));
        Self { times, weights }
    }

    /// The time of a visit to the forum, which may be after the end.
    fn visit(&self, rng: &mut SimRng) -> f64 {
        active_time(rng, |rng| match rng.random_bool(NEWS_SHARE) {
            true => self.times[rng.sample(&self.weights)] + 1.5 * DAY * rng.sample::<f64, _>(Exp1),
            false => rng.random_range(0.0..DURATION),
        })
    }
}

struct Member {
    /// From joining to leaving.
    stay: Range<f64>,
    /// How much they write while they stay. Regulars stay longer and draw more comments too.
    activity: f64,
}

#[derive(Clone, Copy)]
struct ForumMessage {
    author: usize,
    /// The author of what it answers; for a post, its own.
    receiver: usize,
    time: f64,
}

struct Forum {
    news: News,
    /// The first is there from start to end.
    members: Vec<Member>,
    by_activity: WeightedAliasIndex<f64>,
}

impl Forum {
    fn new(size: usize, rng: &mut SimRng) -> Self {
        let news = News::new(rng);
        let mut members = Vec::from_iter((0..size).map(|number| {
            let is_founder = (number as f64) < FOUNDER_SHARE * size as f64;
            let joins = if is_founder { 0.0 } else { news.visit(rng) };
            let activity = rng.sample(log_normal(1.0, 1.2));
            let leaves = joins + rng.sample(log_normal(12.0 * DAY * activity.sqrt(), 1.2));
            let stay = joins..leaves;
            Member { stay, activity }
        }));
        members[0].stay.end = f64::INFINITY;

        let by_activity = weighted(members.iter().map(|member| member.activity));
        Self {
            news,
            members,
            by_activity,
        }
    }

    /// One of the members at `time`, in proportion to their activity.
    fn writer(&self, time: f64, rng: &mut SimRng) -> usize {
        loop {
            let member = rng.sample(&self.by_activity);
            if self.members[member].stay.contains(&time) {
                return member;
            }
        }
    }

    /// A post and its comments, as far as they come before the end.
    fn thread(&self, rng: &mut SimRng) -> Vec<ForumMessage> {
        let time = self.news.visit(rng);
        if time >= DURATION {
            return Vec::new();
        }
        let author = self.writer(time, rng);
        let mut thread = vec![ForumMessage {
            author,
            receiver: author,
            time,
        }];
        let comments = rng.sample(log_normal(
            2.0 * self.members[author].activity.powf(0.3),
            1.3,
        ));
        for _ in 0..MAX_COMMENTS.min(comments as usize) {
            let parent = match rng.random_bool(TOP_LEVEL_SHARE) {
                true => thread[0],
                false => thread[rng.random_range(0..thread.len())],
            };
            let time = active_time(rng, |rng| parent.time + rng.sample(log_normal(HOUR, 1.5)));
            // Long after the end hardly a member is left, and finding one would take a draw for each.
            if time >= DURATION {
                continue;
            }
            let mut message = ForumMessage {
                author: self.writer(time, rng),
                receiver: parent.author,
                time,
            };
            while message.time < DURATION {
                thread.push(message);
                if message.author == message.receiver || !rng.random_bool(REPLY_PROBABILITY) {
                    break;
                }
                message = reply(message, rng);
            }
        }
        thread
    }
}

fn reply(to: ForumMessage, rng: &mut SimRng) -> ForumMessage {
    ForumMessage {
        author: to.receiver,
        receiver: to.author,
        time: active_time(rng, |rng| {
            to.time + rng.sample(log_normal(20.0 * MINUTE, 1.5))
        }),
    }
}

fn table(messages: &[ForumMessage], members: usize) -> RecordBatch {
    let (mut names, mut named) = (vec![String::new(); members], 0);
    for message in messages {
        // Whoever is addressed has written before.
        if names[message.author].is_empty() {
            names[message.author] = format!("user{named}");
            named += 1;
        }
    }
    let ids = |end: fn(&ForumMessage) -> usize| -> ArrayRef {
        let ids = messages.iter().map(|message| &names[end(message)]);
        Arc::new(StringArray::from_iter_values(ids))
    };
    let micros = |message: &ForumMessage| Timestamp::from_seconds(START + message.time as i64).0;
    let times = TimestampMicrosecondArray::from_iter_values(messages.iter().map(micros));
    let schema = Schema::new(vec![
        Field::new("src", DataType::Utf8, false),
        Field::new("dst", DataType::Utf8, false),
        Field::new("ts", TIMESTAMP, false),
    ]);
    let (src, dst) = (ids(|each| each.author), ids(|each| each.receiver));
    RecordBatch::try_new(Arc::new(schema), vec![src, dst, Arc::new(times)])
        .expect("the columns fit the schema")
}

//! PULSE's features of walks and habits, against naive versions that filter a list of all edges.

use std::collections::BTreeMap;

use libtest_mimic::Trial;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tidegraph_core::{Span, Timestamp};
use tidegraph_learning::Model;

use crate::conformance::fixture::{Event, STEP, TestGraph, forum};

pub fn trials() -> Vec<Trial> {
    trials![walk_features: each_feature_equals_a_naive_version]
}

/// A model whose logit is one feature over this, if that is not negative.
const DIVISOR: f64 = 8.0;

fn model_of_one_feature(description: &Value, name: &str) -> Model {
    // The weight of nine edges follows the features, if the model reads walks, and else of eight.
    let is_cheap =
        name.starts_with("habits.") && !["repeats", "replies", "stays"].contains(&&name[7..]);
    let width = 10 - usize::from(is_cheap);
    let mut description = description.clone();
    description["fitted"]["features"] = json!([{"name": name, "mean": 0.0, "deviation": DIVISOR}]);
    let mut first = vec![0f32; width];
    first[0] = 1.0;
    let layers = [
        ("hidden.0.weight", vec![1, width], &first[..]),
        ("hidden.0.bias", vec![1], &[0.0]),
        ("out.weight", vec![1, 1], &[1.0]),
        ("out.bias", vec![1], &[0.0]),
    ];
    let layers = layers.map(|(name, shape, values)| {
        (
            name,
            TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(values)).unwrap(),
        )
    });
    let weights = safetensors::serialize(layers, None).unwrap();
    Model::load(&description.to_string(), &weights).unwrap()
}

/// log2(1 + `value`), drawn straight between the powers of two.
fn log(value: f64) -> f64 {
    let power = (1.0 + value).log2().floor();
    power + (1.0 + value) / power.exp2() - 1.0
}

fn group_of(rank: usize) -> usize {
    [0, 1, 1, 1].get(rank).copied().unwrap_or(2)
}

/// An edge that is no loop, with its place in the graph's order.
#[derive(Clone, Copy, PartialEq)]
struct Edge {
    place: usize,
    src: u64,
    dst: u64,
    ts: Timestamp,
}

fn distinct_by(edges: &[Edge], key: impl Fn(&Edge) -> i64) -> Vec<Edge> {
    let is_first =
        |(index, edge): &(usize, &Edge)| edges[..*index].iter().all(|it| key(it) != key(edge));
    edges
        .iter()
        .enumerate()
        .filter(is_first)
        .map(|(_, edge)| *edge)
        .collect()
}

/// The features of one link.
struct Naive<'a> {
    events: &'a [Event],
    link: Event,
    /// That of the edges' weights in training.
    deviation: f64,
    finest: f64,
    scales: Vec<f64>,
    values: BTreeMap<String, f64>,
}

impl Naive<'_> {
    /// The last `count` edges before `end` that `is_picked` takes, newest first. Loops are among them
    /// only if it takes no other edge.
    fn last(
        &self,
        count: usize,
        end: Timestamp,
        is_picked: impl Fn(u64, u64) -> bool,
    ) -> Vec<Edge> {
        let all = self.events.iter().enumerate().rev();
        let all = all.map(|(place, &(src, dst, ts))| Edge {
            place,
            src,
            dst,
            ts,
        });
        all.filter(|it| it.ts < end && is_picked(it.src, it.dst))
            .take(count)
            .collect()
    }

    fn sent(&self, node: u64, count: usize) -> Vec<Edge> {
        self.last(count, self.link.2, |src, dst| src == node && dst != node)
    }

    fn received(&self, node: u64, count: usize, end: Timestamp) -> Vec<Edge> {
        self.last(count, end, |src, dst| dst == node && src != node)
    }

    fn pair(&self, pair: (u64, u64), count: usize, end: Timestamp) -> Vec<Edge> {
        self.last(count, end, |src, dst| (src, dst) == pair)
    }

    fn put(&mut self, name: impl ToString, value: f64) {
        self.values.insert(name.to_string(), value);
    }

    fn decay(&self, span: Span, scale: usize) -> f64 {
        (self.scales[scale] / (self.scales[scale] + self.finest.max(span.0 as f64))).powi(2)
    }

    fn recency(&self, now: Timestamp, edge: Option<&Edge>) -> f64 {
        let of =
            |edge: &Edge| log(4.0 * self.scales[3] / self.finest.max((now - edge.ts).0 as f64));
        edge.map_or(0.0, of)
    }

    fn starts(&self) -> Vec<Edge> {
        let mut starts = distinct_by(&self.sent(self.link.0, 32), |edge| edge.dst as i64);
        starts.truncate(12);
        starts
    }

    /// The edges of other senders that are read at the start of this rank.
    fn others_at(&self, rank: usize, start: &Edge) -> Vec<Edge> {
        let mut edges = self.received(start.dst, [96, 48, 24][group_of(rank)], self.link.2);
        edges.retain(|edge| edge.src != self.link.0);
        edges
    }

    /// How many edges after `edge`, or if negative before it, its sender chose the link's receiver.
    fn distances(&self, edge: &Edge) -> Vec<f64> {
        let sent = self.sent(edge.src, usize::MAX);
        let own = sent.iter().position(|it| it == edge).unwrap() as f64;
        let hits = sent
            .iter()
            .enumerate()
            .filter(|(_, it)| it.dst == self.link.1);
        let distances = hits.map(|(index, _)| own - index as f64);
        distances
            .filter(|it| (1.0..=4.0).contains(&it.abs()))
            .collect()
    }

    fn transitions(&mut self) {
        let (mut sums, mut starts) = ([[0.0; 3]; 4], 0.0);
        for (rank, start) in self.starts().iter().enumerate() {
            let (group, mut edges) = (group_of(rank), self.others_at(rank, start));
            edges.truncate([48, 16, 4][group]);
            let distances = Vec::from_iter(edges.iter().flat_map(|edge| self.distances(edge)));
            starts += f64::from(!distances.is_empty());
            let share = 1.0 / (edges.len() + 2) as f64;
            let weight = |edge: &Edge| ((3 * edge.src + edge.dst) % 7) as f64 / self.deviation;
            let likeness = |edge| (1.0 + (weight(edge) - weight(start)).powi(2)).powi(-2);
            let total = edges.iter().map(likeness).sum::<f64>() + 2.0;
            for edge in &edges {
                let later = self.distances(edge).into_iter().filter(|it| *it > 0.0);
                sums[3][group] += later
                    .map(|it| likeness(edge) / total / it.sqrt())
                    .sum::<f64>();
            }
            for distance in distances {
                sums[0][group] += share * f64::from(distance == 1.0);
                sums[1 + usize::from(distance < 0.0)][group] += share / distance.abs().sqrt();
            }
        }
        for (name, sums) in ["next", "after", "before", "alike"].into_iter().zip(sums) {
            for (group, sum) in sums.into_iter().enumerate() {
                self.put(format!("transitions.{name}{group}"), log(256.0 * sum));
            }
        }
        self.put("transitions.starts", starts);
        let last = self.starts().first().copied();
        let own = last.map_or(Vec::new(), |it| self.pair((it.src, it.dst), 16, it.ts));
        let later = own.iter().flat_map(|edge| self.distances(edge));
        let later = Vec::from_iter(later.filter(|distance| *distance > 0.0));
        let scaled = |sum: f64| log(64.0 * sum / (own.len() + 2) as f64);
        self.put(
            "transitions.own_next",
            scaled(later.iter().filter(|it| **it == 1.0).sum()),
        );
        self.put(
            "transitions.own_after",
            scaled(later.iter().map(|it| it.recip()).sum()),
        );
    }

    /// For each start that `sender` shares: its rank, its weight, the time of that sender's last
    /// edge to it, and whether the link's sender came directly after it.
    fn shared_by(&self, sender: u64) -> Vec<(usize, f64, Timestamp, bool)> {
        let shared = |(rank, start): (usize, Edge)| {
            let edges = self.others_at(rank, &start);
            let ts = edges.iter().find(|edge| edge.src == sender)?.ts;
            let preceding = edges.iter().find(|edge| edge.ts < start.ts);
            let weight = 1.0 / (((edges.len() + 2) * (rank + 1)) as f64).sqrt();
            Some((
                rank,
                weight,
                ts,
                preceding.is_some_and(|it| it.src == sender),
            ))
        };
        self.starts()
            .into_iter()
            .enumerate()
            .filter_map(shared)
            .collect()
    }

    fn senders(&mut self) {
        let (src, dst, now) = self.link;
        let lasts = distinct_by(&self.received(dst, 32, now), |edge| edge.src as i64);
        let (size, mut ranks) = ((lasts.len() + 2) as f64, Vec::new());
        let (mut cosines, mut near, mut decayed) = ([0.0; 3], [0.0; 3], [0.0; 3]);
        let (mut count, mut strongest) = (0.0, 0f64);
        for last in &lasts {
            let shared = self.shared_by(last.src);
            let Some(&(_, _, ts, _)) = shared.first() else {
                continue;
            };
            let weight: f64 = shared.iter().map(|it| it.1).sum();
            for (rank, weight, ..) in shared {
                cosines[group_of(rank)] += weight / size.sqrt();
                ranks.push(rank);
            }
            for scale in 0..3 {
                near[scale] +=
                    weight * self.decay(Span((last.ts - ts).0.abs()), scale) / size.sqrt();
                decayed[scale] += weight * self.decay(now - last.ts, scale);
            }
            (count, strongest) = (count + 1.0, strongest.max(weight));
        }
        for (name, sums) in [("cosine", cosines), ("near", near), ("decayed", decayed)] {
            for (index, sum) in sums.into_iter().enumerate() {
                self.put(format!("senders.{name}{index}"), log(64.0 * sum));
            }
        }
        self.put("senders.count", log(count));
        self.put("senders.share", count / size);
        self.put("senders.strongest", strongest);
        self.put(
            "senders.starts",
            (0..12).filter(|it| ranks.contains(it)).count() as f64,
        );
        let latest = lasts.iter().find(|edge| edge.src != src);
        let shared = latest.map_or(Vec::new(), |edge| self.shared_by(edge.src));
        self.put(
            "senders.latest.weight",
            log(64.0 * shared.iter().map(|it| it.1).sum::<f64>()),
        );
        self.put(
            "senders.latest.followed",
            log(shared.iter().filter(|it| it.3).count() as f64),
        );
    }

    fn profile(&self, node: u64, ts: Timestamp) -> [f64; 5] {
        let all = self.received(node, usize::MAX, ts);
        let lately = all
            .iter()
            .filter(|it| (ts - it.ts).0 as f64 <= self.scales[3]);
        [
            log(all.len() as f64),
            self.recency(ts, all.last()),
            log(lately.count() as f64),
            self.recency(ts, all.first()),
            self.recency(ts, self.pair((node, node), 1, ts).first()),
        ]
    }

    fn profiles(&mut self) {
        let chosen = Vec::from_iter(self.starts().iter().map(|it| self.profile(it.dst, it.ts)));
        let own = self.profile(self.link.1, self.link.2);
        for (index, name) in ["popularity", "age", "trend", "idle", "loop"]
            .iter()
            .enumerate()
        {
            let values = Vec::from_iter(chosen.iter().map(|it| it[index]));
            let gaps = Vec::from_iter(values.iter().map(|it| (it - own[index]).abs()));
            let first = |all: &[f64]| all.first().copied().unwrap_or(0.0);
            let mean = |all: &[f64]| all.iter().sum::<f64>() / all.len().max(1) as f64;
            let least = gaps.iter().copied().fold(first(&gaps), f64::min);
            self.put(format!("profile.{name}.last"), first(&values));
            self.put(format!("profile.{name}.mean"), mean(&values));
            self.put(format!("profile.{name}.last_gap"), log(8.0 * first(&gaps)));
            self.put(format!("profile.{name}.mean_gap"), log(8.0 * mean(&gaps)));
            self.put(format!("profile.{name}.least_gap"), log(32.0 * least));
        }
    }

    fn habits(&mut self) {
        let (src, dst, now) = self.link;
        let (sent, latest) = (self.sent(src, 32), self.sent(src, 8));
        for (name, is_reply) in [("repeats", false), ("replies", true)] {
            let pair = |it: &Edge| {
                if is_reply {
                    (it.dst, src)
                } else {
                    (src, it.dst)
                }
            };
            let known = latest
                .iter()
                .filter(|it| !self.pair(pair(it), 1, it.ts).is_empty());
            self.put(
                format!("habits.{name}"),
                known.count() as f64 / (latest.len() + 1) as f64,
            );
        }
        let stays = (1..sent.len()).filter(|at| sent[*at].dst == sent[at - 1].dst);
        self.put(
            "habits.stays",
            stays.count() as f64 / (sent.len() + 1) as f64,
        );
        self.put(
            "habits.run",
            log(sent.iter().take_while(|it| it.dst == dst).count() as f64),
        );
        for (direction, pair) in [("forward", (src, dst)), ("backward", (dst, src))] {
            let mut times = distinct_by(&self.pair(pair, usize::MAX, now), |edge| edge.ts.0);
            times.truncate(8);
            let since = |edges: Vec<Edge>| {
                let is_later = |edge: &&Edge| times.first().is_some_and(|last| edge.ts > last.ts);
                log(edges.iter().filter(is_later).count() as f64)
            };
            let usual = |period: Span| {
                let ages = times
                    .iter()
                    .map(|it| now - it.ts)
                    .filter(|age| *age > Span::HOUR * 12);
                let turns = ages.map(|age| age.0 as f64 / period.0 as f64);
                turns
                    .map(|it| (1.0 - 16.0 * (it - it.round()).abs()).max(0.0))
                    .sum()
            };
            for (name, value) in [
                ("sent_since", since(self.sent(pair.0, usize::MAX))),
                (
                    "received_since",
                    since(self.received(pair.1, usize::MAX, now)),
                ),
                ("usual_hour", usual(Span::DAY)),
                ("usual_weekday", usual(Span::WEEK)),
                ("last8", self.recency(now, times.get(7))),
                ("times", times.len() as f64),
            ] {
                self.put(format!("habits.{direction}.{name}"), value);
            }
        }
    }
}

fn each_feature_equals_a_naive_version() {
    let events = forum(1500);
    // The second insert overlaps the first in time, and the third follows both.
    let is_late = |event: &Event| event.2.0 / STEP.0 % 7 == 0;
    let cut = events.partition_point(|event| event.2 < events[1470].2);
    let (late, early): (Vec<Event>, Vec<Event>) = events[..cut].iter().partition(|it| is_late(it));
    let fixture = TestGraph::build(&[&early, &late, &events[cut..]], false, 1.0);
    let model = fixture.train(
        "pulse",
        "negatives = random; dim = 1; layers = 1; features = weight",
    );
    let description: Value = serde_json::from_str(&model.description()).unwrap();
    let pairs = events.iter().zip(events.iter().skip(2).cycle()).step_by(31);
    let links =
        pairs.flat_map(|(edge, next)| [*edge, (edge.0, next.1, next.2), (0, next.0, next.2)]);
    let links = Vec::from_iter(links);
    let clock = &description["fitted"]["clock"];
    let span = |value: &Value| serde_json::from_value::<Span>(value.clone()).unwrap().0 as f64;
    let expected = Vec::from_iter(links.iter().map(|link| {
        let mut naive = Naive {
            events: &events,
            link: *link,
            deviation: description["fitted"]["properties"][0]["scales"][0][1]
                .as_f64()
                .unwrap(),
            finest: span(&clock["finest"]),
            scales: clock["scales"]
                .as_array()
                .unwrap()
                .iter()
                .map(span)
                .collect(),
            values: BTreeMap::new(),
        };
        naive.transitions();
        naive.senders();
        naive.profiles();
        naive.habits();
        naive.values
    }));
    let stored = description["fitted"]["features"].as_array().unwrap().iter();
    let is_covered = |name: &&str| {
        ["transitions.", "senders.", "profile.", "habits."]
            .iter()
            .any(|it| name.starts_with(it))
    };
    let mut names = Vec::from_iter(
        stored
            .map(|it| it["name"].as_str().unwrap())
            .filter(is_covered),
    );
    names.sort_unstable();
    assert_eq!(names, Vec::from_iter(expected[0].keys()));
    for name in names {
        let scores = fixture.score(&model_of_one_feature(&description, name), &links);
        for ((score, expected), link) in scores.iter().zip(&expected).zip(&links) {
            let (value, expected) = (DIVISOR * (score / (1.0 - score)).ln(), expected[name]);
            assert!(
                (value - expected).abs() < 1e-3,
                "{name} of {link:?} is {value}, not {expected}"
            );
        }
        assert!(
            expected.iter().any(|it| it[name] > 0.0),
            "{name} is never met"
        );
    }
}

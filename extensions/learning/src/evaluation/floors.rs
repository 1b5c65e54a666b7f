//! Rules without weights, which a label model must beat to be worth having.

use rayon::prelude::*;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use crate::error::Result;
use crate::label::{EdgeList, Estimate, LabelEncoder, LabelTask, LabelledSamples};
use crate::label::{TargetType, TaskKind};
use crate::link::Link;

/// How many past periods the longer rule averages.
const PERIODS: i64 = 4;

/// A rule's name, and its score or its class for each sample.
type Rule = (&'static str, Vec<f64>);

/// The rule that does best by the target's first metric, and its metrics.
pub fn best_floor(
    task: &LabelTask,
    graph: &Snapshot,
    labelled: &LabelledSamples,
    k: usize,
) -> Result<(&'static str, Vec<Option<f64>>)> {
    let constant = |value: f64| vec![value; labelled.samples.len()];
    let (mut rules, fallback) = match task.target {
        TargetType::Boolean => (activity_rules(task, graph, &labelled.samples), 0.5),
        TargetType::Number { mean, .. } => (vec![("the training mean", constant(mean))], mean),
        TargetType::Class { commonest, .. } => {
            let class = commonest as f64;
            (vec![("the commonest class", constant(class))], class)
        }
    };
    rules.extend(past_rules(task, graph, labelled, fallback)?);
    let measured = rules.into_iter().map(|(name, values)| {
        let estimate = |score: f64| Estimate {
            score,
            class: score as usize,
        };
        let estimates = Vec::from_iter(values.into_iter().map(estimate));
        (name, task.target.metrics(labelled, &estimates, k))
    });
    let sign = match task.target {
        TargetType::Number { .. } => 1.0,
        _ => -1.0,
    };
    let badness = |metrics: &[Option<f64>]| metrics[0].map_or(f64::INFINITY, |it| sign * it);
    let best = measured.min_by(|left, right| badness(&left.1).total_cmp(&badness(&right.1)));
    Ok(best.expect("every target has a rule"))
}

/// Each way to order samples by their node's silence, or by its number of edges.
fn activity_rules(task: &LabelTask, graph: &Snapshot, samples: &[Link]) -> Vec<Rule> {
    let list: EdgeList = task.own_edges();
    let silence = |it: &Link| {
        let last = list
            .timelines(graph, it.src)
            .filter_map(|of| of.last_before(it.ts));
        (it.ts - last.max().unwrap_or(Timestamp::MIN)).seconds()
    };
    let (names, span) = match task.kind {
        TaskKind::Forecast(it) => (
            ["most edges lately", "fewest edges lately"],
            Some(it.active),
        ),
        _ => (["most edges so far", "fewest edges so far"], None),
    };
    let count = |it: &Link| {
        let since = span.map_or(Timestamp::MIN, |span| it.ts - span);
        list.count(graph, it.src, TimeRange::new(since, it.ts)) as f64
    };
    let both_ways = |[high, low]: [&'static str; 2], values: Vec<f64>| {
        let negated = values.iter().map(|value| -value).collect();
        [(high, values), (low, negated)]
    };
    let silences = samples.par_iter().map(silence).collect();
    let mut rules = Vec::from(both_ways(["silence so far", "latest active"], silences));
    rules.extend(both_ways(names, samples.par_iter().map(count).collect()));
    rules
}

/// A forecast's target over the periods before its cut-off. Where that is NULL, it is `fallback`.
fn past_rules(
    task: &LabelTask,
    graph: &Snapshot,
    labelled: &LabelledSamples,
    fallback: f64,
) -> Result<Vec<Rule>> {
    let TaskKind::Forecast(schedule) = task.kind else {
        return Ok(Vec::new());
    };
    let past = |periods: i64| {
        let earlier = |it: &Link| Link::new(it.src, it.dst, it.ts - schedule.horizon * periods);
        let samples = Vec::from_iter(labelled.samples.iter().map(earlier));
        let mut encoder = LabelEncoder::new(&task.column, &labelled.classes);
        let labels = task.labels(graph, &samples, Timestamp::MAX, &mut encoder)?;
        Result::Ok(Vec::from_iter(
            labels.iter().map(|it| it.unwrap_or(fallback)),
        ))
    };
    let mut rules = vec![("the last period's value", past(1)?)];
    if task.target.classes().is_empty() {
        let mut sums = rules[0].1.clone();
        for periods in 2..=PERIODS {
            (sums.iter_mut().zip(past(periods)?)).for_each(|(sum, value)| *sum += value);
        }
        let means = sums.iter().map(|sum| sum / PERIODS as f64).collect();
        rules.push(("the mean of the last four periods", means));
    }
    Ok(rules)
}

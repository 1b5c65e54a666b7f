//! The simulated forum has the shape that it promises.

use std::collections::{HashMap, HashSet};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use tidegraph_connectors::simulate_forum;
use tidegraph_core::{Options, Span, Timestamp};
use tidegraph_io::Result;

fn simulate(options: &[(&str, u64)]) -> Result<RecordBatch> {
    simulate_forum(
        Options::new(options.iter().copied()).unwrap(),
        &Default::default(),
    )
}

/// Each edge's ends by the numbers in their ids, and its time since the start of 2021.
fn edges(options: &[(&str, u64)]) -> Vec<(usize, usize, Span)> {
    let forum = simulate(options).unwrap();
    let start: Timestamp = "2021-01-01".parse().unwrap();
    let user = |column: &str, row| {
        let id = forum[column].as_string::<i32>().value(row);
        id.strip_prefix("user").unwrap().parse().unwrap()
    };
    let times = forum["ts"].as_primitive::<TimestampMicrosecondType>();
    let rows = times.values().iter().enumerate();
    Vec::from_iter(
        rows.map(|(row, ts)| (user("src", row), user("dst", row), Timestamp(*ts) - start)),
    )
}

/// How often each key occurs, from most to least often.
fn tally(keys: impl Iterator<Item = i64>) -> Vec<usize> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    let mut counts = Vec::from_iter(counts.into_values());
    counts.sort_by(|left: &usize, right| right.cmp(left));
    counts
}

#[test]
fn any_size_gives_that_many_edges_in_time_order() {
    for (seed, size) in (0..).zip([1, 2, 7, 100, 5000]) {
        let edges = edges(&[("edges", size), ("seed", seed)]);
        assert_eq!(edges.len() as u64, size);
        assert!(edges.is_sorted_by_key(|edge| edge.2));
        let mut users = 0;
        for (src, dst, since) in edges {
            assert!((Span(0)..Span::DAY * 90).contains(&since));
            assert_eq!(since.0 % Span::SECOND.0, 0);
            users += usize::from(src == users);
            assert!(src < users && dst < users);
        }
    }
}

#[test]
fn the_seed_decides_the_forum() {
    let forum = |seed| simulate(&[("edges", 500), ("seed", seed)]).unwrap();
    assert_eq!(forum(3), forum(3));
    assert_ne!(forum(3), forum(4));
}

#[test]
fn it_has_bursts_hubs_reply_chains_and_turnover() {
    for seed in 0..3 {
        let edges = edges(&[("seed", seed)]);
        assert_eq!(edges.len(), 40_000);
        let days = tally(edges.iter().map(|edge| edge.2.0 / Span::DAY.0));
        assert!(days.len() == 90 && days[0] > 3 * days[45], "{days:?}");
        let hours = tally(edges.iter().map(|edge| edge.2.0 / Span::HOUR.0 % 24));
        assert!(hours[0] > 3 * hours[23], "{hours:?}");
        let received = tally(edges.iter().map(|edge| edge.1 as i64));
        assert!(received[0] > 30 * received[received.len() / 2]);

        let loops = edges.iter().filter(|edge| edge.0 == edge.1).count();
        assert!((2000..8000).contains(&loops), "{loops}");
        let mut pairs = HashSet::new();
        let answers = edges.iter().filter(|&&(src, dst, _)| {
            pairs.insert((src, dst));
            src != dst && pairs.contains(&(dst, src))
        });
        assert!((6000..20_000).contains(&answers.count()));

        let writers = |part: &[(usize, _, _)]| HashSet::<_>::from_iter(part.iter().map(|e| e.0));
        let (early, late) = (writers(&edges[..10_000]), writers(&edges[30_000..]));
        let stayed = early.intersection(&late).count();
        assert!(stayed > early.len() / 20 && stayed < early.len() / 2);
    }
}

#[test]
fn bad_options_are_refused() {
    let error = |options: &[_]| simulate(options).unwrap_err().to_string();
    assert!(error(&[("edges", 0)]).contains("from 1 to 20000000"));
    assert!(error(&[("edges", u64::MAX)]).contains("from 1 to 20000000"));
    assert!(error(&[("egdes", 5)]).contains("did you mean edges?"));
}

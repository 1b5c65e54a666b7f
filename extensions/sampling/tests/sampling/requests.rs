//! Names, options and ranges, good and bad.

use tidegraph_core::{Options, Span, TimeRange, Timestamp};
use tidegraph_sampling::{Cap, SampleKind, SamplerOptions, Sampling, Strategy, check_range};

use crate::graphs::Graphs;

fn strategy(text: &str) -> Strategy {
    text.parse().unwrap()
}

fn options(pairs: &[(&str, &str)]) -> SamplerOptions {
    Options::new(pairs.iter().copied()).unwrap().take().unwrap()
}

#[test]
fn a_strategy_has_one_spelling() {
    assert_eq!(Strategy::default(), strategy("DINS"));
    let both = strategy(" Historical+random");
    assert_eq!(both.to_string(), "random + historical");
    let json = serde_json::to_string(&both).unwrap();
    assert_eq!(json, r#""random + historical""#);
    assert_eq!(serde_json::from_str::<Strategy>(&json).unwrap(), both);
    assert!(strategy("dins-loop").is_ablation() && !strategy("dins + random").is_ablation());
}

#[test]
fn a_bad_strategy_is_explained() {
    let error = |text: &str| text.parse::<Strategy>().unwrap_err().to_string();
    assert!(error("random + histroical").ends_with("did you mean historical?"));
    assert!(error("random +").contains("choose from dins, "));
    assert!(error("random + random").contains("twice"));
}

#[test]
fn kinds_follow_the_strategy_and_the_options() {
    use SampleKind::*;
    let kinds = |text, pairs| strategy(text).kinds(&options(pairs));
    assert_eq!(kinds("dins-temporal", &[]), [Sender, Receiver, Loop]);
    assert_eq!(kinds("historical", &[]), [Receiver, Historical]);
    let changed = [("without", "temporal, LOOP"), ("with_edges", "true")];
    let expected = [Edge, Sender, Receiver, Enhancement];
    assert_eq!(kinds("dins", &changed), expected);
    for (number, kind) in SampleKind::ALL.into_iter().enumerate() {
        assert_eq!(kind as usize, number);
        assert_eq!(serde_json::to_value(kind).unwrap(), kind.name());
    }
}

#[test]
fn options_survive_json() {
    let read = options(&[("cap", "batch"), ("temporal_horizon", "6 hours")]);
    assert_eq!(read.cap, Cap::Batch);
    assert_eq!(read.temporal_horizon, Some(Span::HOUR * 6));
    let json = serde_json::to_string(&read).unwrap();
    assert_eq!(serde_json::from_str::<SamplerOptions>(&json).unwrap(), read);
}

#[test]
fn bad_options_are_refused_by_name() {
    let graphs = Graphs::new();
    let graph = graphs.plain((0..3000).map(|n| (n, n + 1, 0)));
    for (name, value, expected) in [
        ("batch_size", "0", "option batch_size: must be at least 1"),
        ("per_edge", "0", "option per_edge: must be from 1"),
        ("temporal_samples", "9999999", "option temporal_samples"),
        ("without", "receiver", "leaves no kind of random"),
        ("per_edge", "100000", "over the limit"),
    ] {
        let options = options(&[(name, value)]);
        let refused = Sampling::new(&graph, TimeRange::ALL, &strategy("random"), &options);
        let message = refused.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_empty_range_says_where_the_edges_lie() {
    let graphs = Graphs::new();
    let graph = graphs.plain([(1, 2, 0), (1, 2, Span::DAY.0)]);
    let error = check_range(&graph, TimeRange::before(Timestamp(0))).unwrap_err();
    let ending = "edges lie from 1970-01-01 00:00:00 to 1970-01-02 00:00:00";
    assert!(error.to_string().ends_with(ending), "{error}");
    let error = check_range(&graphs.plain([]), TimeRange::ALL).unwrap_err();
    assert!(error.to_string().starts_with("the graph has no edges"));
}

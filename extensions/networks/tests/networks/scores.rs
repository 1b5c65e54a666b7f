//! Scores against the naive networks, where the reference graphs do not go.

use libtest_mimic::Trial;
use serde_json::json;
use tidegraph_core::{Monitor, Span, TimeRange};
use tidegraph_learning::Link;
use tidegraph_learning::architecture::{ModelContext, Output};

use super::naive;
use super::variants::{Graph, IdLink, PLAIN, Row, Variant, assert_close, awkward_rows, id_links};
use crate::conformance::trial;

pub fn trials() -> Vec<Trial> {
    let tests = [
        (
            "loops_ties_and_large_gaps",
            loops_ties_and_large_gaps as fn(&Variant),
        ),
        (
            "with_a_lead_and_a_later_start",
            with_a_lead_and_a_later_start,
        ),
        ("at_the_papers_widths", at_the_papers_widths),
        (
            "a_hub_has_its_true_last_edges",
            a_hub_has_its_true_last_edges,
        ),
        (
            "embeddings_are_what_the_head_reads",
            embeddings_are_what_the_head_reads,
        ),
    ];
    let of_variant = |variant: Variant| {
        tests.map(|(name, test)| {
            let variant = variant.clone();
            trial(format!("scores::{name}::{}", variant.name), move || {
                test(&variant)
            })
        })
    };
    Variant::all().into_iter().flat_map(of_variant).collect()
}

/// Asks all of `id_links` at once, and checks every `stride`th answer.
fn matches_naive(
    variant: &Variant,
    graph: &Graph,
    context: ModelContext,
    asked: &[IdLink],
    stride: usize,
) {
    let network = variant.build(graph, context);
    let logits = Vec::from_iter(network.logits(graph, asked).into_iter().step_by(stride));
    let checked = Vec::from_iter(asked.iter().copied().step_by(stride));
    assert_close(
        &logits,
        &naive::logits(&network, &graph.rows, &graph.rows, &checked),
        2e-5,
    );
}

fn loops_ties_and_large_gaps(variant: &Variant) {
    let rows = awkward_rows(60, 1);
    let mut graph = Graph::new(&rows[..40]);
    graph.insert(&rows[40..]);
    matches_naive(variant, &graph, PLAIN, &id_links(&rows), 2);
}

fn with_a_lead_and_a_later_start(variant: &Variant) {
    let graph = Graph::new(&awkward_rows(60, 2));
    let times = Vec::from_iter(graph.snapshot().edges(TimeRange::ALL).map(|edge| edge.ts));
    let context = ModelContext {
        train: TimeRange::new(times[23], times[50]),
        lead: Some(Span::HOUR),
        ..PLAIN
    };
    matches_naive(variant, &graph, context, &id_links(&graph.rows), 4);
}

/// Large products take another route than small ones.
fn at_the_papers_widths(variant: &Variant) {
    let variant = variant
        .clone()
        .with(json!({"dim": 172, "time_dim": 100, "channel_dim": 50}));
    let graph = Graph::new(&awkward_rows(30, 3));
    let later = (0..700).map(|i| {
        (
            i % 15,
            i % 13,
            graph.snapshot().now() + Span::MINUTE * i.into(),
        )
    });
    matches_naive(&variant, &graph, PLAIN, &Vec::from_iter(later), 100);
}

fn a_hub_has_its_true_last_edges(variant: &Variant) {
    let to_hub = |(row, number): (Row, u32)| match number % 2 {
        0 => Row { src: 0, ..row },
        _ => Row { dst: 0, ..row },
    };
    let rows = Vec::from_iter(awkward_rows(900, 4).into_iter().zip(0..).map(to_hub));
    let mut graph = Graph::new(&rows[..600]);
    rows[600..].chunks(100).for_each(|late| graph.insert(late));
    let asked = Vec::from_iter(rows.iter().step_by(100).map(|row| (0, row.src, row.ts)));
    let context = ModelContext {
        batch_size: 200,
        ..PLAIN
    };
    matches_naive(variant, &graph, context, &asked, 1);
}

fn embeddings_are_what_the_head_reads(variant: &Variant) {
    let graph = Graph::new(&awkward_rows(40, 5));
    let network = variant.build(&graph, PLAIN);
    let (links, snapshot) = (graph.links(&id_links(&graph.rows)), graph.snapshot());
    let Some(width) = network.model.embedding_width() else {
        return assert_eq!(variant.kind.name, "dygformer");
    };
    let ends = links
        .iter()
        .flat_map(|it| [it.src, it.dst].map(|end| Link::new(end, end, it.ts)));
    let (ends, monitor) = (Vec::from_iter(ends), Monitor::default());
    let embedded = (network.model).predict(
        &network.weights,
        &snapshot,
        &ends,
        Output::NodeEmbedding,
        &monitor,
    );
    let expected = naive::head(&network, &embedded.unwrap(), width);
    let logits = network.model.predict(
        &network.weights,
        &snapshot,
        &links,
        Output::Score,
        &Monitor::default(),
    );
    assert_close(&logits.unwrap(), &expected, 2e-5);
}

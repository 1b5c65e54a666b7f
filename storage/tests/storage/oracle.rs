//! Every look-up of a snapshot, answered again from a plain list of edges.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use roaring::RoaringBitmap;
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_storage::{
    AdjacencyKey, BatchRange, Degrees, Direction, Edge, EdgeColumns, GraphSummary, NodeId,
    ResolvedTime, Side, Snapshot,
};

use crate::fixtures::{InputEdge, properties};

/// Checks that `graph` holds `inputs`, in order of insertion, and that every look-up agrees.
///
/// Look-ups are tried around `probes` of the edges, evenly spread.
pub fn check(graph: &Snapshot, inputs: &[InputEdge], probes: usize) {
    let values = properties(0..inputs.len());
    check_survivors(
        graph,
        inputs,
        &values[..graph.schema().properties.len()],
        probes,
    );
    assert_eq!(u64::from(graph.node_bound()), graph.summary().nodes);
}

/// As [`check`], after changes. `values` are the properties of the inputs.
pub fn check_survivors(graph: &Snapshot, inputs: &[InputEdge], values: &[ArrayRef], probes: usize) {
    let edges = check_edges(graph, inputs);
    let oracle = Oracle {
        graph,
        edges,
        values,
    };
    oracle.check_totals();
    oracle.check_names();
    oracle.check_range(TimeRange::ALL);
    oracle.check_node(NodeId::UNSEEN, TimeRange::ALL);
    let edges = &oracle.edges;
    let spread = edges.iter().step_by(edges.len().div_ceil(probes).max(1));
    for (probe, edge) in spread.enumerate() {
        let other = edges[(probe * 7919 + 5) % edges.len()];
        let ranges = [
            TimeRange::ALL,
            TimeRange::at(edge.ts),
            TimeRange::before(edge.ts),
            TimeRange::since(edge.ts.next()),
            // Half of these are backwards, and so empty.
            TimeRange::new(edge.ts, other.ts),
        ];
        oracle.check_range(ranges[1 + probe % 4]);
        for range in ranges {
            oracle.check_node(edge.src, range);
            oracle.check_node(edge.dst, range);
            oracle.check_timeline(AdjacencyKey::Pair(edge.src, edge.dst), range);
            oracle.check_timeline(AdjacencyKey::Pair(edge.src, other.dst), range);
            oracle.check_later_times(edge, range.end);
        }
        let earlier = edges.partition_point(|other| other.ts < edge.ts) as u64;
        assert_eq!(graph.count_before(edge), earlier);
        assert_eq!(ResolvedTime::new(graph, edge.ts).edges_before(), earlier);
        for (dst, ts) in [
            (edge.dst, edge.ts),
            (other.dst, edge.ts),
            (edge.dst, other.ts),
        ] {
            let is_it = |any: &Edge| (any.src, any.dst, any.ts) == (edge.src, dst, ts);
            assert_eq!(graph.contains(edge.src, dst, ts), edges.iter().any(is_it));
        }
        let batch = TimeRange::new(other.ts.min(edge.ts - Span(3)), edge.ts.next());
        oracle.check_pair_successors(batch);
        oracle.check_recurrences(batch);
        oracle.check_recurrences(TimeRange::at(edge.ts));
    }
}

/// The graph's edges, which must be `inputs` sorted by time and then by row id.
fn check_edges(graph: &Snapshot, inputs: &[InputEdge]) -> Vec<Edge> {
    let step = graph.schema().resolution.map_or(1, |step| step.0);
    let floor = |ts: Timestamp| Timestamp(ts.0.div_euclid(step) * step);
    let mut expected = Vec::from_iter((0..).zip(inputs));
    expected.sort_by_key(|(_, input)| floor(input.ts));
    let edges = Vec::from_iter(graph.edges(TimeRange::ALL));
    assert_eq!(edges.len(), inputs.len());
    assert!(edges.is_sorted());
    let mut node_ids = HashMap::new();
    for (edge, (row_id, input)) in edges.iter().zip(expected) {
        assert_eq!(edge.ts, floor(input.ts));
        assert_eq!(graph.row_id(edge.id), row_id);
        assert_eq!(graph.edge(edge.id), *edge);
        let ends = [
            (Side::Src, &input.src, edge.src),
            (Side::Dst, &input.dst, edge.dst),
        ];
        for (side, name, node) in ends {
            assert_eq!(graph.name(node), name);
            assert_eq!(graph.node(side, name), Some(node));
            let side = graph.schema().bipartite.then_some(side);
            assert!(side.is_none_or(|side| graph.side(node) == side));
            assert_eq!(*node_ids.entry((side, name)).or_insert(node), node);
        }
    }
    assert_eq!(graph.summary().nodes as usize, node_ids.len());
    edges
}

struct Oracle<'a> {
    graph: &'a Snapshot,
    edges: Vec<Edge>,
    values: &'a [ArrayRef],
}

fn pair(edge: &Edge) -> (NodeId, NodeId) {
    (edge.src, edge.dst)
}

fn is_loop(edge: &Edge) -> bool {
    edge.src == edge.dst
}

fn sorted(edges: impl Iterator<Item = Edge>) -> Vec<Edge> {
    let mut edges = Vec::from_iter(edges);
    edges.sort();
    edges
}

fn ends(edges: &[Edge]) -> Option<(Timestamp, Timestamp)> {
    Some((edges.first()?.ts, edges.last()?.ts))
}

impl Oracle<'_> {
    fn select(&self, range: TimeRange, wanted: impl Fn(&Edge) -> bool) -> Vec<Edge> {
        let inside = |edge: &Edge| range.start <= edge.ts && edge.ts < range.end;
        Vec::from_iter(self.edges.iter().copied().filter(inside).filter(wanted))
    }

    fn check_totals(&self) {
        let Self { graph, edges, .. } = self;
        let loops = self.select(TimeRange::ALL, is_loop);
        let senders = RoaringBitmap::from_iter(edges.iter().map(|edge| edge.src.0));
        let receivers = RoaringBitmap::from_iter(edges.iter().map(|edge| edge.dst.0));
        assert_eq!((graph.senders(), graph.receivers()), (&senders, &receivers));
        let self_loop_nodes = RoaringBitmap::from_iter(loops.iter().map(|edge| edge.src.0));
        assert_eq!(*graph.self_loop_nodes(), self_loop_nodes);
        let pairs = BTreeSet::from_iter(edges.iter().filter(|edge| !is_loop(edge)).map(pair));
        let summary = GraphSummary {
            nodes: (senders | receivers).len(),
            edges: edges.len() as u64,
            pairs: pairs.len() as u64,
            loops: loops.len() as u64,
            first_and_last: ends(edges),
        };
        assert_eq!(graph.summary(), summary);
        assert_eq!(graph.is_empty(), edges.is_empty());
        assert!(edges.last().is_none_or(|e| graph.now() == e.ts.next()));
        let early = edges.iter().take(8).map(|edge| edge.ts);
        for end in early.chain([Timestamp::MAX]) {
            self.check_structure(end);
        }
    }

    fn check_structure(&self, end: Timestamp) {
        let (graph, edges) = (self.graph, self.select(TimeRange::before(end), |_| true));
        let gaps = edges.windows(2).map(|two| two[1].ts - two[0].ts);
        let step = Some(gaps.fold(Span(0), Span::gcd)).filter(|step| step.0 > 0);
        assert_eq!(graph.step_before(end), graph.schema().resolution.or(step));
        assert_eq!(graph.has_self_loop_before(end), edges.iter().any(is_loop));
        let senders: HashSet<_> = edges.iter().map(|edge| edge.src).collect();
        let is_two_sided = edges.iter().all(|edge| !senders.contains(&edge.dst));
        assert_eq!(graph.is_two_sided_before(end), is_two_sided);
    }

    fn check_names(&self) {
        let graph = self.graph;
        let nodes = Vec::from_iter(self.edges.iter().rev().map(|edge| edge.dst));
        let names = graph.names(&nodes);
        names.to_data().validate_full().unwrap();
        assert_eq!(*names.data_type(), graph.schema().id_data_type());
        let texts = cast(&names, &DataType::Utf8).unwrap();
        let expected = nodes.iter().map(|node| Some(graph.name(*node)));
        assert!(texts.as_string::<i32>().iter().eq(expected));
        assert_eq!(graph.node(Side::Src, "nobody has this name"), None);
    }

    fn check_range(&self, range: TimeRange) {
        let (graph, inside) = (self.graph, self.select(range, |_| true));
        assert!(graph.edges(range).eq(inside.iter().copied()));
        let receivers = graph
            .chunks(range)
            .flat_map(|it| it.endpoints(Side::Dst).into_owned());
        assert!(receivers.eq(inside.iter().map(|edge| edge.dst)));
        assert_eq!(graph.count(range), inside.len() as u64);
        assert_eq!(graph.first_and_last(range), ends(&inside));
        assert_eq!(sorted(graph.self_loops(range)), self.select(range, is_loop));
        let mut seen = HashSet::new();
        let first_occurrences = self.edges.iter().filter(|edge| seen.insert(pair(edge)));
        let first_occurrences = first_occurrences.filter(|edge| range.contains(edge.ts));
        assert!(
            graph
                .first_occurrences(range)
                .eq(first_occurrences.copied())
        );
        let history = self.select(TimeRange::before(range.end), |_| true);
        for count in [1, 5, 300] {
            let start = history.get(history.len().saturating_sub(count));
            let expected = start.map_or(range.end, |edge| edge.ts);
            assert_eq!(graph.start_of_last(count as u64, range.end), expected);
        }
        self.check_degrees(range, &inside);
        self.check_structure(range.end);
        let mut rest = &inside[..];
        for columns in graph.scan(range) {
            assert!(!columns.is_empty());
            self.check_columns(&columns, rest.split_off(..columns.len()).unwrap());
        }
        assert_eq!(rest, []);
        let picked = Vec::from_iter(inside.iter().rev().step_by(3).copied());
        self.check_columns(&graph.columns(picked.clone()), &picked);
        for size in [1, 7, 600, usize::MAX] {
            let expected = batches(&inside, size);
            assert_eq!(Vec::from_iter(graph.batches(range, size)), expected);
        }
    }

    fn check_degrees(&self, range: TimeRange, inside: &[Edge]) {
        let mut expected = BTreeMap::new();
        for edge in inside {
            let ends = match is_loop(edge) {
                true => vec![(edge.src, 2)],
                false => vec![(edge.src, 0), (edge.dst, 1)],
            };
            for (node, list) in ends {
                let (counts, first, last) = ([0; 3], edge.ts, edge.ts);
                let degrees = expected.entry(node).or_insert(Degrees {
                    node,
                    counts,
                    first,
                    last,
                });
                degrees.counts[list] += 1;
                degrees.last = edge.ts;
            }
        }
        let found = self.graph.degrees(0..self.graph.node_bound(), range);
        assert_eq!(found, Vec::from_iter(expected.into_values()));
    }

    fn check_columns(&self, columns: &EdgeColumns, edges: &[Edge]) {
        let (src, dst, ts): (Vec<_>, Vec<_>, Vec<_>) =
            edges.iter().map(|e| (e.src.0, e.dst.0, e.ts.0)).collect();
        assert_eq!(*columns.src().values(), src);
        assert_eq!(*columns.dst().values(), dst);
        assert_eq!(*columns.ts().values(), ts);
        let row_ids = Vec::from_iter(edges.iter().map(|e| self.graph.row_id(e.id)));
        assert_eq!(*columns.row_ids().values(), row_ids);
        for (index, values) in self.values.iter().enumerate() {
            let expected = take(values, &columns.row_ids(), None).unwrap();
            assert_eq!(&columns.property(index).unwrap(), &expected);
        }
    }

    fn check_node(&self, node: NodeId, range: TimeRange) {
        for key in [
            AdjacencyKey::Sent,
            AdjacencyKey::Received,
            AdjacencyKey::SelfLoops,
        ] {
            self.check_timeline(key(node), range);
        }
        for direction in [Direction::Out, Direction::In, Direction::Both] {
            let history = self.select(TimeRange::before(range.end), |edge| match direction {
                Direction::Out => edge.src == node,
                Direction::In => edge.dst == node,
                Direction::Both => edge.src == node || edge.dst == node,
            });
            check_recent(&history, |k, newest| {
                self.graph.recent(node, direction, range.end, k, newest);
            });
            let end = ResolvedTime::new(self.graph, range.end);
            check_recent(&history, |k, newest| {
                self.graph.recent(node, direction, &end, k, newest);
            });
        }
    }

    fn check_timeline(&self, key: AdjacencyKey, range: TimeRange) {
        let is_picked = |edge: &Edge| match key {
            AdjacencyKey::Sent(node) => edge.src == node && !is_loop(edge),
            AdjacencyKey::Received(node) => edge.dst == node && !is_loop(edge),
            AdjacencyKey::SelfLoops(node) => pair(edge) == (node, node),
            AdjacencyKey::Pair(src, dst) => pair(edge) == (src, dst),
        };
        let (timeline, inside) = (self.graph.timeline(key), self.select(range, is_picked));
        assert_eq!(sorted(timeline.edges(range)), inside);
        assert_eq!(timeline.count(range), inside.len() as u64);
        let found = (timeline.first(range), timeline.last(range));
        assert_eq!(found, ends(&inside).unzip());
        let history = self.select(TimeRange::before(range.end), is_picked);
        check_recent(&history, |k, newest| timeline.recent(range.end, k, newest));
        let [start, end] = [range.start, range.end].map(|ts| ResolvedTime::new(self.graph, ts));
        check_recent(&history, |k, newest| timeline.recent(&end, k, newest));
        let others = self.edges.iter().step_by(self.edges.len() / 3 + 1);
        for edge in history.iter().step_by(history.len() / 4 + 1).chain(others) {
            let mut found = Default::default();
            timeline.around(edge, &end, 3, &mut found);
            let earlier = history.iter().rev().filter(|it| *it < edge).take(3);
            let later = history.iter().filter(|it| *it > edge).take(3);
            assert!(found[0].iter().eq(earlier) && found[1].iter().eq(later));
        }
        assert_eq!(timeline.count_between(&start, &end), inside.len() as u64);
        assert_eq!(
            timeline.last_before(&end),
            history.last().map(|edge| edge.ts)
        );
    }

    fn check_later_times(&self, edge: &Edge, end: Timestamp) {
        let is_same = |other: &Edge| pair(other) == pair(edge);
        let later = self.select(TimeRange::new(edge.ts.next(), end), is_same);
        let expected = BTreeSet::from_iter(later.iter().map(|edge| edge.ts));
        let enough = self.select(TimeRange::new(edge.ts, end), is_same).len();
        for limit in [0, 2, enough] {
            let mut found = Vec::new();
            let finished = (self.graph).visit_later_times(edge, end, limit, |ts| found.push(ts));
            assert!(found.len() <= limit && (finished || limit < enough));
            let found = BTreeSet::from_iter(found);
            assert!(found == expected || !finished && found.is_subset(&expected));
        }
    }

    fn check_pair_successors(&self, batch: TimeRange) {
        let (edges, end) = (self.select(batch, |_| true), batch.end + Span(30));
        let pair_successors = self.graph.pair_successors(&edges, end);
        for (index, edge) in edges.iter().enumerate().step_by(edges.len() / 8 + 1) {
            let later = self.select(TimeRange::new(edge.ts.next(), end), |it| {
                pair(it) == pair(edge)
            });
            let mut found = Vec::new();
            assert!(pair_successors.visit(index, end, usize::MAX, |ts| found.push(ts)));
            found.sort();
            assert_eq!(found, Vec::from_iter(later.iter().map(|edge| edge.ts)));
        }
    }

    fn check_recurrences(&self, batch: TimeRange) {
        let limit = RoaringBitmap::from_iter((0..self.graph.node_bound()).filter(|n| n % 4 != 1));
        for (among, end) in [
            (None, Timestamp::MAX),
            (None, batch.end + Span(30)),
            (Some(&limit), Timestamp::MAX),
        ] {
            let is_among = |node: NodeId| among.is_none_or(|among| among.contains(node.0));
            let own = self.select(batch, |edge| is_among(edge.src) && is_among(edge.dst));
            let pairs = BTreeSet::from_iter(own.iter().map(pair));
            let after = TimeRange::new(batch.end, end);
            let later = self.select(after, |edge| pairs.contains(&pair(edge)));
            for limit in [0, 1, 4, 100, usize::MAX] {
                let found = self.graph.recurrences(batch, among, end, limit);
                assert_eq!(found, later[..limit.min(later.len())]);
            }
        }
    }
}

fn check_recent(history: &[Edge], recent: impl Fn(usize, &mut Vec<Edge>)) {
    let mut newest = Vec::new();
    for k in [usize::MAX, 0, 1, 5] {
        recent(k, &mut newest);
        assert!(newest.iter().eq(history.iter().rev().take(k)));
    }
}

fn batches(mut edges: &[Edge], size: usize) -> Vec<BatchRange> {
    let (mut batches, mut offset) = (Vec::new(), 0);
    while let Some(first) = edges.first() {
        let last = edges[size.min(edges.len()) - 1].ts;
        let len = edges.iter().take_while(|edge| edge.ts <= last).count();
        batches.push(BatchRange {
            number: batches.len() as u64,
            range: TimeRange::new(first.ts, last.next()),
            offset,
            len: len as u64,
        });
        offset += len as u64;
        edges = &edges[len..];
    }
    batches
}

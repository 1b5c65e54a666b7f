//! A sample's row of inputs: its own columns and attributes, each of its lists, and its partners.

use tidegraph_core::Timestamp;
use tidegraph_storage::{Edge, NodeId, Side};

use super::activity::SmallSet;
use super::gather::{Gathered, History};
use super::properties::Moments;
use super::sink::Sink;
use crate::inputs::{Column, ColumnKind};

/// The value at `row` among the `values` of `column`.
fn value_at<'a>(column: &Column, values: &'a [f32], row: usize) -> Option<&'a [f32]> {
    values.get(row * column.width()..(row + 1) * column.width())
}

impl Gathered<'_> {
    /// Writes the inputs of the sample with this index.
    pub fn write(&self, sample: usize, set: &mut SmallSet, sink: &mut impl Sink) {
        let (summary, ts) = (self.summary, self.samples[sample].ts);
        self.write_own(sample, sink);
        let histories = &self.histories[sample * summary.lists.len()..];
        for (index, (spec, history)) in summary.lists.iter().zip(histories).enumerate() {
            let (owner, noun) = (self.owner(spec.end), spec.list.noun(self.task.is_chat));
            let source = (history, &self.edges[history.edges.clone()], ts);
            sink.subject(format_args!("{owner}{noun}: "));
            summary.write_activity((spec.list, index == 0), source, set, sink);
            if spec.partners > 0 {
                sink.subject(format_args!("partners of {noun}: "));
                self.write_partners(history, ts, set, sink);
                sink.subject(format_args!("{owner}{noun}: "));
            }
            for (index, column) in summary.columns.iter().enumerate() {
                if !matches!(column.kind, ColumnKind::Vector(_)) {
                    let own = self.own[index].get(sample).copied().unwrap_or(f32::NAN);
                    let own = self.task.is_of_edges().then_some(own);
                    let values = &self.values[index][history.edges.clone()];
                    summary.write_column((column, values, own), source, set, sink);
                }
            }
        }
    }

    fn owner(&self, end: Side) -> &'static str {
        match end {
            _ if !self.task.is_of_edges() => "",
            Side::Src => "sender's ",
            Side::Dst => "receiver's ",
        }
    }

    fn write_own(&self, sample: usize, sink: &mut impl Sink) {
        let (summary, is_edge) = (self.summary, self.task.is_of_edges());
        for (column, values) in summary.columns.iter().zip(&self.own) {
            let (name, value) = (&column.name, value_at(column, values, sample));
            if is_edge {
                sink.put_value(column, value, format_args!("{name}"));
            } else if matches!(column.kind, ColumnKind::Vector(_)) {
                sink.put_value(column, value, format_args!("latest {name}"));
            }
        }
        for ((side, column), values) in summary.attributes.iter().zip(&self.attributes) {
            if is_edge || *side == self.task.side() {
                let (owner, name) = (self.owner(*side), &column.name);
                let value = value_at(column, values, sample);
                sink.put_value(column, value, format_args!("{owner}{name}"));
            }
        }
        if !is_edge || self.task.is_chat {
            return;
        }
        let (link, units) = (self.samples[sample], summary.unit_name());
        sink.put(f32::from(link.src == link.dst), format_args!("is a loop"));
        let directions = ["from sender to receiver", "from receiver to sender"];
        for ((count, last), direction) in self.pairs[sample].into_iter().zip(directions) {
            let age = summary.age(link.ts, last);
            sink.put(
                count as f32,
                format_args!("edges {direction}: count in all"),
            );
            sink.put(
                age,
                format_args!("edges {direction}: {units} since the last"),
            );
        }
    }

    /// Means and extremes, over the latest partners, of what their own latest edges show. `known`
    /// holds all partners of `history`.
    fn write_partners(
        &self,
        history: &History,
        ts: Timestamp,
        known: &SmallSet,
        sink: &mut impl Sink,
    ) {
        let (summary, partners) = (self.summary, &self.partners[history.partners.clone()]);
        let (units, period) = (summary.unit_name(), summary.period);
        let over = |value: &dyn Fn(NodeId, &[Edge]) -> f32| {
            Moments::of((partners.iter()).map(|(node, at)| value(*node, &self.edges[at.clone()])))
        };
        let count = |test: &dyn Fn(NodeId, &Edge) -> bool| {
            over(&|node, edges| edges.iter().filter(|edge| test(node, edge)).count() as f32)
        };
        let mut put = |moments: Moments, name: std::fmt::Arguments| {
            sink.put(moments.mean(), format_args!("mean {name}"));
            sink.put(moments.max, format_args!("largest {name}"));
        };
        let silence = over(&|_, edges| summary.age(ts, edges.first().map(|edge| edge.ts)));
        put(silence, format_args!("{units} since their last edge"));
        let reach = over(&|_, edges| summary.age(ts, edges.last().map(|edge| edge.ts)));
        put(reach, format_args!("{units} that their latest edges span"));
        let recent = count(&|_, edge| edge.ts >= ts - period);
        put(recent, format_args!("count in the last {period}"));
        let sent = count(&|node, edge| edge.src == node);
        put(sent, format_args!("count lately sent"));
        let received = count(&|node, edge| edge.src != node);
        put(received, format_args!("count lately received"));
        let shared =
            count(&|node, edge| edge.src != edge.dst && known.contains(edge.other_end(node).0));
        put(shared, format_args!("count with each other"));
        for (column, values) in summary.columns.iter().zip(&self.values) {
            if let ColumnKind::Number = column.kind {
                let of_partner =
                    |at: std::ops::Range<usize>| Moments::of(values[at].iter().copied());
                let means = partners.iter().map(|it| of_partner(it.1.clone()).mean());
                put(Moments::of(means), format_args!("{}", column.name));
            }
        }
        // The partners of a sender are receivers, so theirs is the other side's table.
        for ((side, column), values) in summary.attributes.iter().zip(&self.attributes) {
            let theirs = history
                .partners
                .clone()
                .map(|at| values[self.samples.len() + at]);
            let name = &column.name;
            match &column.kind {
                _ if *side == self.task.side() => {}
                ColumnKind::Number => put(Moments::of(theirs), format_args!("{name}")),
                ColumnKind::Category(categories) => {
                    for (code, value) in categories.names.iter().take(3).enumerate() {
                        let flags = theirs.clone().map(|it| f32::from(it == code as f32));
                        put(Moments::of(flags), format_args!("{name} = {value}"));
                    }
                }
                ColumnKind::Vector(_) => {}
            }
        }
    }
}

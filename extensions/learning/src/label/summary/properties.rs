//! The inputs that follow from one column of a node's edges.

use tidegraph_core::Timestamp;
use tidegraph_storage::Edge;

use super::Summary;
use super::activity::SmallSet;
use super::gather::History;
use super::sink::Sink;
use crate::inputs::{Categories, Column, ColumnKind};

/// How many of the commonest categories are counted one by one.
const COUNTED_CATEGORIES: usize = 6;

/// The count, sum and extremes of the numbers that are not missing.
#[derive(Clone, Copy)]
pub struct Moments {
    count: f32,
    sum: f64,
    squares: f64,
    pub min: f32,
    pub max: f32,
}

impl Default for Moments {
    fn default() -> Self {
        Self {
            count: 0.0,
            sum: 0.0,
            squares: 0.0,
            min: f32::NAN,
            max: f32::NAN,
        }
    }
}

impl Moments {
    #[inline]
    pub fn of(values: impl IntoIterator<Item = f32>) -> Self {
        Self::default().with(values)
    }

    #[inline]
    fn with(mut self, values: impl IntoIterator<Item = f32>) -> Self {
        for value in values.into_iter().filter(|value| !value.is_nan()) {
            self.count += 1.0;
            self.sum += f64::from(value);
            self.squares += f64::from(value).powi(2);
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
        }
        self
    }

    pub fn mean(&self) -> f32 {
        (self.sum / f64::from(self.count)) as f32
    }

    fn deviation(&self) -> f32 {
        let count = f64::from(self.count);
        (self.squares / count - (self.sum / count).powi(2))
            .abs()
            .sqrt() as f32
    }
}

impl Summary {
    /// `values` are those of `column` at `edges`, and `own` is its value at a sample that is an edge.
    pub(super) fn write_column(
        &self,
        (column, values, own): (&Column, &[f32], Option<f32>),
        (history, edges, ts): (&History, &[Edge], Timestamp),
        set: &mut SmallSet,
        sink: &mut impl Sink,
    ) {
        let name = &column.name;
        sink.put_value(column, values.get(..1), format_args!("latest {name}"));
        set.clear();
        let known = values.iter().filter(|value| !value.is_nan());
        let distinct = known.filter(|value| set.insert(value.to_bits())).count();
        sink.put(distinct as f32, format_args!("different values of {name}"));
        if let Some(own) = own {
            let same = values.iter().filter(|value| **value == own).count();
            let share = same as f32 / values.len() as f32;
            sink.put(share, format_args!("share with the same {name}"));
        }
        match &column.kind {
            ColumnKind::Category(categories) => {
                let recent = edges.partition_point(|edge| edge.ts >= ts - self.period);
                self.write_categories((name, categories), values, recent, sink);
            }
            _ => {
                let found = edges.iter().zip(values).find(|(_, it)| it.abs() > 0.0);
                let age = self.age(ts, found.map(|(edge, _)| edge.ts));
                let units = self.unit_name();
                sink.put(age, format_args!("{units} since the last with {name}"));
                self.write_numbers((name, own), values, history, sink);
            }
        }
    }

    fn write_numbers(
        &self,
        (name, own): (&str, Option<f32>),
        values: &[f32],
        history: &History,
        sink: &mut impl Sink,
    ) {
        let (mut moments, mut read) = (Moments::default(), 0);
        for (index, (window, count)) in self.windows.iter().zip(history.counts).enumerate() {
            let end = values.len().min(count as usize).max(read);
            moments = moments.with(
                values[std::mem::replace(&mut read, end)..end]
                    .iter()
                    .copied(),
            );
            // Where the window holds more edges than were read, those that were stand for all.
            let sum = moments.sum as f32 * count as f32 / end.max(1) as f32;
            sink.put(sum, format_args!("sum of {name} in the last {window}"));
            if index % 2 == 1 {
                let (mean, max) = (moments.mean(), moments.max);
                sink.put(mean, format_args!("mean {name} in the last {window}"));
                sink.put(max, format_args!("largest {name} in the last {window}"));
            }
        }
        let all = moments.with(values[read..].iter().copied());
        sink.put(all.sum as f32, format_args!("sum of {name}"));
        sink.put(all.mean(), format_args!("mean {name}"));
        sink.put(all.min, format_args!("smallest {name}"));
        sink.put(all.max, format_args!("largest {name}"));
        sink.put(all.deviation(), format_args!("deviation of {name}"));
        if let Some(own) = own {
            sink.put(own / all.mean(), format_args!("this {name} over the mean"));
        }
    }

    fn write_categories(
        &self,
        (name, categories): (&str, &Categories),
        codes: &[f32],
        recent: usize,
        sink: &mut impl Sink,
    ) {
        let period = self.period;
        for (code, value) in categories.names.iter().take(COUNTED_CATEGORIES).enumerate() {
            let count =
                |codes: &[f32]| codes.iter().filter(|it| **it == code as f32).count() as f32;
            let (share, count) = (count(codes) / codes.len() as f32, count(&codes[..recent]));
            sink.put(share, format_args!("share with {name} = {value}"));
            sink.put(
                count,
                format_args!("count with {name} = {value} in the last {period}"),
            );
        }
    }
}

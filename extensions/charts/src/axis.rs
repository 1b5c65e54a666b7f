//! An axis: its extent, and where its ticks stand and what they say.

use std::ops::Range;

use arrow::datatypes::Date32Type;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use tidegraph_core::{Span, Timestamp};

/// An axis of numbers or times has at most about this many steps.
const STEPS: f64 = 6.0;
/// The share of an axis that is left free at an end.
const MARGIN: f64 = 0.04;

#[derive(Clone)]
pub(super) struct Axis {
    extent: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Round numbers over `values`. An end at zero stays there, so that bars stand on the axis.
    pub fn of_numbers(values: impl Iterator<Item = f64>) -> Self {
        let (mut low, mut high, mut are_whole) = (f64::MAX, f64::MIN, true);
        for value in values {
            (low, high) = (low.min(value), high.max(value));
            are_whole &= value.fract() == 0.0;
        }
        // Ticks that differ only in a float's last digits cannot be told apart.
        let size = low.abs().max(high.abs());
        if high - low <= (size * 1e-12).max(1e-300) {
            let room = if are_whole || size < 1e-290 { 1.0 } else { 0.0 };
            let room = (size / 10.0).max(room);
            (low, high) = (if low == 0.0 { low } else { low - room }, high + room);
        }
        let step = round_step((high - low) / STEPS).max(if are_whole { 1.0 } else { 0.0 });
        let margin = |end: f64| {
            if end == 0.0 {
                0.0
            } else {
                (high - low) * MARGIN
            }
        };
        let extent = low - margin(low)..high + margin(high);
        let (last_digit, first_digit) = (step.log10().floor(), (size + step).log10().floor());
        let label = |value: f64| match (-6.0..12.0).contains(&last_digit) {
            true => format!("{value:.*}", -last_digit as usize),
            false => format!("{value:.*e}", (first_digit - last_digit) as usize),
        };
        let ticks = multiples(&extent, step).map(|count| count as f64 * step);
        let ticks = ticks.map(|value| (value, label(value))).collect();
        Self { extent, ticks }
    }

    /// Powers of ten over `exponents`, with twice and five times each if there are few.
    pub fn of_logarithms(exponents: impl Iterator<Item = f64>) -> Self {
        let (low, high) = bounds(exponents);
        let margin = ((high - low) * MARGIN).max(0.25);
        let extent = low - margin..high + margin;
        let digits: &[u8] = if high - low < 2.0 { &[1, 2, 5] } else { &[1] };
        let stride = ((high - low) / (1.5 * STEPS)).ceil().max(1.0) as i32;
        let powers =
            (extent.start.floor() as i32..=extent.end as i32).filter(|it| it % stride == 0);
        let tick = |power: i32, digit: u8| {
            let label = match (-4..6).contains(&power) {
                true => format!(
                    "{:.*}",
                    (-power).max(0) as usize,
                    f64::from(digit) * 10f64.powi(power)
                ),
                false => format!("{digit}e{power}"),
            };
            (f64::from(power) + f64::from(digit).log10(), label)
        };
        let ticks = powers.flat_map(|power| digits.iter().map(move |digit| tick(power, *digit)));
        let ticks = ticks.filter(|tick| extent.contains(&tick.0)).collect();
        Self { extent, ticks }
    }

    /// Round times over `values`, which are microseconds since 1970.
    pub fn of_times(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = bounds(values);
        let least = if low == high { Span::DAY.0 } else { 1000 };
        let margin = ((high - low) * MARGIN).max(least as f64);
        let extent = low - margin..high + margin;
        let times = round_times(&extent);
        let texts = Vec::from_iter(times.iter().map(Timestamp::to_string));
        // Drops the seconds, then the time of day, the day and the month, while no tick needs them.
        let mut texts = Vec::from_iter(texts.iter().map(String::as_str));
        for ending in [":00", " 00:00", "-01", "-01"] {
            match texts.iter().map(|text| text.strip_suffix(ending)).collect() {
                Some(shorter) => texts = shorter,
                None => break,
            }
        }
        let ticks = times.iter().zip(texts);
        let ticks = ticks.map(|(time, text)| (time.0 as f64, text.to_owned()));
        let ticks = ticks.collect();
        Self { extent, ticks }
    }

    /// Categories at 0, 1, 2, ..., each with a tick.
    pub fn of_categories(labels: impl Iterator<Item = String>) -> Self {
        let ticks = Vec::from_iter((0..).map(f64::from).zip(labels));
        let extent = -0.5..ticks.len() as f64 - 0.5;
        Self { extent, ticks }
    }

    /// Keeps every `stride`th tick.
    pub fn thin(&mut self, stride: usize) {
        let ticks = std::mem::take(&mut self.ticks).into_iter();
        self.ticks = ticks.step_by(stride.max(1)).collect();
    }

    /// How many pixels apart its closest ticks are, on an axis of `width` pixels.
    pub fn spacing(&self, width: u32) -> f64 {
        let length = self.extent.end - self.extent.start;
        let gaps = self.ticks.windows(2).map(|two| two[1].0 - two[0].0);
        gaps.fold(length, f64::min) / length * f64::from(width)
    }
}

/// The least and the greatest of `values`.
pub(super) fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), value| (low.min(value), high.max(value));
    values.fold((f64::MAX, f64::MIN), widen)
}

/// The least of 1, 2 and 5 times a power of ten that is at least `wanted`.
fn round_step(wanted: f64) -> f64 {
    let power = 10f64.powf(wanted.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
    steps.find(|step| *step >= wanted).unwrap_or(10.0 * power)
}

/// The numbers whose product with `step` lies in `extent`.
fn multiples(extent: &Range<f64>, step: f64) -> impl Iterator<Item = i64> + use<> {
    (extent.start / step).ceil() as i64..=(extent.end / step).floor() as i64
}

fn round_times(extent: &Range<f64>) -> Vec<Timestamp> {
    const MONTH: f64 = Span::DAY.0 as f64 * 365.2425 / 12.0;
    let wanted = (extent.end - extent.start) / STEPS;
    let units = [
        (Span::SECOND, &[1, 2, 5, 15, 30][..]),
        (Span::MINUTE, &[1, 2, 5, 15, 30]),
        (Span::HOUR, &[1, 2, 3, 6, 12]),
        (Span::DAY, &[1, 2, 4, 7, 14]),
    ];
    let steps = units.iter();
    let mut steps = steps.flat_map(|(unit, counts)| counts.iter().map(|n| (*unit * *n).0 as f64));
    let fixed = match wanted < Span::SECOND.0 as f64 {
        true => Some(round_step(wanted)),
        false => steps.find(|step| *step >= wanted),
    };
    if let Some(step) = fixed {
        let time = |count| Timestamp(0) + Span(step as i64) * count;
        return multiples(extent, step).map(time).collect();
    }
    let months = [1.0, 2.0, 3.0, 6.0, 12.0].into_iter();
    let months = months
        .filter(|months| months * MONTH >= wanted)
        .reduce(f64::min);
    let months = months.unwrap_or_else(|| 12.0 * round_step(wanted / MONTH / 12.0)) as i64;
    // Counted from the year 0, so that decades and centuries are round.
    let since_1970 = |count: i64| i32::try_from(count * months - 1970 * 12).ok();
    let around = extent.start + 1969.0 * 12.0 * MONTH..extent.end + 1971.0 * 12.0 * MONTH;
    let days = multiples(&around, months as f64 * MONTH)
        .filter_map(|count| Date32Type::add_year_months_opt(0, since_1970(count)?));
    let times = days.map(|days| Timestamp(0) + Span::DAY * i64::from(days));
    Vec::from_iter(times.filter(|time| extent.contains(&(time.0 as f64))))
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let share = (value - self.extent.start) / (self.extent.end - self.extent.start);
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        match hint.weight().allow_light_points() {
            true => Vec::new(),
            false => self.ticks.iter().map(|tick| tick.0).collect(),
        }
    }

    fn range(&self) -> Range<f64> {
        self.extent.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let place = self.ticks.partition_point(|tick| tick.0 < *value);
        self.ticks
            .get(place)
            .map_or_else(String::new, |tick| tick.1.clone())
    }
}

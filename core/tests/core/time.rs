//! Times and lengths of time as text.

use tidegraph_core::{Span, Timestamp};

#[test]
fn times_are_read_as_dates_or_epoch_seconds() {
    for (text, micros) in [
        ("1970-01-02", Span::DAY.0),
        (" 1970-01-01T01:00:00+01:00 ", 0),
        ("1969-12-31 23:59:59.999999", -1),
        ("1609459200.000001", 1_609_459_200_000_001),
        ("-1.5", -1_500_000),
    ] {
        let time: Timestamp = text.parse().unwrap();
        assert_eq!(time, Timestamp(micros), "{text}");
        assert_eq!(time.to_string().parse::<Timestamp>().unwrap(), time);
    }
    for text in [
        "",
        ".",
        "-",
        "soon",
        "2021-02-30",
        "1609459200000",
        "1e400",
        "1e-400x",
        "é",
    ] {
        assert!(text.parse::<Timestamp>().is_err(), "{text}");
    }
}

#[test]
fn lengths_are_positive_and_fixed() {
    for (text, span, shown) in [
        ("5 minutes", Span::MINUTE * 5, "5 minutes"),
        ("1 day 12 hours", Span::HOUR * 36, "36 hours"),
        ("1 WEEK", Span::WEEK, "7 days"),
        ("60", Span::MINUTE, "1 minute"),
        ("0.5 seconds", Span(500_000), "500 milliseconds"),
        ("3 microseconds", Span(3), "3 microseconds"),
    ] {
        assert_eq!(text.parse::<Span>().unwrap(), span);
        assert_eq!(span.to_string(), shown);
        assert_eq!(shown.parse::<Span>().unwrap(), span);
    }
    for text in [
        "",
        "0",
        "-1 day",
        "1 month",
        "1 nanosecond",
        "day",
        "99999999999999999999 days",
    ] {
        assert!(text.parse::<Span>().is_err(), "{text}");
    }
}

#[test]
fn flooring_goes_down_before_1970_too() {
    let floors = [-6, -5, -1, 0, 4].map(|ts| Timestamp(ts).floor(Span(5)).0);
    assert_eq!(floors, [-10, -5, -5, 0, 0]);
}

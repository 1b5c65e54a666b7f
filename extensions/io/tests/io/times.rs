//! Times in every spelling, and those that are refused.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use chrono::DateTime;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_io::{Result, timestamps};

use crate::sandbox::{GivenOptions, Sandbox, assert_refused, assert_says};

/// 2021-01-31 09:30:00 UTC.
const MORNING: i64 = 1_612_085_400_000_000;
const MIDNIGHT: i64 = MORNING - 34_200_000_000;

fn micros(sandbox: &Sandbox, text: &str, given: GivenOptions) -> Result<i64> {
    let graph = sandbox.import("a.tsv", format!("src\tdst\tts\na\tb\t{text}\n"), given)?;
    Ok(graph.first_and_last(TimeRange::ALL).unwrap().0.0)
}

#[test]
fn spellings() {
    let cases = [
        ("1612085400", MORNING),
        ("1612085400.000001", MORNING + 1),
        ("1612085400,5", MORNING + 500_000),
        ("1.6120854E+09", MORNING),
        ("1.289241911728359938e+09", 1_289_241_911_728_360),
        ("7289654399.999999", 7_289_654_399_999_999),
        ("-62135596799.000001", -62_135_596_799_000_001),
        ("-1.5", -1_500_000),
        ("2021-01-31", MIDNIGHT),
        ("2021-01-31 09:30", MORNING),
        ("2021-01-31T09:30:00.123456789Z", MORNING + 123_456),
        ("2021-01-31 10:30:00+01", MORNING),
        ("2021-01-31 04:00:00 -0530", MORNING),
        ("2021-01-31 09:30:00 UTC", MORNING),
        ("20210131T093000Z", MORNING),
        ("2021/1/31 9:30", MORNING),
        ("31.01.2021 09:30:00", MORNING),
        ("31/01/2021", MIDNIGHT),
        ("1/31/2021 9:30:00 AM", MORNING),
        ("1/31/2021 12:00 am", MIDNIGHT),
        ("31 Jan 2021", MIDNIGHT),
        ("January 31, 2021 9:30 PM", MORNING + 43_200_000_000),
        ("Sun, 31 Jan 2021 09:30:00 GMT", MORNING),
        ("Sun Jan 31 09:30:00 +0000 2021", MORNING),
        ("1969-12-31 23:59:59.9999999", -1),
    ];
    let sandbox = Sandbox::new();
    for (text, expected) in cases {
        assert_eq!(micros(&sandbox, text, &[]).unwrap(), expected, "{text}");
    }
}

#[test]
fn options() {
    let cases: [(_, GivenOptions, _); 13] = [
        ("1612085400000.25", &[("time_unit", "ms")], MORNING + 250),
        ("1612085400000001", &[("time_unit", "US")], MORNING + 1),
        ("1612085400000001999", &[("time_unit", "ns")], MORNING + 1),
        ("-1", &[("time_unit", "ns")], -1),
        ("-1", &[("resolution", "5 minutes")], -300_000_000),
        ("20210131", &[("time_format", "%Y%m%d")], MIDNIGHT),
        (
            "01/02/21 00h",
            &[("time_format", "%d/%m/%y %Hh")],
            MIDNIGHT + 86_400_000_000,
        ),
        (
            "2021-02",
            &[("time_format", "%Y-%m")],
            MIDNIGHT + 86_400_000_000,
        ),
        (
            "44227.3958333333",
            &[("time_format", "spreadsheet")],
            MORNING,
        ),
        (
            "2021-01-31 10:30",
            &[("time_zone", "Europe/Paris")],
            MORNING,
        ),
        ("2021-01-31 15:00", &[("time_zone", "+05:30")], MORNING),
        ("2021-01-31 09:30Z", &[("time_zone", "Asia/Tokyo")], MORNING),
        ("1612085400", &[("time_zone", "Asia/Tokyo")], MORNING),
    ];
    let sandbox = Sandbox::new();
    for (text, given, expected) in cases {
        assert_eq!(micros(&sandbox, text, given).unwrap(), expected, "{text}");
    }
}

#[test]
fn refusals() {
    let paris: GivenOptions = &[("time_zone", "Europe/Paris")];
    let cases: [(_, GivenOptions, _); 14] = [
        ("1612085400000", &[], "time_unit"),
        ("99999999999999999999", &[], "time_unit"),
        ("03/04/2021", &[], "time_format"),
        ("3 Jan 21", &[], "time_format"),
        ("2021-02-30", &[], "is not a time"),
        ("2021-01-31 09:30 EST", &[], "is not a time"),
        ("inf", &[], "is not a time"),
        ("2201-01-01", &[], "years 1 to 2200"),
        ("NA", &[], "missing"),
        ("2021-10-31 02:30", paris, "time_zone"),
        ("2021-03-28 02:30", paris, "does not exist"),
        (
            "2021-01-31",
            &[("time_format", "%Y-%d-%m")],
            "does not match time_format",
        ),
        ("1", &[("time_zone", "Mars/Olympus")], "option time_zone"),
        ("1", &[("time_format", "YYYY-MM-DD")], "option time_format"),
    ];
    let sandbox = Sandbox::new();
    for (text, given, cause) in cases {
        assert_refused(micros(&sandbox, text, given), &[cause]);
    }
}

#[test]
fn ambiguity_is_never_skipped() {
    let file = "src,dst,ts\na,b,31/03/2021\na,b,03/04/2021\n";
    let result = Sandbox::new().import("a.csv", file, &[("on_error", "skip")]);
    assert_refused(result, &["line 3", "time_format"]);
}

#[test]
fn agrees_with_chrono() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let years = Timestamp::STORABLE.start.0 + 86_400_000_000..Timestamp::STORABLE.end.0;
    let times = Vec::from_iter((0..5000).map(|_| random.random_range(years.clone())));
    for format in [
        "%Y-%m-%dT%H:%M:%S%.f%:z",
        "%d %b %Y %I:%M:%S%.6f %p %z",
        "%d.%m.%Y %H:%M:%S%.9f%z",
    ] {
        let texts = times.iter().map(|micros| {
            let offset =
                chrono::FixedOffset::east_opt(random.random_range(-48..=56) * 900).unwrap();
            let time = DateTime::from_timestamp_micros(*micros).unwrap();
            time.with_timezone(&offset).format(format).to_string()
        });
        let texts: ArrayRef = Arc::new(StringArray::from_iter_values(texts));
        assert_eq!(
            timestamps(&texts).unwrap().values(),
            times.as_slice(),
            "{format}"
        );
    }
}

#[test]
fn dates_read_as_seconds_get_a_notice() {
    let sandbox = Sandbox::new();
    micros(&sandbox, "1612085400", &[]).unwrap();
    assert_eq!(sandbox.notices(), "");
    micros(&sandbox, "20210131", &[]).unwrap();
    assert_says(&sandbox.notices(), &["1970", "time_format"]);
}

#[test]
fn a_zones_name_is_not_passed_over() {
    let sandbox = Sandbox::new();
    let named = [("time_format", "%Y-%m-%d %H:%M %Z")];
    assert_refused(
        micros(&sandbox, "2021-01-31 09:30 EST", &named),
        &["%Z", "time_zone"],
    );
    let with_offset = [("time_format", "%Y-%m-%d %H:%M %z %Z")];
    assert_eq!(
        micros(&sandbox, "2021-01-31 09:30 -0500 EST", &with_offset).unwrap(),
        micros(&sandbox, "2021-01-31 14:30", &[]).unwrap()
    );
}

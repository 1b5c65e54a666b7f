//! Times in every spelling, and those that are refused.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use chrono::DateTime;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_io::{Result, timestamps};

use crate::sandbox::{GivenOptions, Sandbox, assert_refused};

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
    let cases: [(_, GivenOptions, _); 17] = [
        ("26868090", &[("time_unit", "minutes")], MORNING),
        ("447801.5", &[("time_unit", "h")], MORNING),
        ("18658", &[("time_unit", "d")], MIDNIGHT),
        ("31/01/2021", &[("time_format", "%d/%m/%Y %H:%M")], MIDNIGHT),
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
    let cases: [(_, GivenOptions, _); 15] = [
        ("03/04/21", &[("time_format", "%d/%m/%Y")], "does not match"),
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

/// A file whose times are `times`, with no line break at its end.
fn with_times(times: &[impl std::fmt::Display]) -> String {
    let rows = times.iter().map(|time| format!("\na,b,{time}"));
    format!("src,dst,ts{}", String::from_iter(rows))
}

fn seconds(sandbox: &Sandbox, file: &str, given: GivenOptions) -> Vec<i64> {
    let rows = sandbox.rows("a.csv", file, given);
    Vec::from_iter(rows.iter().map(|row| row[4..].parse().unwrap()))
}

#[test]
fn the_whole_column_settles_day_and_month() {
    let (sandbox, day) = (Sandbox::new(), 86_400);
    let january = MIDNIGHT / 1_000_000 - 30 * day;
    for (last, first_day) in [("13/01/2021", 31), ("01/13/2021 00:00", 1)] {
        let mut times = vec!["01/02/2021"; 40_000];
        times.push(last);
        let mut found = seconds(&sandbox, &(with_times(&times) + "\n"), &[]);
        found.dedup();
        let mut expected = [january + first_day * day, january + 12 * day];
        expected.sort();
        assert_eq!(found, expected);
    }
    let skipping =
        |times: &[&str]| sandbox.import("a.csv", with_times(times), &[("on_error", "skip")]);
    let both = skipping(&["03/04/2021", "31/03/2021", "03/31/2021"]);
    assert_refused(both, &["line 4", "month first", "one order"]);
    let neither = skipping(&["03/03/2021", "03/04/2021"]);
    assert_refused(neither, &["line 3", "time_format"]);
}

#[test]
fn a_last_time_that_is_cut_off() {
    let sandbox = Sandbox::new();
    let epochs = Vec::from_iter((0..20).map(|row| (1_612_085_400 + row).to_string()));
    let dates = Vec::from_iter((10..30).map(|day| format!("2021-01-{day} 09:30:15")));
    for times in [epochs, dates] {
        let whole = with_times(&times);
        assert_eq!(sandbox.rows("a.csv", &whole, &[]).len(), 20);
        for lost in 1..times[19].len() {
            let cut = &whole[..whole.len() - lost];
            assert_refused(sandbox.import("a.csv", cut, &[]), &["line 21"]);
            assert_eq!(
                sandbox.rows("a.csv", cut, &[("on_error", "skip")]).len(),
                19
            );
        }
    }
    assert_eq!(
        seconds(&sandbox, &with_times(&[500, 70, 3]), &[]),
        [3, 70, 500]
    );
    let ended = with_times(&[1_612_085_400, 16]) + "\n";
    assert_eq!(seconds(&sandbox, &ended, &[])[0], 16);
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
fn numbers_that_are_all_dates_need_an_option() {
    let (sandbox, first) = (Sandbox::new(), MIDNIGHT / 1_000_000 - 30 * 86_400);
    for (times, format) in [
        (["2021", "2022"], "%Y"),
        (["2021.0", "2022.0"], "%Y"),
        (["202101", "202112"], "%Y%m"),
        (["20210101", "20210131"], "%Y%m%d"),
        (["1012021", "31012021"], "%d%m%Y"),
        (["44197", "44227.5"], "spreadsheet"),
    ] {
        let file = with_times(&times);
        let advice = format!("time_format = '{format}'");
        assert_refused(sandbox.import("a.csv", &file, &[]), &["line 2", &advice]);
        assert_eq!(
            seconds(&sandbox, &file, &[("time_format", format)])[0],
            first
        );
        assert_eq!(sandbox.rows("a.csv", &file, &[("time_unit", "s")]).len(), 2);
    }
    assert_eq!(
        seconds(&sandbox, &with_times(&[2021, 2500]), &[]),
        [2021, 2500]
    );
    assert_eq!(sandbox.notices(), "");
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

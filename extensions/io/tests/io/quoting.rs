//! Quotes, escapes and delimiters: text arrives as it was meant, or the error names the option.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::sandbox::{Sandbox, assert_refused, rows};

#[test]
fn each_style_of_the_csv_crate_is_read_or_refused() {
    let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(2));
    let pieces = ["say", "\"", "'", ",", "\n", " so ", "é"];
    for case in 0..300 {
        let (mut style, quotes) = (
            csv::WriterBuilder::new(),
            ["true", "backslash", "single"][case % 3],
        );
        style.quote_style(csv::QuoteStyle::NonNumeric);
        style.double_quote(quotes != "backslash");
        style.quote(if quotes == "single" { b'\'' } else { b'"' });
        let (mut writer, mut expected) = (style.from_writer(b"src,dst,ts,text\n".to_vec()), vec![]);
        for ts in 1_612_137_600..1_612_137_605 {
            let length = random.random_range(1..6);
            let text = String::from_iter((0..length).map(|_| *pieces.choose(random).unwrap()));
            writer
                .write_record(["a", "b", &ts.to_string(), &text])
                .unwrap();
            expected.push(format!("a|b|{ts}|{text}"));
        }
        let file = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert_eq!(
            sandbox.rows("a.csv", &file, &[("quotes", quotes)]),
            expected,
            "{file}"
        );
        match sandbox.import("a.csv", &file, &[]) {
            Ok(graph) => assert_eq!(rows(&graph), expected, "{file}"),
            Err(error) => assert!(
                quotes != "true" && error.to_string().contains("quotes"),
                "{error}\n{file}"
            ),
        }
    }
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let sandbox = Sandbox::new();
    let file = "src\tdst\tts\ttext\na\tb\t1\t\"so it goes\nc\td\t2\tplain\ne\tf\t3\t6 ft 2\"\n";
    let skipping = sandbox.import("a.tsv", file, &[("on_error", "skip")]);
    assert_refused(skipping, &["line 2", "quotes = false", "quotes = true"]);
    let expected = ["a|b|1|\"so it goes", "c|d|2|plain", "e|f|3|6 ft 2\""];
    assert_eq!(
        sandbox.rows("a.tsv", file, &[("quotes", "false")]),
        expected
    );
    assert_eq!(sandbox.rows("a.tsv", file, &[("quotes", "true")]).len(), 1);
    let prose = "src,dst,ts,text\na,b,1612137601,\"one, two,\nthree, four, five, six\"\n";
    assert_eq!(sandbox.rows("a.csv", prose, &[]).len(), 1);
}

#[test]
fn backslashes_that_escape_nothing_are_text() {
    let file = "src,dst,ts,path\na,b,1,\"C:\\temp\\\"\na,b,2,C:\\new\n";
    let expected = ["a|b|1|C:\\temp\\", "a|b|2|C:\\new"];
    assert_eq!(Sandbox::new().rows("a.csv", file, &[]), expected);
}

#[test]
fn delimiters_of_several_characters() {
    let sandbox = Sandbox::new();
    for (delimiter, is_usual) in [
        ("::", true),
        ("||", true),
        (" +++$+++ ", false),
        ("¦", false),
    ] {
        let cells = ["a:a", "\"b::c\"", "5"];
        let file = format!("{}\n", cells.join(delimiter));
        let given = [("delimiter", delimiter)];
        let given = &given[usize::from(is_usual)..];
        assert_eq!(
            sandbox.rows("a.dat", file.repeat(2), given),
            ["a:a|b::c|5"; 2]
        );
    }
}

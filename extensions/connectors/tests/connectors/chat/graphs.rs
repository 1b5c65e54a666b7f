//! The graph of a chat: the filter, the window and the edges.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{Float16Type, Float64Type};
use half::f16;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_connectors::SimulatedChat;
use tidegraph_io::Input;

use super::naive::{self, Message, Rules};
use super::{graph, table};
use crate::sandbox::{GivenOptions, Sandbox, assert_refused, lines, options};

fn columns(rows: &RecordBatch, names: &[&str]) -> Vec<String> {
    let places = names
        .iter()
        .map(|name| rows.schema_ref().index_of(name).unwrap());
    lines(&rows.project(&Vec::from_iter(places)).unwrap())
}

fn built(sandbox: &Sandbox, messages: &[Message], rules: Rules) -> RecordBatch {
    let rows = naive::rows(messages, naive::width(messages));
    rules.with_options(|given| graph(sandbox, table(&rows), given, None).unwrap())
}

#[test]
fn the_graph_equals_a_naive_one() {
    let (sandbox, mut edges) = (Sandbox::new(), 0);
    for seed in 0..60 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        // The long ones cross blocks, between which windows are swept.
        let mut messages = naive::messages(if seed % 20 == 0 { 18_000 } else { 400 }, random);
        if seed % 3 == 0 {
            messages.shuffle(random);
        }
        let mut rules = Rules::random(random);
        if seed % 20 == 0 {
            rules.max_edges = 10;
        }
        let (rows, expected) = (
            built(&sandbox, &messages, rules),
            naive::graph(&messages, rules),
        );
        let found = columns(
            &rows,
            &["src", "dst", "ts", "kind", "text", "paid", "stream"],
        );
        assert_eq!(found.len(), expected.len(), "seed {seed}, {rules:?}");
        let weights = rows["weight"].as_primitive::<Float64Type>();
        for (row, (line, weight)) in expected.iter().enumerate() {
            assert_eq!(found[row], *line, "seed {seed}, row {row}, {rules:?}");
            assert_eq!(weights.is_valid(row), weight.is_some());
            assert!(weight.is_none_or(|weight| (weight - weights.value(row)).abs() < 1e-6));
            assert_eq!(rows["embedding"].is_valid(row), line.contains("|message|"));
        }
        edges += weights.len() - weights.null_count();

        messages.sort_by_key(|message| message.second);
        let loops = (0..found.len()).filter(|row| weights.is_null(*row));
        for (row, message) in loops
            .zip(&messages)
            .filter(|it| rows["embedding"].is_valid(it.0))
        {
            let stored = rows["embedding"].as_fixed_size_list().value(row);
            let rounded = message.vector.iter().flatten().map(|it| f16::from_f32(*it));
            assert!(
                rounded.eq(stored
                    .as_primitive::<Float16Type>()
                    .values()
                    .iter()
                    .copied())
            );
        }
    }
    assert!(edges > 10_000, "only {edges} edges were compared");
}

#[test]
fn paid_changes_only_the_label_columns() {
    let sandbox = Sandbox::new();
    for seed in 0..10 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut messages, rules) = (naive::messages(400, random), Rules::random(random));
        let before = built(&sandbox, &messages, rules);
        messages.iter_mut().for_each(|message| message.paid ^= true);
        let after = built(&sandbox, &messages, rules);
        for name in before
            .schema_ref()
            .fields()
            .iter()
            .map(|field| field.name().as_str())
        {
            let is_label = ["paid", "amount"].contains(&name);
            assert_eq!(*before[name] != *after[name], is_label, "{name}");
        }
    }
}

/// The graph of lines of `second<tab>author<tab>text`.
fn of_lines(sandbox: &Sandbox, lines: &str, given: GivenOptions) -> RecordBatch {
    let path = sandbox.write("chat.tsv", format!("ts\tauthor\ttext\n{lines}"));
    graph(sandbox, Input::Files(path), given, None).unwrap()
}

#[test]
fn what_is_too_short() {
    let kept = [
        "hello",
        "a b c",
        "草草",
        "すご",
        "ーー",
        "ㅋㅋ",
        "ｱｲ",
        "😀😀",
        "gg❤️",
        "🇯🇵🇫🇷",
        "приве",
    ];
    #[rustfmt::skip]
    let set_aside = [
        "", "lol", "nice!!!!!", "1 2 3 4 5 6", "８８８８８", "。。。！？", "hi   !!  !", "草", "草w", "ｗｗｗｗ",
        "👍🏽", "❤️", "🇯🇵", "👨‍👩‍👧", "a\u{200b}\u{200b}\u{7}bc", "$$$ <<< ok",
    ];
    let all = kept.iter().chain(&set_aside).enumerate();
    let log = String::from_iter(all.map(|(number, text)| format!("0\tv{number}\t{text}\n")));
    let rows = of_lines(&Sandbox::new(), &log, &[]);
    let expected = kept.iter().map(|text| format!("message|{text}"));
    let expected = expected.chain(set_aside.iter().map(|text| format!("filtered|{text}")));
    assert_eq!(columns(&rows, &["kind", "text"]), Vec::from_iter(expected));
}

#[test]
fn what_is_a_repeat() {
    let cases = [
        ("0\tann\thello there", "message"),
        ("0\tann\thello, there!!! 123", "filtered"),
        ("1\tbob\thello there", "message"),
        ("30\tann\thello therre", "filtered"),
        // Only kept messages count, and the first has left the window.
        ("31\tann\thello there", "message"),
        ("40\tcy\tabcde", "message"),
        // Exactly 0.8 is not more than 0.8.
        ("41\tcy\tabcdx", "message"),
    ];
    let log = String::from_iter(cases.map(|(line, _)| format!("{line}\n")));
    let rows = of_lines(&Sandbox::new(), &log, &[("max_edges", "0")]);
    assert_eq!(columns(&rows, &["kind"]), cases.map(|(_, kind)| kind));
}

/// Comparing every pair of these would take minutes.
#[test]
fn floods_stay_linear() {
    let (sandbox, count) = (Sandbox::new(), 100_000);
    let kinds = |authors: usize, gap: f64, given: GivenOptions| {
        let line = |n| format!("{:.4}\tv{}\tlet us go\n", n as f64 * gap, n % authors);
        let rows = of_lines(&sandbox, &String::from_iter((0..count).map(line)), given);
        let kinds = rows["kind"].as_string_view();
        ["message", "similar"].map(|kind| kinds.iter().filter(|it| *it == Some(kind)).count())
    };
    assert_eq!(kinds(count, 0.0001, &[]), [count, 10 * count - 55]);
    assert_eq!(kinds(count, 0.0, &[]), [count, 0]);
    assert_eq!(kinds(3, 0.0001, &[]), [3, 3]);
    assert_eq!(
        kinds(3, 0.0001, &[("duplicate", "1")]),
        [count, 2 * count - 3]
    );
}

#[test]
fn tables_without_words() {
    let sandbox = Sandbox::new();
    let of = |content: &str, given: GivenOptions| {
        let rows = graph(
            &sandbox,
            Input::Files(sandbox.write("a.csv", content)),
            given,
            None,
        );
        rows.map(|rows| columns(&rows, &["src", "dst", "kind"]))
    };
    let vectors = "ts,author,embedding\n1,a,\"[1,0]\"\n2,b,\"[2,0]\"\n3,c,\n";
    let expected = ["a|a|message", "b|b|message", "a|b|similar", "c|c|filtered"];
    assert_eq!(of(vectors, &[]).unwrap(), expected);
    let bare = "ts,author\n1,a\n2,b\n2,b\n";
    assert_refused(of(bare, &[]), &["text => ", "min_length => 0"]);
    let expected = ["a|a|message", "b|b|message", "b|b|message"];
    assert_eq!(of(bare, &[("min_length", "0")]).unwrap(), expected);
}

#[test]
fn bad_options_and_vectors() {
    let sandbox = Sandbox::new();
    let of = |vector: &str, given: GivenOptions| {
        let content = format!("ts;author;text;embedding\n1;a;hello;[1, 0]\n2;b;hello;{vector}\n");
        graph(
            &sandbox,
            Input::Files(sandbox.write("a.csv", content)),
            given,
            None,
        )
    };
    assert_refused(of("[1, 0]", &[("similarity", "30")]), &["cos(radians(30))"]);
    assert_refused(of("[1, 0]", &[("duplicate", "80")]), &["option duplicate"]);
    assert_refused(of("[1, 0]", &[("window", "0")]), &["option window"]);
    for vector in ["[1, 0, 0]", "[1, NaN]", "[1, 70000]", "hello"] {
        assert_refused(
            of(vector, &[]),
            &["line 3, column embedding", "2 finite numbers"],
        );
    }
}

#[test]
fn only_company_tells_in_its_simulation() {
    let given = [("signal", "company"), ("messages", "30000"), ("seed", "3")];
    let simulate = || {
        let chat = SimulatedChat::new(options(&given)).unwrap();
        let batches = Vec::from_iter(chat.batches().map(Result::unwrap));
        concat_batches(&chat.schema(), &batches).unwrap()
    };
    let messages = simulate();
    assert!(messages == simulate() && messages.num_rows() == 30_000);
    let rows = graph(&Sandbox::new(), table(&messages), &[], None).unwrap();
    let (paid, texts) = (rows["paid"].as_boolean(), rows["text"].as_string_view());
    let mean = |class: bool, value: &dyn Fn(usize) -> usize| {
        let members =
            (0..paid.len()).filter(|row| paid.is_valid(*row) && paid.value(*row) == class);
        members.clone().map(value).sum::<usize>() as f64 / members.count() as f64
    };
    let echoes = |row: usize| usize::from(row + 1 < paid.len() && paid.is_null(row + 1));
    assert!(mean(true, &echoes) > 0.8 && mean(false, &echoes) < 0.2);
    let length = |row| texts.value(row).len();
    assert!((mean(true, &length) - mean(false, &length)).abs() < 1.0);
}

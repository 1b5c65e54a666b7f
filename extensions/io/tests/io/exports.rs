//! Files that are written, as our reader and others see them.

use std::fs;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::Float32Type;
use arrow::util::display::array_value_to_string;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::Timestamp;
use tidegraph_io::{Error, Input, Result, export, write_csv, write_json_lines};

use crate::large_files::awkward;
use crate::sandbox::{
    GivenOptions, Sandbox, assert_refused, assert_says, batch, edges, lines, options, slices,
};

fn write(sandbox: &Sandbox, name: &str, rows: &RecordBatch, given: GivenOptions) -> Result<String> {
    sandbox.export(name, rows, 1000, given)
}

/// Edges with every type of property, and with all the text that has ever confused a reader.
pub fn hard_edges(count: usize) -> RecordBatch {
    let words = [
        "#a",
        "# a",
        "%",
        " a",
        "a ",
        "\ta",
        "007",
        "7",
        "NA",
        "null",
        "=1+1",
        "'=1",
        "''@",
        "'",
        "-5",
        " +x",
        "\"",
        "true",
        "1,5",
        "a;=1",
        "2021-01-31",
        "\u{feff}a",
        "NaN",
        "\n",
    ];
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(3);
    let mut text = |_| match random.random_bool(0.5) {
        true => words.choose(random).unwrap().to_string(),
        false => awkward(random),
    };
    let [src, dst, notes] = [(); 3].map(|()| Vec::from_iter((0..count).map(&mut text)));
    let notes = notes
        .into_iter()
        .enumerate()
        .map(|(row, note)| match row % 5 {
            0 => None,
            1 => Some(String::new()),
            _ => Some(note),
        });
    let some = |row: usize| row % 7 != 3;
    let years = Timestamp::STORABLE.start.0..Timestamp::STORABLE.end.0;
    let times = TimestampMicrosecondArray::from_iter_values((0..count).map(|row| {
        let unit = [1, 1000, 1_000_000][row % 3];
        random.random_range(years.clone()) / unit * unit
    }));
    let odd = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        -0.0,
        1e300,
        5e-324,
        3.0,
    ];
    let floats = (0..count)
        .map(|row| some(row).then(|| odd.get(row % 20).copied().unwrap_or(random.random())));
    let floats = Float64Array::from_iter(floats);
    let integers =
        Int64Array::from_iter((0..count).map(|row| some(row).then(|| random.random::<i64>())));
    let vectors = (0..count).map(|row| some(row).then(|| [random.random(), -1e-9, 3e9].map(Some)));
    let vectors = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(vectors, 3);
    batch(vec![
        ("src", Arc::new(StringArray::from(src))),
        ("dst", Arc::new(StringArray::from(dst))),
        ("ts", Arc::new(times.clone())),
        ("a \"note\", =x", Arc::new(StringArray::from_iter(notes))),
        (
            "-digits",
            Arc::new(StringArray::from_iter_values(
                (0..count).map(|row| row.to_string()),
            )),
        ),
        ("float", Arc::new(floats)),
        ("integer", Arc::new(integers)),
        (
            "flag",
            Arc::new(BooleanArray::from_iter(
                (0..count).map(|row| some(row).then_some(row % 2 == 0)),
            )),
        ),
        ("seen", Arc::new(times)),
        ("vector", Arc::new(vectors)),
    ])
}

#[test]
fn a_graph_survives_every_format() {
    let (sandbox, rows) = (Sandbox::new(), hard_edges(20_000));
    let input = Input::Rows {
        schema: rows.schema(),
        batches: slices(&rows, 7000),
    };
    let before = edges(&sandbox.create(input, &[]).unwrap());
    let names = [
        "a.csv",
        "a.tsv.gz",
        "a.csv.zst",
        "a.jsonl",
        "a.JSONL.gz",
        "a.parquet",
        "a.parquet.zst",
    ];
    for name in names {
        let path = write(&sandbox, name, &before, &[]).unwrap();
        let after = edges(&sandbox.create(Input::Files(path), &[]).unwrap());
        assert_eq!(after.schema(), before.schema(), "{name}");
        let differs = lines(&before)
            .into_iter()
            .zip(lines(&after))
            .find(|(old, new)| old != new);
        assert_eq!(
            (differs, after.num_rows()),
            (None, before.num_rows()),
            "{name}"
        );
        let path = write(&sandbox, name, &before.slice(0, 0), &[]).unwrap();
        let empty = sandbox.create(Input::Files(path), &[]);
        assert!(
            name.to_lowercase().contains("jsonl") || empty.unwrap().is_empty(),
            "{name}"
        );
    }
}

#[test]
fn other_readers_see_the_stored_values() {
    let (sandbox, rows) = (
        Sandbox::new(),
        hard_edges(2000).project(&[0, 1, 2, 3, 6]).unwrap(),
    );
    let stored = |row| {
        Vec::from_iter(
            rows.columns()
                .iter()
                .map(|column| array_value_to_string(column, row).unwrap()),
        )
    };
    let stored = Vec::from_iter((0..rows.num_rows()).map(stored));

    let path = write(&sandbox, "a.csv", &rows, &[("escape_formulas", "false")]).unwrap();
    let records = csv::Reader::from_path(path).unwrap().into_deserialize();
    assert!(
        records
            .map(csv::Result::<Vec<String>>::unwrap)
            .eq(stored.clone())
    );

    let json = fs::read_to_string(write(&sandbox, "a.jsonl", &rows, &[]).unwrap()).unwrap();
    let values = json.lines().map(|line| {
        let object: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        Vec::from_iter(object.into_iter().map(|(_, value)| match value {
            serde_json::Value::Null => String::new(),
            serde_json::Value::String(text) => text,
            number => number.to_string(),
        }))
    });
    assert!(values.eq(stored));
}

fn formulas() -> RecordBatch {
    batch(vec![
        (
            "=name",
            Arc::new(StringArray::from(vec!["=1+1", "@ann", "'-x", "a;+b"])),
        ),
        ("n", Arc::new(Int64Array::from(vec![-1, 2, 3, 4]))),
    ])
}

#[test]
fn formulas_stay_text() {
    let sandbox = Sandbox::new();
    let path = write(&sandbox, "a.csv", &formulas(), &[]).unwrap();
    let expected = "\"'=name\",n\n\"'=1+1\",-1\n\"'@ann\",2\n\"''-x\",3\n\"a;+b\",4\n";
    assert_eq!(fs::read_to_string(&path).unwrap(), expected);
    assert_says(&sandbox.notices(), &["4 texts", "escape_formulas"]);
    let table = sandbox.table(&path, &[]).unwrap();
    assert_eq!(
        (lines(&table), table.schema().field(0).name()),
        (lines(&formulas()), &"=name".into())
    );
    let literal = sandbox
        .table(&path, &[("escape_formulas", "false")])
        .unwrap();
    assert_eq!(lines(&literal)[0], "'=1+1|-1");
}

#[test]
fn row_groups_keep_their_order() {
    let numbers = arrow::array::Int64Array::from_iter_values(0..600_000);
    let texts = arrow::compute::cast(&numbers, &arrow::datatypes::DataType::Utf8).unwrap();
    let rows = batch(vec![("n", Arc::new(numbers)), ("t", texts)]);
    let sandbox = Sandbox::new();
    for name in ["a.parquet", "a.parquet.zst"] {
        let path = sandbox.export(name, &rows, 7001, &[]).unwrap();
        assert!(sandbox.table(&path, &[]).unwrap().columns() == rows.columns());
    }
}

#[test]
fn streams_are_exact() {
    let mut out = Vec::new();
    write_csv(&mut out, &formulas(), true).unwrap();
    assert_eq!(
        String::from_utf8(out).unwrap(),
        "=name,n\n=1+1,-1\n@ann,2\n'-x,3\na;+b,4\n"
    );
    let rows = batch(vec![
        (
            "t",
            Arc::new(DictionaryArray::<arrow::datatypes::Int8Type>::from_iter([
                Some(""),
                None,
            ])),
        ),
        ("x", Arc::new(Float64Array::from(vec![0.1, f64::NAN]))),
        ("none", Arc::new(NullArray::new(2))),
    ]);
    let mut out = Vec::new();
    write_csv(&mut out, &rows, false).unwrap();
    write_json_lines(&mut out, &rows).unwrap();
    let expected = "\"\",0.1,\n,NaN,\n{\"t\":\"\",\"x\":0.1,\"none\":null}\n{\"t\":null,\"x\":\"NaN\",\"none\":null}\n";
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}

#[test]
fn options_choose_the_layout() {
    let sandbox = Sandbox::new();
    let rows = batch(vec![
        ("a", Arc::new(StringArray::from(vec![Some("x y"), None]))),
        ("b", Arc::new(Int64Array::from(vec![1, 2]))),
    ]);
    let content =
        |name, given| fs::read_to_string(write(&sandbox, name, &rows, given).unwrap()).unwrap();
    assert_eq!(
        content("a.out", &[("format", "tsv")]),
        "a\tb\nx y\t1\n\t2\n"
    );
    assert_eq!(
        content("a.csv", &[("delimiter", ";"), ("header", "false")]),
        "x y;1\n;2\n"
    );
    assert_eq!(
        content("a.txt", &[("format", "edges")]),
        "a b\n\"x y\" 1\n\"\" 2\n"
    );
    assert_eq!(
        lines(&sandbox.table(&sandbox.path("a.txt"), &[]).unwrap()),
        lines(&rows)
    );
    let lone = rows.project(&[0]).unwrap();
    let path = write(&sandbox, "lone.csv", &lone, &[]).unwrap();
    assert_eq!(lines(&sandbox.table(&path, &[]).unwrap()), lines(&lone));
    assert_refused(
        write(&sandbox, "a.xlsx", &rows, &[]),
        &["a.xlsx", ".parquet", "format"],
    );
    assert_refused(write(&sandbox, "a.gz", &rows, &[]), &["a.gz"]);
    assert_refused(
        write(&sandbox, "a.parquet", &rows, &[("header", "true")]),
        &["option header"],
    );
    assert_refused(
        write(&sandbox, "absent/a.csv", &rows, &[]),
        &["absent/a.csv"],
    );
}

#[test]
fn a_failure_leaves_the_old_file() {
    let (sandbox, rows) = (Sandbox::new(), hard_edges(30_000));
    for name in ["a.csv", "a.parquet"] {
        let path = sandbox.write(name, "old");
        let failing =
            Box::new(slices(&rows, 100).chain([Err(Error::External("it failed".into()))]));
        assert_refused(
            export(
                &path,
                rows.schema(),
                failing,
                options(&[]),
                &sandbox.monitor,
            ),
            &["it failed"],
        );
        assert_eq!(fs::read_to_string(path).unwrap(), "old");
    }
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 3);
}

#[test]
fn links_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::new();
    let mode = |name| {
        fs::metadata(sandbox.path(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    let private = sandbox.write("private.csv", "old");
    write(&sandbox, "new.csv", &formulas(), &[]).unwrap();
    assert_eq!(mode("new.csv"), mode("private.csv"));
    fs::set_permissions(&private, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&private, sandbox.path("link.csv")).unwrap();
    write(&sandbox, "link.csv", &formulas(), &[]).unwrap();
    assert_eq!(
        fs::read(private).unwrap(),
        fs::read(sandbox.path("new.csv")).unwrap()
    );
    assert_eq!(mode("private.csv"), 0o600);
}

#[test]
fn an_open_file_is_not_replaced() {
    use std::os::fd::AsRawFd;
    let (sandbox, rows) = (Sandbox::new(), formulas().project(&[1]).unwrap());
    let log = sandbox.write("log", "earlier\n");
    let open = fs::File::options().append(true).open(&log).unwrap();
    write(
        &sandbox,
        &format!("/dev/fd/{}", open.as_raw_fd()),
        &rows,
        &[("format", "csv")],
    )
    .unwrap();
    assert_eq!(
        fs::read_to_string(log).unwrap(),
        "earlier\nn\n-1\n2\n3\n4\n"
    );
}

#[test]
fn floats_are_spelt_as_arrow_spells_them() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let floats = (0..20_000).map(|number| {
        let float = random.random_range(-1.0..1.0) * 10f64.powi(number % 30 - 9);
        [float, float.round(), (float * 100.0).round() / 100.0][number as usize / 30 % 3]
    });
    let floats: ArrayRef = Arc::new(Float64Array::from_iter_values(floats));
    let mut text = Vec::new();
    write_csv(&mut text, &batch(vec![("x", floats.clone())]), false).unwrap();
    let expected = (0..floats.len()).map(|row| array_value_to_string(&floats, row).unwrap());
    assert!(String::from_utf8(text).unwrap().lines().eq(expected));
}

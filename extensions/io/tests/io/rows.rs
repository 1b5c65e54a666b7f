//! Rows of any Arrow type, as INSERT and AS SELECT hand them over.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int32Type};
use tidegraph_io::{Error, Input, id_texts, timestamps};

use crate::sandbox::{Sandbox, assert_refused, batch, input, lines, rows, types};

fn texts(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

fn integers(values: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn floats(values: &[f64]) -> ArrayRef {
    Arc::new(Float64Array::from(values.to_vec()))
}

fn decimals(value: i128, scale: i8) -> ArrayRef {
    Arc::new(
        Decimal128Array::from(vec![value])
            .with_precision_and_scale(38, scale)
            .unwrap(),
    )
}

fn shown(values: impl Array + 'static) -> String {
    lines(&batch(vec![("value", Arc::new(values))])).join(" ")
}

/// As many edges as `values`, which are their column `p`.
fn with_property(values: ArrayRef) -> Input {
    let ones = integers(&vec![1; values.len()]);
    let ends = ["SRC", "dst", "ts"].map(|name| (name, ones.clone()));
    input(&batch([ends.to_vec(), vec![("P", values)]].concat()))
}

#[test]
fn ids_of_any_type() {
    let cases: [(ArrayRef, _); 7] = [
        (integers(&[9007199254740993, -1]), "9007199254740993 -1"),
        (
            Arc::new(UInt64Array::from(vec![u64::MAX])),
            "18446744073709551615",
        ),
        (floats(&[7.0, 7.5, f64::NAN]), "7 7.5 NULL"),
        (decimals(1 << 70, 0), "1180591620717411303424"),
        (
            Arc::new(DictionaryArray::<Int32Type>::from_iter([Some("007"), None])),
            "007 NULL",
        ),
        (Arc::new(BinaryArray::from_vec(vec![b"ann"])), "ann"),
        (Arc::new(NullArray::new(1)), "NULL"),
    ];
    for (ids, expected) in cases {
        assert_eq!(shown(id_texts(&ids).unwrap()), expected);
    }
    assert_refused(
        id_texts(&floats(&[9007199254740993.0])),
        &["too large to be an exact id"],
    );
    let not_text: ArrayRef = Arc::new(BinaryArray::from_vec(vec![b"\xff"]));
    assert_refused(id_texts(&not_text), &["UTF-8"]);
}

#[test]
fn times_of_any_type() {
    let cases: [(ArrayRef, _); 9] = [
        (integers(&[1612085400]), "1612085400"),
        (Arc::new(UInt8Array::from(vec![Some(5), None])), "5 NULL"),
        (
            floats(&[1289241911.72836, 1.6e9]),
            "1289241911.728360 1600000000",
        ),
        (decimals(1_612_085_400_000_001, 6), "1612085400.000001"),
        (
            texts(&["1612085400", " 2021-01-31 09:30 "]),
            "1612085400 1612085400",
        ),
        (
            Arc::new(TimestampSecondArray::from(vec![7]).with_timezone("+02:00")),
            "7",
        ),
        (
            Arc::new(TimestampNanosecondArray::from(vec![-1])),
            "-1.999999",
        ),
        (Arc::new(Date32Array::from(vec![1])), "86400"),
        (Arc::new(NullArray::new(1)), "NULL"),
    ];
    for (times, expected) in cases {
        assert_eq!(shown(timestamps(&times).unwrap()), expected);
    }
    assert_refused(
        timestamps(&integers(&[1612085400000])),
        &["'1612085400000'", "to_timestamp_millis"],
    );
}

#[test]
fn properties_of_any_type() {
    let cases: [(ArrayRef, _, _); 7] = [
        (Arc::new(UInt16Array::from(vec![7])), "BIGINT", "7"),
        (Arc::new(Float32Array::from(vec![0.5])), "DOUBLE", "0.5"),
        (decimals(150, 2), "DOUBLE", "1.5"),
        (texts(&["12"]), "TEXT", "12"),
        (
            Arc::new(DictionaryArray::<Int32Type>::from_iter(["x"])),
            "TEXT",
            "x",
        ),
        (Arc::new(Date32Array::from(vec![1])), "TIMESTAMP", "86400"),
        (Arc::new(NullArray::new(1)), "TEXT", "NULL"),
    ];
    let sandbox = Sandbox::new();
    for (values, kind, value) in cases {
        let graph = sandbox.create(with_property(values), &[]).unwrap();
        assert_eq!(
            (types(&graph), rows(&graph)),
            (format!("p {kind}"), vec![format!("1|1|1|{value}")])
        );
    }
    let huge = with_property(Arc::new(UInt64Array::from(vec![1, 2, u64::MAX])));
    assert_refused(sandbox.create(huge, &[]), &["row 3, column p", "BIGINT"]);
    let record = Arc::new(StructArray::from(batch(vec![("x", integers(&[1]))])));
    assert_refused(
        sandbox.create(with_property(record), &[]),
        &["column p is Struct"],
    );
}

#[test]
fn lists_become_vectors() {
    let lists = |lists: &[Option<&[f64]>]| -> ArrayRef {
        let lists = lists
            .iter()
            .map(|list| list.map(|items| items.iter().copied().map(Some)));
        Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists))
    };
    let sandbox = Sandbox::new();
    let late = lists(&[None, None, None, Some(&[1.0, 2.5])]);
    let graph = sandbox.create(with_property(late.clone()), &[]).unwrap();
    assert_eq!(
        (types(&graph), &rows(&graph)[3]),
        ("p FLOAT[2]".into(), &"1|1|1|[1.0, 2.5]".into())
    );
    sandbox
        .append(with_property(texts(&["[3, 4]"])), &[])
        .unwrap();
    for misfit in [
        &[1.0][..],
        &[1.0, 2.0, 3.0],
        &[1.0, f64::NAN],
        &[1.0, 1e300],
    ] {
        let result = sandbox.append(with_property(lists(&[Some(misfit)])), &[]);
        assert_refused(result, &["row 1, column p", "list of 2 finite numbers"]);
    }
    let halves = cast(
        &late,
        &DataType::new_fixed_size_list(DataType::Float16, 2, true),
    )
    .unwrap();
    assert_eq!(
        types(&sandbox.create(with_property(halves), &[]).unwrap()),
        "p HALF[2]"
    );
}

#[test]
fn inserts_follow_the_rules_of_files() {
    let sandbox = Sandbox::new();
    sandbox
        .import(
            "a.csv",
            "src,dst,ts,time\n1,2,0,0.5\n",
            &[("resolution", "1 minute")],
        )
        .unwrap();
    let insert = |columns| sandbox.append(input(&batch(columns)), &[]);
    let row = |src, ts| vec![("dst", integers(&[2])), ("src", src), ("ts", ts)];
    insert(row(texts(&["7"]), floats(&[61.5]))).unwrap();
    let graph = insert(
        [
            row(floats(&[8.0]), texts(&["120"])),
            vec![("time", integers(&[3]))],
        ]
        .concat(),
    );
    assert_eq!(
        rows(&graph.unwrap()),
        ["1|2|0|0.5", "7|2|60|NULL", "8|2|120|3.0"]
    );
    assert_refused(
        insert(row(texts(&["007"]), integers(&[1]))),
        &["row 1, column src: '007'"],
    );
    assert_refused(
        insert(row(integers(&[1]), Arc::new(NullArray::new(1)))),
        &["column ts", "missing"],
    );
    let timeless = ["src", "dst", "time"].map(|name| (name, integers(&[1])));
    assert_refused(insert(timeless.to_vec()), &["no column is named ts"]);
}

#[test]
fn an_error_of_the_source_stores_nothing() {
    let Input::Rows { schema, batches } = with_property(integers(&[1, 2, 3])) else {
        unreachable!("the input is made of rows");
    };
    let batches = Box::new(batches.chain([Err(Error::External("the query failed".into()))]));
    assert_refused(
        Sandbox::new().create(Input::Rows { schema, batches }, &[]),
        &["the query failed"],
    );
}

//! Features of every type, and options and features that must be refused.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, Int64Array, StringArray,
};
use arrow::compute::cast;
use arrow::datatypes::Float32Type;
use libtest_mimic::Trial;
use tempfile::TempDir;
use tidegraph_core::{Monitor, Options, TimeRange, Timestamp};
use tidegraph_learning::architecture::Output;
use tidegraph_learning::{Model, Result, train};
use tidegraph_storage::{
    Access, EdgeBatch, GraphSchema, NodeId, Property, PropertyType, Snapshot, Store,
};

use super::variants::{Graph, PLAIN, Row, Variant, awkward_rows};
use crate::conformance::trial;

const EDGES: i64 = 40;

pub fn trials() -> Vec<Trial> {
    let tests = [
        (
            "every_type_of_feature_reads_as_its_numbers",
            every_type_of_feature_reads_as_its_numbers as fn(),
        ),
        ("bad_options_name_their_cause", bad_options_name_their_cause),
        (
            "a_later_infinity_names_its_column",
            a_later_infinity_names_its_column,
        ),
    ];
    Vec::from(tests.map(|(name, test)| trial(format!("inputs::{name}"), test)))
}

/// A graph in which `flag, count`, `x, y`, `vector` and `half` are the same pair of numbers.
fn typed_graph(directory: &TempDir) -> Snapshot {
    let rows = || (0..EDGES).map(|i| (i % 7 != 3).then_some([i % 2, i % 5]));
    let doubles =
        |index: usize| Float64Array::from_iter(rows().map(|row| Some(row?[index] as f64)));
    let vectors = rows().map(|row| row.map(|row| row.map(|number| Some(number as f32))));
    let vectors = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(vectors, 2);
    let flags = BooleanArray::from_iter(rows().map(|row| Some(row?[0] == 1)));
    let counts = Int64Array::from_iter(rows().map(|row| Some(row?[1])));
    let all = |value: f64| Arc::new(Float64Array::from(vec![value; EDGES as usize]));
    let columns: [(&str, PropertyType, ArrayRef); 9] = [
        ("flag", PropertyType::Boolean, Arc::new(flags)),
        ("count", PropertyType::BigInt, Arc::new(counts)),
        ("x", PropertyType::Double, Arc::new(doubles(0))),
        ("y", PropertyType::Double, Arc::new(doubles(1))),
        ("vector", PropertyType::Vector(2), Arc::new(vectors.clone())),
        ("half", PropertyType::HalfVector(2), Arc::new(vectors)),
        ("constant", PropertyType::Double, all(0.1)),
        ("broken", PropertyType::Double, all(f64::NAN)),
        (
            "note",
            PropertyType::Text,
            Arc::new(StringArray::new_null(EDGES as usize)),
        ),
    ];
    let mut batch =
        EdgeBatch::from_edges((0..EDGES).map(|i| (i % 4, i % 9, Timestamp::from_seconds(i))));
    let mut schema = GraphSchema::default();
    for (name, kind, values) in columns {
        let name = name.into();
        schema.properties.push(Property { name, kind });
        batch
            .properties
            .push(cast(&values, &kind.data_type()).unwrap());
    }
    let store = Store::open(directory.path(), Access::ReadWrite).unwrap();
    let mut append = store
        .create_graph("g", schema, &Default::default())
        .unwrap();
    append.push(&batch).unwrap();
    append.commit().unwrap();
    store.snapshot("g").unwrap()
}

fn train_small(kind: &str, graph: &Snapshot, given: &[(&str, &str)]) -> Result<Model> {
    let mut options = Options::new(given.iter().copied())?;
    for (name, value) in [
        ("dim", 8),
        ("time_dim", 6),
        ("epochs", 1),
        ("batch_size", 10),
    ] {
        options.set_default(name, value);
    }
    options.set_default("negatives", "random");
    Ok(train(kind, graph, TimeRange::ALL, options, &Monitor::default())?.model)
}

fn every_type_of_feature_reads_as_its_numbers() {
    let directory = TempDir::new().unwrap();
    let graph = typed_graph(&directory);
    let score = |features| {
        let given = [("features", features), ("device", "cpu")];
        let model = train_small("tgn", &graph, &given).unwrap();
        model
            .score(
                &graph,
                &[NodeId(1)],
                &[NodeId(2)],
                &[graph.now()],
                &Monitor::default(),
            )
            .unwrap()
    };
    let expected = score("x, y");
    for features in ["flag, count", "VECTOR", "half"] {
        assert_eq!(score(features), expected, "{features}");
    }
    assert_ne!(score("x, constant"), expected);
}

fn bad_options_name_their_cause() {
    let directory = TempDir::new().unwrap();
    let graph = typed_graph(&directory);
    let cases = [
        ("tgn", "features", "vectr", "vector"),
        ("tgn", "features", "t.note", "t.note is no property"),
        ("tgn", "features", "x, X", "x is listed twice"),
        ("tgn", "features", "x, broken", "broken holds NaN"),
        ("tgn", "heads", "3", "does not divide dim + time_dim"),
        ("tgn", "layers", "9", "fewer layers"),
        ("tgn", "dim", "0", "option dim"),
        ("tgn", "device", "cuda:99", "there is no cuda:99"),
        ("tgn", "device", "gpu", "is not a device"),
        ("graphmixer", "neighbors", "1", "from 2 to 4096"),
        ("graphmixer", "dropout", "1", "option dropout"),
        ("graphmixer", "heads", "2", "unknown option heads"),
        ("dygformer", "heads", "3", "4 * channel_dim"),
        ("dygformer", "channel_dim", "4096", "the limit is"),
        ("dygformer", "neighbors", "1000000000", "option neighbors"),
    ];
    for (kind, option, value, expected) in cases {
        let error = train_small(kind, &graph, &[(option, value)])
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{option} = {value}: {error}");
    }
}

fn a_later_infinity_names_its_column() {
    let mut graph = Graph::new(&awkward_rows(20, 14));
    let variants = Variant::all()
        .into_iter()
        .filter(|it| it.name.ends_with("features"));
    let networks = Vec::from_iter(variants.map(|variant| variant.build(&graph, PLAIN)));
    let ts = graph.snapshot().now();
    graph.insert(&[Row {
        src: 0,
        dst: 1,
        ts,
        features: [None, Some(f64::INFINITY)],
    }]);
    for network in networks {
        assert!(network.logits(&graph, &[(0, 1, ts)])[0].is_finite());
        let (links, output) = (graph.links(&[(0, 1, ts.next())]), Output::Score);
        let error = network.model.predict(
            &network.weights,
            &graph.snapshot(),
            &links,
            output,
            &Monitor::default(),
        );
        assert!(error.unwrap_err().to_string().contains("feature b holds"));
    }
}

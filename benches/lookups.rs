//! Times single look-ups from Rust and through SQL, and the making of batches. It prints one JSON
//! object of seconds a call or a sample.
//!
//! `store_speed.py` runs it on a database with the graph `g`, and passes a table of probes with the
//! columns src, dst and ts. With no arguments it uses a simulated forum.

use std::hint::black_box;
use std::time::Instant;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph::{Batches, Database, Direction, Result, Side, Timestamp, options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rust look-ups are for this many edges spread over the graph, so that caches do not flatter them.
const RUST_PROBES: u64 = 200_000;

fn seconds_each(calls: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64() / calls as f64)
}

/// The first pass also maps the index's pages and checks them. The second finds that done.
fn from_rust(database: &Database) -> Result<[f64; 2]> {
    let graph = database.snapshot("g")?;
    let stride = graph.len().div_ceil(RUST_PROBES) as usize;
    let edges = graph.edges(tidegraph::TimeRange::ALL).step_by(stride);
    let mut probes: Vec<(&str, Timestamp)> =
        edges.map(|edge| (graph.name(edge.src), edge.ts)).collect();
    probes.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let probes = Vec::from_iter(
        probes
            .iter()
            .filter_map(|(name, ts)| Some((graph.node(Side::Src, name)?, *ts))),
    );
    let mut newest = Vec::new();
    let mut look_up_all = || {
        for (node, ts) in &probes {
            graph.recent(*node, Direction::Both, *ts, 10, &mut newest);
            black_box(&newest);
        }
        Ok(())
    };
    let first = seconds_each(probes.len(), &mut look_up_all)?;
    Ok([first, seconds_each(probes.len(), look_up_all)?])
}

/// The seconds for each DINS sample with the last 20 edges of both its ends, over the newest edges.
fn assembly(database: &Database) -> Result<f64> {
    const MAX_BATCHES: usize = 1000;
    let graph = database.snapshot("g")?;
    let batches = Vec::from_iter(graph.batches(tidegraph::TimeRange::ALL, 1000));
    let since = batches[batches.len().saturating_sub(MAX_BATCHES)]
        .range
        .start;
    let (started, mut samples) = (Instant::now(), 0);
    for batch in Batches::training(&graph, options! { negatives = "dins", since = since })?.iter() {
        samples += black_box(batch?).label.len();
    }
    Ok(started.elapsed().as_secs_f64() / samples as f64)
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let arguments = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|argument| argument != "--bench"),
    );
    let (database, probes) = match arguments.as_slice() {
        [database, probes] => (
            Database::open(database)?,
            format!("SELECT * FROM '{probes}'"),
        ),
        _ => {
            let database = Database::open(scratch.path())?;
            database.execute("CREATE GRAPH g AS SELECT * FROM simulated_forum()")?;
            (
                database,
                "SELECT src, dst, to_unixtime(ts) AS ts FROM g LIMIT 200".into(),
            )
        }
    };
    let probes = database
        .execute(&format!("SELECT src::TEXT, dst::TEXT, ts FROM ({probes})"))?
        .remove(0);
    let (src, dst) = (
        probes.column(0).as_string_view(),
        probes.column(1).as_string_view(),
    );
    let ts = probes.column(2).as_primitive::<Int64Type>();
    let through_sql = |sql: &dyn Fn(&str, &str, i64) -> String| {
        let call = |row| {
            database
                .execute(&sql(src.value(row), dst.value(row), ts.value(row)))
                .map(drop)
        };
        seconds_each(ts.len(), || (0..ts.len()).try_for_each(call))
    };
    let whole = |sql: &str| seconds_each(1, || database.execute(sql).map(drop));
    let mut report = serde_json::json!({
        "neighbors": through_sql(&|src, _, ts| format!("SELECT * FROM neighbors('g', '{src}', at => {ts})"))?,
        "pair_history": through_sql(&|src, dst, ts| format!("SELECT count(*) FROM g WHERE src = '{src}' AND dst = '{dst}' AND ts < {ts}"))?,
        "top_receivers": whole("SELECT dst, count(*) n FROM g GROUP BY dst ORDER BY n DESC LIMIT 10")?,
    });
    [report["neighbors_rust_first"], report["neighbors_rust"]] =
        from_rust(&database)?.map(Into::into);
    report["assembly"] = assembly(&database)?.into();
    println!("{report}");
    Ok(())
}

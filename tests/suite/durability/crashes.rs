//! Kills the command at seeded calls that change files, and reopens what it leaves.
//!
//! `TIDEGRAPH_KILLS=1000` kills each statement at every such call.

use std::os::unix::process::ExitStatusExt;
use std::process::Output;

use libtest_mimic::Trial;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph::Database;

use super::scenario::{CAN_PRELOAD, STEPS, Scenario, fault_library};
use super::state::State;

/// For each statement, so that there are over 200 in all.
const KILLS: usize = 16;
/// Of those, at least this many fall in opening and closing the database.
const KILLS_AROUND: usize = 3;
const SIGKILL: i32 = 9;

/// The calls to kill at, given the report of a run that counted them.
fn points(counted: &Output, seed: u64) -> Vec<u64> {
    let report = String::from_utf8_lossy(&counted.stderr);
    assert!(counted.status.success(), "{report}");
    assert!(!report.contains("unsynced"), "acknowledged before the sync");
    let counts = report
        .lines()
        .filter_map(|line| line.strip_prefix("calls "));
    let counts = Vec::from_iter(counts.map(|count| count.parse::<u64>().unwrap()));
    let [start, .., end, all] = counts[..] else {
        panic!("{report}");
    };
    // The first call after the statement meets it acknowledged.
    let (mut inside, mut around): (Vec<_>, Vec<_>) =
        (1..=all).partition(|call| (start + 1..=end + 1).contains(call));
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    inside.shuffle(&mut rng);
    around.shuffle(&mut rng);
    let kills = std::env::var("TIDEGRAPH_KILLS").map_or(KILLS, |kills| kills.parse().unwrap());
    let points = inside.into_iter().take(kills - KILLS_AROUND).chain(around);
    points.take(kills).collect()
}

fn survives_kills(step: usize) {
    let scenario = Scenario::new(step);
    let Scenario {
        sandbox,
        before,
        after,
        ..
    } = &scenario;
    let library = fault_library(sandbox);
    let script = format!("VALUES ('open'); {}; VALUES ('done')", scenario.statement);
    let run = |fault: String| {
        let mut command = sandbox.command(&["--format", "csv", "-c", &script]);
        command.env("LD_PRELOAD", &library).env("FAULT", fault);
        command.output().unwrap()
    };
    scenario.reset();
    let (points, mut killed) = (points(&run("count/0".into()), step as u64), 0);
    for point in &points {
        let (path, context) = (scenario.reset(), format!("killed at call {point}"));
        let reader = Database::open_read_only(&path).ok();
        let output = run(format!("kill/{point}"));
        killed += usize::from(output.status.signal() == Some(SIGKILL));
        let is_acknowledged = String::from_utf8_lossy(&output.stdout).contains("done");
        // Both a reader that was there all along and the next writer see all of it or none.
        let reader = reader.unwrap_or_else(|| Database::open(&path).unwrap());
        let seen = State::of(&reader).unwrap_or_else(|error| panic!("{context}: {error}"));
        drop(reader);
        // COMPACT commits each graph and table by itself, and another finishes what it has begun.
        if scenario.statement == "COMPACT" && !is_acknowledged && seen == after.state {
            Database::open(&path).unwrap().execute("COMPACT").unwrap();
        }
        match is_acknowledged || seen == after.state {
            true => after.check(&path, &context),
            false => before.check(&path, &context),
        }
        assert!(seen == after.state || !is_acknowledged && seen == before.state);
        if scenario.is_backup() {
            check_backup(&scenario, is_acknowledged, &context);
        }
    }
    assert!(
        points.len() >= KILLS && killed + 1 >= points.len(),
        "{killed} kills"
    );
}

/// A backup is whole, or else it does not open and the next one takes its place.
fn check_backup(scenario: &Scenario, is_acknowledged: bool, context: &str) {
    let copy = scenario.sandbox.path("copy");
    if Database::open_read_only(&copy).is_err() {
        assert!(!is_acknowledged, "{context}");
        let source = Database::open_read_only(scenario.sandbox.path("db")).unwrap();
        source.execute(&scenario.statement).unwrap();
    }
    scenario.after.check(&copy, context);
}

pub fn trials() -> Vec<Trial> {
    let trial = |step: usize| {
        let name = format!("durability::crashes::{}", STEPS[step].0);
        let run = move || {
            survives_kills(step);
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(!CAN_PRELOAD)
    };
    (0..STEPS.len()).map(trial).collect()
}

//! Fills the disk, or fails one call, at calls that change files, and then goes on in the same
//! process.
//!
//! Each trial runs itself again with `faults.c` preloaded. `TIDEGRAPH_EVERY_CALL=1` tries them all.

use std::process::Command;

use libtest_mimic::Trial;
use tidegraph::{Database, ErrorKind};

use super::scenario::{CAN_PRELOAD, STEPS, Scenario, fault_library};
use super::state::State;
use crate::sandbox::Sandbox;

const IS_PRELOADED: &str = "TIDEGRAPH_IS_PRELOADED";

/// Runs `work` under a fault, and says whether the fault was reached.
fn with_fault<T>(kind: &str, call: usize, work: impl FnOnce() -> T) -> (T, bool) {
    std::fs::create_dir(format!("/dev/null/{kind}/{call}")).unwrap();
    (work(), std::fs::create_dir("/dev/null/off").is_ok())
}

/// Every one of the first calls, and then fewer unless `is_thorough`.
fn calls(is_thorough: bool) -> impl Iterator<Item = usize> {
    let is_thorough = is_thorough || std::env::var_os("TIDEGRAPH_EVERY_CALL").is_some();
    let next = move |call: &usize| Some(call + 1 + if is_thorough { 0 } else { call / 5 });
    std::iter::successors(Some(1), next)
}

fn check_error(error: &tidegraph::Error, kind: &str, context: &str) {
    let cause = if kind == "full" { "space" } else { "" };
    let is_clear = error.kind() == ErrorKind::Io && error.message().contains(cause);
    assert!(is_clear, "{context}: {error}");
}

/// A statement that returns has happened, one that fails has not, and it can then be run again.
fn statements_survive(scenario: &Scenario, kind: &str, is_thorough: bool) {
    let Scenario { before, after, .. } = scenario;
    let mut failures = 0;
    for call in calls(is_thorough) {
        let (path, context) = (scenario.reset(), format!("{kind} at call {call}"));
        let writer = Database::open(&path).unwrap();
        let reader = Database::open_read_only(&path).unwrap();
        let ((outcome, seen), is_reached) = with_fault(kind, call, || {
            let outcome = writer.execute(&scenario.statement);
            if writer.in_transaction() {
                writer.execute("ROLLBACK").unwrap();
            }
            (outcome, [&writer, &reader].map(State::of))
        });
        let expected = if outcome.is_ok() { after } else { before };
        for seen in seen {
            let seen = seen.unwrap_or_else(|error| panic!("{context}: {error}"));
            assert!(
                seen == expected.state,
                "{context}: {outcome:?}, and {seen:?}"
            );
        }
        if let Err(error) = outcome {
            failures += 1;
            check_error(&error, kind, &context);
            let again = writer.execute(&scenario.statement);
            again.unwrap_or_else(|error| panic!("{context}, then: {error}"));
        }
        drop(writer);
        after.check(&path, &context);
        if scenario.is_backup() {
            after.check(&scenario.sandbox.path("copy"), &context);
        }
        if !is_reached {
            break;
        }
    }
    assert!(failures > 0);
}

fn opening_survives(scenario: &Scenario, kind: &str) {
    for call in calls(false) {
        let (path, context) = (
            scenario.reset(),
            format!("{kind} at call {call} of the open"),
        );
        let (opened, is_reached) = with_fault(kind, call, || Database::open(&path).map(drop));
        if let Err(error) = opened {
            check_error(&error, kind, &context);
        }
        scenario.before.check(&path, &context);
        if !is_reached {
            break;
        }
    }
}

fn run(step: usize, name: &str) {
    if std::env::var_os(IS_PRELOADED).is_some() {
        let scenario = Scenario::new(step);
        for kind in ["full", "once"] {
            // Among its calls is the sync of the manifest that takes in a table file.
            let is_thorough = (STEPS[step].0, kind) == ("merge_indexes", "once");
            statements_survive(&scenario, kind, is_thorough);
            // A new database, and one with a log to replay.
            if ["create", "merge_tail"].contains(&STEPS[step].0) {
                opening_survives(&scenario, kind);
            }
        }
        return;
    }
    let sandbox = Sandbox::new();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", name]).env(IS_PRELOADED, "1");
    let output = child.env("LD_PRELOAD", fault_library(&sandbox)).output();
    let output = output.unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        output.status.success() && out.contains("1 passed"),
        "{out}{err}"
    );
}

pub fn trials() -> Vec<Trial> {
    let trial = |step: usize| {
        let name = format!("durability::failures::{}", STEPS[step].0);
        let trial = Trial::test(name.clone(), move || {
            run(step, &name);
            Ok(())
        });
        trial.with_ignored_flag(!CAN_PRELOAD)
    };
    (0..STEPS.len()).map(trial).collect()
}

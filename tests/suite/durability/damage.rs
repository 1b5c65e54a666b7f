//! Damages each file of a closed database, and then runs every kind of query on it.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use tidegraph::{Database, ErrorKind};

use super::scenario::{STEPS, Scenario};
use super::state::{State, files};

/// Damaged versions of a file. `None` means that it is deleted.
fn damages(original: &[u8], rng: &mut Rng) -> Vec<Option<Vec<u8>>> {
    let mut damages = vec![None, Some([original, b"more"].concat())];
    if original.is_empty() {
        return damages;
    }
    let mut index = || rng.random_range(0..original.len());
    for length in [0, index(), original.len() - 1] {
        damages.push(Some(original[..length].to_vec()));
    }
    for start in [0, index(), index(), index(), index(), original.len() - 1] {
        let mut bytes = original.to_vec();
        bytes[start] ^= 1 << (start % 8);
        damages.push(Some(bytes));
    }
    let (mut bytes, start) = (original.to_vec(), index());
    bytes[start..original.len().min(start + 4096)].fill(0);
    damages.push(Some(bytes));
    damages
}

/// Passes to `check` each damaged copy of a database with indexes, tables, a log and a model.
fn each_damage(is_chosen: fn(&Path) -> bool, mut check: impl FnMut(&Path, &State, &str)) {
    let step = STEPS.iter().position(|(name, _)| *name == "backup");
    let (scenario, mut rng) = (Scenario::new(step.unwrap()), Rng::seed_from_u64(6));
    let path = scenario.reset();
    let mut chosen = files(&path);
    chosen.retain(|file| is_chosen(file.strip_prefix(&path).unwrap()));
    assert!(chosen.len() > 1);
    for file in chosen {
        scenario.reset();
        let damages = damages(&fs::read(&file).unwrap(), &mut rng);
        for (number, damage) in damages.into_iter().enumerate() {
            scenario.reset();
            match damage {
                Some(bytes) => fs::write(&file, bytes).unwrap(),
                None => fs::remove_file(&file).unwrap(),
            }
            let context = format!("damage {number} of {}", file.display());
            check(&path, &scenario.before.state, &context);
        }
    }
}

fn a_damaged_derived_file_changes_no_answer() {
    let is_derived = |file: &Path| file.starts_with("index") || file.starts_with("COMMIT");
    each_damage(is_derived, |path, expected, context| {
        for database in [Database::open_read_only(path), Database::open(path)] {
            let database = database.unwrap_or_else(|error| panic!("{context}: {error}"));
            assert!(State::of(&database).unwrap() == *expected, "{context}");
            database.execute("CHECK DATABASE").unwrap();
        }
    });
}

/// With and without the indexes, which can hide damage from a query but not from the check.
fn damage_to_rocksdb_is_an_error_or_harmless() {
    let mut errors = 0;
    let is_source_of_truth = |file: &Path| file.starts_with("rocks") || file.starts_with("FORMAT");
    each_damage(is_source_of_truth, |path, expected, context| {
        let mut is_right = |outcome: tidegraph::Result<State>| match outcome {
            Ok(found) => {
                assert!(found == *expected, "{context}: {found:?}");
                true
            }
            Err(error) => {
                assert_ne!(error.kind(), ErrorKind::Internal, "{context}: {error}");
                errors += 1;
                false
            }
        };
        let ask = || State::of(&Database::open(path)?);
        let checked = Database::open(path).and_then(|opened| opened.execute("CHECK DATABASE"));
        is_right(ask());
        fs::remove_dir_all(path.join("index")).unwrap();
        assert!(
            is_right(ask()) || checked.is_err(),
            "{context}: the check missed it"
        );
    });
    assert!(errors > 50, "{errors} errors");
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        a_damaged_derived_file_changes_no_answer,
        damage_to_rocksdb_is_an_error_or_harmless,
    ]
}

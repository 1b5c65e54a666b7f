//! Options are read into structs, and mistakes are named.

use serde::Deserialize;
use tidegraph_core::{OptionError, Options, suggestion};

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Device {
    Cpu,
    Cuda,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Training {
    epochs: u8,
    shift: i64,
    rate: f64,
    verbose: bool,
    title: String,
    device: Option<Device>,
    folds: Vec<u32>,
}

#[derive(Debug, Deserialize)]
struct Seeded {
    seed: u64,
}

fn options(pairs: &[(&str, &str)]) -> Options {
    Options::new(pairs.iter().copied()).unwrap()
}

fn error(name: &str, value: &str) -> OptionError {
    let mut options = options(&[(name, value)]);
    let taken = options.take::<Training>();
    taken.and_then(|_| options.finish()).unwrap_err()
}

#[test]
fn each_field_types_its_own_text() {
    let mut options = options(&[
        ("EPOCHS", " 3 "),
        ("shift", "-2"),
        ("rate", "1e-3"),
        ("verbose", "TRUE"),
        ("title", " 007, Bond "),
        ("device", "Cuda"),
        ("folds", "0, 2,"),
    ]);
    let expected = Training {
        epochs: 3,
        shift: -2,
        rate: 0.001,
        verbose: true,
        title: " 007, Bond ".to_owned(),
        device: Some(Device::Cuda),
        folds: vec![0, 2],
    };
    assert_eq!(options.take(), Ok(expected));
    assert_eq!(options.finish(), Ok(()));
}

#[test]
fn structs_take_their_own_fields_and_leave_the_rest() {
    let mut options = options(&[("seed", "18446744073709551615")]);
    options.set_default("seed", 1);
    assert_eq!(options.take(), Ok(Training::default()));
    assert!(options.contains("seed"));
    assert_eq!(options.take::<Seeded>().unwrap().seed, u64::MAX);
    let missing = options.take::<Seeded>().unwrap_err();
    assert_eq!(missing.to_string(), "option seed is required");
    options.set_default("seed", 1);
    assert_eq!(options.take::<Seeded>().unwrap().seed, 1);
}

#[test]
fn a_bad_option_is_named_and_explained() {
    for (name, value, expected) in [
        ("epochs", "-1", "expected a whole number, 0 or more"),
        ("epochs", "2.5", "not '2.5'"),
        ("epochs", "256", "256"),
        ("rate", "fast", "expected a number"),
        ("verbose", "yes", "expected true or false"),
        ("device", "cdua", "did you mean cuda?"),
        ("folds", "1, x", "not 'x'"),
        ("epcohs", "1", "unknown option epcohs; did you mean epochs?"),
        ("zzz", "1", "choose from device, epochs, folds, rate, "),
    ] {
        let error = error(name, value);
        assert_eq!(error.option.as_deref(), Some(name));
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn an_option_comes_once() {
    let error = Options::new([("seed", 1), ("Seed", 2)]).unwrap_err();
    assert_eq!(error.to_string(), "option seed is given twice");
}

#[test]
fn suggestions_keep_the_known_spelling_and_stay_short() {
    assert_eq!(suggestion("FORM", ["Forum", "m"]), "; did you mean Forum?");
    assert_eq!(suggestion("x", [""; 0]), "");
    assert_eq!(suggestion("zzz", (0..100).map(|n| format!("g{n}"))), "");
}

//! The sentence encoder beside the sentence-transformers package.

mod hub;

use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use hub::{
    a_cached_copy_needs_no_request, a_failed_download_says_what_to_do, a_name_alone_finds_its_owner,
};
use libtest_mimic::{Arguments, Trial};
use tidegraph_core::Monitor;
use tidegraph_learning::device::{DeviceChoice, DeviceOptions, Precision};
use tidegraph_learning::encoder::{EncoderOptions, TextEncoder};
use tidegraph_networks::nn::resolve_device;

const PUBLISHED: [&str; 2] = [
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "all-MiniLM-L6-v2",
];

static TEXTS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let short = [
        "That was the best boss fight of the whole stream!",
        "thank you so much for today, get some rest",
        "GG",
        "gg",
        "  spaces around\tand a tab, then\na new line  ",
        "",
        "こんばんは！今日も配信ありがとう",
        "ｶﾜｲｲ　ｗｗｗ　１２３",
        "草",
        "お誕生日おめでとう🎉🎂",
        "😂😂😂",
        "❤️‍🔥 👨‍👩‍👧 🇯🇵 :_wave:",
        "Ça va très bien, naïve café? Привет! 안녕하세요",
        "a text that spells <pad> and </s> and [SEP] out",
        "GG",
        "\u{200b}\u{7}",
    ];
    let long = ["many more words than a model reads. ".repeat(90)];
    short.map(String::from).into_iter().chain(long).collect()
});

/// The folder of the tiny model, and what the package gives for it and for each published one.
struct Oracle {
    tiny: PathBuf,
    vectors: Vec<Vec<Vec<f32>>>,
}

fn oracle(published: &[&str]) -> Oracle {
    let tiny = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("encoder{}", published.len()));
    let mut input = tempfile::tempfile().unwrap();
    serde_json::to_writer(&input, &*TEXTS).unwrap();
    input.rewind().unwrap();
    let output = Command::new("python3")
        .args(["-c", include_str!("oracle.py")])
        .arg(format!("tiny:{}", tiny.display()))
        .args(published)
        .stdin(input)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let vectors = serde_json::from_slice(&output.stdout).unwrap();
    Oracle { tiny, vectors }
}

static ORACLE: LazyLock<Oracle> = LazyLock::new(|| oracle(&PUBLISHED));

fn load(
    encoder: &str,
    device: DeviceChoice,
    precision: Precision,
) -> tidegraph_learning::Result<Arc<dyn TextEncoder>> {
    let encoder = Some(encoder.to_owned());
    tidegraph_networks::encoder::load(
        &EncoderOptions {
            encoder,
            device,
            precision,
        },
        &Monitor::default(),
    )
}

fn embed(encoder: &Arc<dyn TextEncoder>, texts: &[String]) -> Vec<f32> {
    let texts = Vec::from_iter(texts.iter().map(String::as_str));
    encoder.embed(&texts, &Monitor::default()).unwrap()
}

/// The vectors must agree in length too: cosine alone would not show a missing Normalize.
fn assert_matches(name: &str, device: DeviceChoice, expected: &[Vec<f32>]) {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    for (precision, min_cosine) in [(Precision::F32, 0.99999), (Precision::Bf16, 0.999)] {
        let encoder = load(name, device, precision).unwrap();
        assert_eq!(encoder.width(), expected[0].len());
        let found = embed(&encoder, &TEXTS);
        assert_eq!(found.len(), TEXTS.len() * encoder.width());
        for ((ours, theirs), text) in found.chunks(encoder.width()).zip(expected).zip(&*TEXTS) {
            let [our_length, their_length] = [ours, theirs].map(|it| dot(it, it).sqrt());
            let cosine = dot(ours, theirs) / our_length / their_length;
            assert!(
                cosine >= min_cosine,
                "{name} in {precision}: cosine {cosine} for {text:?}"
            );
            assert!(
                (our_length / their_length - 1.0).abs() < 0.02,
                "{name}: {text:?}"
            );
        }
    }
}

fn published_models_match_the_package() {
    for (name, expected) in PUBLISHED.iter().zip(&ORACLE.vectors[1..]) {
        assert_matches(name, DeviceChoice::Cpu, expected);
    }
}

fn a_saved_xlm_r_matches_the_package() {
    assert_matches(
        ORACLE.tiny.to_str().unwrap(),
        DeviceChoice::Cpu,
        &ORACLE.vectors[0],
    );
}

fn a_gpu_matches_the_package() {
    let Oracle { tiny, vectors } = oracle(&[]);
    assert_matches(tiny.to_str().unwrap(), DeviceChoice::Cuda(0), &vectors[0]);
}

fn a_vector_does_not_depend_on_the_other_texts() {
    let more = (0..200).map(|number| format!("{} {number}", TEXTS[number % 16]));
    let crowd = Vec::from_iter(TEXTS.iter().cloned().chain(more));
    for precision in [Precision::F32, Precision::Bf16] {
        let encoder = load(PUBLISHED[1], DeviceChoice::Cpu, precision).unwrap();
        let together = embed(&encoder, &crowd);
        for (text, vector) in TEXTS.chunks(1).zip(together.chunks(encoder.width())) {
            assert!(embed(&encoder, text) == vector, "{text:?} in {precision}");
        }
        assert!(embed(&encoder, &[]).is_empty());
    }
}

fn a_cancelled_call_stops() {
    let encoder = load(PUBLISHED[1], DeviceChoice::Cpu, Precision::F32).unwrap();
    let monitor = Monitor::default();
    monitor.cancel();
    let error = encoder.embed(&["hello"], &monitor).unwrap_err();
    assert!(error.to_string().contains("cancel"), "{error}");
}

fn refusal(name: &str) -> String {
    let outcome = load(name, DeviceChoice::Cpu, Precision::F32);
    outcome.err().expect("it is refused").to_string()
}

fn a_faulty_folder_is_refused_by_its_fault() {
    type Change = fn(Vec<u8>) -> Option<Vec<u8>>;
    fn replace(file: Vec<u8>, old: &str, new: &str) -> Option<Vec<u8>> {
        Some(String::from_utf8(file).unwrap().replace(old, new).into())
    }
    let cases: [(&str, Change, &str); _] = [
        ("model.safetensors", |_| None, "has no model.safetensors"),
        (
            "model.safetensors",
            |file| Some(file[..file.len() / 2].into()),
            "not whole",
        ),
        (
            "tokenizer.json",
            |_| Some(b"{}".into()),
            "is not a tokenizer",
        ),
        (
            "config.json",
            |_| Some(b"<html>".into()),
            "unreadable config.json",
        ),
        (
            "config.json",
            |file| replace(file, "xlm-roberta", "mpnet"),
            "of the mpnet family",
        ),
        (
            "config.json",
            |file| replace(file, ": 80", ": 81"),
            "has not the shape",
        ),
        (
            "modules.json",
            |file| replace(file, "1_Pooling", "../1"),
            "outside its folder",
        ),
        (
            "1_Pooling/config.json",
            |file| replace(file, "max", "weightedmean"),
            "pools its tokens",
        ),
    ];
    for (file, change, expected) in cases {
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join("model");
        assert!(
            Command::new("cp")
                .arg("-r")
                .args([&ORACLE.tiny, &copy])
                .status()
                .unwrap()
                .success()
        );
        match change(std::fs::read(copy.join(file)).unwrap()) {
            Some(changed) => std::fs::write(copy.join(file), changed).unwrap(),
            None => std::fs::remove_file(copy.join(file)).unwrap(),
        }
        let message = refusal(copy.to_str().unwrap());
        assert!(message.contains(expected), "{file}: {message}");
    }
    assert!(refusal("./no/such/folder").contains("neither a folder nor a name"));
}

fn main() {
    if let Ok(name) = std::env::var(hub::ENCODER_VARIABLE) {
        return hub::print_outcome(&name);
    }
    macro_rules! trials {
        ($($test:ident),+) => { vec![$(Trial::test(stringify!($test), || { $test(); Ok(()) })),+] };
    }
    let mut trials = trials![
        published_models_match_the_package,
        a_saved_xlm_r_matches_the_package,
        a_vector_does_not_depend_on_the_other_texts,
        a_cancelled_call_stops,
        a_faulty_folder_is_refused_by_its_fault,
        a_failed_download_says_what_to_do,
        a_cached_copy_needs_no_request,
        a_name_alone_finds_its_owner
    ];
    let has_gpu = resolve_device(DeviceOptions::default()).unwrap().device == DeviceChoice::Cuda(0);
    let on_gpu = trials![a_gpu_matches_the_package].into_iter();
    trials.extend(on_gpu.map(|trial| trial.with_ignored_flag(!has_gpu)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

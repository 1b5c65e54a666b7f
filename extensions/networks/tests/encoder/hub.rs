//! Downloads and the cache, in other processes that talk to a hub on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tidegraph_learning::device::{DeviceChoice, Precision};

use crate::{ORACLE, load};

/// With this variable, the test program only loads the encoder that it names.
pub const ENCODER_VARIABLE: &str = "ENCODER_TO_LOAD";

pub fn print_outcome(name: &str) {
    match load(name, DeviceChoice::Cpu, Precision::F32) {
        Ok(encoder) => print!("width {}", encoder.width()),
        Err(error) => print!("{error}"),
    }
}

/// A server, the paths that it was asked for, and a cache that starts empty.
struct Hub {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
    cache: TempDir,
}

impl Hub {
    /// `answer` gets a path and whether only the headers are wanted. With `None`, the server is silent.
    fn new(answer: impl Fn(&str, bool) -> Option<Vec<u8>> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, requests) = (
            listener.local_addr().unwrap(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let heard = requests.clone();
        std::thread::spawn(move || {
            let mut waiting = Vec::new();
            for mut connection in listener.incoming().flatten() {
                let lines = BufReader::new(&connection).lines().map_while(Result::ok);
                let request = Vec::from_iter(lines.take_while(|line| !line.is_empty())).concat();
                let path = request.split(' ').nth(1).unwrap_or_default();
                heard.lock().unwrap().push(path.to_owned());
                match answer(path, request.starts_with("HEAD")) {
                    Some(reply) => drop(connection.write_all(&reply)),
                    None => waiting.push(connection),
                }
            }
        });
        Self {
            address,
            requests,
            cache: TempDir::new().unwrap(),
        }
    }

    /// A mirror that has `folder` as the model `id`. Its 404 names no version.
    fn serving(id: &str, folder: PathBuf) -> Self {
        let prefix = format!("/{id}/resolve/main/");
        Self::new(move |path, is_head| {
            let file = path.strip_prefix(&prefix);
            let Some(body) = file.and_then(|file| std::fs::read(folder.join(file)).ok()) else {
                return Some(empty_reply("404 Not Found"));
            };
            let headers = format!(
                "HTTP/1.1 200 OK\r\nconnection: close\r\netag: \"{}\"\r\nx-repo-commit: {}\r\n\
                 content-length: {}\r\n\r\n",
                path.replace('/', "-"),
                "a".repeat(40),
                body.len()
            );
            Some([headers.as_bytes(), if is_head { &[] } else { &body }].concat())
        })
    }

    /// What a new process says of the encoder `name`, and the paths that it asked for.
    fn load(&self, name: &str, variables: &[(&str, &str)]) -> (String, Vec<String>) {
        let output = Command::new(std::env::current_exe().unwrap())
            .env(ENCODER_VARIABLE, name)
            .env("HF_ENDPOINT", format!("http://{}", self.address))
            .env("HF_HUB_CACHE", self.cache.path())
            .env("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
            .env_remove("HF_HUB_OFFLINE")
            .envs(variables.iter().copied())
            .output();
        let requests = std::mem::take(&mut *self.requests.lock().unwrap());
        (String::from_utf8(output.unwrap().stdout).unwrap(), requests)
    }

    /// Removes a file of the model `owner/tiny` from the cache.
    fn forget(&self, file: &str) {
        let snapshot = Path::new("models--owner--tiny/snapshots").join("a".repeat(40));
        std::fs::remove_file(self.cache.path().join(snapshot).join(file)).unwrap();
    }
}

fn empty_reply(status: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").into()
}

#[track_caller]
fn assert_says((message, _): (String, Vec<String>), parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

pub fn a_failed_download_says_what_to_do() {
    let cut_off = Hub::new(|_, _| Some(Vec::new())).load("owner/tiny", &[]);
    assert_says(cut_off, &["could not be downloaded", "give their folder"]);
    let closed = Hub::new(|_, _| Some(empty_reply("401 Unauthorized")));
    assert_says(closed.load("nobody/nothing", &[]), &["check the name"]);
    let silent = Hub::new(|_, _| None).load("owner/tiny", &[("HF_HUB_DOWNLOAD_TIMEOUT", "0.5")]);
    assert_says(silent, &["sent nothing for 0.5 s"]);
    let offline = closed.load("owner/tiny", &[("HF_HUB_OFFLINE", "1")]);
    assert!(offline.1.is_empty());
    assert_says(offline, &["HF_HUB_OFFLINE"]);
}

pub fn a_cached_copy_needs_no_request() {
    let hub = Hub::serving("owner/tiny", ORACLE.tiny.clone());
    let whole = ("width 17".to_owned(), Vec::new());
    assert_eq!(hub.load("owner/tiny", &[]).0, whole.0);
    hub.forget("sentence_bert_config.json");
    let no_certificates = [
        ("SSL_CERT_FILE", "/dev/null"),
        ("SSL_CERT_DIR", "/dev/null"),
    ];
    assert_eq!(hub.load("owner/tiny", &no_certificates), whole);

    // The transformers package caches no steps, and without them the vectors would be others.
    hub.forget("modules.json");
    hub.forget("1_Pooling/config.json");
    assert_eq!(hub.load("owner/tiny", &[]).0, whole.0);
}

pub fn a_name_alone_finds_its_owner() {
    for (owner, name) in [
        ("google-bert", "bert-base-uncased"),
        ("FacebookAI", "xlm-roberta-base"),
        ("sentence-transformers", "bert-base-nli-mean-tokens"),
    ] {
        let hub = Hub::serving(&format!("{owner}/{name}"), ORACLE.tiny.join("plain"));
        assert_eq!(hub.load(name, &[]).0, "width 48");
        assert_eq!(hub.load(name, &[]), ("width 48".to_owned(), Vec::new()));
    }
}

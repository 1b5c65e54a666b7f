//! Downloads one file from Hugging Face into its cache, with progress, cancellation and a timeout.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFResult};
use tidegraph_core::Monitor;
use tidegraph_learning::Result;

/// The seconds for which a server may send nothing, unless `HF_HUB_DOWNLOAD_TIMEOUT` is set.
const DEFAULT_TIMEOUT_SECONDS: f64 = 20.0;

/// A download cannot be stopped, so it has its own thread, which cancelling leaves behind.
pub fn download(id: &str, file: &str, monitor: &Monitor) -> Result<HFResult<PathBuf>> {
    let (sender, receiver) = mpsc::channel();
    let (task, id, file) = (
        format!("downloading {file}"),
        id.to_owned(),
        file.to_owned(),
    );
    std::thread::spawn(move || {
        let (owner, model) = hf_hub::split_id(&id);
        let outcome = HFClientSync::new().and_then(|client| {
            let repository = client.model(owner, model);
            let request = repository.download_file().filename(file);
            request.progress(ProgressSender(sender.clone())).send()
        });
        let _ = sender.send(DownloadMessage::Finished(outcome));
    });
    let timeout = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok();
    let timeout = timeout.and_then(|seconds| seconds.parse().ok());
    let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let (mut received, mut last_received) = (0, Instant::now());
    while last_received.elapsed().as_secs_f64() < timeout {
        monitor.check()?;
        match receiver.recv_timeout(Monitor::POLL_INTERVAL) {
            Ok(DownloadMessage::Bytes(done, total)) if done > received => {
                (received, last_received) = (done, Instant::now());
                monitor.progress(&task, done, Some(total));
            }
            Ok(DownloadMessage::Finished(outcome)) => return Ok(outcome),
            Ok(DownloadMessage::Bytes(..)) | Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Ok(Err(HFError::Other("the download stopped".into())));
            }
        }
    }
    Ok(Err(HFError::Other(format!(
        "it timed out, as the server sent nothing for {timeout} s; HF_HUB_DOWNLOAD_TIMEOUT sets that limit"
    ))))
}

enum DownloadMessage {
    /// How many have arrived, and of how many.
    Bytes(u64, u64),
    Finished(HFResult<PathBuf>),
}

struct ProgressSender(mpsc::Sender<DownloadMessage>);

impl ProgressHandler for ProgressSender {
    fn on_progress(&self, event: &ProgressEvent) {
        let report = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => files
                .first()
                .map(|file| DownloadMessage::Bytes(file.bytes_completed, file.total_bytes)),
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => Some(DownloadMessage::Bytes(*bytes_completed, *total_bytes)),
            _ => None,
        };
        // Nobody listens after a cancel.
        let _ = report.map(|report| self.0.send(report));
    }
}

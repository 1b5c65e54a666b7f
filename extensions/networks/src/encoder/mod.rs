//! Sentence encoders: sentence-transformers models of the BERT and XLM-R families.
//!
//! Each distinct text is computed once. Texts are sorted by length and laid end to end, so no work
//! is spent on padding.

mod config;
mod download;
mod files;
mod hub;
mod parameters;
mod pooling;
mod tokenizer;
mod transformer;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;
use tch::Device;
use tidegraph_core::Monitor;
use tidegraph_learning::device::DeviceOptions;
use tidegraph_learning::encoder::{EncoderOptions, TextEncoder};
use tidegraph_learning::{Result, catch_panics};

use config::EncoderConfig;
use files::EncoderFiles;
use pooling::Pooler;
use tokenizer::Tokenizer;
use transformer::{TokenBatch, Transformer};

use crate::nn::{
    Workers, download, micro_batch_size, on_tensor_thread, resolve_device, torch_options,
};

/// How many tokens a core takes at once. Fewer would read the weights more often.
const TOKENS_PER_MICRO_BATCH: usize = 512;

const DEFAULT_ENCODER: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

struct SentenceEncoder {
    tokenizer: Tokenizer,
    transformer: Transformer,
    pooler: Pooler,
    device: Device,
}

/// The encoder that `options` name. It is downloaded if necessary, and loaded once for each process.
pub fn load(options: &EncoderOptions, monitor: &Monitor) -> Result<Arc<dyn TextEncoder>> {
    static LOADED: LazyLock<Mutex<HashMap<EncoderOptions, Arc<SentenceEncoder>>>> =
        LazyLock::new(Mutex::default);
    let name = options.encoder.as_deref().unwrap_or(DEFAULT_ENCODER);
    // A relative path names another folder after the process changes its directory.
    let folder = std::fs::canonicalize(name).map(|it| it.to_string_lossy().into_owned());
    let key = EncoderOptions {
        encoder: Some(folder.unwrap_or_else(|_| name.to_owned())),
        ..*options
    };
    if let Some(loaded) = LOADED.lock().get(&key) {
        return Ok(loaded.clone());
    }
    let (device, precision) = (options.device, options.precision);
    let compute = resolve_device(DeviceOptions { device, precision })?;
    let encoder = Arc::new(SentenceEncoder::new(name, compute, monitor)?);
    Ok(LOADED.lock().entry(key).or_insert(encoder).clone())
}

impl SentenceEncoder {
    fn new(name: &str, compute: DeviceOptions, monitor: &Monitor) -> Result<Self> {
        let (kind, device) = torch_options(compute);
        let files = EncoderFiles::locate(name, monitor)?;
        let config = EncoderConfig::read(&files)?;
        let tokenizer_file = files.required(&config.in_transformer("tokenizer.json"))?;
        let weights = files.weights(&config.in_transformer("model.safetensors"))?;
        let (tokenizer, transformer) = on_tensor_thread(|| {
            rayon::join(
                || Tokenizer::new(&tokenizer_file, &config),
                || Transformer::new(weights, &config.bert, kind, device),
            )
        });
        Ok(Self {
            tokenizer: tokenizer?,
            transformer: transformer?,
            pooler: Pooler::new(&files, &config, device)?,
            device,
        })
    }

    /// The vectors of `sequences`, piece by piece.
    fn embed_sorted(&self, sequences: &[&[u32]], monitor: &Monitor) -> Result<Vec<Vec<f32>>> {
        let total = sequences.iter().map(|tokens| tokens.len()).sum::<usize>();
        let size = micro_batch_size(self.device, TOKENS_PER_MICRO_BATCH)
            .min(total.div_ceil(Workers::count(self.device)))
            .max(TOKENS_PER_MICRO_BATCH / 8);
        let micro_batches = TokenBatch::cut(sequences, size);
        let done = AtomicU64::new(0);
        let embed = |micro_batch: &TokenBatch| {
            monitor.check()?;
            let states = self.transformer.forward(micro_batch)?;
            let vectors = download(&self.pooler.forward(micro_batch.by_length(&states)));
            if total > 16 * TOKENS_PER_MICRO_BATCH {
                let count = micro_batch.tokens() as u64;
                let done = done.fetch_add(count, Ordering::Relaxed) + count;
                monitor.progress("embedding", done, Some(total as u64));
            }
            Ok(vectors)
        };
        // A GPU has one queue, and each piece in flight takes its memory.
        let together = if self.device.is_cuda() {
            micro_batches.len().div_ceil(2)
        } else {
            1
        };
        let micro_batches = micro_batches.par_iter().with_min_len(together.max(1));
        on_tensor_thread(|| micro_batches.map(embed).collect())
    }
}

impl TextEncoder for SentenceEncoder {
    fn width(&self) -> usize {
        self.pooler.width()
    }

    fn embed(&self, texts: &[&str], monitor: &Monitor) -> Result<Vec<f32>> {
        catch_panics(|| {
            let sequences = self.tokenizer.tokenize(texts)?;
            let mut distinct = Vec::from_iter(sequences.iter().map(Vec::as_slice));
            distinct.par_sort_unstable_by_key(|tokens| (tokens.len(), *tokens));
            distinct.dedup();
            let vectors = self.embed_sorted(&distinct, monitor)?;
            let rows = vectors
                .iter()
                .flat_map(|micro_batch| micro_batch.chunks(self.width()));
            let by_tokens = HashMap::from_iter(distinct.into_iter().zip(rows));
            let in_order = sequences.iter().map(|tokens| by_tokens[tokens.as_slice()]);
            Ok(Vec::from_iter(in_order).concat())
        })
    }
}

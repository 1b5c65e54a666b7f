//! BERT, over sequences that lie end to end.

use tch::{Device, Kind, Tensor};
use tidegraph_learning::Result;

use super::config::BertConfig;
use super::parameters::{Affine, SharedTensor, TensorLocation, WeightFile};
use crate::nn::round_rows;

/// With fewer rows, an f32 product adds in another order, and a text's vector would depend on
/// which texts came with it.
const MIN_F32_ROWS: usize = 64;

/// Sequences in order of length, which are computed together.
pub struct TokenBatch<'a>(&'a [&'a [u32]]);

impl<'a> TokenBatch<'a> {
    /// Pieces of at most `size` tokens, unless one sequence has more.
    pub fn cut(mut sequences: &'a [&'a [u32]], size: usize) -> Vec<Self> {
        let mut micro_batches = Vec::new();
        while !sequences.is_empty() {
            let mut tokens = 0;
            let fitting = sequences.iter().take_while(|sequence| {
                tokens += sequence.len();
                tokens <= size
            });
            let (micro_batch, rest) = sequences.split_at(fitting.count().max(1));
            micro_batches.push(Self(micro_batch));
            sequences = rest;
        }
        micro_batches
    }

    pub fn tokens(&self) -> usize {
        self.0.iter().map(|sequence| sequence.len()).sum()
    }

    /// `rows`, which has one for each token, as a `[sequence, token, width]` for each length.
    pub fn by_length(&self, rows: &Tensor) -> impl Iterator<Item = Tensor> {
        let runs = self.0.chunk_by(|one, next| one.len() == next.len());
        runs.scan(0, |start, run| {
            let (count, length) = (run.len() as i64, run[0].len() as i64);
            let own = rows.narrow(0, *start, count * length);
            *start += count * length;
            Some(own.view([count, length, rows.size()[1]]))
        })
    }
}

pub struct Transformer {
    /// The vocabulary is most of a multilingual model, so its rows stay in the file.
    file: WeightFile,
    words: TensorLocation,
    /// With the vector of the first token type added.
    positions: SharedTensor,
    padding_position: Option<u32>,
    norm: Affine,
    layers: Vec<BertLayer>,
    heads: i64,
    epsilon: f64,
    kind: Kind,
    device: Device,
}

struct BertLayer {
    qkv: Affine,
    attention_out: Affine,
    attention_norm: Affine,
    up: Affine,
    down: Affine,
    norm: Affine,
}

/// Reads layers by the names that transformers gives them.
struct LayerLoader<'a> {
    file: &'a WeightFile,
    bert: &'a BertConfig,
    /// A model that was saved with a task's head has its family's name before every other.
    prefix: &'a str,
    kind: Kind,
    device: Device,
}

impl LayerLoader<'_> {
    fn tensor(&self, name: &str, row: &[usize]) -> Result<Tensor> {
        self.file.tensor(&format!("{}{name}", self.prefix), row)
    }

    /// The layers `names` side by side.
    fn linear(&self, names: &[String], inputs: usize) -> Result<Affine> {
        let joined = |part: &str, row: &[usize]| {
            let tensors = names
                .iter()
                .map(|name| self.tensor(&format!("{name}.{part}"), row));
            Result::Ok(Tensor::cat(&tensors.collect::<Result<Vec<_>>>()?, 0))
        };
        let both = [joined("weight", &[inputs])?, joined("bias", &[])?];
        Ok(Affine::new(both, self.kind, self.device))
    }

    fn norm(&self, name: &str) -> Result<Affine> {
        let part = |part: &str| format!("{name}.LayerNorm.{part}");
        let [weight, bias] = match self.file.has(&format!("{}{}", self.prefix, part("gamma"))) {
            true => ["gamma", "beta"],
            false => ["weight", "bias"],
        };
        let both = [
            self.tensor(&part(weight), &[])?,
            self.tensor(&part(bias), &[])?,
        ];
        Ok(Affine::new(both, Kind::Float, self.device))
    }

    fn layer(&self, number: usize) -> Result<BertLayer> {
        let name = |part: &str| format!("encoder.layer.{number}.{part}");
        let qkv = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
        let width = self.bert.hidden_size;
        Ok(BertLayer {
            qkv: self.linear(&qkv, width)?,
            attention_out: self.linear(&[name("attention.output.dense")], width)?,
            attention_norm: self.norm(&name("attention.output"))?,
            up: self.linear(&[name("intermediate.dense")], width)?,
            down: self.linear(&[name("output.dense")], self.bert.intermediate_size)?,
            norm: self.norm(&name("output"))?,
        })
    }
}

impl Transformer {
    pub fn new(file: WeightFile, bert: &BertConfig, kind: Kind, device: Device) -> Result<Self> {
        let words = |prefix: &str| format!("{prefix}embeddings.word_embeddings.weight");
        let prefix = ["bert.", "roberta."]
            .into_iter()
            .find(|it| file.has(&words(it)));
        let loader = LayerLoader {
            file: &file,
            bert,
            prefix: prefix.unwrap_or_default(),
            kind,
            device,
        };
        let row = [bert.hidden_size];
        let table =
            |name: &str| loader.tensor(&format!("embeddings.{name}_embeddings.weight"), &row);
        let positions = table("position")?.to_kind(Kind::Float) + table("token_type")?.get(0);
        let layers = (0..bert.num_hidden_layers).map(|number| loader.layer(number));
        Ok(Self {
            words: file.find(&words(loader.prefix), &row)?,
            positions: SharedTensor::new(&positions, Kind::Float, device),
            padding_position: bert.padding_position(),
            norm: loader.norm("embeddings")?,
            layers: layers.collect::<Result<_>>()?,
            heads: bert.num_attention_heads as i64,
            epsilon: bert.layer_norm_eps,
            kind,
            device,
            file,
        })
    }

    /// The last state of each token, in f32, and then some rows that mean nothing.
    pub fn forward(&self, micro_batch: &TokenBatch) -> Result<Tensor> {
        let mut x = self
            .norm
            .layer_norm(&self.inputs(micro_batch)?, self.epsilon);
        for layer in &self.layers {
            x += (layer.attention_out).linear(&self.attend(micro_batch, &layer.qkv.linear(&x)));
            x = layer.attention_norm.layer_norm(&x, self.epsilon);
            x += layer.down.linear(&layer.up.linear(&x).gelu_("none"));
            x = layer.norm.layer_norm(&x, self.epsilon);
        }
        Ok(x)
    }

    fn inputs(&self, micro_batch: &TokenBatch) -> Result<Tensor> {
        let min_rows = if self.kind == Kind::Float {
            MIN_F32_ROWS
        } else {
            0
        };
        let mut tokens = micro_batch.0.concat();
        tokens.resize(round_rows(tokens.len().max(min_rows)), 0);
        let mut positions =
            Vec::from_iter(micro_batch.0.iter().flat_map(|it| self.positions_of(it)));
        positions.resize(tokens.len(), 0);
        let mut vocabulary = tokens.clone();
        vocabulary.sort_unstable();
        vocabulary.dedup();
        let indices = tokens
            .iter()
            .map(|token| vocabulary.partition_point(|it| it < token) as i64);
        let gather = |table: Tensor, rows: &[i64]| {
            table.index_select(0, &Tensor::from_slice(rows).to_device(self.device))
        };
        let words = self.file.rows(self.words, &vocabulary)?;
        let words = words.to_device_(self.device, Kind::Float, false, false);
        Ok(gather(words, &Vec::from_iter(indices)) + gather(self.positions.get(), &positions))
    }

    /// The position of each token.
    fn positions_of(&self, sequence: &[u32]) -> impl Iterator<Item = i64> {
        let mut next = self.padding_position.map_or(0, |padding| padding + 1)..;
        sequence
            .iter()
            .map(move |&token| match Some(token) == self.padding_position {
                true => i64::from(token),
                false => next.next().map_or(0, i64::from),
            })
    }

    /// Sequences of one length form a dense batch, so no mask is needed.
    fn attend(&self, micro_batch: &TokenBatch, qkv: &Tensor) -> Tensor {
        let (rows, width) = (qkv.size()[0], qkv.size()[1] / 3);
        let attended = Tensor::zeros([rows, width], (self.kind, self.device));
        // In bf16, a GPU would compile a kernel for each length, and a CPU is slower too.
        let qkv = qkv.to_kind(Kind::Float);
        for (qkv, attended) in micro_batch
            .by_length(&qkv)
            .zip(micro_batch.by_length(&attended))
        {
            let by_head = |x: &Tensor| x.unflatten(2, [self.heads, -1]).transpose(1, 2);
            let parts = qkv.split(width, 2);
            let [q, k, v] = [0, 1, 2].map(|part| by_head(&parts[part]));
            let mask = None::<Tensor>;
            let sums =
                Tensor::scaled_dot_product_attention(&q, &k, &v, mask, 0.0, false, None, false);
            by_head(&attended).copy_(&sums);
        }
        attended
    }
}

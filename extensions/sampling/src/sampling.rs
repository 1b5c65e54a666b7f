//! The samplers of a strategy, set up over a range.

use rayon::prelude::*;
use tidegraph_storage::{BatchRange, Snapshot};

use crate::context::SamplerContext;
use crate::pool::Pools;
use crate::positive_batch::PositiveBatch;
use crate::rng::SamplerRng;
use crate::samplers::Sampler;
use crate::{Error, Result, SampleRange, SamplerOptions, Samples, Strategy};

/// The most samples in one batch, which is held in memory whole at 25 bytes a sample.
const MAX_SAMPLES: u64 = 250_000_000;
/// About how many samples a stream computes ahead.
const WINDOW_SAMPLES: u64 = 1 << 18;

/// The samples of a range, batch by batch.
pub struct Sampling {
    context: SamplerContext,
    /// Each with the name of its random stream.
    samplers: Vec<(&'static str, Box<dyn Sampler>)>,
    /// The most samples for one edge.
    per_edge: u64,
    /// See [`limit_batches`](Self::limit_batches).
    max_batch_edges: u64,
}

impl Sampling {
    /// Checks the options, cuts the batches and finds the nodes and pairs to draw from.
    pub fn new(
        graph: &Snapshot,
        scope: impl Into<SampleRange>,
        strategy: &Strategy,
        options: &SamplerOptions,
    ) -> Result<Self> {
        options.validate()?;
        let specs = strategy.specs(options);
        if specs.is_empty() {
            let reason = format!("leaves no kind of {strategy} to sample");
            return Err(tidegraph_core::OptionError::invalid("without", reason).into());
        }
        let context = SamplerContext::new(graph, scope.into(), options)?;
        let per_edge = specs.iter().map(|spec| (spec.per_edge)(options));
        let per_edge = per_edge.sum::<usize>().max(1) as u64;
        check_size(&context.batches, per_edge)?;
        let pools = Pools::new(&context);
        let samplers = specs
            .iter()
            .map(|spec| (spec.name, (spec.prepare)(&context, &pools)))
            .collect();
        Ok(Self {
            context,
            samplers,
            per_edge,
            max_batch_edges: u64::MAX,
        })
    }

    /// The batches of the range, in order.
    pub fn batches(&self) -> &[BatchRange] {
        &self.context.batches
    }

    /// How many edges have samples.
    pub fn edges(&self) -> u64 {
        self.batches()
            .iter()
            .map(|batch| kept_edges(batch, self.max_batch_edges))
            .sum()
    }

    /// From a batch of at least twice so many `edges`, keeps the samples of only every second,
    /// third or later edge. Simultaneous edges can make a batch of any size.
    pub fn limit_batches(&mut self, edges: u64) {
        self.max_batch_edges = edges.max(1);
    }

    /// Keeps the samples of about so many `edges`, from all over the range. No sample changes.
    pub fn keep_evenly(&mut self, edges: u64) {
        if self.edges() <= edges {
            return;
        }
        let share = edges.div_ceil(self.batches().len() as u64);
        self.limit_batches(share.max(self.context.options.batch_size as u64));
        let (total, limit) = (u128::from(self.edges()), self.max_batch_edges);
        // The edges that the batches so far may keep, and those that they have, times `total`.
        let (mut allowed, mut kept) = (0, 0);
        self.context.batches.retain(|batch| {
            let len = u128::from(kept_edges(batch, limit));
            allowed += len * u128::from(edges);
            let is_kept = allowed > kept;
            kept += u128::from(is_kept) * len * total;
            is_kept
        });
    }

    /// The most samples that one batch can have.
    pub fn max_batch_samples(&self) -> u64 {
        let largest = self.batches().iter().map(|batch| batch.len).max();
        largest.unwrap_or(1) * self.per_edge
    }

    /// The samples of one of [`batches`](Self::batches): the same in any order and on any thread.
    pub fn sample(&self, batch: usize) -> Samples {
        let mut samples = Samples::default();
        self.sample_into(batch, &mut samples);
        samples
    }

    /// As [`sample`](Self::sample), but reusing the memory of `out`, whose contents it replaces.
    pub fn sample_into(&self, batch: usize, out: &mut Samples) {
        self.draw(batch, self.context.options.seed, out);
    }

    /// The samples that one batch would have if the options had this `seed`.
    pub fn sample_with_seed(&self, batch: usize, seed: u64) -> Samples {
        let mut samples = Samples::default();
        self.draw(batch, seed, &mut samples);
        samples
    }

    fn draw(&self, batch: usize, seed: u64, out: &mut Samples) {
        let batch = self.context.batches[batch];
        out.reset(batch);
        let positives = PositiveBatch::new(&self.context, batch);
        for (name, sampler) in &self.samplers {
            let rng = SamplerRng::new(seed, batch.number, name);
            sampler.sample(&positives, rng, out);
        }
        if let stride @ 2.. = batch.len / self.max_batch_edges {
            out.keep_every(stride, seed);
        }
    }

    /// The samples of every batch in order, computed a few batches ahead on rayon's threads.
    pub fn stream(&self) -> impl Iterator<Item = Samples> {
        let (batches, samples) = (self.batches(), self.max_batch_samples());
        let at_least = rayon::current_num_threads().min((MAX_SAMPLES / samples) as usize);
        let window = at_least.max((WINDOW_SAMPLES / samples) as usize);
        (0..batches.len()).step_by(window).flat_map(move |start| {
            let numbers = (start..batches.len().min(start + window)).into_par_iter();
            let computed: Vec<Samples> = numbers.map(|batch| self.sample(batch)).collect();
            computed
        })
    }
}

impl std::fmt::Debug for Sampling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Sampling({} batches)", self.batches().len())
    }
}

fn kept_edges(batch: &BatchRange, limit: u64) -> u64 {
    batch.len.div_ceil((batch.len / limit).max(1))
}

fn check_size(batches: &[BatchRange], per_edge: u64) -> Result<()> {
    let too_large = |batch: &&BatchRange| batch.len.saturating_mul(per_edge) > MAX_SAMPLES;
    match batches.iter().find(too_large) {
        None => Ok(()),
        Some(BatchRange { len, .. }) => Err(Error::Invalid(format!(
            "a batch of {len} edges with {per_edge} samples each is over the limit of {MAX_SAMPLES} \
             samples a batch; lower batch_size, per_edge or temporal_samples"
        ))),
    }
}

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
        })
    }

    /// The batches of the range, in order.
    pub fn batches(&self) -> &[BatchRange] {
        &self.context.batches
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
        let batch = self.context.batches[batch];
        out.reset(batch);
        let positives = PositiveBatch::new(&self.context, batch);
        for (name, sampler) in &self.samplers {
            let rng = SamplerRng::new(self.context.options.seed, batch.number, name);
            sampler.sample(&positives, rng, out);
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

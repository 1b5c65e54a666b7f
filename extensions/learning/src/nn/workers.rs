//! Runs pieces of tensor work side by side.
//!
//! On a CPU each core takes whole pieces. Splitting every operation among the cores instead would
//! make them wait for each other thousands of times a step, and move each result between caches.

use std::ffi::c_int;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tch::{Device, Kind, Tensor};

use super::forward_pass::TrainingMode;
use super::{ForwardPass, Weights};

/// One [`ForwardPass`] for each thread that works on a step or a query.
pub struct Workers {
    weights: Weights,
    training: Option<TrainingMode>,
    count: usize,
    /// Made when first needed, so that a small query pays for one.
    pub(super) passes: Vec<ForwardPass>,
}

impl Workers {
    pub(super) fn new(weights: &Weights, count: usize, training: Option<TrainingMode>) -> Self {
        Self {
            weights: weights.clone(),
            training,
            count,
            passes: Vec::new(),
        }
    }

    /// The lanes that the calling thread may use on `device`.
    pub fn count(device: Device) -> usize {
        match device {
            Device::Cpu => rayon::current_num_threads(),
            _ => 1,
        }
    }

    /// How many pieces run at once.
    pub fn width(&self) -> usize {
        self.count
    }

    /// The weights that the passes read.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// Where the work runs.
    pub fn device(&self) -> Device {
        self.weights.device()
    }

    /// Does `work` on every piece, and returns the results in order.
    ///
    /// Piece i always goes to lane i modulo the width, so gradients add up in the same order in
    /// every run.
    pub fn map<P: Send, T: Send>(
        &mut self,
        micro_batches: impl IntoIterator<Item = P>,
        work: impl Fn(&ForwardPass, P) -> T + Sync,
    ) -> Vec<T> {
        let micro_batches = Vec::from_iter(micro_batches);
        let (total, used) = (micro_batches.len(), micro_batches.len().min(self.count));
        for worker in self.passes.len()..used {
            let pass = ForwardPass::new(&self.weights, self.training.as_ref(), worker);
            self.passes.push(pass);
        }
        let mut assigned = Vec::from_iter((0..used).map(|_| Vec::new()));
        for (number, micro_batch) in micro_batches.into_iter().enumerate() {
            assigned[number % used].push(micro_batch);
        }
        let workers = self.passes.par_iter_mut().zip(assigned);
        let run = |(pass, assigned_one): (&mut ForwardPass, Vec<P>)| {
            Vec::from_iter(
                assigned_one
                    .into_iter()
                    .map(|micro_batch| work(pass, micro_batch)),
            )
            .into_iter()
        };
        let mut results: Vec<_> = workers.with_max_len(1).map(run).collect();
        Vec::from_iter((0..total).filter_map(|number| results[number % used].next()))
    }
}

/// Runs `work` on a thread of our own, where a host's grad mode and thread count do not apply.
pub(crate) fn on_tensor_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static THREADS: LazyLock<ThreadPool> = LazyLock::new(|| {
        super::device::gpus();
        keep_freed_memory();
        ThreadPoolBuilder::new()
            .num_threads(rayon::current_num_threads())
            .thread_name(|number| format!("tensor-{number}"))
            .start_handler(|_| disable_intra_op_threads())
            .build()
            .expect("the system can start threads")
    });
    THREADS.install(work)
}

/// Stops libtorch from splitting the calling thread's operations. Its own setter would change the
/// count for the whole process.
#[allow(unsafe_code)]
fn disable_intra_op_threads() {
    // SAFETY: this is the signature in the OpenMP standard, and any positive count is valid.
    unsafe extern "C" {
        safe fn omp_set_num_threads(threads: c_int);
    }
    // libtorch sets a thread's count when it first reads it, which must not come after ours.
    tch::get_num_threads();
    omp_set_num_threads(1);
}

/// Makes glibc reuse the memory of freed tensors instead of faulting new pages in for each piece.
/// It keeps blocks up to the size of the largest that it has seen freed, if that is under 32 MiB.
fn keep_freed_memory() {
    drop(Tensor::empty([31 << 20], (Kind::Uint8, Device::Cpu)));
}

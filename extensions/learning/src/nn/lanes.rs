//! Runs pieces of tensor work side by side.
//!
//! On a CPU each core takes whole pieces. Splitting every operation among the cores instead would
//! make them wait for each other thousands of times a step, and move each result between caches.

use std::ffi::c_int;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tch::{Device, Kind, Tensor};

use super::pass::Training;
use super::{Pass, Weights};

/// One [`Pass`] for each thread that works on a step or a query.
pub struct Lanes {
    weights: Weights,
    training: Option<Training>,
    count: usize,
    /// Made when first needed, so that a small query pays for one.
    pub(super) passes: Vec<Pass>,
}

impl Lanes {
    pub(super) fn new(weights: &Weights, count: usize, training: Option<Training>) -> Self {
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
        pieces: impl IntoIterator<Item = P>,
        work: impl Fn(&Pass, P) -> T + Sync,
    ) -> Vec<T> {
        let pieces = Vec::from_iter(pieces);
        let (total, used) = (pieces.len(), pieces.len().min(self.count));
        for lane in self.passes.len()..used {
            let pass = Pass::new(&self.weights, self.training.as_ref(), lane);
            self.passes.push(pass);
        }
        let mut shares = Vec::from_iter((0..used).map(|_| Vec::new()));
        for (number, piece) in pieces.into_iter().enumerate() {
            shares[number % used].push(piece);
        }
        let lanes = self.passes.par_iter_mut().zip(shares);
        let run = |(pass, share): (&mut Pass, Vec<P>)| {
            Vec::from_iter(share.into_iter().map(|piece| work(pass, piece))).into_iter()
        };
        let mut results: Vec<_> = lanes.with_max_len(1).map(run).collect();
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
            .start_handler(|_| use_one_core())
            .build()
            .expect("the system can start threads")
    });
    THREADS.install(work)
}

/// Stops libtorch from splitting the calling thread's operations. Its own setter would change the
/// count for the whole process.
#[allow(unsafe_code)]
fn use_one_core() {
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

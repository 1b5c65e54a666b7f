//! Adam's running moments, and its update of one flat tensor of weights.

use tch::{Device, Tensor};
use tidegraph_learning::nn::{Adam, add_scaled};

use super::host_tensor::{TensorBuffer, TensorValues};
use super::transfer::download;
use super::workers::Workers;

/// How many weights a core updates at once.
const CHUNK_SIZE: usize = 1 << 15;

pub(super) enum Moments {
    /// An optimiser for each chunk. Its one loop is several times as fast as a CPU's tensor operations.
    Host(Vec<Adam>),
    Device {
        steps: i32,
        /// The learning rate of each weight.
        rates: Tensor,
        mean: Tensor,
        mean_square: Tensor,
    },
}

impl Moments {
    pub fn new(rates: &[f32], device: Device) -> Self {
        if device == Device::Cpu {
            let chunks = rates.chunks(CHUNK_SIZE).map(<[f32]>::to_vec);
            return Self::Host(chunks.map(Adam::with_rates).collect());
        }
        let rates = Tensor::from_slice(rates).to_device(device);
        Self::Device {
            steps: 0,
            mean: rates.zeros_like(),
            mean_square: rates.zeros_like(),
            rates,
        }
    }

    /// The weights that follow `old`, given the gradient of each worker. There is at least one.
    pub fn update(
        &mut self,
        workers: &mut Workers,
        old: &Tensor,
        gradients: Vec<Tensor>,
    ) -> Tensor {
        match self {
            Self::Host(chunks) => update_on_host(workers, chunks, old, &gradients),
            Self::Device {
                steps,
                rates,
                mean,
                mean_square,
            } => {
                *steps = steps.saturating_add(1);
                let mean_bias = 1.0 - Adam::BETAS.0.powi(*steps);
                let root_bias = (1.0 - Adam::BETAS.1.powi(*steps)).sqrt();
                let mut gradient = sum(gradients).expect("there is a gradient");
                let _ = mean.lerp_(&gradient, 1.0 - Adam::BETAS.0);
                let _ = mean_square.lerp_(&gradient.square_(), 1.0 - Adam::BETAS.1);
                let mut divisor = mean_square.sqrt_out(&gradient);
                divisor += Adam::EPSILON * root_bias;
                divisor *= -mean_bias / root_bias;
                old.addcmul(&mean.div_out(&divisor, &divisor), rates)
            }
        }
    }

    /// The running mean of each weight's squared gradient.
    pub fn mean_square(&self) -> Vec<f32> {
        match self {
            Self::Host(chunks) => Vec::from_iter(chunks.iter().map(Adam::mean_square)).concat(),
            Self::Device { mean_square, .. } => download(mean_square),
        }
    }
}

fn update_on_host(
    workers: &mut Workers,
    chunks: &mut [Adam],
    old: &Tensor,
    gradients: &[Tensor],
) -> Tensor {
    let (mut new, old) = (TensorBuffer::zeros(old.numel()), TensorValues::of(old));
    let gradients = Vec::from_iter(gradients.iter().map(TensorValues::of));
    let (old, gradients) = (&old[..], Vec::from_iter(gradients.iter().map(|it| &it[..])));
    let chunks = chunks.iter_mut().zip(new.chunks_mut(CHUNK_SIZE));
    workers.map(chunks.enumerate(), |_, (number, (adam, new))| {
        let range = number * CHUNK_SIZE..number * CHUNK_SIZE + new.len();
        let mut gradient = gradients[0][range.clone()].to_vec();
        for other in &gradients[1..] {
            add_scaled(&mut gradient, 1.0, &other[range.clone()]);
        }
        new.copy_from_slice(&old[range]);
        adam.step(new, &gradient);
    });
    new.into_tensor()
}

/// Adds the others to the first.
pub(super) fn sum(tensors: Vec<Tensor>) -> Option<Tensor> {
    tensors
        .into_iter()
        .reduce(|mut sum, other| sum.g_add_(&other))
}

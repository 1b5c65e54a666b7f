//! One thread's view of the weights while it computes pieces.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use tch::{Device, Kind, Reduction, Tensor};
use tidegraph_learning::nn::ParamId;
use tidegraph_learning::{Objective, Target};

use super::dropout::DropoutMasks;
use super::matmul::matmul;
use super::transfer::{HostArray, download, upload};
use super::weights::DeviceWeights;

/// What sets a training step apart from inference.
#[derive(Clone)]
pub(super) struct TrainingMode {
    pub kind: Kind,
    pub masks: Arc<DropoutMasks>,
    pub seed: u64,
}

/// An operation that libtorch cannot differentiate.
struct CustomOp {
    inputs: Vec<Tensor>,
    /// A leaf, so that libtorch leaves its gradient here.
    output: Tensor,
    backward: Box<BackwardFn>,
}

/// Turns the gradient of an output into those of its inputs.
type BackwardFn = dyn FnOnce(&Tensor) -> Vec<Tensor> + Send;

/// The parameters as tensors, with the gradient and the loss that they have gathered so far.
pub struct ForwardPass {
    weights: DeviceWeights,
    parameters: Vec<OnceCell<Tensor>>,
    training: Option<TrainingMode>,
    random: RefCell<Xoshiro256PlusPlus>,
    /// The custom operations of the current piece, in the order in which they ran.
    tape: RefCell<Vec<CustomOp>>,
    pub(super) losses: RefCell<Vec<Tensor>>,
}

impl ForwardPass {
    pub(super) fn new(
        weights: &DeviceWeights,
        training: Option<&TrainingMode>,
        worker: usize,
    ) -> Self {
        let seed = training.map_or(0, |training| training.seed.wrapping_add(worker as u64));
        let entries = weights.params.entries().iter();
        Self {
            weights: weights.clone(),
            parameters: entries.map(|_| OnceCell::new()).collect(),
            training: training.cloned(),
            random: RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed)),
            tape: RefCell::default(),
            losses: RefCell::default(),
        }
    }

    /// A parameter, in f32.
    pub fn get(&self, parameter: ParamId) -> &Tensor {
        self.parameters[parameter.0].get_or_init(|| {
            let info = &self.weights.params.entries()[parameter.0];
            let shape = Vec::from_iter(info.shape.iter().map(|size| *size as i64));
            let leaf = self
                .weights
                .slice(parameter)
                .view(shape.as_slice())
                .detach();
            leaf.set_requires_grad(self.is_training())
        })
    }

    /// Whether gradients and dropout are on.
    pub fn is_training(&self) -> bool {
        self.training.is_some()
    }

    /// The type of products and of the activations between them.
    pub fn kind(&self) -> Kind {
        (self.training.as_ref()).map_or(Kind::Float, |training| training.kind)
    }

    /// Where the work runs.
    pub fn device(&self) -> Device {
        self.weights.device()
    }

    /// Sends `arrays` to the device in one transfer, without waiting for it.
    pub fn upload<const N: usize>(&self, arrays: [HostArray<'_>; N]) -> [Tensor; N] {
        upload(arrays, self.device())
    }

    /// `x` times the transpose of `weight`, plus `bias`, in [`kind`](Self::kind).
    pub fn matmul(&self, x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
        let kind = self.kind();
        let bias = bias.map(|bias| bias.to_kind(kind));
        matmul(&x.to_kind(kind), &weight.to_kind(kind), bias.as_ref())
    }

    /// In training, zeroes the share `rate` of `x` and scales up the rest.
    pub fn dropout(&self, x: Tensor, rate: f64) -> Tensor {
        match &self.training {
            Some(training) if rate > 0.0 => {
                let mask = training.masks.mask(&x, rate, &mut self.random.borrow_mut());
                x * mask
            }
            _ => x,
        }
    }

    /// Adds the gradient of the weighted cross-entropy of `logits`, which has a row for each target
    /// and a column for each head. Only the main head counts towards the reported loss.
    pub fn bce_backward(&self, logits: &Tensor, targets: &[Target]) {
        let values: &[f32] = bytemuck::cast_slice(targets);
        let [targets] = self.upload([HostArray::shaped(values, &[targets.len(), 3])]);
        let logits = logits.to_kind(Kind::Float);
        let labels = targets.narrow(1, 0, 1).expand_as(&logits);
        let weights = targets.narrow(1, 1, logits.size()[1]);
        let losses =
            logits.binary_cross_entropy_with_logits(&labels, Some(weights), None, Reduction::None);
        self.backward_scalar(&losses.sum(Kind::Float));
        let main = losses.detach().select(1, 0).sum(Kind::Float);
        self.losses.borrow_mut().push(main);
    }

    /// Adds the gradient of the weighted loss of `outputs`, which has a row for each target.
    pub fn loss_backward(&self, objective: Objective, outputs: &Tensor, targets: &[Target]) {
        if objective == Objective::Logistic {
            // This spares a GPU the wait for the host.
            return self.bce_backward(outputs, targets);
        }
        let mut gradient = download(outputs);
        let loss = [objective.backward(&mut gradient, targets) as f32];
        let [gradient, loss] =
            self.upload([HostArray::vector(&gradient), HostArray::vector(&loss)]);
        self.backward(outputs, &gradient);
        self.losses.borrow_mut().push(loss.sum(Kind::Float));
    }

    /// Sends `gradient`, which is that of `output`, back to the parameters.
    pub fn backward(&self, output: &Tensor, gradient: &Tensor) {
        self.backward_scalar(&inner_product(output, gradient));
    }

    /// Records that `output` was computed from `inputs` outside libtorch. `backward` gives their
    /// gradients, in order and in any shape.
    ///
    /// libtorch walks what led to the inputs apart from the rest, and can walk nothing twice. A
    /// tensor that feeds both must go through [`detach_for_custom_op`](Self::detach_for_custom_op).
    pub(super) fn custom_op(
        &self,
        inputs: Vec<Tensor>,
        output: Tensor,
        backward: impl FnOnce(&Tensor) -> Vec<Tensor> + Send + 'static,
    ) -> Tensor {
        if inputs.iter().any(Tensor::requires_grad) {
            self.tape.borrow_mut().push(CustomOp {
                inputs,
                output: output.set_requires_grad(true),
                backward: Box::new(backward),
            });
        }
        output
    }

    /// `x`, for use both before and after [`NeighborLists::attend`](super::NeighborLists::attend).
    pub fn detach_for_custom_op(&self, x: Tensor) -> Tensor {
        // A GPU's attention is made of libtorch's own operations.
        if x.device().is_cuda() {
            return x;
        }
        let output = x.detach();
        self.custom_op(vec![x], output, |gradient| vec![gradient.shallow_clone()])
    }

    /// Adds the gradient of `scalar` to the parameters'.
    fn backward_scalar(&self, scalar: &Tensor) {
        scalar.backward();
        for op in self.tape.take().into_iter().rev() {
            let gradients = (op.backward)(&op.output.grad());
            let inputs = op.inputs.iter().zip(gradients);
            let terms = inputs.filter(|(input, _)| input.requires_grad());
            let terms = terms.map(|(input, gradient)| inner_product(input, &gradient));
            Tensor::stack(&Vec::from_iter(terms), 0)
                .sum(None)
                .backward();
        }
    }

    /// The gradient of every weight, flat.
    pub(super) fn gradient(&self) -> Tensor {
        let entries = self.weights.params.entries().iter().zip(&self.parameters);
        let parts = entries.map(|(info, leaf)| match leaf.get().map(Tensor::grad) {
            Some(gradient) if gradient.defined() => gradient.reshape([-1]),
            _ => Tensor::zeros([info.range.len() as i64], (Kind::Float, self.device())),
        });
        Tensor::cat(&Vec::from_iter(parts), 0)
    }
}

/// A number whose gradient with respect to `x` is `gradient`.
fn inner_product(x: &Tensor, gradient: &Tensor) -> Tensor {
    let gradient = gradient.reshape([-1]).to_kind(x.kind());
    x.reshape([-1]).dot(&gradient).to_kind(Kind::Float)
}

//! Lets plain loops read and write the numbers of a tensor on the CPU, without a copy.

use std::ops::{Deref, DerefMut};
use std::slice;

use tch::{Device, Kind, Tensor};

/// The values of a tensor, row after row. They may share its memory.
pub(super) struct TensorValues(Tensor);

impl TensorValues {
    /// No operation may change `tensor` in place while the result is alive.
    pub fn of(tensor: &Tensor) -> Self {
        let tensor = tensor.detach();
        Self((tensor.to_device_(Device::Cpu, Kind::Float, false, false)).contiguous())
    }
}

/// Values that start as zeros, and become a tensor once they are written.
pub(super) struct TensorBuffer(TensorValues);

impl TensorBuffer {
    pub fn zeros(length: usize) -> Self {
        let zeros = Tensor::zeros([length as i64], (Kind::Float, Device::Cpu));
        Self(TensorValues(zeros))
    }

    pub fn into_tensor(self) -> Tensor {
        self.0.0
    }
}

impl Deref for TensorValues {
    type Target = [f32];

    #[allow(unsafe_code)]
    fn deref(&self) -> &[f32] {
        match self.0.numel() {
            0 => &[],
            // SAFETY: the tensor is contiguous f32 on the CPU. It keeps its memory alive, and nothing
            // writes to that meanwhile.
            length => unsafe { slice::from_raw_parts(self.0.data_ptr().cast(), length) },
        }
    }
}

impl Deref for TensorBuffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0
    }
}

impl DerefMut for TensorBuffer {
    #[allow(unsafe_code)]
    fn deref_mut(&mut self) -> &mut [f32] {
        match self.len() {
            0 => &mut [],
            // SAFETY: the tensor is contiguous f32 on the CPU, and no other shares its memory.
            length => unsafe { slice::from_raw_parts_mut(self.0.0.data_ptr().cast(), length) },
        }
    }
}

//! Moves arrays to and from the device.

use bytemuck::Pod;
use tch::kind::Element;
use tch::{Device, Kind, Tensor};

/// An array in our memory, on its way to the device.
pub struct HostArray<'a> {
    bytes: &'a [u8],
    kind: Kind,
    shape: Vec<i64>,
}

impl<'a> HostArray<'a> {
    /// A vector.
    pub fn vector<T: Element + Pod>(values: &'a [T]) -> Self {
        Self::shaped(values, &[values.len()])
    }

    /// An array of this shape, row after row.
    pub fn shaped<T: Element + Pod>(values: &'a [T], shape: &[usize]) -> Self {
        Self {
            bytes: bytemuck::cast_slice(values),
            kind: T::KIND,
            shape: shape.iter().map(|size| *size as i64).collect(),
        }
    }
}

/// Sends `arrays` in one transfer, for which the caller does not wait.
pub(super) fn upload<const N: usize>(arrays: [HostArray<'_>; N], device: Device) -> [Tensor; N] {
    const ALIGNMENT: usize = 64;
    let room = |array: &HostArray| array.bytes.len().next_multiple_of(ALIGNMENT);
    let mut packed = Vec::with_capacity(arrays.iter().map(room).sum());
    let starts = arrays.each_ref().map(|array| {
        let start = packed.len();
        packed.extend_from_slice(array.bytes);
        packed.resize(start + room(array), 0);
        start as i64
    });
    let mut packed = Tensor::from_slice(&packed);
    if device.is_cuda() {
        // The public `pin_memory` prints a deprecation warning for the argument that tch must pass.
        packed = (packed.internal_pin_memory(device)).to_device_(device, Kind::Uint8, true, false);
    }
    std::array::from_fn(|index| {
        let array = &arrays[index];
        let bytes = packed.narrow(0, starts[index], array.bytes.len() as i64);
        bytes.view_dtype(array.kind).view(array.shape.as_slice())
    })
}

/// The values of `tensor`, row after row. This waits for the device.
pub fn download(tensor: &Tensor) -> Vec<f32> {
    let tensor = tensor.to_device_(Device::Cpu, Kind::Float, false, false);
    let mut values = vec![0.0; tensor.numel()];
    if !values.is_empty() {
        tensor.contiguous().copy_data(&mut values, tensor.numel());
    }
    values
}

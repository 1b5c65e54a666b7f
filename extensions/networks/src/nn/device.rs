//! Chooses the device and the precision, and the sizes of work that suit a device.

use tch::{Device, Kind, Tensor};
use tidegraph_learning::device::{DeviceChoice, DeviceOptions, Precision, gpus};
use tidegraph_learning::{Error, Result};

use super::runtime::{load_cuda, on_tensor_thread, without_backtrace};

/// Replaces `'auto'` in both options, and refuses a GPU that libtorch cannot use.
pub fn resolve_device(asked: DeviceOptions) -> Result<DeviceOptions> {
    asked.device.check_present()?;
    let device = match asked.device {
        DeviceChoice::Auto => (0..gpus().len())
            .find(|index| try_gpu(*index).is_ok())
            .map_or(DeviceChoice::Cpu, DeviceChoice::Cuda),
        DeviceChoice::Cpu => DeviceChoice::Cpu,
        gpu @ DeviceChoice::Cuda(index) => try_gpu(index).map(|()| gpu).map_err(|cause| {
            let cause = without_backtrace(&cause);
            let reason = format!("libtorch cannot use {gpu} ({cause}); use 'auto' or 'cpu'");
            Error::option("device", reason)
        })?,
    };
    let precision = match asked.precision {
        Precision::Auto if has_bf16(device) => Precision::Bf16,
        Precision::Auto => Precision::F32,
        chosen => chosen,
    };
    Ok(DeviceOptions { device, precision })
}

/// Runs one kernel, which fails if this libtorch has no kernels for the GPU's architecture.
fn try_gpu(index: usize) -> std::result::Result<(), String> {
    load_cuda().map_err(|error| format!("it has no CUDA: {error}"))?;
    let one = || Tensor::f_ones([1], (Kind::Float, Device::Cuda(index)))?.f_double_value(&[0]);
    on_tensor_thread(one).map(drop).map_err(|it| it.to_string())
}

fn has_bf16(device: DeviceChoice) -> bool {
    const AMPERE: i32 = 8;
    match device {
        DeviceChoice::Cuda(index) => gpus()[index] >= AMPERE,
        _ => cfg_select! {
            target_arch = "x86_64" => is_x86_feature_detected!("avx512bf16"),
            _ => false,
        },
    }
}

/// libtorch's type of matmuls and its device, for options that [`resolve_device`] gave.
pub fn torch_options(resolved: DeviceOptions) -> (Kind, Device) {
    let kind = match resolved.precision {
        Precision::Bf16 => Kind::BFloat16,
        _ => Kind::Float,
    };
    match resolved.device {
        DeviceChoice::Cuda(index) => (kind, Device::Cuda(index)),
        _ => (kind, Device::Cpu),
    }
}

/// The number of items in a micro-batch on `device`, given how many fit a CPU core's cache. A GPU
/// is faster with few large kernels.
pub fn micro_batch_size(device: Device, in_cache: usize) -> usize {
    const GPU_FACTOR: usize = 64;
    in_cache.max(1) * if device.is_cuda() { GPU_FACTOR } else { 1 }
}

/// How many steps are assembled ahead of the one that `device` is running.
pub fn steps_ahead(device: Device) -> usize {
    const MAX_STEPS_AHEAD: usize = 8;
    match device.is_cuda() {
        true => rayon::current_num_threads().min(MAX_STEPS_AHEAD),
        false => 1,
    }
}

//! Which device does the work, and at what precision.

use std::ffi::{c_int, c_uint};
use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use tch::{Cuda, Device, Kind};

use crate::Result;

/// The `device` option.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum DeviceChoice {
    /// The first GPU if there is one, or else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this number.
    Cuda(usize),
}

impl DeviceChoice {
    /// The device meant, or an error if it is absent.
    pub fn resolve(self) -> Result<Device> {
        let absent = |why: &str| {
            let reason = format!("there is no {self}: {why}; use 'auto' or 'cpu'");
            Err(crate::Error::option("device", reason))
        };
        match (self, gpus()) {
            (Self::Auto, Ok(1..)) => Ok(Device::Cuda(0)),
            (Self::Auto | Self::Cpu, _) => Ok(Device::Cpu),
            (Self::Cuda(number), Ok(count)) if number < *count => Ok(Device::Cuda(number)),
            (Self::Cuda(_), Ok(count)) => absent(&format!("CUDA finds {count} GPUs")),
            (Self::Cuda(_), Err(why)) => absent(why),
        }
    }
}

/// The number of GPUs, or why CUDA is not to be had.
///
/// libtorch decides once whether it has CUDA, so this must come before any tensor work.
pub(super) fn gpus() -> &'static std::result::Result<usize, String> {
    static GPUS: OnceLock<std::result::Result<usize, String>> = OnceLock::new();
    GPUS.get_or_init(|| {
        // Loading CUDA is slow, so look first for the driver's device file, on Linux or WSL.
        let drivers = ["/dev/nvidiactl", "/dev/dxg"];
        if !drivers.iter().any(|file| Path::new(file).exists()) {
            return Err("this machine has no NVIDIA driver".into());
        }
        #[allow(unsafe_code)]
        // SAFETY: the library's initialisers only register kernels with the libtorch that it was
        // built with, and it is never unloaded.
        let library = unsafe { libloading::Library::new("libtorch_cuda.so") };
        std::mem::forget(library.map_err(|error| format!("libtorch has no CUDA ({error})"))?);
        Ok(Cuda::device_count() as usize)
    })
}

fn has_bf16(device: Device) -> bool {
    /// Ampere.
    const FIRST_WITH_BF16: c_int = 8;
    static CAPABILITIES: OnceLock<Vec<Option<c_int>>> = OnceLock::new();
    let Device::Cuda(number) = device else {
        return cpu_has_bf16();
    };
    let all = CAPABILITIES.get_or_init(|| {
        (0..Cuda::device_count() as c_int)
            .map(compute_capability)
            .collect()
    });
    all.get(number)
        .is_some_and(|found| *found >= Some(FIRST_WITH_BF16))
}

/// A GPU's major compute capability. tch does not bind it, so the driver is asked.
#[allow(unsafe_code)]
fn compute_capability(number: c_int) -> Option<c_int> {
    type Init = unsafe extern "C" fn(c_uint) -> c_int;
    type Get = unsafe extern "C" fn(*mut c_int, c_int) -> c_int;
    type GetAttribute = unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int;
    const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
    let (mut gpu, mut major) = (0, 0);
    // SAFETY: libtorch has loaded this driver already. The types are those of cuda.h, and each
    // function writes one int through its pointer.
    let succeeded = unsafe {
        let driver = libloading::Library::new("libcuda.so.1").ok()?;
        driver.get::<Init>("cuInit").ok()?(0) == 0
            && driver.get::<Get>("cuDeviceGet").ok()?(&mut gpu, number) == 0
            && driver.get::<GetAttribute>("cuDeviceGetAttribute").ok()?(
                &mut major,
                COMPUTE_CAPABILITY_MAJOR,
                gpu,
            ) == 0
    };
    succeeded.then_some(major)
}

/// A device as the `device` option writes it.
pub fn device_name(device: Device) -> String {
    match device {
        Device::Cuda(number) => DeviceChoice::Cuda(number).to_string(),
        _ => DeviceChoice::Cpu.to_string(),
    }
}

/// How many items make a piece on `device`, given how many fit a CPU core's cache. A GPU wants few
/// and large kernels instead.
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

impl FromStr for DeviceChoice {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => other
                .strip_prefix("cuda:")
                .and_then(|number| number.parse().ok())
                .map(Self::Cuda)
                .ok_or_else(|| {
                    format!("'{text}' is not a device; write 'auto', 'cpu', 'cuda' or 'cuda:1'")
                }),
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(number) => write!(f, "cuda:{number}"),
        }
    }
}

impl TryFrom<String> for DeviceChoice {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        text.parse()
    }
}

impl From<DeviceChoice> for String {
    fn from(choice: DeviceChoice) -> Self {
        choice.to_string()
    }
}

/// The `precision` option: the type of matrix products in training. Weights and scores are f32.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// bf16 on a device that has instructions for it, or else f32.
    #[default]
    Auto,
    /// 32-bit floats.
    F32,
    /// 16-bit brain floats.
    Bf16,
}

impl Precision {
    /// What this means on `device`: never `Auto`.
    pub fn resolve(self, device: Device) -> Self {
        match self {
            Self::Auto if has_bf16(device) => Self::Bf16,
            Self::Auto => Self::F32,
            chosen => chosen,
        }
    }

    pub(crate) fn kind(self, device: Device) -> Kind {
        match self.resolve(device) {
            Self::Bf16 => Kind::BFloat16,
            _ => Kind::Float,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::F32 => "f32",
            Self::Bf16 => "bf16",
        })
    }
}

fn cpu_has_bf16() -> bool {
    cfg_select! {
        target_arch = "x86_64" => { is_x86_feature_detected!("avx512bf16") }
        _ => { false }
    }
}

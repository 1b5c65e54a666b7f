//! The `device` and `precision` options, and the GPUs of this machine.

use std::ffi::{c_int, c_uint};
use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Where a model runs, and at what precision it trains.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct DeviceOptions {
    /// Where the model runs.
    pub device: DeviceChoice,
    /// The type of matrix multiplications in training.
    pub precision: Precision,
}

impl DeviceOptions {
    /// The CPU and f32.
    pub const CPU: Self = Self {
        device: DeviceChoice::Cpu,
        precision: Precision::F32,
    };

    /// The choice of a model that runs only on the CPU. It still refuses an absent GPU.
    pub fn cpu_only(self) -> Result<Self> {
        self.device.check_present().map(|()| Self::CPU)
    }
}

/// The `device` option.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum DeviceChoice {
    /// The first GPU that the model can use, or else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this index.
    Cuda(usize),
}

impl DeviceChoice {
    /// Refuses a GPU that this machine does not have.
    pub fn check_present(self) -> Result<()> {
        match self {
            Self::Cuda(index) if index >= gpus().len() => {
                let count = gpus().len();
                let reason =
                    format!("there is no {self}: CUDA finds {count} GPUs; use 'auto' or 'cpu'");
                Err(Error::option("device", reason))
            }
            _ => Ok(()),
        }
    }
}

/// The major compute capability of each NVIDIA GPU. It is empty on a machine without the driver.
pub fn gpus() -> &'static [c_int] {
    static GPUS: LazyLock<Vec<c_int>> = LazyLock::new(|| query_driver().unwrap_or_default());
    &GPUS
}

#[allow(unsafe_code)]
fn query_driver() -> Option<Vec<c_int>> {
    type Init = unsafe extern "system" fn(c_uint) -> c_int;
    type Get = unsafe extern "system" fn(*mut c_int, c_int) -> c_int;
    type GetAttribute = unsafe extern "system" fn(*mut c_int, c_int, c_int) -> c_int;
    const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
    const DRIVER: &str = cfg_select! { windows => "nvcuda.dll", _ => "libcuda.so.1" };
    // SAFETY: the driver is never unloaded. The types are those of cuda.h, and each function writes
    // one int through its pointer.
    unsafe {
        let driver = Box::leak(Box::new(libloading::Library::new(DRIVER).ok()?));
        let get = driver.get::<Get>("cuDeviceGet").ok()?;
        let attribute = driver.get::<GetAttribute>("cuDeviceGetAttribute").ok()?;
        let capability = |index| {
            let (mut gpu, mut major) = (0, 0);
            (get(&mut gpu, index) == 0 && attribute(&mut major, COMPUTE_CAPABILITY_MAJOR, gpu) == 0)
                .then_some(major)
        };
        (driver.get::<Init>("cuInit").ok()?(0) == 0).then(|| (0..).map_while(capability).collect())
    }
}

impl TryFrom<String> for DeviceChoice {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => other
                .strip_prefix("cuda:")
                .and_then(|index| index.parse().ok())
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
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

impl From<DeviceChoice> for String {
    fn from(choice: DeviceChoice) -> Self {
        choice.to_string()
    }
}

/// The `precision` option: the type of matrix multiplications in training. Weights and scores are f32.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// bf16 on a device that has instructions for it, or else f32.
    #[default]
    Auto,
    /// 32-bit floats.
    F32,
    /// bfloat16.
    Bf16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

//! The threads that call libtorch, and how its failures become errors.

use std::ffi::c_int;
use std::panic::resume_unwind;
use std::sync::LazyLock;

use libloading::{Library, library_filename};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tch::{Device, Kind, Tensor};
use tidegraph_learning::device::gpus;
use tidegraph_learning::{Error, catch_panics};

/// Runs `work` on one of our own threads, where a Python host's grad mode and thread count do not apply.
///
/// tch panics when libtorch fails. This unwinds with an [`Error`] instead, for [`catch_panics`].
pub fn on_tensor_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static THREADS: LazyLock<ThreadPool> = LazyLock::new(|| {
        // libtorch decides only once whether it has CUDA, so this comes before any tensor work.
        let _ = gpus().is_empty() || load_cuda().is_ok();
        keep_freed_memory();
        ThreadPoolBuilder::new()
            .num_threads(rayon::current_num_threads())
            .thread_name(|index| format!("tensor-{index}"))
            .start_handler(|_| disable_intra_op_threads())
            .build()
            .expect("the system can start threads")
    });
    catch_panics(|| Ok(THREADS.install(work))).unwrap_or_else(|error| {
        resume_unwind(Box::new(match error {
            Error::Internal(message) => classify(&message),
            other => other,
        }))
    })
}

fn classify(panic: &str) -> Error {
    let advice = "free some, or lower batch_size, neighbors or dim";
    if panic.contains("DefaultCPUAllocator") {
        Error::OutOfMemory(format!("the machine ran out of memory; {advice}"))
    } else if panic.contains("out of memory") || panic.contains("ALLOC_FAILED") {
        Error::OutOfMemory(format!(
            "the GPU ran out of memory; {advice}, or work on the CPU by setting CUDA_VISIBLE_DEVICES to nothing"
        ))
    } else {
        Error::Internal(without_backtrace(panic).to_owned())
    }
}

/// The first line of a message from libtorch. A C++ backtrace follows it, perhaps in escaped form.
pub fn without_backtrace(message: &str) -> &str {
    let line = message.lines().flat_map(|line| line.split("\\n")).next();
    let line = line.unwrap_or_default();
    line.split_once("Torch(\"").map_or(line, |(_, cause)| cause)
}

/// Loads libtorch's CUDA library, which is not linked because loading it is slow.
#[allow(unsafe_code)]
pub fn load_cuda() -> std::result::Result<(), libloading::Error> {
    // SAFETY: the library's initialisers only register kernels with the libtorch that it was built
    // with, and it is never unloaded.
    unsafe { Library::new(library_filename("torch_cuda")) }.map(std::mem::forget)
}

/// Stops libtorch from splitting the calling thread's operations among cores. Its own setter would
/// apply to the whole process. A libtorch without OpenMP keeps splitting them, which is only slower.
#[allow(unsafe_code)]
fn disable_intra_op_threads() {
    // libtorch sets a thread's count when it first reads it, which must come before our setting.
    tch::get_num_threads();
    // SAFETY: the library is linked, so it is loaded already and stays loaded. The signature is that
    // of the OpenMP standard, and any positive count is valid.
    unsafe {
        if let Ok(torch) = Library::new(library_filename("torch_cpu"))
            && let Ok(set) = torch.get::<unsafe extern "C" fn(c_int)>("omp_set_num_threads")
        {
            set(1);
        }
    }
}

/// Makes glibc reuse the memory of freed tensors, instead of faulting in new pages for each
/// micro-batch. It keeps blocks up to the size of the largest freed so far, if that is under 32 MiB.
fn keep_freed_memory() {
    drop(Tensor::empty([31 << 20], (Kind::Uint8, Device::Cpu)));
}

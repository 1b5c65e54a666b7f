//! The allocator of the command and of the Python package.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::LazyLock;

use mimalloc::MiMalloc;

/// mimalloc, unless the process has a tight limit on its address space or its data.
///
/// mimalloc reserves two to three times what it hands out, and 1 GiB at its first use. All of that
/// counts towards such a limit, so an allocation would fail long before a query reached its own.
pub struct Allocator;

static IS_TIGHT: LazyLock<bool> = LazyLock::new(adapt_to_limits);

/// Says whether there is a tight limit. It allocates nothing.
#[allow(unsafe_code)]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn adapt_to_limits() -> bool {
    const TIGHT: u64 = 64 << 30;
    let limits = [rlimit::Resource::AS, rlimit::Resource::DATA].map(|it| it.get_soft());
    let is_tight = limits.iter().flatten().any(|bytes| *bytes < TIGHT);
    if is_tight {
        // glibc would reserve 64 MiB for each thread.
        // SAFETY: the call only sets a number that malloc reads.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
    is_tight
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn adapt_to_limits() -> bool {
    false
}

macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*) $(-> $output:ty)?;)+) => {$(
        #[inline]
        unsafe fn $method(&self, $($name: $type),*) $(-> $output)? {
            // SAFETY: the caller's guarantees are passed on as they are.
            unsafe {
                match *IS_TIGHT {
                    true => System.$method($($name),*),
                    false => MiMalloc.$method($($name),*),
                }
            }
        }
    )+};
}

#[allow(unsafe_code)]
// SAFETY: the choice never changes, so each block goes back to the allocator that it came from.
unsafe impl GlobalAlloc for Allocator {
    forward! {
        alloc(layout: Layout) -> *mut u8;
        alloc_zeroed(layout: Layout) -> *mut u8;
        realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8;
        dealloc(block: *mut u8, layout: Layout);
    }
}

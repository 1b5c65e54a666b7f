//! The limit on the memory that a session's queries and temporary tables take together.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use bytesize::ByteSize;
use datafusion::error::{DataFusionError, Result as PlanResult};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use parking_lot::Mutex;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, ErrorKind, Result};

/// The default limit is never less than this, so a small query need not ask the system.
const MIN_DEFAULT_LIMIT: usize = 32 << 20;
/// The default limit's share of the capacity. The rest is for what operators do not count, such
/// as batches on their way and an allocator's free space, and for the host program.
const DEFAULT_SHARE: f64 = 0.5;
/// The share of the capacity that a gathered result and the running queries may take.
const RESULT_SHARE: f64 = 0.7;

/// A query gets another partition only for each this many bytes of the limit.
const MIN_BYTES_PER_PARTITION: usize = 64 << 20;
/// The most spill files that are merged at a time, each with a few batches in memory.
const MAX_MERGE_FAN_IN: usize = 16;

/// A memory pool whose limit can change while it is in use.
#[derive(Debug, Default)]
pub struct Memory {
    usage: Mutex<Usage>,
    /// What the process's own limits leave for this pool, or 0 if it has none.
    headroom: AtomicUsize,
}

#[derive(Debug, Default)]
struct Usage {
    /// The value of `SET memory_limit`, if any.
    limit: Option<usize>,
    /// The bytes of the operators that can spill to disk, and the number of those operators.
    spillable: usize,
    spillers: usize,
    unspillable: usize,
}

impl Memory {
    pub fn runtime(self: &Arc<Self>) -> Arc<RuntimeEnv> {
        let builder = RuntimeEnvBuilder::new().with_memory_pool(self.clone());
        let builder = builder
            .with_max_temp_directory_size(u64::MAX)
            .with_max_spill_merge_fan_in(MAX_MERGE_FAN_IN);
        builder
            .build_arc()
            .expect("no file is made until an operator spills")
    }

    /// An empty reservation for something that cannot spill. An error calls it `what`.
    pub fn reservation(self: &Arc<Self>, what: &str) -> MemoryReservation {
        MemoryConsumer::new(what).register(&(self.clone() as Arc<dyn MemoryPool>))
    }

    /// Fails if `bytes`, which are needed only for a moment, do not fit under the limit.
    pub fn check(self: &Arc<Self>, what: &str, bytes: usize) -> Result<()> {
        Ok(self.reservation(what).try_grow(bytes)?)
    }

    pub fn limit(&self) -> usize {
        let limit = self.usage.lock().limit;
        limit.unwrap_or_else(|| self.share(DEFAULT_SHARE))
    }

    /// How many partitions of a query have room to sort or group side by side.
    pub fn max_partitions(&self) -> usize {
        (self.limit() / MIN_BYTES_PER_PARTITION).max(1)
    }

    /// `None` restores the default.
    pub fn set_limit(&self, limit: Option<usize>) {
        self.usage.lock().limit = limit;
    }

    /// Fails if a result that the caller collects would not fit in the process. `memory_limit` does
    /// not apply to it. It needs `needed` bytes in all, of which `held` are allocated already.
    pub fn check_result_fits(&self, held: usize, needed: usize) -> Result<()> {
        self.measure_beside(held);
        let needed = needed.saturating_add(self.reserved());
        let room = || self.share(RESULT_SHARE).max(self.limit());
        if needed <= MIN_DEFAULT_LIMIT || needed <= room() {
            return Ok(());
        }
        let message = format!(
            "the result does not fit in the {} of memory that are left for it; \
             read it a batch at a time, select less, or COPY it to a file",
            ByteSize(room() as u64).display().si()
        );
        Err(Error::new(ErrorKind::OutOfMemory, message))
    }

    /// Measures the memory that the process's resource limits leave. Called before each statement.
    pub fn measure(&self) {
        self.measure_beside(0);
    }

    fn measure_beside(&self, held: usize) {
        let headroom = headroom().map(|bytes| bytes + held + self.reserved());
        self.headroom
            .store(headroom.unwrap_or(0), Ordering::Relaxed);
    }

    fn share(&self, share: f64) -> usize {
        let capacity = match self.headroom.load(Ordering::Relaxed) {
            0 => *CAPACITY,
            headroom => headroom.min(*CAPACITY),
        };
        ((capacity as f64 * share) as usize).max(MIN_DEFAULT_LIMIT)
    }
}

/// The memory of the machine, or of the cgroup if that has less.
static CAPACITY: LazyLock<usize> = LazyLock::new(|| {
    let mut system = System::new();
    system.refresh_memory();
    let cgroup = sysinfo::get_current_pid().ok().and_then(|id| {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, nothing);
        Some(system.process(id)?.cgroup_limits()?.total_memory)
    });
    let known = cgroup.into_iter().chain([system.total_memory()]);
    let least = known.filter(|bytes| *bytes > 0).min();
    least
        .and_then(|bytes| bytes.try_into().ok())
        .unwrap_or(usize::MAX)
});

/// What the limits on the process's address space and data leave, if it has such a limit.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn headroom() -> Option<usize> {
    use rlimit::{INFINITY, Resource};
    let left = |(resource, field): (Resource, &str)| {
        let limit = resource
            .get_soft()
            .ok()
            .filter(|limit| *limit != INFINITY)?;
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let used = status.split(field).nth(1)?.split_whitespace().next()?;
        Some(limit.saturating_sub(used.parse::<u64>().ok()? << 10).max(1) as usize)
    };
    let limits = [(Resource::AS, "VmSize:"), (Resource::DATA, "VmData:")];
    let unmapped = limits.into_iter().filter_map(left).min()?;
    // SAFETY: the call takes no argument, and only reads malloc's own counts.
    let free_in_heap = unsafe { libc::mallinfo() }.fordblks;
    Some(unmapped + usize::try_from(free_in_heap).unwrap_or(0))
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn headroom() -> Option<usize> {
    None
}

impl Usage {
    fn bytes_of(&mut self, reservation: &MemoryReservation) -> &mut usize {
        match reservation.consumer().can_spill() {
            true => &mut self.spillable,
            false => &mut self.unspillable,
        }
    }

    /// Operators that can spill share a third of the free memory, first come first served, because
    /// a sort needs at least as much again to merge its spill files. Once that third is used, each
    /// operator may still grow to an equal share of it, so that all can make progress.
    fn allows(&self, reservation: &MemoryReservation, more: usize, limit: usize) -> bool {
        let (consumer, own) = (reservation.consumer(), reservation.size());
        let available = limit.saturating_sub(self.unspillable);
        let wanted = self.spillable.saturating_add(more);
        if wanted > available {
            false
        } else if consumer.can_spill() {
            wanted <= available / 3 || own + more <= available / 3 / self.spillers.max(1)
        } else {
            // A sort's merge would take all that is left, and leave none for the operators above.
            !consumer.name().starts_with("ExternalSorterMerge") || own + more <= limit / 2
        }
    }
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "memory_limit"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.usage.lock().spillers += usize::from(consumer.can_spill());
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.usage.lock().spillers -= usize::from(consumer.can_spill());
    }

    fn grow(&self, reservation: &MemoryReservation, more: usize) {
        *self.usage.lock().bytes_of(reservation) += more;
    }

    fn shrink(&self, reservation: &MemoryReservation, less: usize) {
        *self.usage.lock().bytes_of(reservation) -= less;
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> PlanResult<()> {
        let mut usage = self.usage.lock();
        let limit = match usage.limit {
            Some(limit) => limit,
            None if usage.allows(reservation, more, MIN_DEFAULT_LIMIT) => MIN_DEFAULT_LIMIT,
            None => self.share(DEFAULT_SHARE),
        };
        if !usage.allows(reservation, more, limit) {
            return Err(DataFusionError::ResourcesExhausted(format!(
                "the statement's {} needs more memory than the limit of {} leaves; \
                 read fewer rows or columns, drop temporary tables, or SET memory_limit higher",
                reservation
                    .consumer()
                    .name()
                    .split('[')
                    .next()
                    .unwrap_or_default(),
                ByteSize(limit as u64).display().si()
            )));
        }
        *usage.bytes_of(reservation) += more;
        Ok(())
    }

    fn reserved(&self) -> usize {
        let usage = self.usage.lock();
        usage.spillable + usage.unspillable
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

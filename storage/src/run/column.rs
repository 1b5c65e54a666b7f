//! A section of a run as typed values, each page checked against its checksum on first touch.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;

use crate::Result;

const PAGE_BYTES: usize = 32 << 10;

/// The checksum of each page of a section.
pub(super) fn checksums(section: &[u8]) -> Vec<u32> {
    section.chunks(PAGE_BYTES).map(crc32fast::hash).collect()
}

/// A second copy of a run's sections, built from its blocks when a page is found damaged.
pub(super) struct Repair {
    rebuild: Box<dyn Fn() -> Result<Vec<Buffer>> + Send + Sync>,
    sections: OnceLock<Vec<Buffer>>,
}

impl Repair {
    pub fn new(rebuild: impl Fn() -> Result<Vec<Buffer>> + Send + Sync + 'static) -> Self {
        Self {
            rebuild: Box::new(rebuild),
            sections: OnceLock::new(),
        }
    }

    /// Look-ups cannot fail, so if the blocks are damaged too, this unwinds with the error.
    fn section(&self, number: usize) -> Buffer {
        let rebuild = || {
            // Threads of the shared pool may be waiting for this very repair.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
            let pool = pool.map_err(crate::Error::damaged)?;
            std::thread::scope(|scope| scope.spawn(|| pool.install(&self.rebuild)).join())
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        let unwind = |error| std::panic::resume_unwind(Box::new(error));
        self.sections
            .get_or_init(|| rebuild().unwrap_or_else(unwind))[number]
            .clone()
    }
}

struct Guard {
    checksums: Vec<u32>,
    repair: Arc<Repair>,
    section: usize,
}

/// The sections of a run, to be taken in order.
pub(super) struct Sections(std::vec::IntoIter<(Buffer, Option<Guard>)>);

impl Sections {
    pub fn trusted(sections: Vec<Buffer>) -> Self {
        Self(Vec::from_iter(sections.into_iter().map(|bytes| (bytes, None))).into_iter())
    }

    pub fn checked(sections: Vec<(Buffer, Vec<u32>)>, repair: Arc<Repair>) -> Self {
        let guarded = sections.into_iter().enumerate();
        let guarded = guarded.map(|(section, (bytes, checksums))| {
            let guard = Guard {
                checksums,
                repair: repair.clone(),
                section,
            };
            (bytes, Some(guard))
        });
        Self(Vec::from_iter(guarded).into_iter())
    }

    pub fn remaining(&self) -> usize {
        self.0.len()
    }

    pub fn take<T: ArrowNativeType>(&mut self) -> Column<T> {
        let (bytes, guard) = self.0.next().expect("the builder writes every section");
        let pages = bytes.len().div_ceil(PAGE_BYTES);
        Column {
            sound: (0..pages).map(|_| guard.is_none().into()).collect(),
            all_sound: guard.is_none().into(),
            values: bytes.into(),
            guard,
            repaired: OnceLock::new(),
        }
    }
}

pub(crate) struct Column<T: ArrowNativeType> {
    values: ScalarBuffer<T>,
    /// The pages that have passed their check.
    sound: Box<[AtomicBool]>,
    all_sound: AtomicBool,
    guard: Option<Guard>,
    repaired: OnceLock<ScalarBuffer<T>>,
}

impl<T: ArrowNativeType> Column<T> {
    const PAGE: usize = PAGE_BYTES / size_of::<T>();

    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> T {
        *self.at(index)
    }

    #[inline]
    pub fn at(&self, index: usize) -> &T {
        let page = index / Self::PAGE;
        match self.sound[page].load(Ordering::Relaxed) {
            true => &self.values[index],
            false => &self.check(page..page + 1)[index],
        }
    }

    #[inline]
    pub fn slice(&self, range: Range<usize>) -> &[T] {
        &self.holding(range.clone())[range]
    }

    #[inline]
    pub fn all(&self) -> &[T] {
        self.slice(0..self.len())
    }

    /// The values of `range`, without a copy.
    pub fn share(&self, range: Range<usize>) -> ScalarBuffer<T> {
        self.holding(range.clone()).slice(range.start, range.len())
    }

    /// The place of `value` in an ascending column. Only the pages on the way are checked.
    #[inline]
    pub fn search(&self, value: T) -> Option<usize>
    where
        T: Ord,
    {
        let mut range = 0..self.len();
        while range.len() > Self::PAGE && !self.all_sound.load(Ordering::Relaxed) {
            let middle = range.start.midpoint(range.end);
            match self.get(middle) <= value {
                true => range.start = middle,
                false => range.end = middle,
            }
        }
        let found = self.slice(range.clone()).binary_search(&value).ok()?;
        Some(range.start + found)
    }

    /// A copy of the column in which `range` is right.
    #[inline]
    fn holding(&self, range: Range<usize>) -> &ScalarBuffer<T> {
        if self.all_sound.load(Ordering::Relaxed) {
            return &self.values;
        }
        let pages = range.start / Self::PAGE..range.end.div_ceil(Self::PAGE);
        match Self::are_set(&self.sound[pages.clone()]) {
            true => &self.values,
            false => self.check(pages),
        }
    }

    #[inline]
    fn are_set(flags: &[AtomicBool]) -> bool {
        flags.iter().all(|flag| flag.load(Ordering::Relaxed))
    }

    #[cold]
    fn check(&self, pages: Range<usize>) -> &ScalarBuffer<T> {
        if let Some(repaired) = self.repaired.get() {
            return repaired;
        }
        let guard = self.guard.as_ref().expect("unguarded pages start sound");
        let bytes = self.values.inner().as_slice();
        for page in pages.filter(|page| !self.sound[*page].load(Ordering::Relaxed)) {
            let end = bytes.len().min((page + 1) * PAGE_BYTES);
            if crc32fast::hash(&bytes[page * PAGE_BYTES..end]) != guard.checksums[page] {
                let rebuilt = guard.repair.section(guard.section);
                return self.repaired.get_or_init(|| rebuilt.into());
            }
            self.sound[page].store(true, Ordering::Relaxed);
        }
        if Self::are_set(&self.sound) {
            self.all_sound.store(true, Ordering::Relaxed);
        }
        &self.values
    }
}

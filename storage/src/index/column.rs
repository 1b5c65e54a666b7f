//! A section of an index as typed values. Each page is verified when it is first read.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, ToByteSlice};

use crate::Result;

const PAGE_BYTES: usize = 32 << 10;

/// The checksum of each page of a section.
pub(super) fn checksums(section: &[u8]) -> Vec<u32> {
    section.chunks(PAGE_BYTES).map(crc32fast::hash).collect()
}

type Rebuild = Box<dyn Fn() -> Result<Vec<Buffer>> + Send + Sync>;

/// A second copy of an index's sections, rebuilt from the blocks when a page is found damaged.
struct Repair {
    rebuild: Rebuild,
    sections: OnceLock<Vec<Buffer>>,
}

impl Repair {
    /// Look-ups cannot fail, so if the blocks are damaged too, this unwinds with the error.
    fn section(&self, number: usize) -> Buffer {
        let rebuild = || {
            // Threads of the shared pool may be waiting for this very repair.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
            let pool = pool.map_err(crate::Error::damaged)?;
            std::thread::scope(|scope| scope.spawn(|| pool.install(&self.rebuild)).join())
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        let rebuild = || rebuild().unwrap_or_else(|error| error.unwind());
        self.sections.get_or_init(rebuild)[number].clone()
    }
}

struct PageVerifier {
    checksums: Vec<u32>,
    repair: Arc<Repair>,
    section: usize,
}

/// Hands out the sections of an index in order.
pub(super) struct SectionReader(std::vec::IntoIter<(Buffer, Option<PageVerifier>)>);

impl SectionReader {
    pub fn in_memory(sections: Vec<Buffer>) -> Self {
        Self(Vec::from_iter(sections.into_iter().map(|bytes| (bytes, None))).into_iter())
    }

    pub fn mapped(mapped: Vec<(Buffer, Vec<u32>)>, rebuild: Rebuild) -> Self {
        let sections = OnceLock::new();
        let repair = Arc::new(Repair { rebuild, sections });
        let checked = (0..).zip(mapped).map(|(section, (bytes, checksums))| {
            let verifier = PageVerifier {
                checksums,
                repair: repair.clone(),
                section,
            };
            (bytes, Some(verifier))
        });
        Self(Vec::from_iter(checked).into_iter())
    }

    pub fn remaining(&self) -> usize {
        self.0.len()
    }

    pub fn take<T: ArrowNativeType>(&mut self) -> Column<T> {
        let (bytes, verifier) = self.0.next().expect("the builder writes every section");
        let pages = bytes.len().div_ceil(PAGE_BYTES);
        Column {
            verified: (0..pages).map(|_| verifier.is_none().into()).collect(),
            all_verified: verifier.is_none().into(),
            values: bytes.into(),
            verifier,
            is_valid: |_| true,
            repaired: OnceLock::new(),
        }
    }
}

pub(crate) struct Column<T: ArrowNativeType> {
    values: ScalarBuffer<T>,
    /// The pages that have passed their check.
    verified: Box<[AtomicBool]>,
    all_verified: AtomicBool,
    verifier: Option<PageVerifier>,
    /// A check of each mapped page, beside its checksum.
    pub(super) is_valid: fn(&[T]) -> bool,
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
        match self.verified[page].load(Ordering::Relaxed) {
            true => &self.values[index],
            false => &self.verify(page..page + 1)[index],
        }
    }

    #[inline]
    pub fn slice(&self, range: Range<usize>) -> &[T] {
        &self.verified_values(range.clone())[range]
    }

    #[inline]
    pub fn all(&self) -> &[T] {
        self.slice(0..self.len())
    }

    /// The values of `range`, without a copy.
    pub fn share(&self, range: Range<usize>) -> ScalarBuffer<T> {
        self.verified_values(range.clone())
            .slice(range.start, range.len())
    }

    /// The index of `value` in an ascending column. Only the pages that are read are verified.
    #[inline]
    pub fn search(&self, value: T) -> Option<usize>
    where
        T: Ord,
    {
        let index = self.partition_point(0..self.len(), |other| other < value);
        (index < self.len() && self.get(index) == value).then_some(index)
    }

    /// The first index in `range` whose value is not `before` the wanted one.
    #[inline]
    pub fn partition_point(&self, mut range: Range<usize>, before: impl Fn(T) -> bool) -> usize {
        while range.len() > Self::PAGE && !self.all_verified.load(Ordering::Relaxed) {
            let middle = range.start.midpoint(range.end);
            match before(self.get(middle)) {
                true => range.start = middle + 1,
                false => range.end = middle,
            }
        }
        range.start + self.slice(range).partition_point(|value| before(*value))
    }

    /// The mapped values if `range` is intact, and otherwise the repaired ones.
    #[inline]
    fn verified_values(&self, range: Range<usize>) -> &ScalarBuffer<T> {
        if self.all_verified.load(Ordering::Relaxed) {
            return &self.values;
        }
        let pages = range.start / Self::PAGE..range.end.div_ceil(Self::PAGE);
        match Self::all_set(&self.verified[pages.clone()]) {
            true => &self.values,
            false => self.verify(pages),
        }
    }

    #[inline]
    fn all_set(flags: &[AtomicBool]) -> bool {
        flags.iter().all(|flag| flag.load(Ordering::Relaxed))
    }

    #[cold]
    fn verify(&self, pages: Range<usize>) -> &ScalarBuffer<T> {
        if let Some(repaired) = self.repaired.get() {
            return repaired;
        }
        let verifier = self.verifier.as_ref().expect("unguarded pages start sound");
        for page in pages.filter(|page| !self.verified[*page].load(Ordering::Relaxed)) {
            let values = &self.values[page * Self::PAGE..self.len().min((page + 1) * Self::PAGE)];
            let checksum = crc32fast::hash(values.to_byte_slice());
            if checksum != verifier.checksums[page] || !(self.is_valid)(values) {
                let rebuilt = verifier.repair.section(verifier.section);
                return self.repaired.get_or_init(|| rebuilt.into());
            }
            self.verified[page].store(true, Ordering::Relaxed);
        }
        if Self::all_set(&self.verified) {
            self.all_verified.store(true, Ordering::Relaxed);
        }
        &self.values
    }
}

//! Columns of text whose values point into the chunk that they were read from.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{MAX_INLINE_VIEW_LEN, NullBufferBuilder, StringViewArray, make_view};
use arrow::buffer::Buffer;

/// The buffers of every column: the chunk itself, and values that had to be rewritten.
const CHUNK: u32 = 0;
const REWRITTEN: u32 = 1;

/// The view of a part of the chunk `text`. A short one is masked out of one 16-byte load, to avoid
/// a branch on its length.
#[inline(always)]
pub fn view(text: &[u8], part: Range<usize>) -> u128 {
    let (start, length) = (part.start, part.end - part.start);
    match text[start..].first_chunk() {
        Some(wide) if length <= MAX_INLINE_VIEW_LEN as usize => {
            let content = u128::from_le_bytes(*wide) & ((1 << (8 * length)) - 1);
            content << 32 | length as u128
        }
        _ => make_view(&text[part], CHUNK, start as u32),
    }
}

/// The view of the last rewritten value, which begins at `start`.
pub fn rewritten_view(rewritten: &[u8], start: usize) -> u128 {
    make_view(&rewritten[start..], REWRITTEN, start as u32)
}

pub fn buffers(chunk: Vec<u8>, rewritten: Vec<u8>) -> Arc<[Buffer]> {
    [chunk.into(), rewritten.into()].into()
}

pub struct ViewColumn {
    views: Vec<u128>,
    /// The rows that are NULL.
    nulls: Vec<usize>,
}

impl ViewColumn {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            views: Vec::with_capacity(rows),
            nulls: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, view: Option<u128>) {
        if view.is_none() {
            self.nulls.push(self.views.len());
        }
        self.views.push(view.unwrap_or_default());
    }

    /// # Safety
    ///
    /// Each view must have been made of UTF-8 text in these [`buffers`].
    #[allow(unsafe_code)]
    pub unsafe fn finish(self, buffers: Arc<[Buffer]>) -> StringViewArray {
        let mut nulls = NullBufferBuilder::new(self.views.len());
        nulls.append_n_non_nulls(self.views.len());
        self.nulls.iter().for_each(|row| nulls.set_bit(*row, false));
        // SAFETY: this is the caller's guarantee.
        unsafe { StringViewArray::new_unchecked(self.views.into(), buffers, nulls.finish()) }
    }
}

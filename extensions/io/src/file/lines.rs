//! Lines of text, which end with LF, CRLF or CR.

use std::ops::Range;

use memchr::{memchr_iter, memchr2, memrchr2};

/// Just after the last line end in `within`. A CR at the end of `text` may be half of a CRLF.
pub fn last_line_end(text: &[u8], within: Range<usize>) -> Option<usize> {
    let whole = text.strip_suffix(b"\r").unwrap_or(text);
    let part = whole.get(within.start..within.end.min(whole.len()))?;
    memrchr2(b'\n', b'\r', part).map(|offset| within.start + offset + 1)
}

pub fn line_end(text: &[u8], at: usize) -> usize {
    memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |offset| at + offset)
}

#[inline(always)]
pub fn after_line_end(text: &[u8], end: usize) -> usize {
    match text[end..] {
        [] => end,
        [b'\r', b'\n', ..] => end + 2,
        _ => end + 1,
    }
}

/// The lines of `text`, without their ends.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        text.get(at)?;
        let (start, end) = (at, line_end(text, at));
        at = after_line_end(text, end);
        Some(&text[start..end])
    })
}

/// The number of line ends in `text`.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

#[inline(always)]
pub fn is_comment_mark(byte: u8) -> bool {
    matches!(byte, b'#' | b'%')
}

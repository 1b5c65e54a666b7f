//! Presents one JSON array as JSON Lines, so that its items can be parsed in parallel.

use std::io::{self, Read};

/// Where a JSON value has its array of rows.
#[derive(Debug, Clone, Copy)]
pub enum RowsAt {
    /// It is that array.
    Root,
    /// It is an object, in which the array has this key.
    Key(&'static str),
}

/// The text of an array without its own brackets and commas, and with an item on each line.
///
/// Whatever else is wrong with the items stays in them, for the parser of the lines to find.
pub struct ArrayToLines<R> {
    text: R,
    rows_at: RowsAt,
    /// Whether the text may end before the array does.
    may_grow: bool,
    /// The brackets and braces that are open.
    depth: usize,
    /// The depth of the items, while the array is open.
    array_depth: Option<usize>,
    is_in_string: bool,
    is_escaped: bool,
    /// The start of the last string outside the array.
    key: Vec<u8>,
    /// Whether the current line holds more than spaces.
    has_item: bool,
    /// Whether the array has begun.
    pub has_array: bool,
}

impl<R> ArrayToLines<R> {
    pub fn new(text: R, rows_at: RowsAt, may_grow: bool) -> Self {
        Self {
            text,
            rows_at,
            may_grow,
            depth: 0,
            array_depth: None,
            is_in_string: false,
            is_escaped: false,
            key: Vec::new(),
            has_item: false,
            has_array: false,
        }
    }

    /// The byte that replaces the next input byte, if any does.
    fn rewrite(&mut self, byte: u8) -> Option<u8> {
        const MAX_KEY_BYTES: usize = 64;
        let is_kept = self.array_depth.is_some() || matches!(self.rows_at, RowsAt::Root);
        if self.is_in_string {
            self.is_in_string = self.is_escaped || byte != b'"';
            self.is_escaped = !self.is_escaped && byte == b'\\';
            if !is_kept && self.is_in_string && self.key.len() < MAX_KEY_BYTES {
                self.key.push(byte);
            }
            return is_kept.then_some(byte);
        }
        match byte {
            b' ' | b'\t' | b'\n' | b'\r' => return self.has_item.then_some(b' '),
            b'[' if self.array_depth.is_none() && self.is_at_array() => {
                self.depth += 1;
                (self.array_depth, self.has_array) = (Some(self.depth), true);
                return None;
            }
            b',' | b']' if self.array_depth == Some(self.depth) => {
                if byte == b']' {
                    (self.depth, self.array_depth) = (self.depth - 1, None);
                }
                return std::mem::take(&mut self.has_item).then_some(b'\n');
            }
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' if self.depth > self.array_depth.unwrap_or(0) => self.depth -= 1,
            b'"' => {
                self.is_in_string = true;
                self.key.clear();
            }
            _ => {}
        }
        self.has_item |= is_kept;
        is_kept.then_some(byte)
    }

    fn is_at_array(&self) -> bool {
        match self.rows_at {
            RowsAt::Root => self.depth == 0,
            RowsAt::Key(key) => self.depth == 1 && self.key == key.as_bytes(),
        }
    }
}

impl<R: Read> Read for ArrayToLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (length, mut kept) = (self.text.read(buffer)?, 0);
            if length == 0 && !buffer.is_empty() && self.array_depth.is_some() && !self.may_grow {
                return Err(io::Error::other("the JSON array never closes"));
            }
            for at in 0..length {
                if let Some(byte) = self.rewrite(buffer[at]) {
                    buffer[kept] = byte;
                    kept += 1;
                }
            }
            if kept > 0 || length == 0 {
                return Ok(kept);
            }
        }
    }
}

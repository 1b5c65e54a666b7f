//! Presents one JSON array as JSON Lines, so that its items can be parsed in parallel.

use std::io::{self, Read};

/// The text of an array without its own brackets and commas, and with an item on each line.
///
/// Whatever else is wrong with the text stays in it, for the parser of the lines to find.
pub struct ArrayToLines<R> {
    text: R,
    /// Whether the text may end before the array does.
    may_grow: bool,
    /// The brackets and braces that are open.
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// Whether the current line holds more than spaces.
    has_item: bool,
}

impl<R> ArrayToLines<R> {
    pub fn new(text: R, may_grow: bool) -> Self {
        Self {
            text,
            may_grow,
            depth: 0,
            is_in_string: false,
            is_escaped: false,
            has_item: false,
        }
    }

    /// The byte that replaces the next input byte.
    fn rewrite(&mut self, byte: u8) -> u8 {
        if self.is_in_string {
            self.is_in_string = self.is_escaped || byte != b'"';
            self.is_escaped = !self.is_escaped && byte == b'\\';
            return byte;
        }
        match (byte, self.depth) {
            (b' ' | b'\t' | b'\n' | b'\r', _) => return b' ',
            (b'[', 0) => {
                self.depth = 1;
                return b' ';
            }
            (b',' | b']', 1) => {
                self.depth -= usize::from(byte == b']');
                let ends_item = std::mem::take(&mut self.has_item);
                return if ends_item { b'\n' } else { b' ' };
            }
            (b'[' | b'{', _) => self.depth += 1,
            (b']' | b'}', 2..) => self.depth -= 1,
            (b'"', _) => self.is_in_string = true,
            _ => {}
        }
        self.has_item = true;
        byte
    }
}

impl<R: Read> Read for ArrayToLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        if length == 0 && !buffer.is_empty() && self.depth > 0 && !self.may_grow {
            return Err(io::Error::other("the JSON array never closes"));
        }
        for byte in &mut buffer[..length] {
            *byte = self.rewrite(*byte);
        }
        Ok(length)
    }
}

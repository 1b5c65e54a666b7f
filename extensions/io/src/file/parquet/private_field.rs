//! Makes the footers that Dremio wrote readable for the library.
//!
//! Dremio has a list as field 15 of a column's metadata, which the format later made an integer. Other
//! readers skip a field of an unexpected type, but the library fails on it and has no option for that.

/// Renumbers such fields to one that the library does not know, and so skips.
pub fn hide(footer: &mut [u8]) {
    Thrift {
        bytes: footer,
        at: 0,
    }
    .skip(STRUCT, &mut Vec::new());
}

/// The field ids that lead from the footer to that field.
const PRIVATE_FIELD: [u8; 4] = [4, 1, 3, 15];
const LIST: u8 = 9;
const STRUCT: u8 = 12;
const MAX_DEPTH: usize = 16;

/// Walks Thrift's compact encoding, and stops at whatever a footer does not usually have.
struct Thrift<'a> {
    bytes: &'a mut [u8],
    at: usize,
}

impl Thrift<'_> {
    fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0u64;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return usize::try_from(value).ok();
            }
        }
        None
    }

    /// Skips a value of the type `kind`, which lies in the fields `path`.
    fn skip(&mut self, kind: u8, path: &mut Vec<u8>) -> Option<()> {
        match kind {
            // Truth values, integers and byte strings.
            1 | 2 => {}
            4..=6 => drop(self.varint()?),
            8 => self.at = self.varint()?.checked_add(self.at)?,
            LIST => {
                let header = self
                    .byte()
                    .filter(|header| !matches!(header & 0xf, 1 | 2 | LIST))?;
                let length = if header >> 4 == 0xf {
                    self.varint()?
                } else {
                    usize::from(header >> 4)
                };
                (0..length).try_for_each(|_| self.skip(header & 0xf, path))?;
            }
            STRUCT if path.len() < MAX_DEPTH => {
                let mut id = 0u8;
                while let header @ 1.. = self.byte()? {
                    id = id.checked_add(Some(header >> 4).filter(|delta| *delta > 0)?)?;
                    path.push(id);
                    if *path == PRIVATE_FIELD && header & 0xf == LIST {
                        self.bytes[self.at - 1] |= 0xf0;
                    }
                    self.skip(header & 0xf, path)?;
                    path.pop();
                }
            }
            _ => return None,
        }
        Some(())
    }
}

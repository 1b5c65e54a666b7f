//! The sizes beyond which input is refused.

/// The most bytes in one row of a text file.
pub const MAX_ROW_BYTES: usize = 64 << 20;
/// The most bytes in a node id.
pub const MAX_ID_BYTES: usize = 64 << 10;
/// The most columns in a file.
pub const MAX_COLUMNS: usize = 10_000;
/// The most numbers in a vector.
pub const MAX_VECTOR_WIDTH: usize = 65_536;

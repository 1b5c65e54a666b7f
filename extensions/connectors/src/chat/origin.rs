//! The input that a chunk of messages came from. It tells which field an earlier read may have
//! found truncated.

use tidegraph_io::value::time::TimeParser;

/// A part of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Time,
    Author,
    Text,
    /// `paid`, `amount` and `currency`.
    Payment,
    Stream,
    Channel,
    Embedding,
    /// The kept column with this index.
    Kept(usize),
}

/// How the rows of an input end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// A row that can be parsed is complete.
    Closed,
    /// A row ends with this cell of delimited text, which looks complete wherever it is cut.
    Cell(Field),
    /// They come from a query, which may have read any file.
    Unknown,
}

#[derive(Clone)]
pub struct Origin {
    /// The number of the file or table, among those of the chat.
    pub input: usize,
    pub ending: Ending,
    /// Whether the chunk is a last row that no line break ends.
    pub is_unterminated: bool,
    /// The parser of its times.
    pub time_parser: TimeParser,
}

//! Where a piece of messages came from, and so which part of one an earlier read may have cut short.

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
}

/// How the rows of an input end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// A row that can be read at all has all of its message.
    Closed,
    /// With a cell of delimited text, which looks whole wherever it is cut.
    Cell(Field),
    /// They come from a query, which may have read any file.
    Unknown,
}

#[derive(Clone)]
pub struct Origin {
    /// The number of the file or table, among those of the chat.
    pub input: usize,
    pub ending: Ending,
    /// Whether the piece is a last row that no line break ends.
    pub is_unended: bool,
    /// What read its times.
    pub time_parser: TimeParser,
}

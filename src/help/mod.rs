//! HELP, and what completion and highlighting need to know of the language.
//!
//! All of it is read from the manual, whose pages are compiled in and whose examples the tests run.
//! So a statement, function or option that is documented has its help and its completion.

pub(crate) mod functions;
pub(crate) mod keywords;
pub(crate) mod lexer;
pub(crate) mod manual;
pub(crate) mod markdown;
pub(crate) mod syntax;
pub(crate) mod topics;

pub use functions::function_names;
pub use lexer::lex;
pub use manual::has_page;
pub use markdown::{Block, blocks};
pub(crate) use topics::look_up;

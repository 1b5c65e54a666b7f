//! HELP, and what an editor needs: completion, and the pieces of a statement to colour.
//!
//! All of it is read from the manual, whose pages are compiled in and whose examples the tests run.
//! So a statement, function or option that is documented has its help and its completion.

mod complete;
mod forms;
mod functions;
mod lexer;
mod manual;
mod markdown;
mod topics;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};

use crate::{Output, Result};
pub use complete::{Completion, is_keyword};
pub use lexer::{Kind, Lexeme, lex};
pub use markdown::{Block, Table, blocks};

/// The key, in the metadata of a schema, that marks the result of HELP.
const PAGE: &str = "tidegraph.help";

/// Whether these are the columns of HELP: `topic`, and `text` in Markdown, to be shown as prose.
pub(crate) fn is_page(schema: &Schema) -> bool {
    schema.metadata().contains_key(PAGE)
}

/// Whether HELP has the page of the manual that is named `name`, without its extension.
pub fn has_page(name: &str) -> bool {
    manual::PAGES.iter().any(|(page, _)| *page == name)
}

/// The name of each function that Tidegraph adds to DataFusion's.
pub fn function_names() -> Vec<&'static str> {
    functions::ours().iter().map(|ours| &*ours.name).collect()
}

pub(crate) fn statement(topic: &str) -> Result<Output> {
    let (topic, text) = topics::look_up(topic)?;
    let fields = ["topic", "text"].map(|name| Field::new(name, DataType::Utf8, false));
    let mark = HashMap::from([(PAGE.to_owned(), "markdown".to_owned())]);
    let schema = Schema::new_with_metadata(fields.to_vec(), mark);
    let columns = [topic, text].map(|text| Arc::new(StringArray::from(vec![text])) as _);
    Ok(RecordBatch::try_new(Arc::new(schema), columns.to_vec())?.into())
}

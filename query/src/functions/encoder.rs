//! The sentence encoder, as `embed()` and as what `chat_graph()` embeds with.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Float32Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use tidegraph_connectors::Embedder;
use tidegraph_core::{Monitor, Options};
use tidegraph_learning::encoder::EncoderOptions;

use super::scalar::Call;
use crate::context::StatementContext;
use crate::{Error, Result};

pub fn embed(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    let texts = call.column("text");
    if texts.data_type().is_nested() {
        let message = format!("embed() takes text, not {}", texts.data_type());
        return Err(Error::invalid(message).about("embed"));
    }
    let texts = cast(texts, &DataType::Utf8View)?;
    let encoder = (call.constants.take::<EncoderOptions>()?).load(&context.monitor)?;
    // NULL takes up room in a column of vectors, so it is embedded as empty text and then masked.
    let words = Vec::from_iter(texts.as_string_view().iter().map(Option::unwrap_or_default));
    let floats = Float32Array::from(encoder.embed(&words, &context.monitor)?);
    Ok(Arc::new(FixedSizeListArray::try_new(
        Arc::new(Field::new_list_field(DataType::Float32, true)),
        encoder.width() as i32,
        Arc::new(floats),
        texts.nulls().cloned(),
    )?))
}

/// Takes the encoder's options. The encoder is loaded only if it is used.
pub fn embedder(options: &mut Options, monitor: &Monitor) -> Result<Arc<dyn Embedder>> {
    Ok(Arc::new(LazyEncoder(options.take()?, monitor.clone())))
}

struct LazyEncoder(EncoderOptions, Monitor);

fn external(error: tidegraph_learning::Error) -> tidegraph_io::Error {
    tidegraph_io::Error::External(Box::new(Error::from(error)))
}

impl Embedder for LazyEncoder {
    fn width(&self) -> tidegraph_io::Result<usize> {
        Ok(self.0.load(&self.1).map_err(external)?.width())
    }

    fn embed(&self, texts: &[&str]) -> tidegraph_io::Result<Vec<f32>> {
        let encoder = self.0.load(&self.1).map_err(external)?;
        encoder.embed(texts, &self.1).map_err(external)
    }
}

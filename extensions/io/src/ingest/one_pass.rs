//! Creates a graph in one pass over large text files, if their first rows show the types of all.
//!
//! The types are still inferred from every row. As soon as a row would change one, or is bad, the
//! attempt is dropped, and the caller infers the types in a pass of their own.

use tidegraph_core::Monitor;
use tidegraph_storage::Append;

use super::ImportOptions;
use super::edges::{ColumnMapping, Converted, EdgeConverter};
use super::input::OpenInput;
use crate::Result;
use crate::bad_rows::BadRowPolicy;
use crate::raw_batch::RawBatch;
use crate::schema_inference::SchemaInference;
use crate::value::property::PropertyConverter;

/// In smaller files, the first rows are much of the whole.
const MIN_BYTES: u64 = 1 << 20;

/// The number of edges, unless nothing was stored. `create` starts a graph with these properties.
pub(super) fn try_load<'a>(
    input: &mut OpenInput,
    settings: &ImportOptions,
    create: impl Fn(&[PropertyConverter]) -> Result<Append<'a>>,
    monitor: &Monitor,
) -> Result<Option<u64>> {
    let decimal = settings.rows.decimal;
    let OpenInput::Files { files, mappings } = &*input else {
        return Ok(None);
    };
    let text_files = files.sources.iter().filter(|file| !file.declares_types());
    if text_files.map(|file| file.bytes()).sum::<u64>() < MIN_BYTES {
        return Ok(None);
    }
    let mut inference = SchemaInference::default();
    for (file, mapping) in files.sources.iter().zip(mappings.iter()) {
        inference.merge(mapping.infer(&file.empty_batch()?, decimal))?;
    }
    let first = || Ok(mappings[0].infer(&files.sources[0].first_batch()?, decimal));
    let mut sample = inference.clone();
    let guess = first().and_then(|first| sample.merge(first));
    let Ok(guess) = guess.and_then(|()| sample.converters(decimal)) else {
        return Ok(None);
    };

    let mut append = create(&guess)?;
    let converter = EdgeConverter::new(None, guess.clone(), &settings.time_parser);
    let convert = move |raw: RawBatch, mapping: &ColumnMapping| {
        Ok((
            mapping.infer(&raw, decimal),
            converter.convert(raw, mapping),
        ))
    };
    let mut bad_rows = BadRowPolicy::new(settings.rows.on_error);
    for batch in input.convert(convert, monitor) {
        let (found, converted) = batch?;
        inference.merge(found)?;
        let Ok(Converted::Edges(edges, rejected)) = converted else {
            return Ok(None);
        };
        let holds = inference.converters(decimal).is_ok_and(|it| it == guess);
        if !holds || rejected.first().is_some() {
            return Ok(None);
        }
        bad_rows.add(edges.ts.len(), rejected)?;
        append.push(&edges)?;
    }
    inference.report_warnings(monitor);
    monitor.check()?;
    bad_rows.finish(monitor)?;
    Ok(Some(append.commit()?))
}

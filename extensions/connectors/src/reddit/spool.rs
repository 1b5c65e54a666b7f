//! Holds batches for a second pass: in memory up to a limit, and beyond it in a temporary file.

use std::fs::File;
use std::io::{BufWriter, Seek};

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use tidegraph_io::{Batches, Error, Result};

#[derive(Default)]
pub(super) struct Spool {
    held: Vec<RecordBatch>,
    /// The batches after those.
    spilled: Option<StreamWriter<BufWriter<File>>>,
}

impl Spool {
    /// `budget` is the number of bytes that may still be held in memory.
    pub fn push(&mut self, batch: RecordBatch, budget: &mut usize) -> Result<()> {
        let writer = match (
            &mut self.spilled,
            budget.checked_sub(batch.get_array_memory_size()),
        ) {
            (Some(writer), _) => writer,
            (None, Some(remaining)) => {
                *budget = remaining;
                self.held.push(batch);
                return Ok(());
            }
            (spilled, None) => {
                let file = tempfile::tempfile().map_err(|cause| failed(cause.into()))?;
                spilled.insert(
                    StreamWriter::try_new_buffered(file, batch.schema_ref()).map_err(failed)?,
                )
            }
        };
        writer.write(&batch).map_err(failed)
    }

    /// The batches, in order.
    pub fn into_batches(self) -> Result<Batches> {
        let reopen = |writer: StreamWriter<BufWriter<File>>| {
            let mut file = writer
                .into_inner()?
                .into_inner()
                .map_err(|it| it.into_error())?;
            file.rewind()?;
            StreamReader::try_new_buffered(file, None)
        };
        let spilled = self.spilled.map(reopen).transpose().map_err(failed)?;
        let spilled = spilled
            .into_iter()
            .flatten()
            .map(|batch| batch.map_err(failed));
        Ok(Box::new(self.held.into_iter().map(Ok).chain(spilled)))
    }
}

fn failed(cause: ArrowError) -> Error {
    let reason = format!(
        "the dump's rows could not be kept here ({cause}); set TMPDIR to a folder with more room"
    );
    Error::in_file(&std::env::temp_dir(), reason)
}

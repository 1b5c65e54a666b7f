//! SET, RESET and SHOW SETTINGS.

use arrow::array::RecordBatch;
use bytesize::ByteSize;
use tidegraph_core::suggestion;

use super::Executor;
use super::show::texts;
use crate::{Error, Output, Result};

const MEMORY_LIMIT: &str = "memory_limit";
/// A smaller limit is most likely a number whose unit was left out, and is refused.
const MIN_MEMORY_LIMIT: ByteSize = ByteSize::kb(100);

impl Executor<'_> {
    pub(super) fn set(&self, name: &str, value: Option<String>) -> Result<Output> {
        if name != MEMORY_LIMIT {
            let hint = suggestion(name, [MEMORY_LIMIT]);
            return Err(
                Error::invalid(format!("there is no setting named {name}{hint}")).about(name),
            );
        }
        let parse = |text: String| match text.trim().parse::<ByteSize>() {
            Ok(size) if size >= MIN_MEMORY_LIMIT => Ok(size.0.try_into().unwrap_or(usize::MAX)),
            _ => Err(Error::invalid(format!(
                "{MEMORY_LIMIT} is a size of at least 100 kB, such as '2GB' or '500MiB', not '{text}'"
            ))),
        };
        let memory = &self.context.session.engine.memory;
        memory.set_limit(value.map(parse).transpose()?);
        Ok(Output::Done(format!(
            "{MEMORY_LIMIT} is {}",
            self.memory_limit()
        )))
    }

    pub(super) fn show_settings(&self) -> Result<RecordBatch> {
        Ok(RecordBatch::try_from_iter([
            ("name", texts([Some(MEMORY_LIMIT)])),
            ("value", texts([Some(self.memory_limit())])),
        ])?)
    }

    fn memory_limit(&self) -> String {
        self.context.session.engine.memory.measure();
        ByteSize(self.context.session.engine.memory.limit() as u64)
            .display()
            .si()
            .to_string()
    }
}

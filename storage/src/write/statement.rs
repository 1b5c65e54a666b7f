//! One statement's write: a transaction of its own, or a step of an open one.

use std::ops::{Deref, DerefMut};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tidegraph_core::Monitor;

use super::transaction::{WriteTransaction, random_stamp};
use crate::state::State;
use crate::{Error, Result};

/// A transaction of several statements.
pub(crate) struct OpenTransaction {
    /// What its statements read; `None` once it has ended.
    pub view: Mutex<Option<State>>,
    /// Locked by the statement that writes. `None` if it is read-only or has ended.
    writer: Mutex<Option<WriteTransaction>>,
}

impl OpenTransaction {
    pub fn read_only(state: State) -> Self {
        let (view, writer) = (Some(state).into(), None.into());
        Self { view, writer }
    }

    pub fn read_write(mut writer: WriteTransaction) -> Self {
        writer.salt = random_stamp() | 1;
        let (view, writer) = (Some(writer.state.clone()).into(), Some(writer).into());
        Self { view, writer }
    }

    pub fn check_writable(&self) -> Result<()> {
        match &*self.view.lock() {
            Some(state) if state.disk.directory.is_writer() => Ok(()),
            Some(_) => Err(Error::ReadOnlyTransaction),
            None => Err(Error::TransactionEnded),
        }
    }

    /// Waits for any other statement of this transaction, unless `monitor` is cancelled first.
    pub fn statement(&self, monitor: &Monitor) -> Result<Statement<'_>> {
        let writer = loop {
            match self.writer.try_lock_for(Monitor::POLL_INTERVAL) {
                Some(writer) => break MutexGuard::try_map(writer, Option::as_mut),
                None => monitor.check()?,
            }
        };
        let mut writer = writer.map_err(|_| Error::TransactionEnded)?;
        writer.lock.touch();
        writer.prepare_to_write()?;
        Ok(Statement::StatementGuard(StatementGuard {
            writer,
            open: self,
        }))
    }

    /// Ends it, and gives its writer if it has one, to commit or to drop.
    pub fn end(&self) -> Result<Option<WriteTransaction>> {
        let mut writer = self.writer.lock();
        self.view.lock().take().ok_or(Error::TransactionEnded)?;
        Ok(writer.take())
    }
}

/// Dropped without [`finish`](Self::finish), a statement has changed nothing.
pub(crate) enum Statement<'a> {
    Autocommit(Box<WriteTransaction>),
    StatementGuard(StatementGuard<'a>),
}

pub(crate) struct StatementGuard<'a> {
    writer: MappedMutexGuard<'a, WriteTransaction>,
    open: &'a OpenTransaction,
}

impl Statement<'_> {
    /// Applies all of the statement's changes to the catalog. This is the only way to change it.
    pub fn finish(self, change: impl FnOnce(&mut State)) -> Result<()> {
        match self {
            Self::Autocommit(mut transaction) => {
                change(&mut transaction.state);
                transaction.commit()
            }
            Self::StatementGuard(mut step) => {
                change(&mut step.writer.state);
                *step.open.view.lock() = Some(step.writer.state.clone());
                Ok(())
            }
        }
    }
}

impl Drop for StatementGuard<'_> {
    fn drop(&mut self) {
        self.writer.discard_unused();
    }
}

impl Deref for Statement<'_> {
    type Target = WriteTransaction;

    fn deref(&self) -> &WriteTransaction {
        match self {
            Self::Autocommit(transaction) => transaction,
            Self::StatementGuard(step) => &step.writer,
        }
    }
}

impl DerefMut for Statement<'_> {
    fn deref_mut(&mut self) -> &mut WriteTransaction {
        match self {
            Self::Autocommit(transaction) => transaction,
            Self::StatementGuard(step) => &mut step.writer,
        }
    }
}

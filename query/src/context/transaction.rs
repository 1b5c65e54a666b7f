//! Transactions of several statements, over stored and temporary objects alike.
//!
//! One that `BEGIN` starts belongs to the thread that ran it. Any other belongs to its handle.

use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::thread::ThreadId;

use parking_lot::{Mutex, RwLock};
use tidegraph_core::Monitor;
use tidegraph_storage::{Error as StorageError, Store};

use super::temporary::{Temporaries, Temporary};
use crate::{Error, Result};

/// What a statement reads and writes: the session's objects, or a transaction's versions of them.
#[derive(Clone)]
pub struct Scope {
    pub store: Store,
    pub temporaries: Arc<RwLock<Temporaries>>,
}

/// It is empty once it has ended. Dropping it rolls it back.
pub struct Transaction(Mutex<Option<TransactionState>>);

struct TransactionState {
    scope: Scope,
    /// The session's temporary objects, and their versions at the start.
    shared: Arc<RwLock<Temporaries>>,
    base: Temporaries,
}

impl Transaction {
    pub fn scope(&self) -> Result<Scope> {
        let scope = self.0.lock().as_ref().map(|open| open.scope.clone());
        Ok(scope.ok_or(StorageError::TransactionEnded)?)
    }

    pub fn is_open(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Ends it, with all of its changes or, after an error, none.
    pub fn commit(&self) -> Result<()> {
        self.end()?.commit()
    }

    pub fn rollback(&self) -> Result<()> {
        self.end().map(drop)
    }

    fn end(&self) -> Result<TransactionState> {
        Ok(self.0.lock().take().ok_or(StorageError::TransactionEnded)?)
    }
}

impl TransactionState {
    fn commit(self) -> Result<()> {
        let own = self.scope.temporaries.read().clone();
        let is_changed =
            |now: &Temporaries, name: &String| match (now.get(name), self.base.get(name)) {
                (Some(now), Some(base)) => !Temporary::is_same(now, base),
                (now, base) => now.is_some() != base.is_some(),
            };
        let names = own.keys().chain(self.base.keys());
        let changed = Vec::from_iter(names.filter(|name| is_changed(&own, name)));
        if changed.is_empty() {
            return Ok(self.scope.store.commit()?);
        }
        let mut shared = self.shared.write();
        if let Some(name) = changed.iter().find(|name| is_changed(&shared, name)) {
            return Err(Error::invalid(format!(
                "the temporary {name} was also changed outside the transaction, which is rolled back; run it again"
            )));
        }
        self.scope.store.commit()?;
        for name in changed {
            match own.get(name) {
                Some(temporary) => shared.insert(name.clone(), temporary.clone()),
                None => shared.remove(name),
            };
        }
        Ok(())
    }
}

impl Drop for TransactionState {
    fn drop(&mut self) {
        // A result that is still being read holds the store too, and must not keep writers waiting.
        // The only error is that it has been committed.
        let _ = self.scope.store.rollback();
    }
}

thread_local! {
    /// The transactions that this thread has begun, so that they end with it.
    static BEGUN: RefCell<Vec<Arc<Transaction>>> = const { RefCell::new(Vec::new()) };
}

/// The open transactions of a session, each with its thread if it belongs to one.
#[derive(Default)]
pub struct Transactions(Mutex<Vec<(Option<ThreadId>, Weak<Transaction>)>>);

impl Transactions {
    /// Starts a transaction in `scope`, once no other is writing.
    pub fn begin(
        &self,
        scope: &Scope,
        read_only: bool,
        thread: Option<ThreadId>,
        monitor: &Monitor,
    ) -> Result<Arc<Transaction>> {
        let store = scope.store.begin(read_only, monitor)?;
        let base = scope.temporaries.read().clone();
        let transaction = Arc::new(Transaction(Mutex::new(Some(TransactionState {
            scope: Scope {
                store,
                temporaries: Arc::new(base.clone().into()),
            },
            shared: scope.temporaries.clone(),
            base,
        }))));
        let mut known = self.0.lock();
        known.retain(|(_, known)| known.strong_count() > 0);
        known.push((thread, Arc::downgrade(&transaction)));
        Ok(transaction)
    }

    /// Starts a transaction that the later statements of this thread are part of.
    pub fn begin_on_thread(&self, scope: &Scope, read_only: bool, monitor: &Monitor) -> Result<()> {
        let thread = std::thread::current().id();
        let transaction = self.begin(scope, read_only, Some(thread), monitor)?;
        BEGUN.with_borrow_mut(|begun| {
            begun.retain(|earlier| earlier.is_open());
            begun.push(transaction);
        });
        Ok(())
    }

    /// The open transactions whose thread, or lack of one, passes `test`.
    pub fn open(&self, test: impl Fn(Option<ThreadId>) -> bool) -> Vec<Arc<Transaction>> {
        let known = self.0.lock();
        let matching = known.iter().filter(|(thread, _)| test(*thread));
        let mut open = Vec::from_iter(matching.filter_map(|(_, known)| known.upgrade()));
        drop(known);
        open.retain(|transaction| transaction.is_open());
        open
    }

    pub fn of_this_thread(&self) -> Option<Arc<Transaction>> {
        self.open(|thread| thread == Some(std::thread::current().id()))
            .pop()
    }
}

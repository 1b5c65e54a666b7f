//! The handle of a transaction.

use std::ops::Deref;

use tidegraph_query::Result;

use super::Database;

/// A transaction, which has all the methods of a [`Database`]. Only they see its writes before the
/// [`commit`](Self::commit), and other writers wait until then. Dropping it rolls it back.
#[must_use = "its writes are stored only by commit"]
pub struct Transaction(pub(super) Database);

impl Transaction {
    /// Makes its writes durable and visible. If that fails, they are rolled back.
    pub fn commit(self) -> Result<()> {
        self.execute("COMMIT").map(drop)
    }

    /// Discards its writes.
    pub fn rollback(self) -> Result<()> {
        self.execute("ROLLBACK").map(drop)
    }
}

impl Deref for Transaction {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.0
    }
}

/// The statements `COMMIT` and `ROLLBACK` end the transaction of such a database.
impl From<Transaction> for Database {
    fn from(transaction: Transaction) -> Self {
        transaction.0
    }
}

//! The catalog of one commit, as callers see it.

use std::sync::Arc;

use crate::catalog::{Entry, ObjectKind};
use crate::state::State;
use crate::{RelationSchema, Result, StoredModel, StoredView};

/// The whole database at one commit, or at one point of a transaction.
#[derive(Clone)]
pub struct Commit(pub(crate) State);

impl Commit {
    /// The names of all things of one kind, in order.
    pub fn names(&self, kind: ObjectKind) -> Vec<String> {
        self.0.catalog.names(&[kind])
    }

    /// What is stored as `name`, if anything is.
    pub fn kind(&self, name: &str) -> Option<ObjectKind> {
        self.0.catalog.entries.get(name).map(Entry::kind)
    }

    /// The columns and settings of a graph or a table, without opening its indexes.
    pub fn schema(&self, name: &str) -> Result<&RelationSchema> {
        Ok(&self.0.catalog.relation(name, ObjectKind::RELATIONS)?.schema)
    }

    /// The view `name`, if there is one.
    pub fn view(&self, name: &str) -> Option<Arc<StoredView>> {
        match self.0.catalog.entries.get(name)? {
            Entry::View(view) => Some(view.clone()),
            _ => None,
        }
    }

    /// A model, without its weights.
    pub fn model(&self, name: &str) -> Result<Arc<StoredModel>> {
        match self.0.catalog.get(name, &[ObjectKind::Model])? {
            Entry::Model(model) => Ok(model.clone()),
            _ => unreachable!("the kind has been checked"),
        }
    }

    /// The views and models that read `name`, directly or through others, nearest first.
    pub fn dependents(&self, name: &str) -> Vec<(ObjectKind, String)> {
        let (mut found, mut visited) = (Vec::<(ObjectKind, String)>::new(), 0);
        let mut read = Some(name.to_owned());
        while let Some(current) = read {
            for (other, entry) in &self.0.catalog.entries {
                let is_new = || other != name && found.iter().all(|(_, known)| known != other);
                if entry.reads(&current) && is_new() {
                    found.push((entry.kind(), other.clone()));
                }
            }
            read = found.get(visited).map(|(_, next)| next.clone());
            visited += 1;
        }
        found
    }
}

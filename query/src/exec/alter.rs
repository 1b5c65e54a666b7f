//! ALTER and DROP, and the notices about what depends on their object.

use tidegraph_storage::{Alteration, ObjectKind};

use super::Executor;
use crate::{Error, ErrorKind, Output, Result};

impl Executor<'_> {
    pub(super) fn alter(
        &self,
        kind: ObjectKind,
        name: &str,
        alteration: Alteration,
    ) -> Result<Output> {
        if let Some(temporary) = self.context.temporary(name) {
            let message = format!(
                "{name} is a {}, which cannot be altered; create it again from a query",
                temporary.kind()
            );
            return Err(Error::invalid(message).about(name));
        }
        let store = self.context.store();
        let mut dependents = store.latest()?.dependents(name);
        let (done, consequence) = match &alteration {
            Alteration::AddColumn(column) => {
                dependents.clear();
                (format!("added the column {} to {name}", column.name), "")
            }
            Alteration::DropColumn(column) => (
                format!("dropped the column {column} from {name}"),
                "will fail if that column is needed",
            ),
            Alteration::RenameColumn(from, to) => (
                format!("renamed the column {from} of {name} to {to}"),
                "will fail if the old name is needed",
            ),
            Alteration::Rename(to) => {
                self.check_no_temporary(to)?;
                let commit = store.latest()?;
                let names_it = |view: &str| {
                    commit
                        .view(view)
                        .is_some_and(|it| it.reads.iter().any(|it| it == name))
                };
                dependents.retain(|(_, dependent)| names_it(dependent));
                (
                    format!("renamed {name} to {to}"),
                    "must be created again with the new name",
                )
            }
        };
        store.alter(kind, name, alteration, &self.context.monitor)?;
        self.report_dependents(name, &dependents, consequence);
        Ok(Output::Done(done))
    }

    pub(super) fn drop(&self, kind: ObjectKind, name: &str, if_exists: bool) -> Result<Output> {
        let may_be_temporary = matches!(kind, ObjectKind::Table | ObjectKind::View);
        if !(may_be_temporary && self.drop_temporary(name).is_ok()) {
            match self.drop_stored(kind, name) {
                Err(error) if if_exists && error.kind() == ErrorKind::NotFound => {
                    return Ok(Output::Done(format!("there was no {name} to drop")));
                }
                outcome => outcome?,
            }
        }
        Ok(Output::Done(format!("dropped {name}")))
    }

    fn drop_stored(&self, kind: ObjectKind, name: &str) -> Result<()> {
        // A reader may look for a temporary table, so a missing name comes before a refusal to write.
        match self.context.store().latest()?.kind(name) {
            None => return Err(self.context.not_found(name, &[kind])),
            Some(other) if other != kind => {
                let keyword = other.name().to_uppercase();
                let message = format!(
                    "there is no {kind} named {name}; {name} is a {other}, so use DROP {keyword}"
                );
                return Err(Error::new(ErrorKind::NotFound, message).about(name));
            }
            Some(_) => {}
        }
        let dependents = (self.context.store()).remove(kind, name, &self.context.monitor)?;
        self.report_dependents(name, &dependents, "cannot be used until it exists again");
        Ok(())
    }

    fn report_dependents(
        &self,
        name: &str,
        dependents: &[(ObjectKind, String)],
        consequence: &str,
    ) {
        let listed = dependents
            .iter()
            .map(|(kind, name)| format!("the {kind} {name}"));
        let notice = match &Vec::from_iter(listed)[..] {
            [] => return,
            [only] => format!("{only} depends on {name}, and {consequence}"),
            [others @ .., last] => {
                format!(
                    "{} and {last} depend on {name}, and {consequence}",
                    others.join(", ")
                )
            }
        };
        self.context.monitor.notice(notice);
    }
}

//! Changes the name or the columns of a graph or a table, mostly in the catalog alone.

use std::sync::Arc;

use tidegraph_core::{Monitor, Timestamp, suggestion};

use super::{RelationWriter, Statement};
use crate::catalog::{Entry, ObjectKind};
use crate::segment::SegmentReader;
use crate::version::Change;
use crate::{Error, Property, RelationSchema, Result};

/// What `ALTER` can do.
#[derive(Debug, Clone)]
pub enum Alteration {
    /// Adds a last column, which is NULL in the existing rows.
    AddColumn(Property),
    /// Removes the column of this name.
    DropColumn(String),
    /// Gives the column of the first name the second.
    RenameColumn(String, String),
    /// Gives the graph or table this name. Its models follow it.
    Rename(String),
}

pub(crate) fn alter(
    statement: Statement,
    name: &str,
    kind: ObjectKind,
    alteration: Alteration,
    monitor: &Monitor,
) -> Result<()> {
    let mut schema = statement
        .state
        .catalog
        .relation(name, &[kind])?
        .schema
        .clone();
    // For each new column, its old index.
    let mut sources = Vec::from_iter((0..schema.properties().len()).map(Some));
    match alteration {
        Alteration::Rename(to) => return rename(statement, name, &to),
        Alteration::AddColumn(column) => {
            schema.properties_mut().push(column);
            sources.push(None);
        }
        Alteration::DropColumn(column) => {
            let index = find(&schema, name, &column)?;
            schema.properties_mut().remove(index);
            sources.remove(index);
        }
        Alteration::RenameColumn(from, to) => {
            let index = find(&schema, name, &from)?;
            schema.properties_mut()[index].name = to;
        }
    }
    schema.validate()?;
    let mut writer = RelationWriter::edit(statement, name, &[kind], monitor)?;
    let old = std::mem::replace(&mut writer.meta.schema, schema);
    let has_other_keys = match (&old, &writer.meta.schema) {
        (RelationSchema::Table(old), RelationSchema::Table(new)) => {
            sources[0] != Some(0)
                || new.time_column().map(|it| sources[it]) != old.time_column().map(Some)
        }
        _ => false,
    };
    for mut segment in std::mem::take(writer.segments()?) {
        remap(&mut segment, &sources, old.properties().len());
        match has_other_keys {
            true => writer.add(writer.read_rows(&segment)?)?,
            false => writer.segments()?.push(segment),
        }
    }
    writer.record(Change::update(Timestamp::MIN));
    writer.commit()
}

/// Makes a segment with `old_len` columns show the columns `sources`.
fn remap(segment: &mut SegmentReader, sources: &[Option<usize>], old_len: usize) {
    if sources.iter().copied().eq((0..old_len).map(Some)) {
        return;
    }
    let meta = &mut segment.meta;
    meta.columns = Some(
        sources
            .iter()
            .map(|old| meta.stored_column((*old)?))
            .collect(),
    );
    let patches = meta.patches.drain(..).zip(segment.patches.drain(..));
    (meta.patches, segment.patches) = Vec::from_iter(patches.filter_map(|(mut meta, patch)| {
        meta.column = sources.iter().position(|old| *old == Some(meta.column))?;
        Some((meta, patch))
    }))
    .into_iter()
    .unzip();
}

fn find(schema: &RelationSchema, relation: &str, column: &str) -> Result<usize> {
    let names = || schema.properties().iter().map(|it| &it.name);
    names().position(|name| name == column).ok_or_else(|| {
        Error::Invalid(match schema.is_key_column(column) {
            true => {
                format!("a graph always has the columns src, dst and ts, so {column} must stay")
            }
            false => format!(
                "{relation} has no column {column}{}",
                suggestion(column, names())
            ),
        })
    })
}

fn rename(statement: Statement, from: &str, to: &str) -> Result<()> {
    statement.state.catalog.check_name_available(to, None)?;
    let before = statement.state.clone();
    statement.finish(|state| {
        state.set(from, None);
        state.set(to, Some(before.catalog.entries[from].clone()));
        Arc::make_mut(&mut state.loaded).insert(to.to_owned(), before.loaded[from].clone());
        for (name, entry) in before
            .catalog
            .entries
            .iter()
            .filter(|(_, it)| it.reads(from))
        {
            if let Entry::Model(model) = entry {
                let mut model = crate::StoredModel::clone(model);
                let sources = model.tables.iter_mut().chain([&mut model.graph]);
                (sources.filter(|source| *source == from))
                    .for_each(|source| *source = to.to_owned());
                state.set(name, Some(Entry::Model(Arc::new(model))));
            }
        }
    })
}

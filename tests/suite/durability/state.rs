//! All that a database holds, to compare with what it should hold.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use tidegraph::{Database, Result};

use crate::sandbox::cells;

/// The answer to each query.
#[derive(Clone, PartialEq)]
pub struct State(BTreeMap<String, RecordBatch>);

impl State {
    /// Every row of every graph, table and view, what the indexes say, and every model's weights.
    pub fn of(database: &Database) -> Result<Self> {
        let names = |what| {
            Ok(cells(&database.execute(what)?)
                .into_iter()
                .map(|mut row| row.remove(0)))
        };
        let names: [Result<_>; 3] = ["SHOW GRAPHS", "SHOW TABLES", "SHOW MODELS"].map(names);
        let [graphs, relations, models] = names;
        let mut queries = vec!["SHOW GRAPHS".to_owned(), "SHOW SCHEMA".to_owned()];
        for relation in relations? {
            queries.push(format!("SELECT * FROM {relation}"));
            queries.push(format!("SELECT * FROM {relation} WHERE src = 'user177'"));
        }
        for graph in graphs? {
            queries.push(format!("SELECT * FROM nodes('{graph}') ORDER BY node"));
        }
        for model in models? {
            queries.push(format!(
                "SELECT score('{model}', src, dst, ts) FROM small LIMIT 30"
            ));
        }
        let answer = |query: String| {
            let batches = database.execute(&query)?;
            let whole = concat_batches(&batches[0].schema(), &batches).unwrap();
            Ok((query, whole))
        };
        queries
            .into_iter()
            .map(answer)
            .collect::<Result<_>>()
            .map(Self)
    }
}

impl std::fmt::Debug for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sizes = self.0.iter().map(|(query, rows)| (query, rows.num_rows()));
        f.debug_map().entries(sizes).finish()
    }
}

/// The files beneath `folder`, in order.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    let beneath = |path: PathBuf| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        }
    };
    paths.into_iter().flat_map(beneath).collect()
}

pub fn bytes_in(folder: &Path) -> u64 {
    let size = |path: &PathBuf| path.metadata().map_or(0, |file| file.len());
    files(folder).iter().map(size).sum()
}

/// Makes `to` a copy of the folder `from`, which need not exist.
pub fn copy(from: &Path, to: &Path) {
    let _ = std::fs::remove_dir_all(to);
    for file in files(from) {
        let target = to.join(file.strip_prefix(from).unwrap());
        std::fs::create_dir_all(target.parent().unwrap()).unwrap();
        std::fs::copy(file, target).unwrap();
    }
}

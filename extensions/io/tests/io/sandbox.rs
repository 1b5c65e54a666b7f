//! A folder with a database, in which tests write files and read graphs back as lines of text.

#![allow(dead_code, reason = "the tests of the connectors share this file")]

use std::cell::Cell;
use std::io::Write;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::concat_batches;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use tempfile::TempDir;
use tidegraph_core::{Event, Monitor, Options, TimeRange};
use tidegraph_io::{
    Batches, FileTable, Input, Result, RowReplacement, append, append_replacing, create_graph,
    export,
};
use tidegraph_storage::{Access, NodeId, Snapshot, Store};

pub type GivenOptions<'a> = &'a [(&'a str, &'a str)];

pub struct Sandbox {
    pub store: Store,
    pub monitor: Monitor,
    notices: Arc<Mutex<Vec<String>>>,
    graphs: Cell<usize>,
    folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let (folder, notices) = (TempDir::new().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let heard = notices.clone();
        Self {
            store: Store::open(folder.path().join("db"), Access::ReadWrite).unwrap(),
            monitor: Monitor::new(move |event| {
                if let Event::Notice(notice) = event {
                    heard.lock().unwrap().push(notice.to_owned());
                }
            }),
            notices,
            graphs: Cell::new(0),
            folder,
        }
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    /// Writes a file, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// Exports `rows` in batches of `size`, and returns the file's path.
    pub fn export(
        &self,
        name: &str,
        rows: &RecordBatch,
        size: usize,
        given: GivenOptions,
    ) -> Result<String> {
        let (path, batches) = (self.path(name), slices(rows, size));
        let written = export(&path, rows.schema(), batches, options(given), &self.monitor)?;
        assert_eq!(written, rows.num_rows() as u64);
        Ok(path)
    }

    /// The notices since the last call.
    pub fn notices(&self) -> String {
        std::mem::take(&mut *self.notices.lock().unwrap()).join("\n")
    }

    /// Creates a new graph.
    pub fn create(&self, input: Input, given: GivenOptions) -> Result<Snapshot> {
        self.graphs.update(|count| count + 1);
        let edges = create_graph(
            &self.store,
            &self.latest(),
            input,
            options(given),
            &self.monitor,
        );
        assert_eq!(edges.is_ok(), self.store.snapshot(&self.latest()).is_ok());
        let (edges, graph) = (edges?, self.store.snapshot(&self.latest())?);
        assert_eq!(edges, graph.len());
        Ok(graph)
    }

    /// Adds to the graph that was created last.
    pub fn append(&self, input: Input, given: GivenOptions) -> Result<Snapshot> {
        let before = self.store.snapshot(&self.latest())?.len();
        let added = append(
            &self.store,
            &self.latest(),
            input,
            options(given),
            &self.monitor,
        );
        let graph = self.store.snapshot(&self.latest())?;
        assert_eq!(graph.len(), before + added.as_ref().unwrap_or(&0));
        added.map(|_| graph)
    }

    /// Adds rows that continue the chat graph that was created last.
    pub fn amend(&self, input: Input, replacement: RowReplacement) -> Result<Snapshot> {
        let (name, options) = (self.latest(), Options::default());
        append_replacing(
            &self.store,
            &name,
            input,
            options,
            &[replacement],
            &self.monitor,
        )?;
        Ok(self.store.snapshot(&name)?)
    }

    /// Deletes rows, by their arrival numbers, from the graph that was created last.
    pub fn delete(&self, arrivals: &[u64]) -> Snapshot {
        let mut deletion = self
            .store
            .delete(&self.latest(), &Default::default())
            .unwrap();
        deletion.remove(arrivals).unwrap();
        deletion.commit().unwrap();
        self.store.snapshot(&self.latest()).unwrap()
    }

    pub fn import(
        &self,
        name: &str,
        content: impl AsRef<[u8]>,
        given: GivenOptions,
    ) -> Result<Snapshot> {
        self.create(Input::Files(self.write(name, content)), given)
    }

    /// The rows of the graph made from a file.
    #[track_caller]
    pub fn rows(&self, name: &str, content: impl AsRef<[u8]>, given: GivenOptions) -> Vec<String> {
        let shown = String::from_utf8_lossy(content.as_ref()).into_owned();
        match self.import(name, content, given) {
            Ok(graph) => rows(&graph),
            Err(error) => panic!("{error}\n{shown:.500}"),
        }
    }

    /// The result of `SELECT * FROM 'path'`.
    pub fn table(&self, path: &str, given: GivenOptions) -> Result<RecordBatch> {
        let table = FileTable::open(path, options(given), &Default::default())?;
        let batches: Vec<_> = table.batches(&self.monitor).collect::<Result<_>>()?;
        Ok(concat_batches(&table.schema(), &batches)?)
    }

    fn latest(&self) -> String {
        format!("g{}", self.graphs.get())
    }
}

pub fn options(given: GivenOptions) -> Options {
    Options::new(given.iter().copied()).unwrap()
}

pub fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// `batch` in slices of `rows`.
pub fn slices(batch: &RecordBatch, rows: usize) -> Batches {
    let batch = batch.clone();
    let starts = (0..batch.num_rows()).step_by(rows);
    Box::new(starts.map(move |start| Ok(batch.slice(start, rows.min(batch.num_rows() - start)))))
}

pub fn input(batch: &RecordBatch) -> Input {
    Input::Rows {
        schema: batch.schema(),
        batches: slices(batch, 2),
    }
}

/// A graph as one table, in time order.
pub fn edges(graph: &Snapshot) -> RecordBatch {
    let schema = graph.schema().arrow_schema();
    let names = |nodes: UInt32Array| {
        graph.names(&Vec::from_iter(nodes.values().iter().copied().map(NodeId)))
    };
    let batches = graph.scan(TimeRange::ALL).into_iter().map(|part| {
        let mut columns = vec![names(part.src()), names(part.dst()), Arc::new(part.ts())];
        let properties = 0..graph.schema().properties.len();
        columns.extend(properties.map(|number| part.property(number).unwrap()));
        RecordBatch::try_new(schema.clone(), columns).unwrap()
    });
    concat_batches(&schema, &Vec::from_iter(batches)).unwrap()
}

/// Each row with its values between bars. Times are seconds since 1970.
pub fn lines(batch: &RecordBatch) -> Vec<String> {
    let format = FormatOptions::new()
        .with_null("NULL")
        .with_timestamp_format(Some("%s%.f"));
    let columns = batch.columns().iter();
    let columns =
        Vec::from_iter(columns.map(|column| ArrayFormatter::try_new(column, &format).unwrap()));
    let line =
        |row| Vec::from_iter(columns.iter().map(|column| column.value(row).to_string())).join("|");
    (0..batch.num_rows()).map(line).collect()
}

pub fn rows(graph: &Snapshot) -> Vec<String> {
    lines(&edges(graph))
}

/// The properties, as in `weight DOUBLE, note TEXT`.
pub fn types(graph: &Snapshot) -> String {
    let properties = graph.schema().properties.iter();
    Vec::from_iter(properties.map(|property| format!("{} {}", property.name, property.kind)))
        .join(", ")
}

/// Asserts that `result` is an error whose message has all of `parts`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    match result {
        Ok(_) => panic!("expected an error about {parts:?}"),
        Err(error) => assert_says(&error.to_string(), parts),
    }
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// As `zstd --long=31` compresses a pipe: the frame asks for a window of 2 GiB.
pub fn zstd_long(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(31).unwrap();
    encoder.write_all(content.as_ref()).unwrap();
    let frame = encoder.finish().unwrap();
    assert!(
        zstd::decode_all(frame.as_slice()).is_err(),
        "a usual decoder refuses the window"
    );
    frame
}

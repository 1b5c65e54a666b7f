//! Pretrained weights, read from a safetensors file a tensor or a row at a time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use parking_lot::Mutex;
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use tch::{Device, Kind, Tensor};
use tidegraph_learning::{Error, Result};

use crate::nn::matmul;

/// A tensor that never changes, which threads share.
pub struct SharedTensor(Mutex<Tensor>);

impl SharedTensor {
    pub fn new(tensor: &Tensor, kind: Kind, device: Device) -> Self {
        Self(Mutex::new(tensor.to_device_(device, kind, false, false)))
    }

    pub fn get(&self) -> Tensor {
        self.0.lock().shallow_clone()
    }
}

/// The weight and the bias of a linear layer or a layer norm.
pub struct Affine([SharedTensor; 2]);

impl Affine {
    pub fn new(weight_and_bias: [Tensor; 2], kind: Kind, device: Device) -> Self {
        Self(weight_and_bias.map(|tensor| SharedTensor::new(&tensor, kind, device)))
    }

    /// The result is of the weights' kind.
    pub fn linear(&self, x: &Tensor) -> Tensor {
        let [weight, bias] = self.0.each_ref().map(SharedTensor::get);
        matmul(&x.to_kind(weight.kind()), &weight, Some(&bias))
    }

    pub fn layer_norm(&self, x: &Tensor, epsilon: f64) -> Tensor {
        let [weight, bias] = self.0.each_ref().map(SharedTensor::get);
        x.layer_norm(weight.size(), Some(weight), Some(bias), epsilon, false)
    }
}

pub struct WeightFile {
    path: PathBuf,
    file: Mutex<File>,
    header: Metadata,
    /// Where the values start.
    start: usize,
}

/// Where a tensor lies in its file.
#[derive(Clone, Copy)]
pub struct TensorLocation {
    start: usize,
    kind: Kind,
    pub rows: usize,
    row_bytes: usize,
}

impl WeightFile {
    pub fn open(path: PathBuf) -> Result<Self> {
        let read = || {
            let (mut file, mut length) = (File::open(&path)?, [0; 8]);
            file.read_exact(&mut length)?;
            let length = u64::from_le_bytes(length);
            let header: Metadata =
                serde_json::from_reader(io::BufReader::new((&file).take(length)))?;
            let start = length.saturating_add(8);
            match file.metadata()?.len().checked_sub(start) == Some(header.data_len() as u64) {
                true => Ok((file, header, start as usize)),
                false => Err(io::Error::other("it is not whole")),
            }
        };
        match read() {
            Ok((file, header, start)) => Ok(Self {
                path,
                file: Mutex::new(file),
                header,
                start,
            }),
            Err(error) => Err(unreadable(&path, error)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    /// Finds the tensor `name`, whose rows must have the shape `row`.
    pub fn find(&self, name: &str, row: &[usize]) -> Result<TensorLocation> {
        let refuse = |why: &str| unreadable(&self.path, format!("{name} {why}"));
        let info = self.header.info(name).ok_or_else(|| refuse("is missing"))?;
        let kind = match info.dtype {
            Dtype::F32 => Kind::Float,
            Dtype::F16 => Kind::Half,
            Dtype::BF16 => Kind::BFloat16,
            _ => return Err(refuse("is not F32, F16 or BF16")),
        };
        match info.shape.split_first() {
            Some((&rows, rest)) if rest == row => Ok(TensorLocation {
                start: self.start + info.data_offsets.0,
                kind,
                rows,
                row_bytes: row.iter().product::<usize>() * kind.elt_size_in_bytes(),
            }),
            _ => Err(refuse("has not the shape that config.json gives")),
        }
    }

    /// All of the tensor `name`, whose rows must have the shape `row`.
    pub fn tensor(&self, name: &str, row: &[usize]) -> Result<Tensor> {
        let stored = self.find(name, row)?;
        let mut bytes = vec![0; stored.rows * stored.row_bytes];
        self.read(stored.start, &mut bytes)?;
        let shape = Vec::from_iter(
            [&stored.rows]
                .into_iter()
                .chain(row)
                .map(|size| *size as i64),
        );
        Ok(Tensor::from_data_size(&bytes, &shape, stored.kind))
    }

    /// Some rows of a matrix.
    pub fn rows(&self, matrix: TensorLocation, rows: &[u32]) -> Result<Tensor> {
        let mut bytes = vec![0; rows.len() * matrix.row_bytes];
        for (&row, into) in rows.iter().zip(bytes.chunks_mut(matrix.row_bytes)) {
            if row as usize >= matrix.rows {
                return Err(unreadable(
                    &self.path,
                    format!("it has no vector for token {row}"),
                ));
            }
            self.read(matrix.start + row as usize * matrix.row_bytes, into)?;
        }
        let width = matrix.row_bytes / matrix.kind.elt_size_in_bytes();
        let shape = [rows.len() as i64, width as i64];
        Ok(Tensor::from_data_size(&bytes, &shape, matrix.kind))
    }

    fn read(&self, start: usize, into: &mut [u8]) -> Result<()> {
        let mut file = self.file.lock();
        let outcome = file.seek(SeekFrom::Start(start as u64));
        (outcome.and_then(|_| file.read_exact(into))).map_err(|error| unreadable(&self.path, error))
    }
}

fn unreadable(path: &std::path::Path, why: impl std::fmt::Display) -> Error {
    Error::option(
        "encoder",
        format!("the weights in {} cannot be read: {why}", path.display()),
    )
}

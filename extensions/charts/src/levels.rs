//! Numbers the distinct values of a column.

use std::collections::HashMap;

use crate::{Result, bad_option};

/// Distinct labels, in order of first appearance.
pub struct Levels {
    option: &'static str,
    limit: usize,
    pub labels: Vec<String>,
    indexes: HashMap<String, usize>,
}

impl Levels {
    pub fn new(option: &'static str, limit: usize) -> Self {
        Self {
            option,
            limit,
            labels: Vec::new(),
            indexes: HashMap::new(),
        }
    }

    pub fn index(&mut self, label: &str) -> Result<usize> {
        if let Some(index) = self.indexes.get(label) {
            return Ok(*index);
        }
        let Self { option, limit, .. } = *self;
        if self.labels.len() == limit {
            return Err(bad_option(
                option,
                format!("a chart shows at most {limit} of its values; choose some with WHERE"),
            ));
        }
        self.indexes.insert(label.to_owned(), self.labels.len());
        self.labels.push(label.to_owned());
        Ok(self.labels.len() - 1)
    }
}

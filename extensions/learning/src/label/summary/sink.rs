//! Where a sample's inputs go. The same code gives their values and, once, their names.

use std::fmt::Arguments;

use crate::inputs::{Categories, Column, ColumnKind};

/// One input of a summary.
#[derive(Debug, Clone)]
pub struct Input {
    /// Its name, in words. Stored models refer to it: add inputs freely, but never change one.
    pub name: String,
    /// The values that its codes stand for, if it is a category.
    pub categories: Option<Categories>,
    /// The width of the vector that it is part of, or else 1.
    pub vector_width: usize,
}

pub trait Sink {
    /// Sets the start of the names that follow.
    fn subject(&mut self, _subject: Arguments) {}

    /// A number. NaN stands for a missing one.
    fn put(&mut self, value: f32, name: Arguments);

    /// One value of `column`, or a missing one.
    fn put_value(&mut self, column: &Column, value: Option<&[f32]>, name: Arguments);
}

impl Sink for Vec<f32> {
    #[inline(always)]
    fn put(&mut self, value: f32, _: Arguments) {
        self.push(value);
    }

    #[inline(always)]
    fn put_value(&mut self, column: &Column, value: Option<&[f32]>, _: Arguments) {
        match value {
            Some(value) => self.extend_from_slice(value),
            None => self.resize(self.len() + column.width(), f32::NAN),
        }
    }
}

#[derive(Default)]
pub struct Names {
    subject: String,
    pub inputs: Vec<Input>,
}

impl Sink for Names {
    fn subject(&mut self, subject: Arguments) {
        self.subject = subject.to_string();
    }

    fn put(&mut self, _: f32, name: Arguments) {
        self.inputs.push(Input {
            name: format!("{}{name}", self.subject),
            categories: None,
            vector_width: 1,
        });
    }

    fn put_value(&mut self, column: &Column, _: Option<&[f32]>, name: Arguments) {
        for index in 1..=column.width() {
            let name = format!("{}{name}", self.subject);
            let (name, categories) = match &column.kind {
                ColumnKind::Number => (name, None),
                ColumnKind::Category(categories) => (name, Some(categories.clone())),
                ColumnKind::Vector(_) => (format!("{name}[{index}]"), None),
            };
            self.inputs.push(Input {
                name,
                categories,
                vector_width: column.width(),
            });
        }
    }
}

//! Values for the placeholders of a script.
//!
//! After tokenizing, each placeholder is replaced by the tokens of a literal. So a parameter can
//! stand wherever a literal can, and its value is never parsed as SQL.

mod literal;
mod value;

use std::collections::HashMap;

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tidegraph_core::{Options, suggestion};

use crate::{Error, Result};
use literal::PlaceholderContext;
pub use value::Value;

/// The values of a script's placeholders. [`params!`](crate::params) writes them.
#[derive(Debug, Clone, PartialEq)]
pub enum Params {
    /// For `?` in order, or for `$1`, `$2` and so on.
    Positional(Vec<Value>),
    /// For `$name`. Names ignore case.
    Named(Vec<(String, Value)>),
}

/// Values for placeholders: `params!["alice", 10]`, or `params! { "node" => "alice" }`.
#[macro_export]
macro_rules! params {
    ($($name:expr => $value:expr),+ $(,)?) => {
        $crate::Params::Named(vec![$(($name.to_string(), $crate::Value::from($value))),+])
    };
    ($($value:expr),* $(,)?) => {
        $crate::Params::Positional(vec![$($crate::Value::from($value)),*])
    };
}

/// Options as in `WITH (...)`: `options! { negatives = "dins", seed = 7 }`.
#[macro_export]
macro_rules! options {
    ($($name:ident = $value:expr),* $(,)?) => {
        $crate::named_options([$((stringify!($name), $crate::Value::from($value))),*])
    };
}

/// Options from names and values. NULL leaves one at its default, and of two with one name the
/// first counts.
pub fn named_options<'a>(values: impl IntoIterator<Item = (&'a str, Value)>) -> Options {
    let mut options = Options::default();
    for (name, value) in values {
        if let Some(text) = value.option_text() {
            options.set_default(&name.to_lowercase(), text);
        }
    }
    options
}

impl Default for Params {
    fn default() -> Self {
        Self::Positional(Vec::new())
    }
}

impl Params {
    /// Whether there is no value.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Positional(values) => values.is_empty(),
            Self::Named(values) => values.is_empty(),
        }
    }

    /// `tokens`, with each placeholder replaced by its value.
    pub(crate) fn bind(&self, tokens: &[TokenWithSpan]) -> Result<Vec<TokenWithSpan>> {
        let mut binder = ParamBinder::new(self)?;
        let mut bound = Vec::with_capacity(tokens.len());
        for (index, token) in tokens.iter().enumerate() {
            let Token::Placeholder(written) = &token.token else {
                bound.push(token.clone());
                continue;
            };
            let context = PlaceholderContext::of(tokens, index);
            let literal = (binder.take(written))
                .and_then(|value| literal::tokens(value, context))
                .map_err(|error| error.at(token.span.start))?;
            let spanned = |literal| TokenWithSpan::new(literal, token.span);
            bound.extend(literal.into_iter().map(spanned));
        }
        binder.finish()?;
        Ok(bound)
    }
}

/// Gives each placeholder its value, and records which values were used.
struct ParamBinder<'a> {
    /// Each with whether it was used.
    positional: Vec<(&'a Value, bool)>,
    named: HashMap<String, &'a Value>,
    question_marks: usize,
    has_numbers: bool,
}

impl<'a> ParamBinder<'a> {
    fn new(params: &'a Params) -> Result<Self> {
        let (mut positional, mut named) = (Vec::new(), HashMap::new());
        match params {
            Params::Positional(values) => {
                positional.extend(values.iter().map(|value| (value, false)))
            }
            Params::Named(values) => {
                for (name, value) in values {
                    if named.insert(name.to_lowercase(), value).is_some() {
                        return Err(Error::invalid(format!("${name} is given twice")));
                    }
                }
            }
        }
        Ok(Self {
            positional,
            named,
            question_marks: 0,
            has_numbers: false,
        })
    }

    fn take(&mut self, placeholder: &str) -> Result<&'a Value> {
        let name = &placeholder[1..];
        let number = if placeholder == "?" {
            self.question_marks += 1;
            self.question_marks
        } else if let Ok(number) = name.parse() {
            self.has_numbers = true;
            number
        } else {
            return self.by_name(name);
        };
        if self.question_marks > 0 && self.has_numbers {
            return Err(Error::invalid(
                "write every parameter as ?, or number them all",
            ));
        }
        let given = self.positional.len();
        let Some((value, is_used)) = self.positional.get_mut(number.wrapping_sub(1)) else {
            return Err(Error::invalid(match (given, self.named.is_empty()) {
                (_, false) => "the values have names, so write $name here".into(),
                (0, _) => format!("no value was given for the parameter {placeholder}"),
                _ => format!("parameter {number} has no value; there are values for 1 to {given}"),
            }));
        };
        *is_used = true;
        Ok(value)
    }

    fn by_name(&self, name: &str) -> Result<&'a Value> {
        self.named
            .get(&name.to_lowercase())
            .copied()
            .ok_or_else(|| {
                let hint = match self.positional.is_empty() {
                    true => suggestion(name, self.named.keys()),
                    false => "; the values have no names, so write ? here".into(),
                };
                Error::invalid(format!(
                    "no value was given for the parameter ${name}{hint}"
                ))
            })
    }

    /// An unused named value is harmless. An unused positional one is an error, as the others may
    /// be misaligned.
    fn finish(self) -> Result<()> {
        match self.positional.iter().position(|(_, is_used)| !is_used) {
            None => Ok(()),
            Some(index) => Err(Error::invalid(format!(
                "value {} of {} has no placeholder; write ? for it, outside any quotes",
                index + 1,
                self.positional.len()
            ))),
        }
    }
}

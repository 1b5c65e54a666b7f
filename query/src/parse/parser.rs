//! Parses the elements of our statements: keywords, names, paths, options and column lists.

use sqlparser::ast::{self, ArrayElemTypeDef, DataType, Expr, Ident, UnaryOperator};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use tidegraph_core::{Options, suggestion};
use tidegraph_io::MAX_VECTOR_WIDTH;
use tidegraph_learning::label::{Each, PredictClause};
use tidegraph_storage::{Property, PropertyType};

use super::EdgeSelection;
use crate::{Error, Result};

/// sqlparser's parser, with the words that it does not know as keywords.
pub struct StatementParser(pub Parser<'static>);

/// Whether `token` is `word`, unquoted, in any letter case.
pub fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found) if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

pub fn folded(ident: &Ident) -> String {
    match ident.quote_style {
        Some(_) => ident.value.clone(),
        None => ident.value.to_ascii_lowercase(),
    }
}

/// The text of a literal exactly as written, such as `-1.50` or `007`. NULL is not one.
pub fn literal_text(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Value(value) => match &value.value {
            ast::Value::Number(digits, _) => Some(digits.clone()),
            ast::Value::Boolean(flag) => Some(flag.to_string()),
            ast::Value::SingleQuotedString(text) => Some(text.clone()),
            _ => None,
        },
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } => match &**expr {
            Expr::Value(value) if matches!(value.value, ast::Value::Number(..)) => {
                Some(format!("-{value}"))
            }
            _ => None,
        },
        _ => None,
    }
}

impl StatementParser {
    pub fn new(tokens: Vec<TokenWithSpan>) -> Self {
        Self(Parser::new(&GenericDialect).with_tokens_with_locations(tokens))
    }

    pub fn location(&self) -> Location {
        self.0.peek_token_ref().span.start
    }

    pub fn peek(&self) -> &Token {
        &self.0.peek_token_ref().token
    }

    /// Consumes `phrase`, which is keywords separated by spaces, if it comes next.
    pub fn accept(&mut self, phrase: &str) -> bool {
        let mut parser = phrase.split(' ').enumerate();
        let matches = parser.all(|(at, word)| is_word(&self.0.peek_nth_token_ref(at).token, word));
        if matches {
            phrase.split(' ').for_each(|_| self.0.advance_token());
        }
        matches
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        self.choose(&[(phrase, ())])
    }

    /// The value of the phrase that comes next.
    pub fn choose<T: Clone>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        if let Some((_, value)) = choices.iter().find(|(phrase, _)| self.accept(phrase)) {
            return Ok(value.clone());
        }
        let phrases: Vec<&str> = choices.iter().map(|(phrase, _)| *phrase).collect();
        Err(self.expected(&phrases.join(" or ")))
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.peek() {
            Token::EOF => "the end of the statement".into(),
            token => token.to_string(),
        };
        Error::syntax(format!("expected {what}, found {found}"), self.location())
    }

    pub fn finish(&self) -> Result<()> {
        match self.peek() {
            Token::EOF => Ok(()),
            _ => Err(self.expected("the end of the statement")),
        }
    }

    /// Consumes the tokens up to the closing bracket of the one just read, and returns those
    /// inside.
    pub fn rest_of_brackets(&mut self) -> Result<Vec<TokenWithSpan>> {
        let (mut inside, mut depth) = (Vec::new(), 0);
        loop {
            match self.peek() {
                Token::EOF => return Err(self.expected(")")),
                Token::LParen => depth += 1,
                Token::RParen if depth == 0 => break,
                Token::RParen => depth -= 1,
                _ => {}
            }
            inside.push(self.0.next_token());
        }
        self.0.advance_token();
        Ok(inside)
    }

    /// A name. `what` says of what, as in "a graph".
    pub fn name(&mut self, what: &str) -> Result<String> {
        match self.peek() {
            Token::Word(word) if !word.value.is_empty() => Ok(folded(&self.0.parse_identifier()?)),
            _ => Err(self.expected(&format!("the name of {what}"))),
        }
    }

    pub fn path(&mut self) -> Result<String> {
        match self.peek() {
            Token::SingleQuotedString(_) => Ok(self.0.parse_literal_string()?),
            _ => Err(self.expected("a path in single quotes")),
        }
    }

    /// `item, item, ...`
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.0.consume_token(&Token::Comma) && *self.peek() != Token::RParen {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `(item, item, ...)`
    pub fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.0.expect_token(&Token::LParen)?;
        let items = self.list(item)?;
        self.0.expect_token(&Token::RParen)?;
        Ok(items)
    }

    /// `[WHERE condition]`
    pub fn bounds(&mut self) -> Result<Option<Box<Expr>>> {
        let condition = self.accept("WHERE").then(|| self.0.parse_expr());
        Ok(condition.transpose()?.map(Box::new))
    }

    /// `g [WHERE condition] [WITH (...)]`
    pub fn selection(&mut self) -> Result<EdgeSelection> {
        Ok(EdgeSelection {
            graph: self.name("a graph")?,
            bounds: self.bounds()?,
            predict: None,
            options: self.options()?,
        })
    }

    /// `g [WHERE condition] [PREDICT expression FOR EACH unit]`, with no options yet.
    pub fn training_selection(&mut self) -> Result<EdgeSelection> {
        let (graph, bounds) = (self.name("a graph")?, self.bounds()?);
        let predict = self.accept("PREDICT").then(|| {
            let expression = self.0.parse_expr()?.to_string();
            self.expect("FOR EACH")?;
            let each = self.choose(&[
                ("src", Each::Src),
                ("dst", Each::Dst),
                ("node", Each::Node),
                ("edge", Each::Edge),
            ])?;
            Result::Ok(PredictClause {
                expression,
                each,
                graph: graph.clone(),
            })
        });
        Ok(EdgeSelection {
            predict: predict.transpose()?,
            graph,
            bounds,
            options: Options::default(),
        })
    }

    /// `[WITH (name = value, ...)]`
    pub fn options(&mut self) -> Result<Options> {
        match self.accept("WITH") {
            true => Ok(Options::new(self.bracketed(Self::option)?)?),
            false => Ok(Options::default()),
        }
    }

    fn option(&mut self) -> Result<(String, String)> {
        let name = self.name("an option")?;
        if !self.0.consume_token(&Token::Eq) && !self.0.consume_token(&Token::RArrow) {
            return Err(self.expected(&format!("= and a value for {name}")));
        }
        let value = self.option_value(&name)?;
        Ok((name, value))
    }

    pub fn option_value(&mut self, name: &str) -> Result<String> {
        let at = self.location();
        let text = match self.0.parse_expr()? {
            Expr::Array(list) => {
                let items: Option<Vec<_>> = list.elem.into_iter().map(option_text).collect();
                items.map(|items| items.join(", "))
            }
            other => option_text(other),
        };
        let message = format!("option {name} takes a number, true, false or text in single quotes");
        text.ok_or_else(|| Error::syntax(message, at))
    }

    /// `name TYPE`
    pub fn column(&mut self) -> Result<Property> {
        let name = self.name("a column")?;
        let at = self.location();
        let kind = property_type(&self.0.parse_data_type()?).map_err(|error| error.at(at))?;
        Ok(Property { name, kind })
    }
}

fn option_text(value: Expr) -> Option<String> {
    match value {
        Expr::Identifier(word) => Some(word.value),
        Expr::TypedString(typed) => typed.value.into_string(),
        Expr::Interval(interval) => literal_text(&interval.value).map(|length| {
            let unit = interval.leading_field.map(|unit| format!(" {unit}"));
            length + &unit.unwrap_or_default()
        }),
        other => literal_text(&other),
    }
}

fn property_type(declared: &DataType) -> Result<PropertyType> {
    let spelling = |declared: &DataType| {
        let text = declared.to_string().to_uppercase();
        text.split(['(', ' ']).next().unwrap_or_default().to_owned()
    };
    if let DataType::Array(ArrayElemTypeDef::SquareBracket(item, width)) = declared {
        let width = width.filter(|width| (1..=MAX_VECTOR_WIDTH as u64).contains(width));
        return match (spelling(item).as_str(), width) {
            ("FLOAT" | "REAL" | "DOUBLE", Some(width)) => Ok(PropertyType::Vector(width as u32)),
            ("HALF", Some(width)) => Ok(PropertyType::HalfVector(width as u32)),
            _ => Err(Error::invalid(format!(
                "a vector column is FLOAT[n] or HALF[n], with n from 1 to {MAX_VECTOR_WIDTH}"
            ))),
        };
    }
    Ok(match spelling(declared).as_str() {
        "BIGINT" | "INTEGER" | "INT" | "SMALLINT" | "TINYINT" => PropertyType::BigInt,
        "DOUBLE" | "FLOAT" | "REAL" => PropertyType::Double,
        "BOOLEAN" | "BOOL" => PropertyType::Boolean,
        "TEXT" | "VARCHAR" | "STRING" | "CHAR" => PropertyType::Text,
        "TIMESTAMP" | "TIMESTAMPTZ" | "DATETIME" => PropertyType::Timestamp,
        "DATE" => PropertyType::Date,
        other => {
            let known = [
                "BIGINT",
                "DOUBLE",
                "BOOLEAN",
                "TEXT",
                "TIMESTAMP",
                "DATE",
                "FLOAT[n]",
            ];
            let hint = suggestion(other, known);
            return Err(Error::invalid(format!(
                "a column cannot be {declared}{hint}"
            )));
        }
    })
}

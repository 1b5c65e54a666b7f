//! Reads any table that has a row for each message, such as those of VTuber 1B.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int8Type};
use tidegraph_io::bad_rows::RejectedRows;
use tidegraph_io::edge_columns::{TIME_NAMES, chosen_column, key, missing_column};
use tidegraph_io::raw_batch::{RawBatch, RowFilter};
use tidegraph_io::value::number::{self, DecimalSeparator};
use tidegraph_io::value::{
    ParseError, ParseErrors, decoded, id, is_absent_or_nan, property, read_each, texts, vector,
};
use tidegraph_io::{Error, MAX_VECTOR_WIDTH, Result};

use super::kept::KeptValues;
use super::messages::{Messages, without_nulls};
use super::money::{BITS, Money};
use super::origin::Field;
use super::reader::ChatReader;

/// The usual names of each column, best first, without spaces or underscores.
#[rustfmt::skip]
const AUTHORS: [&str; 13] = [
    "authorchannelid", "authorid", "author.id", "author", "userid", "viewerid", "user", "viewer",
    "username", "authorname", "author.name", "sender", "chatter",
];
const TEXTS: [&str; 6] = ["text", "body", "message", "msg", "content", "comment"];
const PAID: [&str; 5] = ["paid", "ispaid", "issuperchat", "superchat", "donation"];
const AMOUNTS: [&str; 3] = ["amount", "purchaseamount", BITS];
const STREAMS: [&str; 4] = ["stream", "streamid", "videoid", "originvideoid"];
const CHANNELS: [&str; 3] = ["channel", "originchannelid", "channelid"];

pub(super) fn has_author(names: &[String]) -> bool {
    names
        .iter()
        .any(|name| AUTHORS.contains(&key(name).as_str()))
}

/// The name of each column in one input.
pub(super) struct MessageColumns {
    pub ts: String,
    author: String,
    pub text: Option<String>,
    paid: Option<String>,
    pub amount: Option<String>,
    currency: Option<String>,
    stream: Option<String>,
    channel: Option<String>,
    pub embedding: Option<String>,
    kept: Vec<Option<String>>,
}

impl MessageColumns {
    /// In a table that is `all_paid`, a name that an option gives need not be present.
    pub fn find(reader: &ChatReader, names: &[String]) -> Result<Self> {
        let (given, all_paid) = (&reader.names, reader.all_paid);
        let find = |role: &str, given: &Option<String>, usual: &[&str]| {
            let named = |usual: &&str| names.iter().find(|name| key(name) == *usual);
            let given = chosen_column(role, given, names).or_else(|reason| match all_paid {
                true => Ok(None),
                false => Err(reason),
            });
            Ok::<_, Error>(given?.or_else(|| usual.iter().find_map(named)).cloned())
        };
        let required = |role, given, usual| {
            find(role, given, usual)?.ok_or_else(|| missing_column(role, names))
        };
        // Where early VTuber 1B has `originChannelId`, its `channelId` is the author's.
        let is_early = names.iter().any(|name| key(name) == "originchannelid");
        let authors = [&AUTHORS[..], if is_early { &["channelid"] } else { &[] }].concat();
        let times = [TIME_NAMES.concat(), vec!["publishedat"]].concat();
        Ok(Self {
            ts: required("ts", &given.ts, &times)?,
            author: required("author", &given.author, &authors)?,
            text: find("text", &given.text, &TEXTS)?,
            paid: find("paid", &given.paid, &PAID)?,
            amount: find("amount", &given.amount, &AMOUNTS)?,
            currency: find("currency", &given.currency, &["currency"])?,
            stream: find("stream", &given.stream, &STREAMS)?,
            channel: find("channel", &given.channel, &CHANNELS)?,
            embedding: find("embedding", &given.embedding, &["embedding"])?,
            kept: reader.kept.find(names),
        })
    }

    /// The part of a message that a column holds.
    pub fn field(&self, column: &str) -> Option<Field> {
        let roles = [
            (Some(&self.ts), Field::Time),
            (Some(&self.author), Field::Author),
            (self.text.as_ref(), Field::Text),
            (self.paid.as_ref(), Field::Payment),
            (self.amount.as_ref(), Field::Payment),
            (self.currency.as_ref(), Field::Payment),
            (self.stream.as_ref(), Field::Stream),
            (self.channel.as_ref(), Field::Channel),
            (self.embedding.as_ref(), Field::Embedding),
        ];
        let is_column = |name: Option<&String>| name.is_some_and(|name| name == column);
        let kept = self.kept.iter().enumerate();
        let kept = kept.map(|(index, name)| (name.as_ref(), Field::Kept(index)));
        (roles.into_iter().chain(kept)).find_map(|(name, field)| is_column(name).then_some(field))
    }

    /// `last` is the field of the rows' last cells.
    pub fn messages(
        &self,
        raw: RawBatch,
        reader: &ChatReader,
        last: Option<Field>,
    ) -> Result<(Messages, KeptValues, RejectedRows)> {
        let column = |name: &Option<String>| {
            let name = name.as_ref()?;
            raw.columns.iter().find(|it| it.name == *name).cloned()
        };
        let mut kept: KeptValues = self.kept.iter().map(column).collect();
        let (mut filter, mark) = (RowFilter::new(raw), reader.rows.decimal);
        // Names are trimmed, so no column is named by a space, and that one is NULL all through.
        let name = |role: &Option<String>| role.clone().unwrap_or_else(|| " ".into());
        let ts = filter.times(&self.ts, &reader.time_parser)?;
        let author =
            filter.convert(&self.author, |ids, errors| id::endpoints(ids, None, errors))?;
        let text = filter.convert(&name(&self.text), texts)?;
        let (amount, signs) =
            filter.convert(&name(&self.amount), |it, errors| amounts(it, mark, errors))?;
        let flags = filter.convert(&name(&self.paid), |it, errors| flags(it, mark, errors))?;
        let paid = flags.iter().zip(&amount).map(|(flag, amount)| {
            reader.all_paid || flag.unwrap_or(amount.is_some_and(|amount| amount > 0.0))
        });
        let paid = BooleanArray::from(Vec::from_iter(paid));
        let mut label = |role| filter.convert(&name(role), id::to_text);
        let currency = label(&self.currency)?;
        let unit = (self.amount.as_deref()).and_then(|name| (key(name) == BITS).then_some(BITS));
        let currency =
            (currency.iter().zip(&signs).zip(&amount)).map(|((stated, sign), amount)| {
                (stated.or(sign)).or(unit.filter(|_| amount > Some(0.0)))
            });
        let currency = StringViewArray::from_iter(currency);
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(ts),
            Arc::new(author),
            Arc::new(without_nulls(text)),
            Arc::new(paid),
            Arc::new(amount),
            Arc::new(currency),
            Arc::new(label(&self.stream)?),
            Arc::new(label(&self.channel)?),
        ];
        columns.extend(filter.convert(&name(&self.embedding), embeddings)?);
        let ends_in_time = last == Some(Field::Time);
        if ends_in_time {
            columns.push(Arc::new(filter.convert(&self.ts, texts)?));
        }
        let first_kept = columns.len();
        columns.extend(kept.iter().flatten().map(|column| column.values.clone()));
        let (mut columns, rejected) = filter.finish(columns)?;
        for (column, values) in kept.iter_mut().flatten().zip(columns.split_off(first_kept)) {
            column.values = values;
        }
        let written_times = columns.pop_if(|_| ends_in_time);
        let messages = Messages {
            written_times: written_times.map(|times| times.as_string_view().clone()),
            ..Messages::of_columns(&columns, Vec::new())
        };
        Ok((messages, kept, rejected))
    }
}

fn present(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !is_absent_or_nan(text))
}

/// Numbers, and the currencies of those that are written with one.
fn amounts(
    values: &ArrayRef,
    mark: Option<DecimalSeparator>,
    errors: &mut ParseErrors,
) -> Result<(Float64Array, StringViewArray)> {
    let mark = mark.filter(|_| !values.data_type().is_numeric());
    let read = |text| match number::float(text, mark) {
        Err(ParseError::NotNumber) => Money::read(text, mark),
        amount => amount.map(|amount| Money {
            amount: Some(amount),
            currency: None,
        }),
    };
    let texts = texts(values, errors)?;
    let sums = texts.iter().enumerate().map(|(row, text)| {
        let money = present(text).map_or(Ok(Money::default()), read);
        let money = money
            .inspect_err(|reason| errors.push((row, *reason)))
            .unwrap_or_default();
        (money.amount, money.currency)
    });
    let (amounts, currencies): (Vec<_>, Vec<_>) = sums.unzip();
    Ok((amounts.into(), currencies.into()))
}

fn flags(
    values: &ArrayRef,
    mark: Option<DecimalSeparator>,
    errors: &mut ParseErrors,
) -> Result<BooleanArray> {
    if let Some(flags) = values.as_boolean_opt() {
        return Ok(flags.clone());
    }
    let read = |text| {
        let is_sum = |reason| match Money::read(text, mark) {
            Ok(money) => Ok(money.amount > Some(0.0)),
            Err(_) => Err(reason),
        };
        property::flag(text, mark).or_else(is_sum).map(i8::from)
    };
    let bits = read_each::<_, Int8Type>(texts(values, errors)?.iter().map(present), errors, read);
    Ok(cast(&bits, &DataType::Boolean)?.as_boolean().clone())
}

/// Vectors of 16-bit floats, unless there is none to show their width.
fn embeddings(values: &ArrayRef, errors: &mut ParseErrors) -> Result<Option<ArrayRef>> {
    let values = decoded(values)?;
    match vector::first_width(&values)? {
        None => Ok(None),
        Some(width @ 1..=MAX_VECTOR_WIDTH) => {
            vector::column(&values, width as u32, &DataType::Float16, errors).map(Some)
        }
        Some(_) => Err(Error::Invalid(format!(
            "an embedding is a list of 1 to {MAX_VECTOR_WIDTH} numbers, such as [0.5, -1]"
        ))),
    }
}

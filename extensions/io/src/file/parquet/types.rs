//! The Parquet types that the library would read as other values than they are.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, IntervalMonthDayNanoArray, StringArray, TimestampMicrosecondArray,
};
use arrow::datatypes::{
    DataType, Field, FieldRef, Int64Type, IntervalMonthDayNano, IntervalUnit, Schema, SchemaRef,
    TimeUnit,
};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};
use tidegraph_storage::TIMESTAMP;

use super::pandas::Period;

/// `schema` with ENUM as text, and INT96 in microseconds: as nanoseconds it wraps around outside
/// the years 1677 to 2262.
pub fn exact_schema(schema: &Schema, stored: &SchemaDescriptor) -> SchemaRef {
    let mut leaves = stored.columns().iter();
    let fields = Vec::from_iter(
        schema
            .fields()
            .iter()
            .map(|field| exact_field(field, &mut leaves)),
    );
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

fn exact_field(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|it| exact_field(it, leaves)).collect()),
        List(item) => List(exact_field(item, leaves)),
        LargeList(item) => LargeList(exact_field(item, leaves)),
        FixedSizeList(item, width) => FixedSizeList(exact_field(item, leaves), *width),
        Map(entries, is_sorted) => Map(exact_field(entries, leaves), *is_sorted),
        leaf => match (
            leaf,
            leaves
                .next()
                .map(|it| (it.physical_type(), it.converted_type())),
        ) {
            (Timestamp(_, zone), Some((PhysicalType::INT96, _))) => {
                Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            (Binary, Some((_, ConvertedType::ENUM))) => Utf8,
            _ => return field.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// Gives the bytes or integers of a column their meaning.
#[derive(Clone, Copy)]
pub enum Decoder {
    Uuid,
    Interval,
    Period(Period),
}

impl Decoder {
    /// The decoder that a column needs, if any, or why it cannot be read.
    pub fn find(field: &Field, stored: &Type) -> Result<Option<Self>, String> {
        let info = stored.get_basic_info();
        Ok(match field.data_type() {
            DataType::FixedSizeBinary(16)
                if info.logical_type_ref() == Some(&LogicalType::Uuid) =>
            {
                Some(Self::Uuid)
            }
            DataType::FixedSizeBinary(12) if info.converted_type() == ConvertedType::INTERVAL => {
                Some(Self::Interval)
            }
            DataType::Int64 => Period::find(field)?.map(Self::Period),
            _ => None,
        })
    }

    pub fn field(self, name: &str) -> Field {
        let data_type = match self {
            Self::Uuid => DataType::Utf8,
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::Period(_) => TIMESTAMP,
        };
        Field::new(name, data_type, true)
    }

    pub fn decode(self, values: &ArrayRef) -> ArrayRef {
        let bytes = || values.as_fixed_size_binary().iter();
        match self {
            Self::Uuid => Arc::new(StringArray::from_iter(bytes().map(|it| it.map(uuid)))),
            Self::Interval => Arc::new(IntervalMonthDayNanoArray::from_iter(
                bytes().map(|it| it.map(interval)),
            )),
            Self::Period(period) => {
                let ordinals = values.as_primitive::<Int64Type>().iter();
                Arc::new(TimestampMicrosecondArray::from_iter(
                    ordinals.map(|it| period.start(it?)),
                ))
            }
        }
    }
}

fn uuid(bytes: &[u8]) -> String {
    let number = bytes
        .iter()
        .fold(0, |number, byte| number << 8 | u128::from(*byte));
    let mut text = format!("{number:032x}");
    [20, 16, 12, 8]
        .into_iter()
        .for_each(|at| text.insert(at, '-'));
    text
}

/// Months, days and milliseconds.
fn interval(bytes: &[u8]) -> IntervalMonthDayNano {
    let [months, days, millis] =
        std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
    IntervalMonthDayNano::new(months as i32, days as i32, i64::from(millis) * 1_000_000)
}

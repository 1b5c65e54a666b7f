//! Writes the values inside lists, structs and maps that Arrow's JSON writer refuses.

use arrow::array::{Array, AsArray, MapArray};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};

#[derive(Debug)]
pub(super) struct NestedEncoders;

impl EncoderFactory for NestedEncoders {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        if !matches!(array.data_type(), DataType::Map(..)) {
            return Ok(None);
        }
        let map = array.as_map();
        let encoder = MapEncoder {
            map,
            keys: make_encoder(field, map.keys(), options)?,
            values: make_encoder(field, map.values(), options)?,
        };
        Ok(Some(NullableEncoder::new(
            Box::new(encoder),
            map.nulls().cloned(),
        )))
    }
}

/// Writes a map as an object. A key that is not text becomes the text of its JSON.
struct MapEncoder<'a> {
    map: &'a MapArray,
    keys: NullableEncoder<'a>,
    values: NullableEncoder<'a>,
}

impl Encoder for MapEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let offsets = self.map.value_offsets();
        out.push(b'{');
        for entry in offsets[row] as usize..offsets[row + 1] as usize {
            out.extend((entry > offsets[row] as usize).then_some(b','));
            let mut key = Vec::new();
            self.keys.encode(entry, &mut key);
            match key.starts_with(b"\"") {
                true => out.extend(key),
                false => out.extend(
                    serde_json::Value::from(String::from_utf8_lossy(&key))
                        .to_string()
                        .bytes(),
                ),
            }
            out.push(b':');
            match self.values.is_null(entry) {
                true => out.extend(b"null"),
                false => self.values.encode(entry, out),
            }
        }
        out.push(b'}');
    }
}

//! Reads the footer of a Parquet file, and mends what known writers got wrong in it.

use std::fs::File;
use std::sync::Arc;

use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::errors::{ParquetError, Result};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use super::private_field;

pub struct Footer {
    pub metadata: Arc<ParquetMetaData>,
    /// The schema as the file has it. In that of `metadata`, an INTERVAL is plain bytes.
    pub stored_schema: SchemaDescPtr,
}

pub fn read(file: &File) -> Result<Footer> {
    let before = |end: u64, length: usize| {
        let start = end.checked_sub(length as u64);
        file.get_bytes(
            start.ok_or(ParquetError::General("it is too short".into()))?,
            length,
        )
    };
    let tail = FooterTail::try_from(&before(file.len(), FOOTER_SIZE)?[..])?;
    if tail.is_encrypted_footer() {
        return Err(ParquetError::General("it is encrypted".into()));
    }
    let mut bytes = before(file.len() - FOOTER_SIZE as u64, tail.metadata_length())?.to_vec();
    let mut metadata = ParquetMetaDataReader::decode_metadata(&bytes).or_else(|error| {
        private_field::hide(&mut bytes);
        ParquetMetaDataReader::decode_metadata(&bytes).map_err(|_| error)
    })?;
    let stored_schema = metadata.file_metadata().schema_descr_ptr();
    if stored_schema
        .columns()
        .iter()
        .any(|it| it.converted_type() == ConvertedType::INTERVAL)
    {
        let schema = SchemaDescriptor::new(without_intervals(&stored_schema.root_schema_ptr())?);
        let options = ParquetMetaDataOptions::new().with_schema(Arc::new(schema));
        metadata = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))?;
    }
    Ok(Footer {
        metadata: Arc::new(mended(&metadata)?),
        stored_schema,
    })
}

/// Some writers leave the file's count of rows at 0, or write the offset 0 for "no dictionary".
fn mended(metadata: &ParquetMetaData) -> Result<ParquetMetaData> {
    let (file, mut groups) = (metadata.file_metadata(), metadata.row_groups().to_vec());
    for column in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if column.dictionary_page_offset() == Some(0) {
            *column = column
                .clone()
                .into_builder()
                .set_dictionary_page_offset(None)
                .build()?;
        }
        if column
            .dictionary_page_offset()
            .unwrap_or(column.data_page_offset())
            < 0
            || column.compressed_size() < 0
        {
            return Err(ParquetError::General(
                "a column has a negative offset or size".into(),
            ));
        }
    }
    let file = FileMetaData::new(
        file.version(),
        groups
            .iter()
            .fold(0, |rows, group| group.num_rows().saturating_add(rows)),
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, groups))
}

/// The library drops the months of an INTERVAL, so those are read as their twelve bytes.
fn without_intervals(field: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match field.as_ref() {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields
                .iter()
                .map(without_intervals)
                .collect::<Result<_>>()?,
        },
        leaf if leaf.get_basic_info().converted_type() == ConvertedType::INTERVAL => {
            Type::primitive_type_builder(leaf.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(leaf.get_basic_info().repetition())
                .with_length(12)
                .build()?
        }
        _ => return Ok(field.clone()),
    }))
}

/*
 * parquet.h
 *		Parquet's numbers for types, encodings and pages, as files hold them.
 */
#ifndef PM_FORMAT_PARQUET_H
#define PM_FORMAT_PARQUET_H

typedef enum ParquetPhysical
{
	PARQUET_BOOLEAN,
	PARQUET_INT32,
	PARQUET_INT64,
	PARQUET_INT96,
	PARQUET_FLOAT,
	PARQUET_DOUBLE,
	PARQUET_BYTE_ARRAY,
	PARQUET_FIXED_ARRAY,
	PARQUET_GROUP /* ours: not a leaf */
} ParquetPhysical;

typedef enum ParquetEncoding
{
	PARQUET_PLAIN = 0,
	PARQUET_PLAIN_DICTIONARY = 2,
	PARQUET_RLE = 3,
	PARQUET_DELTA_BINARY_PACKED = 5,
	PARQUET_DELTA_LENGTH_BYTE_ARRAY = 6,
	PARQUET_DELTA_BYTE_ARRAY = 7,
	PARQUET_RLE_DICTIONARY = 8,
	PARQUET_BYTE_STREAM_SPLIT = 9
} ParquetEncoding;

typedef enum ParquetPageType
{
	PARQUET_DATA_PAGE = 0,
	PARQUET_DICTIONARY_PAGE = 2,
	PARQUET_DATA_PAGE_V2 = 3
} ParquetPageType;

#endif

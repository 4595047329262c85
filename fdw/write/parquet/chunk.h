/*
 * chunk.h
 *		Encodes one leaf of a Parquet row group.
 */
#ifndef PM_WRITE_PARQUET_CHUNK_H
#define PM_WRITE_PARQUET_CHUNK_H

#include "format/parquet.h"
#include "write/stats.h"

/* A scalar column, an ARRAY's element, or one of the two parts of a VARIANT. */
typedef struct ChunkLeaf
{
	const PmField  *field; /* the column */
	const PmType   *type;  /* of the leaf's values */
	int				item;  /* of a VARIANT, its place in the packed value */
	ParquetPhysical physical;
	int				fixed_length;
	int				max_definition;
	int				depth;
	const char	   *path[3];
} ChunkLeaf;

/* What the end of the file says of a chunk.  Each buffer holds one struct. */
typedef struct ChunkMetadata
{
	int64_t	 uncompressed_size;
	PmBuffer column;	   /* ColumnMetaData */
	PmBuffer column_index; /* empty if some page has no usable bounds */
	PmBuffer offset_index;
} ChunkMetadata;

typedef struct ChunkRequest
{
	const ChunkLeaf *leaf;
	const PmVector	*column;
	const uint32_t	*rows; /* of the column, in the order to write; or NULL */
	int				 nrows;
	int64_t			 offset; /* of the chunk in the file */
	PmColumnStats	*stats;	 /* of the column in this file; added to */
} ChunkRequest;

/*
 * Returns the chunk's bytes, in the scratch arena, and fills the buffers of the
 * metadata.
 */
extern PmBytes pm_parquet_encode_chunk(PmArena			  *scratch,
									   const ChunkRequest *request,
									   ChunkMetadata	  *metadata);

#endif

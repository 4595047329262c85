/*
 * nested.h
 *		Columns of nested types, assembled from their leaves into packed values.
 */
#ifndef PM_FORMAT_PARQUET_NESTED_H
#define PM_FORMAT_PARQUET_NESTED_H

#include "format/parquet/leaf.h"
#include "format/variant.h"

typedef enum ParquetShapeKind
{
	PARQUET_SHAPE_NULL, /* it has no leaf */
	PARQUET_SHAPE_LEAF,
	PARQUET_SHAPE_STRUCT,  /* its children, once */
	PARQUET_SHAPE_LIST,	   /* its children, any number of times */
	PARQUET_SHAPE_SHREDDED /* a struct that is then made into a VARIANT */
} ParquetShapeKind;

/* How a packed item is made of the leaves from first_leaf up to end_leaf. */
typedef struct ParquetShape
{
	ParquetShapeKind	 kind;
	uint8_t				 present;	 /* the definition level when not NULL */
	uint8_t				 repetition; /* of a list's later elements */
	bool				 has_only_levels; /* its children are all NULL */
	int					 first_leaf;
	int					 end_leaf;
	int					 nchildren;
	struct ParquetShape *children;
	const struct ParquetShredding *shredding;
} ParquetShape;

/* A leaf, with the decoded page that assembly is passing through. */
typedef struct ParquetStream
{
	ParquetLeaf leaf;
	int64_t		first_row; /* of the page */
	int64_t		end_row;
	PmBuffer	definitions;
	PmBuffer	repetitions; /* with a zero after the last */
	PmBuilder	values;		 /* those that are not NULL */
	int64_t		row;		 /* the place that was reached */
	size_t		level;
	int			value;
} ParquetStream;

typedef struct ParquetNested
{
	PmColumn			   *column;
	const ParquetNode	   *node;
	bool				   *is_bound; /* for each node from that one on */
	ParquetShape			shape;
	PM_ARRAY(ParquetStream) streams;
	PmBuffer				shreds;
	PmVariantWriter		   *writer;
} ParquetNested;

/* Sets up the leaves of a nested column. */
extern ParquetNested *pm_parquet_bind_nested(PmColumn			*column,
											 const PmFieldMatch *match);

/* Packs the rows of an extent, within which no leaf starts a new page. */
extern bool pm_parquet_assemble(ParquetNested *nested, const PmExtent *extent,
								PmBuilder *out);

/*
 * The layout of a shredded VARIANT.  The match is of a ROW that reads all of
 * the field: the metadata first, at the top level, then the value, then the
 * typed value, as far as the file has them.  The layout is NULL if nothing is
 * typed.
 */
typedef struct ParquetShredding ParquetShredding;

extern const ParquetShredding *pm_parquet_bind_shredding(PmColumn	  *column,
														 int		   field,
														 PmFieldMatch *match);

/* Appends the packed VARIANT that a packed value of that ROW stands for. */
extern void pm_parquet_unshred(const ParquetShredding *shredding, PmBytes row,
							   PmVariantWriter *writer, PmBuffer *out);

#endif

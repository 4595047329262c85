/*
 * schema.h
 *		A table's schema file: its fields, keys and options.
 */
#ifndef PM_TABLE_SCHEMA_H
#define PM_TABLE_SCHEMA_H

#include "base/types/type.h"
#include "io/store/options.h"

/* Some of a schema's fields, by their position in it. */
typedef struct PmFieldList
{
	int		   count;
	const int *positions;
} PmFieldList;

/* Where in the list a field is, or -1. */
static inline int
pm_field_list_place(PmFieldList list, int position)
{
	for (int i = 0; i < list.count; i++)
		if (list.positions[i] == position)
			return i;
	return -1;
}

static inline bool
pm_field_list_has(PmFieldList list, int position)
{
	return pm_field_list_place(list, position) >= 0;
}

typedef struct PmSchema
{
	int64_t			id;
	int64_t			time_ms; /* when it was written, or 0 */
	const PmType   *row;
	PmFieldList		partition;
	PmFieldList		primary_key;
	PmFieldList		key; /* the primary key less the partition's fields */
	PmFieldList		bucket_key; /* empty where rows are not hashed */
	int				noptions;
	const PmOption *options;	 /* by name; with old versions' defaults */
	const char	   *comment;	 /* or NULL */
	uint64_t		fingerprint; /* of the fields and keys */
	PmBytes			json;		 /* all of its file, if it came from one */
} PmSchema;

/* The type of a partition field, by its number among those. */
static inline const PmType *
pm_partition_type(const PmSchema *schema, int field)
{
	return schema->row->fields[schema->partition.positions[field]].type;
}

/* Parses a schema file.  Raises 0A000 for a type that we do not read. */
extern PmSchema *pm_schema_parse(PmArena *arena, PmBytes json);

/* An option's value, or NULL. */
extern const char *pm_schema_option(const PmSchema *schema, const char *name);

/* A boolean option, in any case, or the default if it is not set. */
extern bool pm_schema_flag(const PmSchema *schema, const char *name,
						   bool by_default);

/* A whole number option, or the default if it is not set. */
extern int64_t pm_schema_number(const PmSchema *schema, const char *name,
								int64_t by_default);

/*
 * Finds the fields that a list of names with commas between them names, spaces
 * around each aside.  Returns false if the schema lacks one.
 */
extern bool pm_schema_field_list(PmArena *arena, const PmSchema *schema,
								 const char *names, PmFieldList *list);

#endif

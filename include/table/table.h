/*
 * table.h
 *		One version of a table: a snapshot, a schema, and how to read them.
 */
#ifndef PM_TABLE_H
#define PM_TABLE_H

#include "io/io.h"
#include "table/schema.h"

typedef struct PmSnapshot
{
	int64_t		id;
	int64_t		schema_id;
	int64_t		time_ms;
	int64_t		watermark;	   /* INT64_MIN if it has none */
	int64_t		total_records; /* before merging and deletes; -1 if unknown */
	const char *base_list;	   /* names within manifest/ */
	const char *delta_list;
	const char *changelog_list; /* or NULL */
	int64_t		base_list_size; /* -1 if unknown */
	int64_t		delta_list_size;
	const char *index_manifest; /* or NULL */
	PmBytes		json;			/* all of its file */
} PmSnapshot;

typedef enum PmMergeEngine
{
	PM_ENGINE_APPEND, /* no primary key */
	PM_ENGINE_DEDUPLICATE,
	PM_ENGINE_FIRST_ROW,
	PM_ENGINE_PARTIAL_UPDATE,
	PM_ENGINE_AGGREGATION
} PmMergeEngine;

typedef enum PmBucketFunction
{
	PM_BUCKETS_UNKNOWN, /* a key does not tell its bucket */
	PM_BUCKETS_DYNAMIC, /* the bucket index files do */
	PM_BUCKETS_DEFAULT,
	PM_BUCKETS_MOD,
	PM_BUCKETS_HIVE
} PmBucketFunction;

/* The table options that change what a read returns, parsed. */
typedef struct PmReadRules
{
	PmMergeEngine	 engine;
	PmBucketFunction bucket_function;
	bool			 deletion_vectors;
	bool			 hides_level0; /* level 0 is unseen until compaction */
	bool			 lookup; /* the lowest level above 0 includes the deeper */
	bool			 ignore_delete;
	bool keeps_key_order; /* files are sorted by the whole key, as read */
	PmFieldList sequence_fields;
	bool		sequence_descending;
	bool		data_evolution;
	bool		writes_orc; /* older files may be of any format */
	bool		orc_legacy_ltz;
	bool		orc_proleptic;
	bool		orc_proleptic_default;
	int			orc_positional_levels; /* 0 unless positions are forced */
	bool		ignore_case;		   /* of the names in files */
	bool		index_beside_data;
	bool		legacy_partition_names;
	const char *default_partition_name;
	const char *data_directory; /* or NULL */
} PmReadRules;

typedef struct PmTable
{
	const char		 *name; /* database.table, for messages */
	const char		 *path;
	const char		 *branch; /* NULL for main */
	const PmStore	 *store;
	const char		 *writer_time_zone;
	const PmSnapshot *snapshot; /* NULL before the first commit */
	const PmSchema	 *schema; /* fields and keys to read by; current options */
	PmReadRules		  rules;
	struct PmTable	 *fallback; /* supplies the partitions that this lacks */
	struct PmTableState *state; /* private to fdw/table */
} PmTable;

/* The options of a server and a user mapping. */
typedef struct PmCatalogConfig
{
	PmStoreConfig			store; /* its root is the warehouse */
	const struct PmCatalog *kind;
} PmCatalogConfig;

/* The options of a foreign table. */
typedef struct PmTableRequest
{
	const char *database;
	const char *table;
	const char *location; /* or NULL, as are the next two */
	const char *branch;
	const char *tag;
	int64_t		snapshot_id; /* or 0 */
	bool		has_as_of;
	int64_t		as_of_ms;
	const char *writer_time_zone;

	/* How old a known answer may be; INT64_MAX takes any, for estimates. */
	int64_t max_staleness_ms;
} PmTableRequest;

/* How metadata is read, and where its cost is counted. */
typedef struct PmAccess
{
	const PmCatalogConfig *catalog;
	const PmIoSettings	  *settings;
	PmIoCounters		  *counters;
} PmAccess;

/*
 * Finds the version that the request chooses.  Raises if there is none, and
 * with 0A000 if it cannot be read exactly.
 */
extern PmTable *pm_table_open(PmArena *arena, const PmAccess *access,
							  const PmTableRequest *request);

/*
 * Writes down the version as bytes, from which another process opens the very
 * same one without asking the store.
 */
extern PmBytes	pm_table_describe(PmArena *arena, const PmTable *table);
extern PmTable *pm_table_restore(PmArena *arena, const PmAccess *access,
								 const PmTableRequest *request,
								 PmBytes			   description);

/* A version as it would be with another snapshot.  It must last as long. */
extern PmTable *pm_table_with_snapshot(PmArena *arena, const PmTable *table,
									   PmBytes json);

/* The schema that a data file was written with.  It lasts as the table does. */
extern const PmSchema *pm_table_schema(PmTable *table, PmIo *io, int64_t id);

typedef PM_ARRAY(const char *) PmNames;

#endif

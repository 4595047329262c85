/*
 * target_state.h
 *		What the parts of fdw/write know of their target.
 */
#ifndef PM_WRITE_TARGET_STATE_H
#define PM_WRITE_TARGET_STATE_H

#include "table/location.h"
#include "write/target.h"

/*
 * The options that mark a table as ours.  Their format has a version, which a
 * release raises if an older one could damage what it writes.
 */
#define PM_OPTION_FORMAT  "paimon_fdw.format"
#define PM_OPTION_UUID	  "paimon_fdw.uuid"
#define PM_OPTION_BUCKETS "paimon_fdw.bucket" /* as the table was created */
#define PM_WRITE_FORMAT	  "1"

/* Starts our commit users.  It follows "data-" in the names of our files. */
#define PM_WRITER_NAME "paimon_fdw-"

/* The option "bucket" of a table without a primary key. */
#define PM_UNAWARE_BUCKETS (-1)

/*
 * All rows of a sorted run have one sequence number, made of the id of the
 * snapshot that the writer is based on and the run's number within the commit.
 * It is a positive multiple of the step, whereas Java counts on by one, so rows
 * that Java adds can be told from ours even after they have been compacted.
 */
#define PM_SEQUENCE_STEP INT64_C(4096)
#define PM_MAX_RUNS		 (INT64_C(1) << 18)

typedef struct PmMadeFile
{
	const char *path;
	bool		is_needed; /* by the snapshot that was last sent */
} PmMadeFile;

struct PmTarget
{
	PmArena				 *arena;
	PmArena				 *work; /* goes before the files are cleaned up */
	const PmAccess		 *access;
	const PmTableRequest *request;
	int64_t				  buffer_size;

	const PmTable *base;  /* the version that it was opened at */
	PmTable		  *table; /* the same, or one with a later schema */
	int32_t		   buckets;
	int64_t		   file_size; /* at which a data file is ended */

	const char			*uuid;
	const char			*user; /* of the commit */
	PM_ARRAY(PmMadeFile) made;

	PmCommitState state;
	int64_t		  commit_id;
	bool		  adds_files;
};

/* Raises 0A000 for the table.  The reason is a sentence. */
extern pm_noreturn void pm_refuse_writes(const PmTable *table,
										 const char	   *reason);

/* Why a table of this schema cannot be changed, or NULL if it can. */
extern const char *pm_schema_refusal(PmArena *arena, const PmSchema *schema);

/* A random UUID as text. */
extern char *pm_random_uuid(PmArena *arena);

/* Milliseconds since 1970. */
extern int64_t pm_wall_clock_ms(void);

/* A name that nothing else has, for the file that will be noted next. */
extern char *pm_target_name(PmArena *arena, const PmTarget *target,
							const char *prefix, const char *suffix);

/* Notes a file before it is begun, under its number in "made". */
extern int pm_target_note(PmTarget *target, const char *path);

/* What the catalog last said of the table. */
extern PmCatalogEntry pm_target_entry(PmArena *arena, const PmTarget *target);

/* Requests to the table's store, which are dropped with the arena. */
extern PmIo *pm_target_io(PmArena *arena, const PmTarget *target);

/* Asks for the table's newest version.  Raises if it is another table now. */
extern PmTable *pm_target_latest(PmArena *arena, const PmTarget *target);

static inline char *
pm_snapshot_path(PmArena *arena, const PmTable *table, int64_t id)
{
	return pm_sprintf(arena, "%s/snapshot/snapshot-%" PRId64, table->path, id);
}

static inline bool
pm_has_key(const PmTable *table)
{
	return table->schema->key.count > 0;
}

#endif

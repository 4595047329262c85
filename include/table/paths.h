/*
 * paths.h
 *		Where a table's files lie.  No name from a manifest can lead elsewhere.
 */
#ifndef PM_TABLE_PATHS_H
#define PM_TABLE_PATHS_H

#include "format/reader.h"
#include "table/manifest/files.h"

/* Does the name stay within the folder that it is appended to? */
extern bool pm_is_plain_name(const char *name);

/* The number that some digits spell, or -1 for any other text. */
extern int64_t pm_parse_id(PmBytes digits);

/* The id in a name such as "schema-3", or -1 for any other name. */
extern int64_t pm_numbered_name(const char *name, const char *prefix);

/*
 * The folder that holds the schemas, snapshots and tags of the table's branch.
 */
extern const char *pm_branch_folder(PmArena *arena, const PmTable *table);

/* A manifest, a manifest list or an index manifest. */
extern char *pm_manifest_path(PmArena *arena, const PmTable *table,
							  const char *name);

/* A partition value as its folder spells it, unescaped.  It may use "text". */
extern PmBytes pm_partition_name(PmBuffer *text, const PmTable *table,
								 const PmField *field, const PmValue *value);

/* A data file, and a file that lies beside it. */
extern char *pm_data_path(PmArena *arena, const PmTable *table,
						  const PmPartition *partition, int32_t bucket,
						  const PmFileDetails *file);
extern char *pm_sibling_path(PmArena *arena, const char *path,
							 const char *name);

/* The file of a deletion vector or a bucket index. */
extern char *pm_index_path(PmArena *arena, const PmTable *table,
						   const PmPartition *partition, int32_t bucket,
						   const PmIndexFile *index);

/* A file of a global index, which never lies beside the data. */
extern char *pm_global_index_path(PmArena *arena, const PmTable *table,
								  const PmIndexFile *index);

/* The format that a data file's name gives.  Raises 0A000 for any other. */
extern PmFormatKind pm_data_format(const char *name);

#endif

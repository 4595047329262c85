/*
 * documents.h
 *		Schema and snapshot files, parsed once in each process.
 */
#ifndef PM_TABLE_DOCUMENTS_H
#define PM_TABLE_DOCUMENTS_H

#include "table/table.h"

typedef enum PmDocumentKind
{
	PM_DOCUMENT_SCHEMA,
	PM_DOCUMENT_SNAPSHOT
} PmDocumentKind;

typedef struct PmDocument
{
	PmCacheKey		  key;
	PmBytes			  json;
	const PmSchema	 *schema; /* one of these two, by its kind */
	const PmSnapshot *snapshot;
} PmDocument;

/*
 * Parses the JSON, unless a document is known under the key, which must tell it
 * from any other.  The result lasts as long as the arena.  The path is for
 * messages.
 */
extern const PmDocument *pm_document_keep(PmArena *arena, PmDocumentKind kind,
										  PmCacheKey key, PmBytes json,
										  const char *path);

/* The schema that this process or another kept under a key, or NULL. */
extern const PmDocument *pm_document_find_schema(PmArena   *arena,
												 PmCacheKey key);

#endif

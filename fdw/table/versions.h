/*
 * versions.h
 *		Finds a snapshot and the newest schema in the folder of one branch.
 */
#ifndef PM_TABLE_VERSIONS_H
#define PM_TABLE_VERSIONS_H

#include "table/location.h"
#include "table/documents.h"

typedef struct PmBranch
{
	const char	  *table_name; /* for messages */
	const char	  *name;	   /* NULL for main */
	PmCatalogEntry entry;
	const char	  *folder;
	PmCacheKey	   key; /* of the folder, as this role reads it */
} PmBranch;

typedef enum PmChoiceKind
{
	PM_CHOOSE_NEWEST,
	PM_CHOOSE_ID,
	PM_CHOOSE_TAG,
	PM_CHOOSE_TIME,		/* the last committed by then */
	PM_CHOOSE_WATERMARK /* the first that reaches it */
} PmChoiceKind;

typedef struct PmChoice
{
	PmChoiceKind kind;
	int64_t		 number;
	const char	*tag;
} PmChoice;

typedef struct PmVersion
{
	const PmDocument *schema;	/* the newest; NULL if the branch has none */
	const PmDocument *snapshot; /* NULL if there is none such */
} PmVersion;

/* Answers from what is known, if that is not too stale, or asks the store. */
extern PmVersion pm_version_find(PmArena *arena, const PmAccess *access,
								 const PmBranch *branch, PmChoice choice,
								 int64_t max_staleness_ms);

/* Raises the error that says why a choice found no snapshot. */
extern pm_noreturn void pm_version_report_missing(PmArena		 *arena,
												  const PmAccess *access,
												  const PmBranch *branch,
												  PmChoice		  choice);

/* Parses a file of the branch, or finds it parsed. */
extern const PmDocument *pm_branch_document(PmArena		   *arena,
											const PmBranch *branch,
											PmDocumentKind kind, PmBytes json,
											const char *path);

/* The newest of a kind, as a managing catalog gave it; or NULL. */
extern const PmDocument *pm_managed_document(PmArena		*arena,
											 const PmBranch *branch,
											 PmDocumentKind	 kind);

#endif

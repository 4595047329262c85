/*
 * estimate.c
 *		Sizes from manifests, and the keys that clauses name.
 *
 * That a key is unique informs these estimates, and nothing else: floored
 * nanoseconds and rescaled buckets can both repeat one.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "port/pg_bitutils.h"
#include "utils/selfuncs.h"
#include "utils/timestamp.h"

#include "base/buffer.h"
#include "postgres/plan/estimate.h"
#include "postgres/host.h"
#include "postgres/expr/qual.h"
#include "postgres/options/settings.h"

#define NO_KEYS ((PaimonKeys){0, 1})

/* A file's bytes, against those of the same rows in a heap. */
#define COMPRESSION_RATIO 4

/* A table of more files may be sized by a guess, until manifests are cached. */
#define FILES_ALWAYS_COUNTED 4096
#define GUESS_LIFETIME_MS	 10000

typedef struct KnownSize
{
	PmTableEstimate size;
	TimestampTz		since;
} KnownSize;

bool
paimon_manifests_are_cached(void)
{
	return paimon_manifest_cache_snapshots > 0 &&
		   pm_cache_enabled(PM_MANIFEST_CACHE);
}

/* Names the rows that the foreign table shows, and how well they are known. */
static PmCacheKey
contents_key(const PaimonBinding *binding)
{
	const PmTable *table = binding->table;
	PmCacheKey key = pm_key_numbered((PmCacheKey){table->schema->fingerprint},
									 binding->options->nshards,
									 paimon_manifests_are_cached());

	return table->snapshot
			   ? pm_key_named(key,
							  pm_cstring_bytes(table->snapshot->delta_list))
			   : key;
}

/* The key leaves out the snapshot, so that a newer note replaces an older. */
static PmCacheKey
note_key(const PaimonBinding *binding, PmBytes subject)
{
	return pm_key_named((PmCacheKey){MyDatabaseId, binding->relid}, subject);
}

bool
paimon_recall_estimate(PaimonRel *prel, PmBytes subject, PmBytes *estimate)
{
	PmCacheKey contents = contents_key(prel->binding);
	PmBytes	   note;

	if (!pm_note_read(paimon_arena(CurrentMemoryContext),
					  note_key(prel->binding, subject), &note))
		return false;
	Assert(note.length >= sizeof(contents));
	*estimate =
		pm_bytes(note.data + sizeof(contents), note.length - sizeof(contents));
	return memcmp(note.data, &contents, sizeof(contents)) == 0;
}

void
paimon_remember_estimate(PaimonRel *prel, PmBytes subject, PmBytes estimate)
{
	PmCacheKey contents = contents_key(prel->binding);
	PmBuffer   note = pm_buffer(paimon_arena(CurrentMemoryContext));

	pm_buffer_append(&note, &contents, sizeof(contents));
	pm_buffer_append(&note, estimate.data, estimate.length);
	pm_note_write(note_key(prel->binding, subject), pm_buffer_bytes(&note));
	pm_buffer_free(&note);
}

BlockNumber
paimon_heap_pages(const PmTableEstimate *size)
{
	return (BlockNumber) Min(ceil(size->bytes * COMPRESSION_RATIO / BLCKSZ),
							 MaxBlockNumber);
}

static bool
is_worth_keeping(const KnownSize *known)
{
	return known->size.files <= FILES_ALWAYS_COUNTED ||
		   !TimestampDifferenceExceeds(known->since,
									   GetCurrentStatementStartTimestamp(),
									   GUESS_LIFETIME_MS);
}

void
paimon_estimate_table(PaimonRel *prel)
{
	PmBytes	  subject = pm_cstring_bytes("size");
	PmBytes	  note;
	KnownSize known;
	bool	  is_known = paimon_recall_estimate(prel, subject, &note);

	if (is_known)
		memcpy(&known, note.data, sizeof(known));
	if (!is_known || !is_worth_keeping(&known))
	{
		known =
			(KnownSize){paimon_binding_size(prel->binding, pm_constant(true),
											&prel->counters),
						GetCurrentStatementStartTimestamp()};
		paimon_remember_estimate(prel, subject,
								 pm_bytes(&known, sizeof(known)));
	}
	prel->whole = known.size;
}

/* Those of the primary key's fields that are in the list. */
static uint64
key_fields_among(PaimonRel *prel, PmFieldList fields)
{
	PmFieldList key = prel->binding->table->schema->primary_key;
	uint64		found = 0;

	for (int i = 0; i < key.count; i++)
		for (int j = 0; j < fields.count; j++)
			if (key.positions[i] == fields.positions[j])
				found |= UINT64CONST(1) << i;
	return found;
}

static PaimonKeys
keys_of_attribute(PaimonRel *prel, AttrNumber attnum, double count)
{
	int place = paimon_binding_place(prel->binding, attnum,
									 prel->binding->table->schema->primary_key);

	return place < 0 ? NO_KEYS : (PaimonKeys){UINT64CONST(1) << place, count};
}

PaimonKeys
paimon_keys_of_attributes(PaimonRel *prel, List *attnums, double count)
{
	uint64	  fields = 0;
	ListCell *cell;

	foreach(cell, attnums)
		fields |=
			keys_of_attribute(prel, (AttrNumber) lfirst_int(cell), 1).fields;
	return fields ? (PaimonKeys){fields, count} : NO_KEYS;
}

PaimonKeys
paimon_keys_and(PaimonKeys a, PaimonKeys b)
{
	if (a.fields == b.fields)
		return a.count < b.count ? a : b;
	if ((a.fields & b.fields) == a.fields)
		return b;
	if ((a.fields & b.fields) == b.fields)
		return a;
	return (PaimonKeys){a.fields | b.fields, a.count * b.count};
}

PaimonKeys
paimon_keys_of_test(PlannerInfo *root, PaimonRel *prel, PaimonTest *test)
{
	PaimonKeys keys =
		test->kind == PAIMON_TEST_OR ? (PaimonKeys){PG_UINT64_MAX, 0} : NO_KEYS;
	ListCell *cell;

	if (paimon_test_is_keyed(test))
	{
		Node *value = (Node *) test->value.expr;

		return keys_of_attribute(
			prel, test->attnum,
			test->kind == PAIMON_TEST_ANY
				? paimon_array_length_estimate(
					  root, estimate_expression_value(root, value))
				: 1);
	}
	foreach(cell, test->children)
	{
		PaimonKeys more = paimon_keys_of_test(root, prel, lfirst(cell));

		if (test->kind == PAIMON_TEST_AND)
			keys = paimon_keys_and(keys, more);
		else
			keys = (PaimonKeys){keys.fields & more.fields,
								keys.count + more.count};
	}
	return keys.fields ? keys : NO_KEYS;
}

static bool
name_whole_key(PaimonRel *prel, PaimonKeys keys)
{
	uint64 needed = key_fields_among(prel, prel->binding->table->schema->key);

	return needed != 0 && (keys.fields & needed) == needed;
}

PmAccessKind
paimon_keys_access(PaimonRel *prel, PaimonKeys keys)
{
	PmFieldList key = prel->binding->table->schema->key;

	if (!paimon_enable_key_lookup || key.count == 0)
		return PM_ACCESS_SCAN;
	if (name_whole_key(prel, keys))
		return PM_ACCESS_KEY_LOOKUP;
	key.count = 1;
	return keys.fields & key_fields_among(prel, key) ? PM_ACCESS_SKIP_SCAN
													 : PM_ACCESS_SCAN;
}

static bool
name_partition(PaimonRel *prel, PaimonKeys keys)
{
	PmFieldList partition = prel->binding->table->schema->partition;

	return pg_popcount64(keys.fields & key_fields_among(prel, partition)) ==
		   partition.count;
}

double
paimon_keys_partitions(PaimonRel *prel, PaimonKeys keys)
{
	return name_partition(prel, keys) ? 1 : Max(prel->chosen.partitions, 1);
}

/*
 * The predicate of a clause on partition fields, if the reader can decide it
 * and its values are known by now; else NULL.
 */
static const PmPredicate *
partition_predicate(PlannerInfo *root, PaimonRel *prel, Expr *clause)
{
	PaimonBinding	*binding = prel->binding;
	PaimonEvaluator *evaluator;
	PaimonTest		*test;
	List			*params = NIL;
	int				*numbers;
	ListCell		*cell;

	if (!paimon_clause_is_on_partition(binding, prel->rel->relid, clause))
		return NULL;
	clause =
		(Expr *) paimon_detach(estimate_expression_value(root, (Node *) clause),
							   prel->rel->relid, &params);
	test = paimon_parse_clause(binding, PAIMON_VARNO, clause);
	if (params != NIL || test->inexact != NULL)
		return NULL;

	numbers = palloc0(binding->natts * sizeof(int));
	foreach(cell, paimon_append_attributes(NIL, (Node *) clause, PAIMON_VARNO))
		numbers[lfirst_int(cell) - 1] =
			paimon_binding_place(binding, (AttrNumber) lfirst_int(cell),
								 binding->table->schema->partition);
	evaluator = palloc0(sizeof(PaimonEvaluator));
	evaluator->binding = binding;
	return paimon_test_predicate(evaluator, numbers, test);
}

/* Sizes the chosen partitions.  Returns the clauses that did not choose. */
static List *
choose_partitions(PlannerInfo *root, PaimonRel *prel)
{
	const PmPredicate *chosen = pm_constant(true);
	List			  *others = NIL;
	ListCell		  *cell;

	foreach(cell, prel->rel->baserestrictinfo)
	{
		RestrictInfo	  *rinfo = lfirst(cell);
		const PmPredicate *predicate = NULL;

		if (list_member_ptr(prel->pushed, rinfo))
			predicate = partition_predicate(root, prel, rinfo->clause);
		if (predicate == NULL)
			others = lappend(others, rinfo);
		else
			chosen =
				pm_and2(paimon_arena(CurrentMemoryContext), chosen, predicate);
	}
	if (chosen->kind != PM_TRUE)
		prel->chosen =
			paimon_binding_size(prel->binding, chosen, &prel->counters);
	return others;
}

/* Takes the keys from the tests.  Returns the clauses that name none. */
static List *
collect_keys(PlannerInfo *root, PaimonRel *prel)
{
	List	 *others = NIL;
	ListCell *rinfo;
	ListCell *test;

	prel->keys = NO_KEYS;
	forboth(rinfo, prel->rel->baserestrictinfo, test, prel->tests)
	{
		PaimonKeys keys = lfirst(test)
							  ? paimon_keys_of_test(root, prel, lfirst(test))
							  : NO_KEYS;

		if (keys.fields == 0)
			others = lappend(others, lfirst(rinfo));
		prel->keys = paimon_keys_and(prel->keys, keys);
	}
	return others;
}

/* Files and pages are sorted by the key, so a range of it skips the rest. */
static double
share_in_key_range(PlannerInfo *root, PaimonRel *prel)
{
	List	 *ranges = NIL;
	ListCell *rinfo;
	ListCell *cell;

	forboth(rinfo, prel->rel->baserestrictinfo, cell, prel->tests)
	{
		PaimonTest *test = lfirst(cell);

		if (test != NULL &&
			(test->kind == PAIMON_TEST_COMPARISON ||
			 test->kind == PAIMON_TEST_PREFIX || paimon_test_is_keyed(test)) &&
			paimon_binding_place(prel->binding, test->attnum,
								 prel->binding->table->schema->key) == 0)
			ranges = lappend(ranges, lfirst(rinfo));
	}
	return clauselist_selectivity(root, ranges, 0, JOIN_INNER, NULL);
}

void
paimon_estimate_rows(PlannerInfo *root, PaimonRel *prel)
{
	RelOptInfo *rel = prel->rel;
	List	   *others = collect_keys(root, prel);
	double		rows;

	rel->tuples = rint(prel->whole.rows);
	rel->pages = paimon_heap_pages(&prel->whole);
	prel->chosen = prel->whole;

	/* A lookup of a thousand keys has no time to weigh each of them. */
	if (name_whole_key(prel, prel->keys) && name_partition(prel, prel->keys))
		rows = Min(prel->keys.count, rel->tuples);
	else
	{
		others = choose_partitions(root, prel);
		rows = prel->chosen.rows;
	}
	rows *= clauselist_selectivity(root, others, 0, JOIN_INNER, NULL);
	if (name_whole_key(prel, prel->keys))
		rows = Min(rows,
				   prel->keys.count * paimon_keys_partitions(prel, prel->keys));
	rel->rows = clamp_row_est(rows);
	prel->rows_read =
		Min(rel->rows / Max(clauselist_selectivity(root, prel->local, 0,
												   JOIN_INNER, NULL),
							1e-10),
			Max(prel->chosen.rows, 1));
	prel->key_share = paimon_keys_access(prel, prel->keys) == PM_ACCESS_SCAN
						  ? share_in_key_range(root, prel)
						  : 1;
}

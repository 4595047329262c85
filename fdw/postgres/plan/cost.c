/*
 * cost.c
 *		What reading a table costs.
 *
 * The constants are times, taken with the caches warm, and scaled so that
 * cpu_operator_cost stands for what it does in a scan of a heap.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/selfuncs.h"

#include "postgres/plan/estimate.h"
#include "postgres/options/settings.h"

#define MICROSECONDS(count) NANOSECONDS(1000.0 * (count))

#define START_COST	MICROSECONDS(3)
#define FILE_COST	MICROSECONDS(3)
#define MERGE_COST	NANOSECONDS(2) /* for each row of a table with a key */
#define NUMBER_COST NANOSECONDS(2)
#define STRING_COST NANOSECONDS(6)
#define NESTED_COST NANOSECONDS(100)
#define SEARCH_COST NANOSECONDS(400) /* for each key */
#define FETCH_COST	NANOSECONDS(80)	 /* for each value that a search finds */
#define PROBE_COST	NANOSECONDS(4)	 /* for each row tested against a set */

#define INDEX_COST NANOSECONDS(20) /* for each row put in a hash table */

#define ORDER_COST NANOSECONDS(15) /* for each row merged into key order */

/* An object store's, where the page cache has nothing. */
#define ROUND_TRIP_COST	 MICROSECONDS(10000)
#define REMOTE_BYTE_COST NANOSECONDS(2)

/* What is decoded to get at one value that is not cached. */
#define PAGE_ROWS 20000.0

/* The rows that a search finds, and the files and rows that it passes by. */
typedef struct Work
{
	double files;
	double searches;
	double rows_tested;
	double rows_found;
} Work;

static Cost
value_cost(PaimonRel *prel, AttrNumber attnum)
{
	const PmType *type =
		paimon_binding_column(prel->binding, attnum)->source.type;

	if (pm_type_is_packed(type))
		return NESTED_COST;
	return pm_type_storage(type) == PM_STORAGE_BYTES ? STRING_COST
													 : NUMBER_COST;
}

static Cost
values_cost(PaimonRel *prel, List *attnums)
{
	Cost	  cost = 0;
	ListCell *cell;

	foreach(cell, attnums)
		cost += value_cost(prel, (AttrNumber) lfirst_int(cell));
	return cost;
}

Cost
paimon_datums_cost(PaimonRel *prel, List *outputs)
{
	return 3 * values_cost(prel, outputs);
}

Cost
paimon_row_scan_cost(PaimonRel *prel, double rows)
{
	List *outputs =
		paimon_attributes_of(prel, (Node *) prel->rel->reltarget->exprs);

	return rows * (cpu_tuple_cost + paimon_datums_cost(prel, outputs));
}

/* How many of "places" that many scattered items fall into. */
static double
places_hit(double places, double items)
{
	return places < 1 ? places : places * -expm1(-items / places);
}

/* The share of the table's bytes that the page cache can hold. */
static double
cached_share(PaimonRel *prel)
{
	return Min(1, paimon_page_cache_size * 1024.0 /
					  Max(prel->chosen.bytes * 2, 1));
}

static Work
search_work(PaimonRel *prel, PaimonKeys keys, double rows_found)
{
	const PmTableEstimate *chosen = &prel->chosen;
	double searches = keys.count * paimon_keys_partitions(prel, keys);
	double buckets = Max(chosen->buckets, 1);
	double runs = Min(chosen->files / buckets, 4);

	return (Work){.files = places_hit(chosen->files, searches * runs),
				  .searches = searches,
				  .rows_found = rows_found};
}

/*
 * Each search starts where the last ended, so those close together cost less.
 */
static Cost
searches_cost(PaimonRel *prel, double searches)
{
	double gap = prel->chosen.rows / Max(searches, 1);

	return SEARCH_COST * searches * Min(1, 0.5 + log2(1 + gap) / 16);
}

/* The share of rows that "keys" tuples of these attributes match. */
static double
keyed_share(PlannerInfo *root, PaimonRel *prel, List *keyed, double keys)
{
	List	 *vars = NIL;
	ListCell *cell;

	if (keyed == NIL)
		return 1;
	foreach(cell, keyed)
	{
		PaimonColumn *column =
			paimon_binding_column(prel->binding, (AttrNumber) lfirst_int(cell));

		vars = lappend(
			vars, makeVar((int) prel->rel->relid, (AttrNumber) lfirst_int(cell),
						  column->typid, column->typmod, column->collation, 0));
	}
	return Min(
		1, keys / estimate_num_groups(root, vars, prel->rows_read, NULL, NULL));
}

static bool
holds_partition_field(PaimonRel *prel, List *attnums)
{
	ListCell *cell;

	foreach(cell, attnums)
		if (paimon_binding_place(prel->binding, (AttrNumber) lfirst_int(cell),
								 prel->binding->table->schema->partition) >= 0)
			return true;
	return false;
}

static Work
scan_work(PaimonRel *prel, List *keyed, double keys, double rows_found)
{
	const PmTableEstimate *chosen = &prel->chosen;
	double				   share = holds_partition_field(prel, keyed)
									   ? Min(1, keys / Max(chosen->partitions, 1))
									   : 1;

	return (Work){.files = chosen->files * share,
				  .rows_tested = chosen->rows * share * prel->key_share,
				  .rows_found = rows_found};
}

/* Fetching the bytes of that many values, on top of decoding them. */
static Cost
transfer_cost(PaimonRel *prel, double values)
{
	double all_values =
		Max(prel->chosen.rows, 1) * prel->binding->table->schema->row->nfields;

	return prel->is_remote
			   ? REMOTE_BYTE_COST * prel->chosen.bytes * values / all_values
			   : 0;
}

PaimonCost
paimon_source_cost(PlannerInfo *root, PaimonRel *prel, List *outputs,
				   List *keyed, double keys)
{
	PaimonKeys named = paimon_keys_and(
		prel->keys, paimon_keys_of_attributes(prel, keyed, keys));
	PaimonCost cost = {paimon_keys_access(prel, named), START_COST};
	double	   uncached = 1 - cached_share(prel);
	List	  *tested = list_concat_unique_int(
			 paimon_attributes_of(
				 prel, (Node *) extract_actual_clauses(prel->pushed, false)),
			 keyed);
	List  *fetched = list_difference_int(outputs, tested);
	double rows_found =
		cost.access == PM_ACCESS_KEY_LOOKUP && keyed != NIL
			? Min(named.count, prel->rows_read)
			: prel->rows_read * keyed_share(root, prel, keyed, keys);
	Work   work = cost.access == PM_ACCESS_SCAN
					  ? scan_work(prel, keyed, keys, rows_found)
					  : search_work(prel, named, rows_found);
	double pages = prel->chosen.rows * prel->key_share / PAGE_ROWS;
	double stretches =
		cost.access == PM_ACCESS_SCAN ? rows_found : work.searches;
	double rows_in_pages =
		Min(prel->chosen.rows,
			Max(PAGE_ROWS * places_hit(pages, stretches), rows_found));
	QualCost local;
	Cost	 run;

	/* The filter's columns are decoded whole, the others only as needed. */
	run = FILE_COST * work.files + searches_cost(prel, work.searches);
	run += work.rows_tested *
		   (values_cost(prel, tested) + (keyed != NIL ? PROBE_COST : 0) +
			(prel->binding->table->schema->key.count > 0 ? MERGE_COST : 0));
	run += Min(stretches * FETCH_COST * list_length(outputs),
			   rows_in_pages * values_cost(prel, fetched));
	run += rows_found * values_cost(prel, fetched);
	run += uncached *
		   (rows_in_pages * values_cost(prel, outputs) +
			transfer_cost(prel, work.rows_tested * list_length(tested) +
									rows_in_pages * list_length(fetched)));

	cost_qual_eval(&local, prel->local, root);
	run += local.per_tuple * rows_found;
	cost.startup += local.startup;
	if (prel->is_remote)
		cost.startup += ROUND_TRIP_COST * Max(uncached, 0.1);
	cost.total = cost.startup + run;
	cost.rows = rows_found;
	return cost;
}

PaimonCost
paimon_key_order_cost(PaimonRel *prel, List *outputs)
{
	bool   seeks = paimon_keys_access(prel, prel->keys) != PM_ACCESS_SCAN;
	double rows = seeks ? prel->rows_read : prel->chosen.rows * prel->key_share;
	Cost   values = values_cost(prel, outputs);
	PaimonCost cost = {0};

	/* The first row needs a page of every file; and no column is read late. */
	cost.startup =
		seeks ? 0 : prel->chosen.files * (FILE_COST + PM_BATCH_ROWS * values);
	cost.total = cost.startup + rows * (ORDER_COST + 2 * values);
	return cost;
}

Cost
paimon_row_index_cost(PlannerInfo *root, PaimonRel *prel, List *outputs,
					  List *rinfos)
{
	double rows = prel->whole.rows;
	double held =
		rows * clauselist_selectivity(root, rinfos, 0, JOIN_INNER, NULL);
	Cost values = values_cost(prel, outputs) + NUMBER_COST;

	return rows * values + held * (INDEX_COST + 2 * values) +
		   transfer_cost(prel, rows * (list_length(outputs) + 1));
}

int
paimon_parallel_workers(PaimonRel *prel)
{
	RelOptInfo *rel = prel->rel;

	if (!rel->consider_parallel || rel->lateral_relids != NULL ||
		paimon_keys_access(prel, prel->keys) == PM_ACCESS_KEY_LOOKUP)
		return 0;
	return compute_parallel_worker(rel, paimon_heap_pages(&prel->chosen), -1,
								   max_parallel_workers_per_gather);
}

/*
 * A new process loads the library, opens the table, and takes a page fault for
 * all that it finds cached.  That outweighs halving a short scan.
 */
void
paimon_charge_workers(PaimonRel *prel, Path *path)
{
	Cost start = parallel_setup_cost * (2 + 10 * cached_share(prel));

	/* The partitions of one parent share their workers. */
	if (IS_OTHER_REL(prel->rel))
		return;
	path->startup_cost += start;
	path->total_cost += start;
}

double
paimon_parallel_divisor(int workers)
{
	/* As for a heap: the leader scans less, the more workers it serves. */
	if (workers == 0)
		return 1;
	return workers +
		   (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0);
}

/*
 * explain.c
 *		What EXPLAIN shows of a source.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "postgres/host.h"
#include "postgres/node/source_state.h"
#include "postgres/node/statement.h"

static const char *const access_names[] = {
	[PM_ACCESS_METADATA] = "Metadata",
	[PM_ACCESS_KEY_LOOKUP] = "Key Lookup",
	[PM_ACCESS_SKIP_SCAN] = "Skip Scan",
	[PM_ACCESS_SCAN] = "Scan",
};

static const char *const outcome_names[] = {
	[PM_CACHE_UNUSED] = "hit",
	[PM_CACHE_HIT] = "hit",
	[PM_CACHE_INCREMENTAL] = "incremental",
	[PM_CACHE_MISS] = "miss",
	[PM_CACHE_OFF] = "off",
};

/* Gives the Params the numbers that the rest of the plan knows them by. */
static Node *
renumber_params(Node *node, List *exprs)
{
	if (node != NULL && IsA(node, Param))
	{
		Param *param = copyObject((Param *) node);
		Param *original = list_nth(exprs, param->paramid - 1);

		if (IsA(original, Param))
			param->paramid = original->paramid;
		return (Node *) param;
	}
	return expression_tree_mutator(node, renumber_params, exprs);
}

static char *
deparse(PaimonSource *source, Expr *expr)
{
	return deparse_expression(
		renumber_params((Node *) expr, source->params.exprs),
		deparse_context_for(get_rel_name(source->plan.relid),
							source->plan.relid),
		false, false);
}

static bool
prunes(const PaimonQual *qual)
{
	return qual->test->kind != PAIMON_TEST_UNKNOWN;
}

static void
show_clauses(PaimonSource *source, const char *label, List *clauses,
			 ExplainState *es)
{
	if (clauses != NIL)
		ExplainPropertyText(label, deparse(source, make_ands_explicit(clauses)),
							es);
}

static void
show_quals(PaimonSource *source, ExplainState *es)
{
	List	 *decided[PAIMON_BY_NODE + 1] = {NIL};
	List	 *pruning = NIL;
	ListCell *cell;

	foreach(cell, source->version->quals)
	{
		PaimonQual *qual = lfirst(cell);

		decided[qual->decider] =
			lappend(decided[qual->decider], qual->clause.expr);
		if (qual->decider >= PAIMON_BY_ROW && prunes(qual))
			pruning = lappend(pruning, qual->clause.expr);
	}
	show_clauses(source, "Pushed Down", decided[PAIMON_BY_READER], es);
	show_clauses(source, "Partition Filter", decided[PAIMON_BY_PARTITION], es);
	show_clauses(source, "Partly Pushed Down", pruning, es);
	show_clauses(source, "Row Filter", decided[PAIMON_BY_ROW], es);
}

static void
show_refusals(PaimonSource *source, ExplainState *es)
{
	List	 *reasons = NIL;
	ListCell *cell;

	foreach(cell, source->version->quals)
	{
		PaimonQual *qual = lfirst(cell);
		const char *reason = qual->test->inexact;

		if (qual->decider >= PAIMON_BY_ROW && reason != NULL)
			reasons = lappend(
				reasons,
				psprintf("%s: %s", deparse(source, qual->clause.expr), reason));
	}
	foreach(cell, source->plan.refusals)
		reasons = lappend(reasons, strVal(lfirst(cell)));

	if (es->format != EXPLAIN_FORMAT_TEXT && reasons != NIL)
		ExplainPropertyList("Not Pushed Down", reasons, es);
	else
		foreach(cell, reasons)
			ExplainPropertyText("Not Pushed Down", lfirst(cell), es);
}

static const char *
column_name(PaimonSource *source, int attnum)
{
	return quote_identifier(
		get_attname(source->plan.relid, (AttrNumber) attnum, false));
}

static void
show_order(PaimonSource *source, ExplainState *es)
{
	PaimonSortKey top = source->plan.top_key;
	List		 *names = NIL;
	ListCell	 *cell;

	foreach(cell, source->plan.key_order)
		names = lappend(names, pstrdup(column_name(source, lfirst_int(cell))));
	if (names != NIL)
		ExplainPropertyList("Key Order", names, es);
	if (top.attnum != InvalidAttrNumber)
		ExplainPropertyText("Top-N Key",
							psprintf("%s%s", column_name(source, top.attnum),
									 top.descending ? " DESC" : ""),
							es);
}

/* Plain text leaves out what is zero and seldom otherwise. */
static void
show_if_any(const char *label, int64 count, ExplainState *es)
{
	if (count != 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger(label, NULL, count, es);
}

static void
show_counters(const PmScanCounters *counters, ExplainState *es)
{
	const PmIoCounters *io = &counters->io;

	ExplainPropertyText("Manifest Cache",
						outcome_names[counters->manifests.outcome], es);
	show_if_any("Manifests Read", counters->manifests.manifests_read, es);
	show_if_any("Lookup Keys", counters->lookup_keys, es);
	ExplainPropertyInteger("Partitions Read", NULL, counters->partitions_read,
						   es);
	ExplainPropertyInteger("Files Total", NULL, counters->files_total, es);
	ExplainPropertyInteger("Files Read", NULL, counters->files_read, es);
	show_if_any("Files Hidden", counters->files_hidden, es);
	show_if_any("Runs Merged", counters->runs_merged, es);
	show_if_any("Global Index Hits", counters->global_index_hits, es);
	show_if_any("Column Index Hits", counters->index_hits, es);
	show_if_any("Memory Cache Hits", counters->pages.memory_hits, es);
	show_if_any("Disk Cache Hits", counters->pages.disk_hits, es);
	show_if_any("Pages Decoded", counters->pages.decoded, es);
	ExplainPropertyInteger("Bytes Read", NULL, io->requests.bytes, es);
	ExplainPropertyInteger("Read Requests", NULL, io->requests.count, es);
	show_if_any("Read Retries", io->retries, es);
	show_if_any("Prefetch Hits", io->hits.count, es);
	show_if_any("Prefetch Hit Bytes", io->hits.bytes, es);
	show_if_any("Prefetch Misses", io->misses.count, es);
	show_if_any("Prefetch Miss Bytes", io->misses.bytes, es);
	if (es->verbose)
	{
		show_if_any("Range Reads", io->reads.count, es);
		show_if_any("Range Read Bytes", io->reads.bytes, es);
	}
	if (es->timing && (io->wait_us != 0 || es->format != EXPLAIN_FORMAT_TEXT))
		ExplainPropertyFloat("Read Wait Time", "ms",
							 (double) io->wait_us / 1000, 3, es);
}

void
paimon_source_explain(PaimonSource *source, ExplainState *es)
{
	PmScanCounters total = source->counters;
	PmAccessKind   access = source->plan.access;
	PmTable		  *table;

	pm_scan_counters_add(&total, &source->plan.planning);
	pm_scan_counters_add(&total, &source->parallel.counters);
	if (total.access != PM_ACCESS_NONE)
		access = total.access;

	/* A node that has not run shows the version that was last known. */
	if (source->version == NULL)
	{
		PaimonOptions *options = paimon_source_options(source);

		paimon_source_bind(
			source, options,
			paimon_open_version(options, PG_INT64_MAX, &source->counters.io));
	}
	table = paimon_source_table(source);

	if (es->verbose)
		ExplainPropertyText("Paimon Table", paimon_printable(table->name), es);
	ExplainPropertyText("Access", access_names[access], es);
	show_quals(source, es);
	show_order(source, es);
	if (es->verbose)
		show_refusals(source, es);
	if (!es->analyze)
		return;
	ExplainPropertyInteger("Snapshot", NULL,
						   table->snapshot ? table->snapshot->id : 0, es);
	show_counters(&total, es);
	if (source->scan != NULL && source->scan->index != NULL)
		ExplainPropertyInteger("Rows Indexed", NULL,
							   pm_row_index_count(source->scan->index), es);
}

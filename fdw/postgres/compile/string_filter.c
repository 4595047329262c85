/*
 * string_filter.c
 *		Has the executor's kernels test many strings of a scan's column at once.
 *
 * This serves the conditions that the reader has no test for, as ILIKE and
 * regular expressions.  A query may have hundreds, so each keeps to little
 * memory: it takes a slice of the rows at a time, and has the smallest memo.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "postgres/compile/compile.h"
#include "postgres/compile/string_filter.h"
#include "postgres/host.h"

#define SLICE_ROWS	512
#define SLICE_BYTES ((size_t) (32 * PM_KB))

struct PaimonStringFilter
{
	PaimonEnvironment  environment;
	PaimonStoredReader reader;
	PmExpr			  *condition;
};

static Node *
read_first_column(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Var))
		return (Node *) paimon_column_var(0, node);
	return expression_tree_mutator(node, read_first_column, NULL);
}

PaimonStringFilter *
paimon_string_filter_create(PmArena *arena, PaimonEvaluator *evaluator,
							const PaimonTest *test)
{
	MemoryContext		caller = MemoryContextSwitchTo(paimon_context(arena));
	PaimonStringFilter *filter = palloc(sizeof(PaimonStringFilter));
	PaimonCompiler compiler = {&filter->environment, .types = &PM_BYTES_TYPE};

	filter->environment = (PaimonEnvironment){
		{.arena = arena, .epoch = 1, .decimals = &paimon_decimal_host},
		CreateStandaloneExprContext()};
	filter->environment.econtext->ecxt_param_list_info = evaluator->params;
	paimon_stored_reader_init(
		&filter->reader, arena,
		paimon_binding_column(evaluator->binding, test->attnum));
	filter->condition = pm_expr_truth_test(
		&filter->environment.executor,
		paimon_compile(&compiler, (Expr *) read_first_column(
									  (Node *) test->clause.expr, NULL)),
		(test->negated ? PM_IS_FALSE : PM_IS_TRUE) |
			(test->null_passes ? PM_IS_UNKNOWN : 0));
	MemoryContextSwitchTo(caller);
	return filter;
}

/* Lists the selected rows of one slice, from number "first" on. */
static int
list_slice(const PmVector *vector, PmSelection selection, int first,
		   uint32 *rows)
{
	int	   most = Min(selection.count - first, SLICE_ROWS);
	int	   count = 0;
	size_t size = 0;

	for (; count < most && size < SLICE_BYTES; count++)
	{
		rows[count] = (uint32) pm_selected(selection, first + count);
		size += vector->spans[rows[count]].length;
	}
	return count;
}

int
paimon_string_filter_select(PaimonStringFilter *filter, const PmVector *vector,
							PmSelection selection, uint16 *out)
{
	PmVector values = *vector;
	int		 kept = 0;

	values.nulls = NULL;
	for (int first = 0, count; first < selection.count; first += count)
	{
		uint32	 rows[SLICE_ROWS];
		uint32	 passed[SLICE_ROWS];
		PmVector strings;
		PmFrame	 frame;
		int		 npassed;

		count = list_slice(vector, selection, first, rows);
		strings =
			paimon_read_stored(&filter->reader, &values, rows, count, NULL);
		frame = pm_frame(&strings, NULL, count);
		npassed = pm_expr_select(filter->condition, &frame, passed);
		for (int i = 0; i < npassed; i++)
			out[kept++] = (uint16) rows[passed[i]];
	}
	return kept;
}

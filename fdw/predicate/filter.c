/*
 * filter.c
 *		Evaluates a predicate on vectors.
 *
 * Each term of an AND sees only the rows that the terms before it passed, and
 * each arm of an OR only those that the arms before it failed.  Terms move
 * forward as they prove to drop many rows for little work.  A callback may
 * raise on a row that another term would have settled, so those come last.
 */
#include "predicate/filter.h"
#include "base/host.h"
#include "predicate/kernels.h"
#include "predicate/keyhash.h"

#define REORDER_EVERY 8 /* batches */

/* What is remembered of a dictionary entry; the first two are the answer. */
#define ENTRY_UNTESTED 2

typedef struct Node
{
	const PmPredicate *predicate;
	struct Node		  *children;
	int				   batches;
	bool			   calls_back;

	double rows_in; /* recently */
	double rows_out;

	PmKeyHash *hash;
	uint64_t   dictionary_id;
	PmBuffer   entries;
} Node;

struct PmFilter
{
	Node	 root;
	uint16_t rows[PM_SELECTION_ROOM];
};

static int evaluate(Node *node, const PmVector *columns, PmSelection selection,
					uint16_t *out);

static void
init_node(PmArena *arena, Node *node, const PmPredicate *predicate)
{
	*node = (Node){.predicate = predicate,
				   .calls_back = predicate->kind == PM_CALLBACK,
				   .entries = pm_buffer(arena)};
	if (predicate->kind != PM_AND && predicate->kind != PM_OR)
		return;
	node->children = pm_new_array(arena, Node, predicate->children.count);
	for (int i = 0; i < predicate->children.count; i++)
	{
		Node child;
		int	 at = i;

		init_node(arena, &child, predicate->children.items[i]);
		for (; !child.calls_back && at > 0 && node->children[at - 1].calls_back;
			 at--)
			node->children[at] = node->children[at - 1];
		node->children[at] = child;
		node->calls_back |= child.calls_back;
	}
}

PmFilter *
pm_filter_create(PmArena *arena, const PmPredicate *predicate)
{
	PmFilter *filter = pm_alloc(arena, sizeof(PmFilter));

	init_node(arena, &filter->root, predicate);
	return filter;
}

/* Rows that run from 0 without a gap need no list, and take faster loops. */
static PmSelection
selection_of(const uint16_t *rows, int count)
{
	return (PmSelection){count,
						 count && rows[count - 1] == count - 1 ? NULL : rows};
}

static int
keep_all(PmSelection selection, uint16_t *out)
{
	if (selection.rows == NULL)
		pm_select_ranges(&(PmRowRange){0, selection.count}, 1, 0,
						 selection.count, out);
	else if (selection.rows != out)
		memcpy(out, selection.rows, selection.count * sizeof(uint16_t));
	return selection.count;
}

static PmSelection
without_nulls(const PmVector *vector, PmSelection selection, uint16_t *out)
{
	if (vector->nulls == NULL)
		return selection;
	return selection_of(
		out, pm_select_flagged(vector->nulls, false, selection, out));
}

/* Tests each entry of a dictionary once, when a row first uses it. */
static int
select_by_entry(Node *node, const PmVector *vector, PmSelection selection,
				uint16_t *out)
{
	const uint32_t *codes = vector->codes;
	uint8_t		   *known;
	int				kept = 0;

	if (node->dictionary_id != vector->dictionary_id)
	{
		node->entries.length = 0;
		memset(pm_buffer_extend(&node->entries, vector->nentries),
			   ENTRY_UNTESTED, vector->nentries);
		node->dictionary_id = vector->dictionary_id;
	}
	known = node->entries.data;
	for (int i = 0; i < selection.count; i++)
	{
		int row = pm_selected(selection, i);

		if (pm_unlikely(known[codes[row]] == ENTRY_UNTESTED))
		{
			PmValue value = pm_vector_value(vector, row);

			known[codes[row]] = pm_leaf_passes(node->predicate, &value);
		}
		out[kept] = (uint16_t) row;
		kept += known[codes[row]];
	}
	return kept;
}

static int
select_by_value(const PmPredicate *leaf, const PmVector *vector,
				PmSelection selection, uint16_t *out)
{
	PmValue value;
	int		kept = 0;

	PM_SELECT(
		selection, out, kept, row,
		(value = pm_vector_value(vector, row), pm_leaf_passes(leaf, &value)));
	return kept;
}

static int
select_in_set(Node *node, const PmVector *columns, PmSelection selection,
			  uint16_t *out)
{
	const PmPredicate *leaf = node->predicate;
	const PmKeySet	  *set = &leaf->set;
	const PmVector	  *vector = &columns[leaf->column];
	int				   kept = 0;

	if (set->width == 1 && leaf->storage == PM_STORAGE_INT64)
	{
		int64_t first = set->keys->int64s[0];
		int64_t last = set->keys->int64s[set->count - 1];

		if ((PmInt128) last - first == set->count - 1)
			return pm_select_between(vector->int64s, first, last,
									 !leaf->negated, selection, out);
	}
	if (set->width == 1 && set->count == 1 && leaf->storage == PM_STORAGE_BYTES)
	{
		PmBytes key = pm_vector_bytes(set->keys, 0);

		PM_SELECT(selection, out, kept, row,
				  pm_bytes_equal(pm_vector_bytes(vector, row), key) !=
					  leaf->negated);
		return kept;
	}
	if (node->hash == NULL)
		node->hash = pm_keyhash_create(node->entries.arena, set);
	return pm_keyhash_select(node->hash, columns, !leaf->negated, selection,
							 out);
}

static int
select_compared(const PmPredicate *leaf, const PmVector *columns,
				PmSelection selection, uint16_t *out)
{
	const PmVector *a = &columns[leaf->column];
	const PmVector *b = &columns[leaf->compare.other];
	int				accepted = leaf->compare.accepted;
	int				kept = 0;

	selection = without_nulls(b, selection, out);
	if (leaf->storage == PM_STORAGE_INT64)
		return pm_select_compared(a->int64s, b->int64s, accepted,
								  leaf->compare.floats, selection, out);
	PM_SELECT(selection, out, kept, row,
			  accepted >> (1 + pm_order(pm_vector_compare(a, row, b, row), 0)) &
				  1);
	return kept;
}

static int
evaluate_leaf(Node *node, const PmVector *columns, PmSelection selection,
			  uint16_t *out)
{
	const PmPredicate *leaf = node->predicate;
	const PmVector	  *vector = &columns[leaf->column];

	if (leaf->kind == PM_IS_NULL && !leaf->negated)
		return vector->nulls
				   ? pm_select_flagged(vector->nulls, true, selection, out)
				   : 0;
	selection = without_nulls(vector, selection, out);
	if (leaf->kind == PM_IS_NULL)
		return keep_all(selection, out);
	if (leaf->kind == PM_COMPARE)
		return select_compared(leaf, columns, selection, out);
	if (vector->codes != NULL && (leaf->kind != PM_SET || leaf->set.width == 1))
		return select_by_entry(node, vector, selection, out);
	if (leaf->kind == PM_SET)
		return select_in_set(node, columns, selection, out);
	if (leaf->kind == PM_RANGE && leaf->storage == PM_STORAGE_INT64)
		return pm_select_between(
			vector->int64s, (int64_t) leaf->range.low.value.number,
			(int64_t) leaf->range.high.value.number, true, selection, out);
	return select_by_value(leaf, vector, selection, out);
}

/* Rows dropped for each unit of work, as far as the term has shown. */
static double
term_merit(const Node *term)
{
	const PmPredicate *predicate = term->predicate;
	double			   cost = 1;

	if (term->calls_back)
		return 0;
	if (predicate->kind == PM_OR)
		cost = 2.0 * predicate->children.count;
	else if (term->hash != NULL || (predicate->storage != PM_STORAGE_INT64 &&
									term->dictionary_id == 0))
		cost = 8;
	return (term->rows_in - term->rows_out + 1) / (term->rows_in + 2) / cost;
}

/* One pass of a bubble sort is enough, since it is repeated. */
static void
reorder_terms(Node *terms, int count)
{
	for (int i = count - 1; i > 0; i--)
	{
		if (term_merit(&terms[i]) > term_merit(&terms[i - 1]))
		{
			Node better = terms[i];

			terms[i] = terms[i - 1];
			terms[i - 1] = better;
		}
		terms[i].rows_in /= 2;
		terms[i].rows_out /= 2;
	}
	terms->rows_in /= 2;
	terms->rows_out /= 2;
}

static int
evaluate_and(Node *node, const PmVector *columns, PmSelection selection,
			 uint16_t *out)
{
	int count = node->predicate->children.count;

	if (node->batches++ % REORDER_EVERY == 0)
		reorder_terms(node->children, count);
	for (int i = 0; i < count && selection.count > 0; i++)
	{
		Node *term = &node->children[i];

		term->rows_in += selection.count;
		selection = selection_of(out, evaluate(term, columns, selection, out));
		term->rows_out += selection.count;
	}
	return selection.count;
}

/* Its memory is not on the stack, since ORs may nest deeply. */
static int
evaluate_or(Node *node, const PmVector *columns, PmSelection selection,
			uint16_t *out)
{
	uint16_t *passing = pm_buffer_reserve(
		&node->entries, PM_SELECTION_ROOM * (2 * sizeof(uint16_t) + 1));
	uint16_t   *failing = passing + PM_SELECTION_ROOM;
	uint8_t	   *passed = (uint8_t *) (failing + PM_SELECTION_ROOM);
	PmSelection left = selection;

	memset(passed, 0, pm_selection_span(selection));
	for (int i = 0; i < node->predicate->children.count && left.count > 0; i++)
	{
		int count = evaluate(&node->children[i], columns, left, passing);

		pm_check_interrupts();
		for (int j = 0; j < count; j++)
			passed[passing[j]] = 1;

		/* A list of nearly all the rows would be slower than all of them. */
		if (count > left.count / 4 || node->calls_back)
			left = selection_of(
				failing, pm_select_flagged(passed, false, left, failing));
	}
	return pm_select_flagged(passed, true, selection, out);
}

static int
evaluate(Node *node, const PmVector *columns, PmSelection selection,
		 uint16_t *out)
{
	switch (node->predicate->kind)
	{
		case PM_TRUE:
			return keep_all(selection, out);
		case PM_FALSE:
			return 0;
		case PM_AND:
			return evaluate_and(node, columns, selection, out);
		case PM_OR:
			return evaluate_or(node, columns, selection, out);
		default:
			return evaluate_leaf(node, columns, selection, out);
	}
}

PmSelection
pm_filter_apply(PmFilter *filter, const PmVector *columns,
				PmSelection selection)
{
	return selection_of(filter->rows, evaluate(&filter->root, columns,
											   selection, filter->rows));
}

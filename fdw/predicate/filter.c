/*
 * filter.c
 *		Evaluates a predicate on vectors.
 *
 * Each term of an AND sees only the rows that the terms before it passed, and
 * each arm of an OR only those that the arms before it failed.  Terms move
 * forward as they prove to drop many rows for little work.  A callback may
 * raise on a row that another term would have settled, so those come last.
 *
 * A column that is still encoded is unpacked when a term first reads it, and
 * only for the rows left if those are few.  Ranges and sets of numbers are
 * tested on the encoded bits.
 */
#include "predicate/filter.h"
#include "base/host.h"
#include "predicate/kernels.h"
#include "predicate/keyhash.h"
#include "predicate/keyset.h"

#define REORDER_EVERY 8 /* batches */

/*
 * Fewer than a row in so many are picked out, rather than all unpacked or
 * tested.
 */
#define SPARSE_FOR_UNPACKING 3
#define SPARSE_FOR_TESTING	 10

/* Clearing this many bits of a bitmap costs about what hashing a row does. */
#define BITS_PER_HASH	256
#define MAX_BITMAP_BITS (UINT64_C(1) << 27)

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

	PmKeyHash		  *hash;
	const PmKeyBitmap *bitmap;
	uint64_t		   rows_hashed;
	uint64_t		   dictionary_id;
	PmBuffer		   entries;
} Node;

struct PmFilter
{
	Node	 root;
	uint16_t rows[PM_SELECTION_ROOM];
};

/* The batch at hand. */
typedef struct Batch
{
	const PmVector		 *columns;
	const PmFilterSource *source;	/* NULL if no column is encoded */
	PmVector			 *unpacked; /* the same columns */
	int					  span;
	bool				  is_waiting;
} Batch;

static int evaluate(Node *node, Batch *batch, PmSelection selection,
					uint16_t *out);

static void
init_node(PmArena *arena, Node *node, const PmPredicate *predicate)
{
	*node = (Node){.predicate = predicate,
				   .calls_back = predicate->kind == PM_CALLBACK &&
								 predicate->callback.may_raise,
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

/* Returns false if some row's entry has not been tested yet. */
static bool
flag_by_entry(const uint8_t *restrict known, const uint32_t *restrict codes,
			  size_t count, uint8_t *restrict flags)
{
#pragma GCC unroll 8
	for (size_t row = 0; row < count; row++)
		flags[row] = known[codes[row]];
	return memchr(flags, ENTRY_UNTESTED, count) == NULL;
}

/* Tests each entry of a dictionary once, when a row first uses it. */
/* Has a callback test the entries that these rows are the first to use. */
static void
test_new_entries(Node *node, const PmVector *vector, PmSelection selection)
{
	const PmPredicate *leaf = node->predicate;
	uint8_t			  *known = node->entries.data;
	uint32_t		   codes[PM_BATCH_ROWS];
	PmSpan			   spans[PM_BATCH_ROWS];
	uint16_t		   passed[PM_SELECTION_ROOM];
	PmVector entries = {PM_STORAGE_BYTES, .spans = spans, .heap = vector->heap};
	int		 count = 0;

	for (int i = 0; i < selection.count; i++)
	{
		uint32_t code = vector->codes[pm_selected(selection, i)];

		if (known[code] != ENTRY_UNTESTED)
			continue;
		known[code] = false;
		codes[count] = code;
		spans[count++] = vector->spans[code];
	}
	count = leaf->callback.select(leaf->callback.argument, &entries,
								  (PmSelection){count, NULL}, passed);
	for (int i = 0; i < count; i++)
		known[codes[passed[i]]] = true;
}

static int
select_by_entry(Node *node, const PmVector *vector, PmSelection selection,
				uint16_t *out)
{
	const uint32_t *codes = vector->codes;
	uint8_t		   *known;
	uint8_t			flags[PM_BATCH_ROWS];
	int				kept = 0;

	if (node->dictionary_id != vector->dictionary_id)
	{
		node->entries.length = 0;
		pm_buffer_fill(&node->entries, ENTRY_UNTESTED, vector->nentries);
		node->dictionary_id = vector->dictionary_id;
	}
	known = node->entries.data;
	if (selection.rows == NULL &&
		flag_by_entry(known, codes, selection.count, flags))
		return pm_select_flagged(flags, true, selection, out);
	if (node->predicate->kind == PM_CALLBACK &&
		node->predicate->callback.select != NULL)
		test_new_entries(node, vector, selection);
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

/* A set that came without a bitmap gets one once hashing has cost as much. */
static const PmKeyBitmap *
bitmap_of(Node *node)
{
	const PmKeySet *set = &node->predicate->set;

	if (node->bitmap == NULL)
		node->bitmap = set->bitmap;
	if (node->bitmap == NULL && pm_keyset_range(set) < MAX_BITMAP_BITS &&
		pm_keyset_range(set) / BITS_PER_HASH <=
			node->rows_hashed + 4 * (uint64_t) set->count)
		node->bitmap = pm_keyset_bitmap(node->entries.arena, set);
	return node->bitmap;
}

/* Can a leaf, but for its negation, be put as a test of INT64 numbers? */
static bool
is_number_test(Node *node, PmNumberTest *test)
{
	const PmPredicate *leaf = node->predicate;
	const PmKeySet	  *set = &leaf->set;

	if (leaf->kind == PM_RANGE && leaf->storage == PM_STORAGE_INT64)
	{
		*test = (PmNumberTest){(int64_t) leaf->range.low.value.number,
							   (int64_t) leaf->range.high.value.number};
		return true;
	}
	if (leaf->kind != PM_SET || set->width > 1 ||
		leaf->storage != PM_STORAGE_INT64)
		return false;
	*test =
		(PmNumberTest){set->keys->int64s[0], set->keys->int64s[set->count - 1]};
	if (pm_keyset_range(set) == (uint64_t) set->count - 1)
		return true;
	if (bitmap_of(node) == NULL)
		return false;
	test->words = node->bitmap->words;
	test->base = node->bitmap->base;
	return true;
}

static int
select_matching(const PmPredicate *leaf, const PmVector *vector,
				PmSelection selection, uint16_t *out)
{
	int		span = pm_selection_span(selection);
	uint8_t flags[PM_BATCH_ROWS];

	if (leaf->match.kind == PM_MATCH_CONTAINS &&
		selection.count * SPARSE_FOR_UNPACKING >= span &&
		pm_flag_containing(vector, span, leaf->match.text, flags))
		return pm_select_flagged(flags, !leaf->negated, selection, out);
	return select_by_value(leaf, vector, selection, out);
}

static int
select_in_set(Node *node, const PmVector *columns, PmSelection selection,
			  uint16_t *out)
{
	const PmPredicate *leaf = node->predicate;
	const PmKeySet	  *set = &leaf->set;
	const PmVector	  *vector = &columns[leaf->column];
	int				   kept = 0;

	if (set->width == 1 && set->count == 1 && leaf->storage == PM_STORAGE_BYTES)
	{
		PmBytes key = pm_vector_bytes(set->keys, 0);

		PM_SELECT(selection, out, kept, row,
				  pm_bytes_equal(pm_vector_bytes(vector, row), key) !=
					  leaf->negated);
		return kept;
	}
	node->rows_hashed += selection.count;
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
test_leaf(Node *node, const PmVector *columns, PmSelection selection,
		  uint16_t *out)
{
	const PmPredicate *leaf = node->predicate;
	const PmVector	  *vector = &columns[leaf->column];
	PmNumberTest	   test;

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
	if (is_number_test(node, &test))
		return pm_select_passing(vector->int64s, test, !leaf->negated,
								 selection, out);
	if (leaf->kind == PM_SET)
		return select_in_set(node, columns, selection, out);
	if (leaf->kind == PM_MATCH)
		return select_matching(leaf, vector, selection, out);
	if (leaf->kind == PM_CALLBACK && leaf->callback.select != NULL)
		return leaf->callback.select(leaf->callback.argument, vector, selection,
									 out);
	return select_by_value(leaf, vector, selection, out);
}

static bool
is_encoded(const Batch *batch, int column)
{
	return batch->source != NULL && batch->source->is_encoded[column];
}

static bool
read_rows(Batch *batch, int column, PmSelection selection)
{
	batch->is_waiting |= !batch->source->read(
		batch->source->argument, column, selection, &batch->unpacked[column]);
	return !batch->is_waiting;
}

static void
unpack_column(Batch *batch, int column)
{
	if (is_encoded(batch, column) &&
		read_rows(batch, column, (PmSelection){batch->span, NULL}))
		batch->source->is_encoded[column] = false;
}

static int
select_encoded(Batch *batch, int column, const PmNumberTest *test,
			   PmSelection selection, uint16_t *out)
{
	uint8_t mask[PM_BATCH_ROWS / 8];

	memset(mask, 0xff, sizeof(mask));
	batch->is_waiting =
		!batch->source->keep_passing(batch->source->argument, column,
									 pm_selection_span(selection), test, mask);
	return batch->is_waiting ? 0 : pm_select_masked(mask, selection, out);
}

static int
select_gathered(Node *node, Batch *batch, PmSelection selection, uint16_t *out)
{
	uint16_t places[PM_SELECTION_ROOM];
	int		 kept;

	if (!read_rows(batch, node->predicate->column, selection))
		return 0;
	kept = test_leaf(node, batch->columns, (PmSelection){selection.count, NULL},
					 places);
	for (int i = 0; i < kept; i++)
		out[i] = (uint16_t) pm_selected(selection, places[i]);
	return kept;
}

/* It is kept out of line, since ORs may nest deeply and it has large arrays. */
static __attribute__((noinline)) int
evaluate_leaf(Node *node, Batch *batch, PmSelection selection, uint16_t *out)
{
	const PmPredicate *leaf = node->predicate;
	int				   width = leaf->kind == PM_SET ? leaf->set.width : 1;
	PmNumberTest	   test;

	if (batch->is_waiting || selection.count == 0)
		return 0;
	if (is_encoded(batch, leaf->column) && leaf->kind != PM_COMPARE &&
		width == 1)
	{
		int span = pm_selection_span(selection);

		if (selection.count * SPARSE_FOR_TESTING >= span && !leaf->negated &&
			is_number_test(node, &test))
			return select_encoded(batch, leaf->column, &test, selection, out);
		if (selection.count * SPARSE_FOR_UNPACKING < batch->span)
			return select_gathered(node, batch, selection, out);
	}
	unpack_column(batch, leaf->column);
	for (int i = 1; i < width; i++)
		unpack_column(batch, leaf->set.columns[i]);
	if (leaf->kind == PM_COMPARE)
		unpack_column(batch, leaf->compare.other);
	return batch->is_waiting ? 0
							 : test_leaf(node, batch->columns, selection, out);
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
	else if (term->bitmap != NULL || predicate->kind == PM_CALLBACK)
		cost = 3;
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
evaluate_and(Node *node, Batch *batch, PmSelection selection, uint16_t *out)
{
	int count = node->predicate->children.count;

	if (node->batches++ % REORDER_EVERY == 0)
		reorder_terms(node->children, count);
	for (int i = 0; i < count && selection.count > 0; i++)
	{
		Node *term = &node->children[i];

		term->rows_in += selection.count;
		selection = selection_of(out, evaluate(term, batch, selection, out));
		term->rows_out += selection.count;
	}
	return selection.count;
}

/* Its memory is not on the stack, since ORs may nest deeply. */
static int
evaluate_or(Node *node, Batch *batch, PmSelection selection, uint16_t *out)
{
	uint16_t *passing = pm_buffer_reserve(
		&node->entries, PM_SELECTION_ROOM * (2 * sizeof(uint16_t) + 1));
	uint16_t   *failing = passing + PM_SELECTION_ROOM;
	uint8_t	   *passed = (uint8_t *) (failing + PM_SELECTION_ROOM);
	PmSelection left = selection;

	memset(passed, 0, pm_selection_span(selection));
	for (int i = 0; i < node->predicate->children.count && left.count > 0; i++)
	{
		int count = evaluate(&node->children[i], batch, left, passing);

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
evaluate(Node *node, Batch *batch, PmSelection selection, uint16_t *out)
{
	switch (node->predicate->kind)
	{
		case PM_TRUE:
			return keep_all(selection, out);
		case PM_FALSE:
			return 0;
		case PM_AND:
			return evaluate_and(node, batch, selection, out);
		case PM_OR:
			return evaluate_or(node, batch, selection, out);
		default:
			return evaluate_leaf(node, batch, selection, out);
	}
}

static PmSelection
apply(PmFilter *filter, Batch *batch, PmSelection selection)
{
	pm_assert(pm_selection_is_valid(selection));
	selection = selection_of(
		filter->rows, evaluate(&filter->root, batch, selection, filter->rows));
	pm_assert(pm_selection_is_valid(selection));
	return selection;
}

PmSelection
pm_filter_apply(PmFilter *filter, const PmVector *columns,
				PmSelection selection)
{
	return apply(filter, &(Batch){columns}, selection);
}

bool
pm_filter_apply_encoded(PmFilter *filter, const PmFilterSource *source,
						PmVector *columns, PmSelection *selection)
{
	Batch batch = {columns, source, columns, pm_selection_span(*selection)};

	*selection = apply(filter, &batch, *selection);
	return !batch.is_waiting;
}

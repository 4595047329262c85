/*
 * merge.c
 *		Finds the keys that several files hold, and decides which row wins.
 *
 * The runs are kept in a heap, ordered by their current keys.  The least run
 * gallops forward to the key of the second least, and every row that it skips
 * wins without being looked at.  So the work depends on how often the files
 * interleave, not on how many rows they have.  Only losers are recorded.
 *
 * For a scan in key order, the runs are those of every bucket, and each winner
 * is copied to the combiner in turn.
 */
#include "scan/merge/merge.h"
#include "base/host.h"
#include "scan/merge/run.h"

/*
 * With more runs than this, comparing every pair's sequence ranges is too slow.
 */
#define MAX_COMPARED_RUNS 256

/* A tie among more runs than this is slow enough to check for interrupts. */
#define MAX_QUICK_TIE 8

typedef PM_ARRAY(PmRun *) Runs;

struct PmMerge
{
	PmArena			  *arena;
	PmLayout		  *layout;
	const PmReadRules *rules;
	PmCombiner		  *combiner;
	bool			   in_key_order;
	PmRows			  *winners;
	PmRun			  *runs;
	int				   nruns;

	Runs heap;
	Runs exhausted; /* past their loaded rows, whose result is unreported */
	Runs unloaded;	/* to be loaded before any key is compared */
	Runs tied;
	PmRecord *records;
};

static Runs
allocate_runs(PmArena *arena, int count)
{
	return (Runs){pm_new_array(arena, PmRun *, count), 0, count};
}

static bool
may_share_keys(const PmRun *a, const PmRun *b)
{
	return a != b && a->bucket == b->bucket &&
		   (a->level != b->level || a->level == 0);
}

/*
 * The files' ranges of sequence numbers usually show which of two is newer.  A
 * run reads its rows' own numbers only if its range overlaps another's.  The
 * oldest run of a deduplicate table cannot hide any other's row.
 */
static void
compare_sequence_ranges(const PmMerge *merge, PmRun *run)
{
	bool is_oldest = merge->nruns <= MAX_COMPARED_RUNS;

	run->reads_sequence_number = !is_oldest;
	for (int i = 0; i < merge->nruns && merge->nruns <= MAX_COMPARED_RUNS; i++)
	{
		const PmRun *other = &merge->runs[i];

		if (!may_share_keys(run, other) ||
			run->max_sequence < other->min_sequence)
			continue;
		is_oldest = false;
		run->reads_sequence_number |= run->min_sequence <= other->max_sequence;
	}
	run->stream->shadows =
		merge->nruns > 1 &&
		!(is_oldest && merge->rules->engine == PM_ENGINE_DEDUPLICATE &&
		  merge->layout->sequence.count == 0);
}

static void
choose_columns(const PmMerge *merge, PmRun *run)
{
	const PmLayout *layout = merge->layout;
	PmColumnList   *keyed = &run->stream->keyed;

	pm_column_list_join(merge->arena, keyed,
						(PmColumnList){layout->key.items, run->width});
	if (run->reads_kind)
		pm_column_list_add(merge->arena, keyed, layout->value_kind);
	if (run->reads_sequence_number)
		pm_column_list_add(merge->arena, keyed, layout->sequence_number);
	if (merge->in_key_order)
		pm_column_list_join(merge->arena, keyed,
							pm_combiner_columns(merge->combiner));
	if (merge->nruns > 1)
	{
		pm_column_list_join(merge->arena, keyed, layout->sequence);
		pm_column_list_join(merge->arena, keyed, layout->combined);
	}
}

/* Among equal keys an unopened run goes first, since it may hold that key. */
static inline bool
comes_before(const PmRun *a, const PmRun *b)
{
	int order = pm_run_compare(a, b);

	if (pm_likely(order != 0))
		return order < 0;
	return a->is_open != b->is_open ? b->is_open : a->bucket < b->bucket;
}

static inline void
sift_down(Runs *heap, PmRun *run)
{
	int at = 0;

	for (int child; (child = 2 * at + 1) < heap->count; at = child)
	{
		child += child + 1 < heap->count &&
				 comes_before(heap->items[child + 1], heap->items[child]);
		if (!comes_before(heap->items[child], run))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = run;
}

static inline void
push_run(Runs *heap, PmRun *run)
{
	int at = heap->count++;

	pm_assert(heap->count <= heap->capacity);
	for (; at > 0 && comes_before(run, heap->items[(at - 1) / 2]);
		 at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = run;
}

static inline PmRun *
pop_run(Runs *heap)
{
	PmRun *least = heap->items[0];

	pm_assert(heap->count > 0);
	if (--heap->count > 0)
		sift_down(heap, heap->items[heap->count]);
	return least;
}

PmMerge *
pm_merge_create(PmArena *arena, PmStream *streams, int count,
				PmCombiner *combiner, PmRows *winners)
{
	PmMerge *merge = pm_new(arena, PmMerge);

	pm_assert(count > 0);
	merge->arena = arena;
	merge->layout = streams->split->bucket->layout;
	merge->rules = &merge->layout->table->rules;
	merge->combiner = combiner;
	merge->in_key_order = streams->context->spec->in_key_order;
	merge->winners = winners;
	merge->runs = pm_new_array(arena, PmRun, count);
	merge->nruns = count;
	merge->heap = allocate_runs(arena, count);
	merge->exhausted = allocate_runs(arena, count);
	merge->unloaded = allocate_runs(arena, count);
	merge->tied = allocate_runs(arena, count);
	merge->records = pm_new_array(arena, PmRecord, count);

	for (int i = 0; i < count; i++)
		pm_run_init(&merge->runs[i], arena, &streams[i], count == 1);
	for (int i = 0; i < count; i++)
	{
		compare_sequence_ranges(merge, &merge->runs[i]);
		choose_columns(merge, &merge->runs[i]);
		push_run(&merge->heap, &merge->runs[i]);
	}
	return merge;
}

static inline int64_t
sequence_number(const PmMerge *merge, const PmRun *run)
{
	if (!run->reads_sequence_number)
		return run->min_sequence;
	return run->columns[merge->layout->sequence_number].int64s[run->at];
}

static bool
retracts(const PmRun *run)
{
	return run->reads_kind && pm_is_retraction(pm_run_kind(run, run->at));
}

/* Orders two records of one key, oldest first. */
static inline int
compare_records(const PmMerge *merge, const PmRun *a, const PmRun *b)
{
	PmColumnList fields = merge->layout->sequence;
	int			 order = 0;

	for (int i = 0; i < fields.count && order == 0; i++)
	{
		const PmVector *left = &a->columns[fields.items[i]];
		const PmVector *right = &b->columns[fields.items[i]];

		order = pm_vector_compare(left, a->at, right, b->at);
		if (merge->rules->sequence_descending &&
			!pm_vector_is_null(left, a->at) && !pm_vector_is_null(right, b->at))
			order = -order;
	}
	if (order == 0)
		order = pm_order(sequence_number(merge, a), sequence_number(merge, b));
	return order != 0 ? order : retracts(b) - retracts(a);
}

/*
 * Sorts the tied runs, oldest first, and returns how many of them take part.
 * In a table that is compacted by lookup, the lowest level above 0 already
 * includes the deeper ones, so those are moved to the end and left out.
 */
static int
order_records(const PmMerge *merge)
{
	PmRun **tied = merge->tied.items;
	int32_t deepest = INT32_MAX;
	int		count = 0;

	for (int i = 0; merge->rules->lookup && i < merge->tied.count; i++)
		if (tied[i]->level > 0)
			deepest = pm_min(deepest, tied[i]->level);
	for (int i = 0; i < merge->tied.count; i++)
	{
		PmRun *run = tied[i];
		int	   at = count;

		if (run->level > deepest)
			continue;
		tied[i] = tied[count++];
		for (; at > 0 && compare_records(merge, tied[at - 1], run) > 0; at--)
			tied[at] = tied[at - 1];
		tied[at] = run;
	}
	return count;
}

/*
 * Chooses the record that deduplicate or first-row keeps.  If that is a
 * retraction, pm_run_finish() drops it.
 */
static const PmRun *
choose_winner(const PmMerge *merge, int count)
{
	bool		 first_wins = merge->rules->engine == PM_ENGINE_FIRST_ROW;
	const PmRun *winner = NULL;

	for (int i = 0; i < count; i++)
	{
		const PmRun *run = merge->tied.items[i];

		if ((first_wins || merge->rules->ignore_delete) && retracts(run))
		{
			if (!merge->rules->ignore_delete)
				pm_error_with(
					PM_ERROR_INVALID_VALUE, NULL,
					"Set the table option \"ignore-delete\" in Paimon.",
					"first-row table \"%s\" holds a row that retracts another",
					merge->layout->table->name);
		}
		else if (winner == NULL || !first_wins)
			winner = run;
	}
	return winner;
}

static void
combine_records(PmMerge *merge, int count)
{
	const PmRun *newest = merge->tied.items[count - 1];
	int64_t		 row = newest->loaded.first + newest->at;

	if (newest->stream->context->sample_share > 0 &&
		!pm_rows_overlap(&newest->stream->sample, row, row + 1))
		return;
	for (int i = 0; i < count; i++)
	{
		const PmRun *run = merge->tied.items[i];

		merge->records[i] =
			(PmRecord){pm_run_kind(run, run->at), run->fields, run->at};
	}
	pm_combiner_add(merge->combiner, merge->records, count);
}

/* Keys of different buckets are different keys, even if they are equal. */
static inline bool
is_tie(const PmRun *a, const PmRun *b)
{
	return pm_run_compare(a, b) == 0 && a->bucket == b->bucket;
}

static void
copy_winner(PmMerge *merge, const PmRun *run)
{
	if (run != NULL && !retracts(run))
		pm_combiner_copy(merge->combiner, run->columns, run->at);
}

/* Resolves the least key, which several runs have, and moves them past it. */
static void
resolve_tie(PmMerge *merge)
{
	Runs		*heap = &merge->heap;
	Runs		*tied = &merge->tied;
	const PmRun *winner = NULL;

	tied->count = 0;
	do
		tied->items[tied->count++] = pop_run(heap);
	while (heap->count > 0 && heap->items[0]->is_open &&
		   is_tie(heap->items[0], tied->items[0]));
	pm_assert(tied->count >= 2);
	if (pm_unlikely(tied->count > MAX_QUICK_TIE))
		pm_check_interrupts();

	if (merge->layout->engine != NULL)
		combine_records(merge, order_records(merge));
	else
		winner = choose_winner(merge, order_records(merge));
	if (merge->in_key_order)
		copy_winner(merge, winner);

	for (int i = 0; i < tied->count; i++)
	{
		PmRun  *run = tied->items[i];
		int64_t row = run->loaded.first + run->at;

		if (run != winner)
			pm_rows_add(&run->losers, row, row + 1);
		if (pm_run_move(run, run->at + 1))
			push_run(heap, run);
		else
			merge->exhausted.items[merge->exhausted.count++] = run;
	}
}

/*
 * Moves the least run past rows whose keys no other run has.  Returns false at
 * the end of its loaded rows.
 */
static inline bool
pass_winners(PmMerge *merge, PmRun *least, const PmRun *second)
{
	if (!merge->in_key_order)
		return second != NULL && pm_run_seek(least, second);
	copy_winner(merge, least);
	return pm_run_move(least, least->at + 1);
}

static inline PmRun *
second_least(const Runs *heap)
{
	if (heap->count < 3)
		return heap->count == 2 ? heap->items[1] : NULL;
	return heap->items[1 + comes_before(heap->items[2], heap->items[1])];
}

static bool
combiner_is_full(const PmMerge *merge)
{
	return merge->combiner != NULL && pm_combiner_is_full(merge->combiner);
}

/* Compares keys until some run needs attention, or the combiner is full. */
static void
compare_keys(PmMerge *merge)
{
	Runs *heap = &merge->heap;

	while (merge->exhausted.count == 0 && !combiner_is_full(merge))
	{
		PmRun *least = heap->items[0];
		PmRun *second = second_least(heap);

		if (!least->is_open)
		{
			merge->unloaded.items[merge->unloaded.count++] = pop_run(heap);
			return;
		}
		if (second != NULL && is_tie(least, second))
			resolve_tie(merge);
		else if (pass_winners(merge, least, second))
			sift_down(heap, least);
		else
			merge->exhausted.items[merge->exhausted.count++] = pop_run(heap);
	}
}

static void
finish_loaded_rows(PmMerge *merge, PmRun *run)
{
	const PmRows *live = pm_run_finish(run);

	if (merge->winners != NULL)
		pm_rows_add_within(&merge->winners[run - merge->runs], live, 0,
						   INT64_MAX);
	merge->unloaded.items[merge->unloaded.count++] = run;
}

/*
 * Loads the next rows of the last run in "unloaded", or drops the run if it has
 * no more.  Returns false if it has to wait for I/O.
 */
static bool
load_run(PmMerge *merge, PmRun *run)
{
	pm_assert(run == merge->unloaded.items[merge->unloaded.count - 1]);
	if (pm_stream_next_candidate(run->stream) >= 0)
	{
		pm_stream_plan_probe(run->stream);
		if (!pm_run_load(run, run->stream->arena))
			return false;
		if (pm_run_move(run, 0))
			push_run(&merge->heap, run);
		else
			merge->exhausted.items[merge->exhausted.count++] = run;
	}
	merge->unloaded.count--;
	return true;
}

PmMergeStep
pm_merge_step(PmMerge *merge, PmStream **stream)
{
	for (;;)
	{
		PmRun *run;

		/* A run is in at most one of the three lists. */
		pm_assert(merge->heap.count + merge->exhausted.count +
					  merge->unloaded.count <=
				  merge->nruns);
		pm_check_interrupts();
		if (merge->exhausted.count > 0)
		{
			run = merge->exhausted.items[--merge->exhausted.count];
			finish_loaded_rows(merge, run);
			*stream = run->stream;
			return PM_MERGE_DECIDED;
		}
		if (merge->unloaded.count > 0)
		{
			run = merge->unloaded.items[merge->unloaded.count - 1];
			*stream = run->stream;
			if (run->stream->state < PM_STREAM_READY)
				return PM_MERGE_UNPREPARED;
			if (!load_run(merge, run))
				return PM_MERGE_WAITING;
		}
		else if (combiner_is_full(merge))
			return PM_MERGE_COMBINED;
		else if (merge->heap.count == 0)
			return PM_MERGE_DONE;
		else
			compare_keys(merge);
	}
}

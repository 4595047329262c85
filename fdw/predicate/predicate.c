/*
 * predicate.c
 *		The leaves of a predicate, and what each means for one value.
 */
#include "predicate/keyset.h"
#include "base/types/search.h"

static PmPredicate *
new_leaf(PmArena *arena, PmPredicateKind kind, int column, PmStorage storage,
		 bool negated)
{
	PmPredicate *leaf = pm_new(arena, PmPredicate);

	leaf->kind = kind;
	leaf->column = column;
	leaf->storage = storage;
	leaf->negated = negated;
	return leaf;
}

const PmPredicate *
pm_constant(bool passes)
{
	static const PmPredicate always = {.kind = PM_TRUE};
	static const PmPredicate never = {.kind = PM_FALSE};

	return passes ? &always : &never;
}

const PmPredicate *
pm_is_null(PmArena *arena, int column, bool negated)
{
	return new_leaf(arena, PM_IS_NULL, column, PM_STORAGE_INT64, negated);
}

static bool
fits_storage(PmStorage storage, const PmValue *value)
{
	return storage != PM_STORAGE_INT64 || value->is_null ||
		   (value->number >= INT64_MIN && value->number <= INT64_MAX);
}

/* Closes both ends within what the storage holds.  False if none is between. */
static bool
close_number_range(PmStorage storage, PmBound *low, PmBound *high)
{
	PmInt128 most = storage == PM_STORAGE_INT64 ? INT64_MAX : PM_INT128_MAX;
	PmInt128 first = -most - 1;
	PmInt128 last = most;

	if (!low->value.is_null)
	{
		if (low->open && low->value.number >= most)
			return false;
		first = pm_max(first, low->value.number + low->open);
	}
	if (!high->value.is_null)
	{
		if (high->open && high->value.number <= -most - 1)
			return false;
		last = pm_min(last, high->value.number - high->open);
	}
	*low = (PmBound){pm_number_value(first), false};
	*high = (PmBound){pm_number_value(last), false};
	return first <= last;
}

static PmBound
copy_bound(PmArena *arena, PmBound bound)
{
	if (!bound.value.is_null)
		bound.value.bytes = pm_bytes_copy(arena, bound.value.bytes);
	return bound;
}

const PmPredicate *
pm_range(PmArena *arena, int column, PmStorage storage, PmBound low,
		 PmBound high)
{
	PmPredicate *leaf;

	if (storage != PM_STORAGE_BYTES &&
		!close_number_range(storage, &low, &high))
		return pm_constant(false);
	if (!low.value.is_null && !high.value.is_null)
	{
		int order = pm_value_compare(storage, &low.value, &high.value);

		if (order > 0 || (order == 0 && (low.open || high.open)))
			return pm_constant(false);
		if (order == 0)
			return pm_equals(arena, column, storage, &low.value, false);
	}
	leaf = new_leaf(arena, PM_RANGE, column, storage, false);
	leaf->range.low =
		storage == PM_STORAGE_BYTES ? copy_bound(arena, low) : low;
	leaf->range.high =
		storage == PM_STORAGE_BYTES ? copy_bound(arena, high) : high;
	return leaf;
}

/* The least string above all that start with the prefix; NULL if none is. */
static PmValue
prefix_successor(PmArena *arena, PmBytes prefix)
{
	uint8_t *next = (uint8_t *) pm_bytes_cstring(arena, prefix);
	size_t	 length = prefix.length;

	while (length > 0 && next[length - 1] == UINT8_MAX)
		length--;
	if (length == 0)
		return PM_NULL;
	next[length - 1]++;
	return pm_bytes_value(pm_bytes(next, length));
}

const PmPredicate *
pm_prefix(PmArena *arena, int column, PmBytes prefix, bool negated)
{
	PmValue			   first = pm_bytes_value(prefix);
	PmValue			   after = prefix_successor(arena, prefix);
	const PmPredicate *below;

	if (!negated)
		return pm_range(arena, column, PM_STORAGE_BYTES,
						(PmBound){first, false}, (PmBound){after, true});
	below = pm_range(arena, column, PM_STORAGE_BYTES, PM_UNBOUNDED,
					 (PmBound){first, true});
	if (after.is_null)
		return below;
	return pm_or2(arena, below,
				  pm_range(arena, column, PM_STORAGE_BYTES,
						   (PmBound){after, false}, PM_UNBOUNDED));
}

const PmPredicate *
pm_in_keyset(PmArena *arena, PmKeySet set, bool negated)
{
	PmPredicate *leaf;

	pm_assert(!negated || set.width == 1);
	if (set.count == 0)
		return negated ? pm_is_null(arena, set.columns[0], true)
					   : pm_constant(false);
	leaf =
		new_leaf(arena, PM_SET, set.columns[0], set.keys[0].storage, negated);
	leaf->set = set;
	return leaf;
}

const PmPredicate *
pm_set(PmArena *arena, int width, const int *columns, const PmVector *tuples,
	   int count, bool negated)
{
	return pm_in_keyset(
		arena, pm_keyset_sort(arena, width, columns, tuples, count), negated);
}

const PmPredicate *
pm_equals(PmArena *arena, int column, PmStorage storage, const PmValue *value,
		  bool negated)
{
	PmSpan	 span = {0};
	PmVector one = {.storage = storage, .int128s = &value->number};

	if (value->is_null)
		return pm_constant(false);
	if (storage == PM_STORAGE_BYTES)
	{
		span.length = (uint32_t) value->bytes.length;
		one.spans = &span;
		one.heap =
			value->bytes.length ? value->bytes.data : (const uint8_t *) "";
	}
	return pm_set(arena, 1, &column, &one, fits_storage(storage, value),
				  negated);
}

const PmPredicate *
pm_match(PmArena *arena, int column, PmMatchKind kind, PmBytes text,
		 bool negated)
{
	PmPredicate *leaf;

	if (text.length == 0)
		return negated ? pm_constant(false) : pm_is_null(arena, column, true);
	leaf = new_leaf(arena, PM_MATCH, column, PM_STORAGE_BYTES, negated);
	leaf->match.kind = kind;
	leaf->match.text = pm_bytes_copy(arena, text);
	return leaf;
}

const PmPredicate *
pm_compare(PmArena *arena, int column, int other, PmStorage storage,
		   int accepted, bool floats)
{
	PmPredicate *leaf;

	if (column == other)
		return accepted & PM_EQUAL ? pm_is_null(arena, column, true)
								   : pm_constant(false);
	leaf = new_leaf(arena, PM_COMPARE, column, storage, false);
	leaf->compare.other = other;
	leaf->compare.accepted = accepted;
	leaf->compare.floats = floats;
	return leaf;
}

const PmPredicate *
pm_callback(PmArena *arena, int column, PmStorage storage, PmValueTest test,
			void *argument)
{
	PmPredicate *leaf = new_leaf(arena, PM_CALLBACK, column, storage, false);

	leaf->callback.test = test;
	leaf->callback.argument = argument;
	leaf->callback.may_raise = true;
	return leaf;
}

static PmPredicate *
copy_callback(PmArena *arena, const PmPredicate *callback)
{
	PmPredicate *copy = pm_new(arena, PmPredicate);

	pm_assert(callback->kind == PM_CALLBACK);
	*copy = *callback;
	return copy;
}

const PmPredicate *
pm_batched_callback(PmArena *arena, const PmPredicate *callback,
					PmVectorTest select)
{
	PmPredicate *copy = copy_callback(arena, callback);

	copy->callback.select = select;
	return copy;
}

const PmPredicate *
pm_vector_callback(PmArena *arena, int column, PmStorage storage,
				   PmValueTest test, PmVectorTest select, void *argument)
{
	PmPredicate *leaf = new_leaf(arena, PM_CALLBACK, column, storage, false);

	leaf->callback.test = test;
	leaf->callback.select = select;
	leaf->callback.argument = argument;
	return leaf;
}

const PmPredicate *
pm_keyed_callback(PmArena *arena, const PmPredicate *callback,
				  const PmKeyedFunction *keyed)
{
	PmPredicate *copy = copy_callback(arena, callback);

	copy->callback.keyed = keyed;
	return copy;
}

static bool
set_holds(const PmKeySet *set, const PmValue *value)
{
	int		at = pm_search(set->keys, 0, set->count, value, PM_AT_LEAST);
	PmValue key = at < set->count ? pm_vector_value(set->keys, at) : PM_NULL;

	return pm_value_compare(set->keys->storage, &key, value) == 0;
}

static bool
matches(PmMatchKind kind, PmBytes text, PmBytes value)
{
	if (value.length < text.length)
		return false;
	if (kind == PM_MATCH_SUFFIX)
		return memcmp(value.data + value.length - text.length, text.data,
					  text.length) == 0;

	/* On short values this beats memmem(), which first builds a table. */
	for (const uint8_t *at = value.data,
					   *last = value.data + value.length - text.length;
		 at <= last && (at = memchr(at, text.data[0], last - at + 1)) != NULL;
		 at++)
		if (at[text.length - 1] == text.data[text.length - 1] &&
			memcmp(at, text.data, text.length) == 0)
			return true;
	return false;
}

bool
pm_leaf_passes(const PmPredicate *leaf, const PmValue *value)
{
	if (leaf->kind == PM_IS_NULL)
		return value->is_null != leaf->negated;
	if (value->is_null)
		return false;
	switch (leaf->kind)
	{
		case PM_RANGE:
			return !pm_below_range(leaf, value) && !pm_above_range(leaf, value);
		case PM_SET:
			return set_holds(&leaf->set, value) != leaf->negated;
		case PM_MATCH:
			return matches(leaf->match.kind, leaf->match.text, value->bytes) !=
				   leaf->negated;
		case PM_CALLBACK:
			return leaf->callback.test(leaf->callback.argument, value);
		default:
			return leaf->kind != PM_FALSE;
	}
}

/*
 * compare.c
 *		Compares rows by sort keys.
 */
#include "exec/sort/order.h"

static int
compare_decimals(const PmExecutor *executor, int scale, const PmVector *a,
				 int i, const PmVector *b, int j)
{
	uint8_t	  room[2 * sizeof(PmInt128)];
	PmBuffer  narrow = {.data = room, .capacity = sizeof(room)};
	PmDecimal left;
	PmDecimal right;

	if (pm_decimal_at(a, scale, i, &left) && pm_decimal_at(b, scale, j, &right))
		return pm_decimal_compare(left, right);

	/*
	 * One of them is in the host's form, so only the other can need the room.
	 */
	return executor->decimals->compare(pm_decimal_bytes(a, scale, i, &narrow),
									   pm_decimal_bytes(b, scale, j, &narrow));
}

static inline int
compare_values(const PmExecutor *executor, const PmSortKey *key,
			   const PmVector *a, int i, const PmVector *b, int j)
{
	const PmComparator *comparator = key->comparator;
	PmBytes				left;
	PmBytes				right;

	if (key->type.form == PM_FORM_FLOAT)
		return pm_order(pm_float_key(a->int64s[i]), pm_float_key(b->int64s[j]));
	if (a->storage == PM_STORAGE_INT64 && b->storage == PM_STORAGE_INT64)
		return pm_order(a->int64s[i], b->int64s[j]);
	if (key->type.form == PM_FORM_DECIMAL)
		return compare_decimals(executor, key->type.scale, a, i, b, j);
	left = pm_vector_bytes(a, i);
	right = pm_vector_bytes(b, j);
	if (comparator == NULL)
		return pm_bytes_compare(left, right);
	return pm_bytes_equal(left, right)
			   ? 0
			   : comparator->compare(comparator->argument, left, right);
}

int
pm_compare_values(const PmExecutor *executor, const PmSortKey *key,
				  const PmVector *a, int i, const PmVector *b, int j)
{
	return compare_values(executor, key, a, i, b, j);
}

int
pm_compare_rows(const PmExecutor *executor, PmOrder order, const PmVector *a,
				int i, const PmVector *b, int j)
{
	for (const PmSortKey *key = order.keys; key < order.keys + order.nkeys;
		 key++)
	{
		const PmVector *left = &a[key->column];
		const PmVector *right = &b[key->column];
		int nulls = pm_vector_is_null(left, i) - pm_vector_is_null(right, j);
		int found;

		if (nulls != 0)
			return key->nulls_first ? -nulls : nulls;
		if (pm_vector_is_null(left, i))
			continue;
		found = compare_values(executor, key, left, i, right, j);
		if (found != 0)
			return (found < 0) == key->descending ? 1 : -1;
	}
	return 0;
}

void
pm_flag_changes(const PmExecutor *executor, PmOrder order,
				const PmVector *columns, const uint32_t *rows, int count,
				uint8_t *differs)
{
	for (const PmSortKey *key = order.keys; key < order.keys + order.nkeys;
		 key++)
	{
		const PmVector *vector = &columns[key->column];
		bool			is_plain = vector->storage == PM_STORAGE_INT64 &&
						vector->nulls == NULL &&
						key->type.form != PM_FORM_FLOAT;

		for (int i = 1; i < count; i++)
		{
			int row = rows ? (int) rows[i] : i;
			int before = rows ? (int) rows[i - 1] : i - 1;

			if (is_plain)
				differs[i] |= vector->int64s[row] != vector->int64s[before];
			else if (!differs[i])
				differs[i] =
					pm_compare_rows(executor, (PmOrder){1, key}, columns, row,
									columns, before) != 0;
		}
	}
}

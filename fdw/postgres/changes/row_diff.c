/*
 * row_diff.c
 *		Compares two collections of rows that come in no order, by sorting them.
 *
 * Each row is sorted as an image of its Datums, key first, which brings
 * together equal rows, to cancel, and a key's old and new row, to pair.  The
 * image starts with a hash of the key, so that the first bytes decide most
 * comparisons.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include <xxhash.h>

#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "postgres/changes/row_diff.h"

#define HASH_SIZE sizeof(uint64)

/* It follows the Datums, so that it does not part equal rows. */
typedef struct ImageTrailer
{
	int32			key_length;
	uint16			is_before; /* of equal rows, those after come first */
	ItemPointerData tid;
} ImageTrailer;

typedef struct ImageColumn
{
	int	  place;
	int16 length;
	bool  by_value;
} ImageColumn;

struct PaimonRowDiff
{
	ImageColumn	   *columns; /* in the image's order */
	int				ncolumns;
	int				nkeys; /* of those; all, where rows cannot be paired */
	MemoryContext	context;
	MemoryContext	scratch;
	StringInfoData	image;
	Tuplesortstate *sort;
	bool			is_sorted;

	bytea	  *ahead;	 /* the sort's next image, or NULL at its end */
	bytea	  *added;	 /* the last row that only came after so far, or NULL */
	int64	   copies;	 /* how often it did */
	bytea	  *leftover; /* the next that did not cancel, if it was looked at */
	PaimonRow *rows[2];
};

PaimonRow *
paimon_row_create(const PaimonHistory *history)
{
	PaimonRow *row = palloc0(sizeof(PaimonRow));

	row->values = palloc0(list_length(history->attnums) * sizeof(Datum));
	row->nulls = palloc0(list_length(history->attnums) * sizeof(bool));
	return row;
}

static void
add_columns(PaimonRowDiff *diff, const PaimonHistory *history, bool of_key)
{
	for (int place = 0; place < list_length(history->attnums); place++)
	{
		ImageColumn *column = &diff->columns[diff->ncolumns];

		if (bms_is_member(place, history->key) != of_key)
			continue;
		column->place = place;
		get_typlenbyval(paimon_history_column(history, place)->typid,
						&column->length, &column->by_value);
		diff->ncolumns++;
	}
}

PaimonRowDiff *
paimon_row_diff_begin(const PaimonHistory *history, int memory)
{
	PaimonRowDiff *diff = palloc0(sizeof(PaimonRowDiff));

	diff->columns = palloc(list_length(history->attnums) * sizeof(ImageColumn));
	add_columns(diff, history, true);
	add_columns(diff, history, false);
	diff->nkeys = history->key ? bms_num_members(history->key) : diff->ncolumns;
	diff->context = CurrentMemoryContext;
	diff->scratch = AllocSetContextCreate(diff->context, "paimon row images",
										  ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&diff->image);
	diff->sort = tuplesort_begin_datum(BYTEAOID, ByteaLessOperator, InvalidOid,
									   false, memory, NULL, TUPLESORT_NONE);
	for (size_t i = 0; i < lengthof(diff->rows); i++)
		diff->rows[i] = paimon_row_create(history);
	return diff;
}

void
paimon_row_diff_end(PaimonRowDiff *diff)
{
	tuplesort_end(diff->sort);
}

static void
append_value(StringInfo image, const ImageColumn *column, const PaimonRow *row)
{
	bool  is_null = row->nulls[column->place];
	Datum value = is_null ? (Datum) 0 : row->values[column->place];
	char *end;

	/*
	 * A value has several forms, of which a table's may be another than ours.
	 */
	if (!is_null && column->length == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM(value));
	else if (!is_null && column->by_value && column->length < SIZEOF_DATUM)
		value &= ((Datum) 1 << BITS_PER_BYTE * column->length) - 1;
	enlargeStringInfo(image,
					  (int) datumEstimateSpace(value, is_null, column->by_value,
											   column->length));
	end = image->data + image->len;
	datumSerialize(value, is_null, column->by_value, column->length, &end);
	image->len = (int) (end - image->data);
}

/* Writes all but the trailer, and returns the length of the key. */
static int
write_image(PaimonRowDiff *diff, const PaimonRow *row)
{
	MemoryContext caller = MemoryContextSwitchTo(diff->scratch);
	StringInfo	  image = &diff->image;
	int			  key_length = 0;
	uint64		  hash;

	image->len = VARHDRSZ + HASH_SIZE;
	for (int i = 0; i < diff->ncolumns; i++)
	{
		append_value(image, &diff->columns[i], row);
		if (i < diff->nkeys)
			key_length = image->len - (int) (VARHDRSZ + HASH_SIZE);
	}
	hash = XXH3_64bits(VARDATA(image->data) + HASH_SIZE, key_length);
	memcpy(VARDATA(image->data), &hash, HASH_SIZE);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(diff->scratch);
	return key_length;
}

PmBytes
paimon_row_diff_image(PaimonRowDiff *diff, const PaimonRow *row)
{
	write_image(diff, row);
	return pm_bytes(VARDATA(diff->image.data), diff->image.len - VARHDRSZ);
}

void
paimon_row_diff_add(PaimonRowDiff *diff, const PaimonRow *row, bool is_after)
{
	ImageTrailer trailer = {write_image(diff, row), !is_after, row->tid};

	Assert(!diff->is_sorted);
	appendBinaryStringInfo(&diff->image, (char *) &trailer, sizeof(trailer));
	SET_VARSIZE(diff->image.data, diff->image.len);
	tuplesort_putdatum(diff->sort, PointerGetDatum(diff->image.data), false);
}

static PmBytes
row_bytes(const bytea *image)
{
	return pm_bytes(VARDATA(image) + HASH_SIZE, VARSIZE(image) - VARHDRSZ -
													HASH_SIZE -
													sizeof(ImageTrailer));
}

static ImageTrailer
trailer_of(const bytea *image)
{
	PmBytes		 row = row_bytes(image);
	ImageTrailer trailer;

	memcpy(&trailer, row.data + row.length, sizeof(trailer));
	return trailer;
}

static PmBytes
key_bytes(const bytea *image)
{
	return pm_bytes(row_bytes(image).data, trailer_of(image).key_length);
}

/* Returns the image that was ahead, which the caller then owns. */
static bytea *
take_ahead(PaimonRowDiff *diff)
{
	MemoryContext caller = MemoryContextSwitchTo(diff->context);
	bytea		 *taken = diff->ahead;
	Datum		  image;
	bool		  is_null;

	CHECK_FOR_INTERRUPTS();
	diff->ahead = paimon_tuplesort_next_copy(diff->sort, &image, &is_null)
					  ? (bytea *) DatumGetPointer(image)
					  : NULL;
	MemoryContextSwitchTo(caller);
	return taken;
}

/*
 * Returns the next image that the caller owns, or NULL.  It tells whether that
 * is of a row before which has cancelled with one after.
 */
static bytea *
next_image(PaimonRowDiff *diff, bool *has_cancelled)
{
	if (!diff->is_sorted)
	{
		tuplesort_performsort(diff->sort);
		take_ahead(diff);
		diff->is_sorted = true;
	}
	for (*has_cancelled = false;; diff->copies++)
	{
		if (diff->copies > 0 &&
			(diff->ahead == NULL ||
			 !pm_bytes_equal(row_bytes(diff->ahead), row_bytes(diff->added))))
		{
			diff->copies--;
			return memcpy(
				MemoryContextAlloc(diff->context, VARSIZE(diff->added)),
				diff->added, VARSIZE(diff->added));
		}
		if (diff->ahead == NULL)
			return NULL;
		if (trailer_of(diff->ahead).is_before)
		{
			*has_cancelled = diff->copies > 0;
			diff->copies -= *has_cancelled;
			return take_ahead(diff);
		}
		if (diff->added != NULL)
			pfree(diff->added);
		diff->added = take_ahead(diff);
	}
}

/* The next image that has cancelled, or the next that has not; or NULL. */
static bytea *
next_image_that(PaimonRowDiff *diff, bool cancels)
{
	bytea *image;
	bool   has_cancelled;

	while ((image = next_image(diff, &has_cancelled)) != NULL &&
		   has_cancelled != cancels)
		pfree(image);
	return image;
}

/* Puts an image's row on its side of the change, and frees the image. */
static void
restore_row(PaimonRowDiff *diff, bytea *image, PaimonChange *change)
{
	MemoryContext caller = MemoryContextSwitchTo(diff->scratch);
	ImageTrailer  trailer = trailer_of(image);
	PaimonRow	 *row = diff->rows[trailer.is_before];
	char		 *at = VARDATA(image) + HASH_SIZE;

	for (int i = 0; i < diff->ncolumns; i++)
	{
		const ImageColumn *column = &diff->columns[i];

		row->values[column->place] =
			datumRestore(&at, &row->nulls[column->place]);
	}
	row->tid = trailer.tid;
	*(trailer.is_before ? &change->before : &change->after) = row;
	MemoryContextSwitchTo(caller);
	pfree(image);
}

bool
paimon_row_diff_next(PaimonRowDiff *diff, PaimonChange *change)
{
	bytea *image =
		diff->leftover ? diff->leftover : next_image_that(diff, false);
	bytea *next = image ? next_image_that(diff, false) : NULL;

	*change = (PaimonChange){0};
	MemoryContextReset(diff->scratch);
	if (image == NULL)
		return false;
	diff->leftover = next;
	if (next != NULL &&
		trailer_of(image).is_before != trailer_of(next).is_before &&
		pm_bytes_equal(key_bytes(image), key_bytes(next)))
	{
		restore_row(diff, next, change);
		diff->leftover = NULL;
	}
	restore_row(diff, image, change);
	return true;
}

bool
paimon_row_diff_next_match(PaimonRowDiff *diff, ItemPointer tid)
{
	bytea *image = next_image_that(diff, true);

	if (image == NULL)
		return false;
	*tid = trailer_of(image).tid;
	pfree(image);
	return true;
}

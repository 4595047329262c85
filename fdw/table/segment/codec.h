/*
 * codec.h
 *		The compact forms of numbers, names and statistics within a segment.
 *
 * A pm_put function writes into room from pm_put_begin(), and returns the end
 * of what it wrote.  A pm_take function reads only what we wrote ourselves, and
 * so checks nothing.
 */
#ifndef PM_TABLE_SEGMENT_CODEC_H
#define PM_TABLE_SEGMENT_CODEC_H

#include "base/types/vector.h"
#include "format/varint.h"

/* The most numbers and lengths between pm_put_begin() and pm_put_end(). */
#define PM_MAX_PUT_NUMBERS 16

/* Returns room at the end for those numbers, and for "size" bytes besides. */
static inline uint8_t *
pm_put_begin(PmBuffer *buffer, size_t size)
{
	return pm_buffer_reserve(buffer, size + (size_t) PM_MAX_PUT_NUMBERS *
												PM_MAX_VARINT_SIZE);
}

/* Lengthens the buffer to the end of what was written. */
static inline void
pm_put_end(PmBuffer *buffer, const uint8_t *end)
{
	buffer->length = end - buffer->data;
	pm_assert(buffer->length < buffer->capacity);
}

static inline uint8_t *
pm_put_number(uint8_t *at, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = (uint8_t) (number | 0x80);
	*at++ = (uint8_t) number;
	return at;
}

static inline uint64_t
pm_take_number(const uint8_t **at)
{
	return pm_likely(**at < 0x80) ? *(*at)++ : pm_take_varint(at);
}

/* A number that is stored plus one, so that -1 for "unknown" takes one byte. */
static inline uint8_t *
pm_put_optional(uint8_t *at, int64_t number)
{
	return pm_put_number(at, (uint64_t) number + 1);
}

static inline int64_t
pm_take_optional(const uint8_t **at)
{
	return (int64_t) (pm_take_number(at) - 1);
}

static inline uint8_t *
pm_put_bytes(uint8_t *at, PmBytes bytes)
{
	at = pm_put_number(at, bytes.length);
	if (bytes.length > 0)
		memcpy(at, bytes.data, bytes.length);
	return at + bytes.length;
}

static inline PmBytes
pm_take_bytes(const uint8_t **at)
{
	size_t length = pm_take_number(at);

	*at += length;
	return pm_bytes(*at - length, length);
}

/*
 * A file name.  One of Paimon's usual pattern takes 18 bytes instead of 51.
 * Equal names have equal forms.  Without an arena, taking only skips it.
 */
extern uint8_t *pm_put_name(uint8_t *at, PmBytes name);
extern char	   *pm_take_name(const uint8_t **at, PmArena *arena);

static inline bool
pm_bytes_end_with(PmBytes bytes, PmBytes suffix)
{
	return bytes.length >= suffix.length &&
		   memcmp(bytes.data + bytes.length - suffix.length, suffix.data,
				  suffix.length) == 0;
}

/* What a data file's stored name shows about the file. */
#define PM_NAME_ORC		   1
#define PM_NAME_MIGRATED   2
#define PM_NAME_TRAIT_BITS 2
extern int pm_name_traits(const uint8_t *at);

/* A name or a path as a string; NULL if it is empty.  Raises for a NUL. */
extern char *pm_name_string(PmArena *arena, PmBytes name);

/*
 * A binary row of bounds, without the zeroes that lead each of its words.  It
 * grows by an eighth at worst.  A malformed row is stored as one of no fields.
 */
extern uint8_t *pm_put_bounds(uint8_t *at, PmBytes row);

/*
 * Takes a row of bounds and returns one of its fields, or NULL if it does not
 * have "arity" of them.  Bytes point into the segment.  Without a type, it only
 * skips the row.
 */
extern PmValue pm_take_bound(const uint8_t **at, int arity, int position,
							 const PmType *type, PmBuffer *scratch);

/* A packed array of null counts.  Its compact form is never longer. */
extern uint8_t *pm_put_counts(uint8_t *at, PmBytes packed);

/* Takes the counts and returns one, or -1 if there are not "arity" of them. */
extern int64_t pm_take_count(const uint8_t **at, int arity, int position);

#endif

/*
 * bitmap.h
 *		Roaring bitmaps in their portable form, checked before any use.
 *
 * CRoaring trusts the bytes that it is given, so every bitmap from outside
 * comes through here.  One that is only read can be used in place, by its
 * containers.  One that takes part in set algebra goes to CRoaring.
 */
#ifndef PM_BASE_CODEC_BITMAP_H
#define PM_BASE_CODEC_BITMAP_H

#include "base/buffer.h"
#include "base/codec/cursor.h"
#include "base/rows.h"

/* Those members of a bitmap that share all but their low 16 bits. */
typedef struct PmContainer
{
	int64_t	 base;	 /* those shared bits */
	uint32_t offset; /* of its items, from an origin of the caller's */
	uint16_t count;	 /* of its items: members, runs, or 64-bit words */
	uint16_t kind;
} PmContainer;

typedef PM_ARRAY(PmContainer) PmContainers;

/*
 * Checks the bitmap at the cursor, moves past it, and appends its containers,
 * with "base" added to every member.  Returns the number of members.
 */
extern int64_t pm_bitmap_check(PmArena *arena, PmCursor *cursor,
							   const uint8_t *origin, int64_t base,
							   PmContainers *out);

/* The same for a count of bitmaps, each led by the high half of its members. */
extern int64_t pm_bitmap_check64(PmArena *arena, PmCursor *cursor,
								 const uint8_t *origin, PmContainers *out);

/*
 * Adds to "out" the rows from first up to end that are members of these
 * ascending containers or, if "absent", those that are not.
 */
extern void pm_containers_rows(const PmContainer *containers, int count,
							   const uint8_t *origin, int64_t first,
							   int64_t end, bool absent, PmRows *out);

/* CRoaring's roaring_bitmap_t; include <roaring/roaring.h> to work on one. */
typedef struct roaring_bitmap_s PmBitmap;

/*
 * Each of these is freed with the arena.  Use CRoaring's "_inplace" functions
 * on them, so that nothing else needs freeing.  Reading checks the bitmap at
 * the cursor and moves past it.
 */
extern PmBitmap *pm_bitmap_create(PmArena *arena);
extern PmBitmap *pm_bitmap_copy(PmArena *arena, const PmBitmap *bitmap);
extern PmBitmap *pm_bitmap_read(PmArena *arena, PmCursor *cursor);

/* Appends the portable form. */
extern void pm_bitmap_write(const PmBitmap *bitmap, PmBuffer *out);

/* As pm_containers_rows, from row 0. */
extern void pm_bitmap_rows(const PmBitmap *bitmap, int64_t end, bool absent,
						   PmRows *out);

#endif

/*
 * bitmap.c
 *		Roaring bitmaps in their portable form, checked before any use.
 *
 * The form is little-endian:
 *
 *	cookie		32 bits, then the number of containers; or 16 bits, that number
 *				less one, and a bit for each container that is made of runs
 *	headers		for each container, its high 16 bits and its members less one
 *	offsets		32 bits each; left out of small bitmaps that have runs
 *	containers	sorted 16-bit members; or, above 4096 members, 65536 bits; or a
 *				count of runs, each a first member and a length less one
 */
#include "base/codec/bitmap.h"

#include <roaring/roaring.h>

#include "base/codec/bitmap_form.h"
#include "base/host.h"

/* Each of the next three returns the number of members that it found. */
static int
check_list(PmCursor *cursor, int count)
{
	const uint8_t *items = pm_read_bytes(cursor, (size_t) count * 2).data;
	bool		   ascends = true;

	for (size_t i = 1; i < (size_t) count; i++)
		ascends &=
			pm_load_le16(items + 2 * i - 2) < pm_load_le16(items + 2 * i);
	pm_check(ascends, "members of a bitmap are out of order");
	return count;
}

static int
check_bits(PmCursor *cursor)
{
	int members = 0;

	for (int i = 0; i < CONTAINER_WORDS; i++)
		members += __builtin_popcountll(pm_read_le64(cursor));
	return members;
}

static int
check_runs(PmCursor *cursor, int count)
{
	int members = 0;
	int end = 0;

	for (int i = 0; i < count; i++)
	{
		int first = pm_read_le16(cursor);
		int length = pm_read_le16(cursor) + 1;

		pm_check(first >= end && first + length <= CONTAINER_SPAN,
				 "runs of a bitmap are out of order");
		end = first + length;
		members += length;
	}
	return members;
}

static PmContainer
check_container(PmCursor *cursor, const uint8_t *origin, bool has_runs,
				int members)
{
	PmContainer container = {0};
	int			found;

	if (has_runs)
		container.count = pm_read_le16(cursor);
	container.offset = (uint32_t) (cursor->at - origin);
	if (has_runs)
	{
		container.kind = KIND_RUNS;
		found = check_runs(cursor, container.count);
	}
	else if (members > MAX_LISTED_MEMBERS)
	{
		container.kind = KIND_BITS;
		container.count = CONTAINER_WORDS;
		found = check_bits(cursor);
	}
	else
	{
		container.kind = KIND_LIST;
		container.count = (uint16_t) members;
		found = check_list(cursor, members);
	}
	pm_check(found == members, "bitmap miscounts its members");
	return container;
}

int64_t
pm_bitmap_check(PmArena *arena, PmCursor *cursor, const uint8_t *origin,
				int64_t base, PmContainers *out)
{
	uint32_t cookie = pm_read_le32(cursor);
	bool	 any_runs = (cookie & 0xffff) == COOKIE_WITH_RUNS;
	PmBytes	 run_flags = {0};
	PmCursor headers;
	uint64_t count;
	int		 last_high = -1;
	int64_t	 total = 0;

	pm_check(any_runs || cookie == COOKIE_WITHOUT_RUNS,
			 "bitmap has an unknown cookie");
	count = any_runs ? (cookie >> 16) + 1 : pm_read_le32(cursor);
	if (any_runs)
		run_flags = pm_read_bytes(cursor, (count + 7) / 8);
	headers = pm_cursor(pm_read_bytes(cursor, count * 4));
	if (!any_runs || count >= MIN_CONTAINERS_FOR_OFFSETS)
		pm_read_bytes(cursor, count * 4);

	for (uint64_t i = 0; i < count; i++)
	{
		int			high = pm_read_le16(&headers);
		int			members = pm_read_le16(&headers) + 1;
		bool		has_runs = any_runs && (run_flags.data[i / 8] >> i % 8 & 1);
		PmContainer container;

		pm_check_interrupts();
		pm_check(high > last_high, "containers of a bitmap are out of order");
		container = check_container(cursor, origin, has_runs, members);
		container.base = base + (int64_t) high * CONTAINER_SPAN;
		*PM_PUSH(arena, *out) = container;
		last_high = high;
		total += members;
	}
	return total;
}

int64_t
pm_bitmap_check64(PmArena *arena, PmCursor *cursor, const uint8_t *origin,
				  PmContainers *out)
{
	int64_t members = 0;
	int64_t last_high = -1;

	for (uint64_t left = pm_read_le64(cursor); left > 0; left--)
	{
		int64_t high = (int32_t) pm_read_le32(cursor);

		pm_check(high > last_high && high < INT32_MAX,
				 "parts of a bitmap are out of order");
		members += pm_bitmap_check(arena, cursor, origin, high << 32, out);
		last_high = high;
	}
	return members;
}

/* Turns ascending runs of members into the rows that were asked for. */
typedef struct RowWriter
{
	PmRows *out;
	int64_t at; /* the rows before it are done */
	int64_t end;
	bool	absent;
} RowWriter;

static inline void
write_members(RowWriter *writer, int64_t first, int64_t end)
{
	first = pm_min(pm_max(first, writer->at), writer->end);
	end = pm_min(pm_max(end, first), writer->end);
	if (writer->absent)
		pm_rows_add(writer->out, writer->at, first);
	else
		pm_rows_add(writer->out, first, end);
	writer->at = end;
}

/* Handles a list too, as runs of one member each. */
static void
write_runs(RowWriter *writer, const PmContainer *container,
		   const uint8_t *items)
{
	bool   has_lengths = container->kind == KIND_RUNS;
	size_t width = has_lengths ? 4 : 2;
	size_t low = 0;
	size_t high = container->count;

	/* Start at the last item that begins no later than the first row. */
	while (high - low > 1)
	{
		size_t middle = (low + high) / 2;

		if (container->base + pm_load_le16(items + middle * width) <=
			writer->at)
			low = middle;
		else
			high = middle;
	}
	for (size_t i = low; i < container->count && writer->at < writer->end; i++)
	{
		const uint8_t *item = items + i * width;
		int64_t		   first = container->base + pm_load_le16(item);

		write_members(writer, first,
					  first + 1 + (has_lengths ? pm_load_le16(item + 2) : 0));
	}
}

static void
write_bits(RowWriter *writer, const PmContainer *container,
		   const uint8_t *words)
{
	int64_t from = pm_max(writer->at - container->base, 0) / 64;

	for (int64_t i = from; i < CONTAINER_WORDS; i++)
	{
		int64_t	 base = container->base + i * 64;
		uint64_t word = pm_load_le64(words + i * 8);

		if (base >= writer->end)
			return;
		while (word != 0)
		{
			/* Adding its lowest bit carries through the lowest run of ones. */
			uint64_t carried = word + (word & (0 - word));

			write_members(writer, base + __builtin_ctzll(word),
						  base + (carried ? __builtin_ctzll(carried) : 64));
			word &= carried;
		}
	}
}

void
pm_containers_rows(const PmContainer *containers, int count,
				   const uint8_t *origin, int64_t first, int64_t end,
				   bool absent, PmRows *out)
{
	RowWriter writer = {out, first, end, absent};
	int		  low = 0;
	int		  high = count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (containers[middle].base <= first - CONTAINER_SPAN)
			low = middle + 1;
		else
			high = middle;
	}
	for (int i = low; i < count && containers[i].base < end; i++)
	{
		const PmContainer *container = &containers[i];

		if (container->kind == KIND_BITS)
			write_bits(&writer, container, origin + container->offset);
		else
			write_runs(&writer, container, origin + container->offset);
	}
	write_members(&writer, end, end);
}

static void
release_bitmap(void *argument)
{
	PmBitmap *bitmap = *(PmBitmap **) argument;

	if (bitmap != NULL)
		roaring_bitmap_free(bitmap);
}

/*
 * Registers a bitmap's release before it exists, since registering may raise.
 */
static PmBitmap **
new_owner(PmArena *arena)
{
	PmBitmap **owner = pm_new(arena, PmBitmap *);

	pm_arena_on_release(arena, release_bitmap, owner);
	return owner;
}

static PmBitmap *
own(PmBitmap **owner, PmBitmap *bitmap)
{
	if (bitmap == NULL)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory for a bitmap");
	*owner = bitmap;
	return bitmap;
}

PmBitmap *
pm_bitmap_create(PmArena *arena)
{
	PmBitmap **owner = new_owner(arena);

	return own(owner, roaring_bitmap_create());
}

PmBitmap *
pm_bitmap_copy(PmArena *arena, const PmBitmap *bitmap)
{
	PmBitmap **owner = new_owner(arena);

	return own(owner, roaring_bitmap_copy(bitmap));
}

PmBitmap *
pm_bitmap_read(PmArena *arena, PmCursor *cursor)
{
	PmBitmap	 **owner = new_owner(arena);
	const uint8_t *start = cursor->at;
	PmContainers   containers = {0};

	pm_bitmap_check(arena, cursor, start, 0, &containers);
	pm_free(containers.items);
	if (containers.count == 0)
		return own(owner, roaring_bitmap_create());
	return own(owner, roaring_bitmap_portable_deserialize_safe(
						  (const char *) start, (size_t) (cursor->at - start)));
}

void
pm_bitmap_write(const PmBitmap *bitmap, PmBuffer *out)
{
	size_t size = roaring_bitmap_portable_size_in_bytes(bitmap);

	roaring_bitmap_portable_serialize(bitmap, pm_buffer_extend(out, size));
}

void
pm_bitmap_rows(const PmBitmap *bitmap, int64_t end, bool absent, PmRows *out)
{
	PmBuffer	 portable = pm_buffer(out->arena);
	PmContainers containers = {0};
	PmCursor	 cursor;

	/* CRoaring iterates by member, and the portable form by run. */
	pm_bitmap_write(bitmap, &portable);
	cursor = pm_cursor(pm_buffer_bytes(&portable));
	pm_bitmap_check(out->arena, &cursor, portable.data, 0, &containers);
	pm_containers_rows(containers.items, containers.count, portable.data, 0,
					   end, absent, out);
	pm_free(containers.items);
	pm_buffer_free(&portable);
}

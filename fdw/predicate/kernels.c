/*
 * kernels.c
 *		The loops that narrow a selection.
 *
 * When every row is selected, a test first fills a byte for each, in a loop
 * that the compiler vectorizes, and the bytes become row numbers eight at a
 * time through a table.
 */
#include "predicate/kernels.h"
#include "base/codec/cursor.h"

/* Between two strings of a page may lie the length of the second. */
#define MAX_STRING_GAP 16

typedef uint16_t EightRows __attribute__((vector_size(16)));

/* For each byte, the numbers of its bits that are set. */
static EightRows set_bits[256];

static void __attribute__((constructor)) tabulate_bits(void)
{
	for (int byte = 0; byte < 256; byte++)
		for (int bit = 0, count = 0; bit < 8; bit++)
			if (byte >> bit & 1)
				set_bits[byte][count++] = (uint16_t) bit;
}

static pm_kernel int
rows_of_flags(const uint8_t *flags, bool wanted, int count, uint16_t *out)
{
	uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t flip = wanted ? 0 : ones;
	int		 kept = 0;
	int		 row = 0;

	for (; row + 8 <= count; row += 8)
	{
		uint64_t  eight = (pm_load_le64(flags + row) ^ flip) & ones;
		uint64_t  bits = eight * UINT64_C(0x0102040810204080) >> 56;
		EightRows rows = set_bits[bits] + (uint16_t) row;

		memcpy(out + kept, &rows, sizeof(rows));
		kept += (int) (eight * ones >> 56);
	}
	for (; row < count; row++)
	{
		out[kept] = (uint16_t) row;
		kept += flags[row] == wanted;
	}
	return kept;
}

int
pm_select_flagged(const uint8_t *flags, bool wanted, PmSelection selection,
				  uint16_t *out)
{
	int kept = 0;

	if (selection.rows == NULL)
		return rows_of_flags(flags, wanted, selection.count, out);
	PM_SELECT(selection, out, kept, row, flags[row] == wanted);
	return kept;
}

/* Returns whether any flag was set, which for a rare value spares a pass. */
static pm_kernel bool
flag_between(const int64_t *restrict numbers, uint64_t low, uint64_t width,
			 int count, uint8_t *restrict flags)
{
	uint8_t any = 0;

	for (int row = 0; row < count; row++)
	{
		flags[row] = (uint64_t) numbers[row] - low <= width;
		any |= flags[row];
	}
	return any;
}

static int
select_between(const int64_t *numbers, int64_t low, int64_t high, bool wanted,
			   PmSelection selection, uint16_t *out)
{
	uint64_t width = (uint64_t) high - (uint64_t) low;
	uint8_t	 flags[PM_BATCH_ROWS];
	int		 kept = 0;

	if (selection.rows != NULL)
		PM_SELECT(selection, out, kept, row,
				  ((uint64_t) numbers[row] - (uint64_t) low <= width) ==
					  wanted);
	else if (flag_between(numbers, low, width, selection.count, flags) ||
			 !wanted)
		kept = rows_of_flags(flags, wanted, selection.count, out);
	return kept;
}

/* Bits past the count may add rows, which come last and are taken off. */
static pm_kernel int
rows_of_mask(const uint8_t *mask, int count, uint16_t *out)
{
	int kept = 0;

	for (int first = 0; first < count; first += 64)
	{
		uint64_t word = pm_load_le64(mask + first / 8);

		if (word == 0)
			continue;
		for (int row = first; row < first + 64; row += 8, word >>= 8)
		{
			EightRows rows = set_bits[word & 0xff] + (uint16_t) row;

			memcpy(out + kept, &rows, sizeof(rows));
			kept += __builtin_popcount(word & 0xff);
		}
	}
	while (kept > 0 && out[kept - 1] >= count)
		kept--;
	return kept;
}

int
pm_select_masked(const uint8_t *mask, PmSelection selection, uint16_t *out)
{
	int kept = 0;

	if (selection.rows == NULL)
		return rows_of_mask(mask, selection.count, out);
	PM_SELECT(selection, out, kept, row, mask[row / 8] >> row % 8 & 1);
	return kept;
}

int
pm_select_passing(const int64_t *numbers, PmNumberTest test, bool wanted,
				  PmSelection selection, uint16_t *out)
{
	uint8_t flags[PM_BATCH_ROWS];
	int		kept = 0;

	if (test.words == NULL)
		return select_between(numbers, test.low, test.high, wanted, selection,
							  out);
	if (selection.rows != NULL)
	{
		PM_SELECT(selection, out, kept, row,
				  pm_number_passes(&test, numbers[row]) == wanted);
		return kept;
	}
	for (int row = 0; row < selection.count; row++)
		flags[row] = pm_number_passes(&test, numbers[row]);
	return rows_of_flags(flags, wanted, selection.count, out);
}

/*
 * The first place from "at" to "last" where a text starts, or one past the
 * last. Its first and last bytes are looked for in many places at once.
 */
static pm_kernel size_t
find_text(const uint8_t *heap, size_t at, size_t last, PmBytes text)
{
	typedef uint8_t	 Block __attribute__((vector_size(32), aligned(1)));
	typedef uint64_t Words __attribute__((vector_size(32)));
	const uint8_t	*ends = heap + text.length - 1;
	uint8_t			 opening = text.data[0];
	uint8_t			 closing = text.data[text.length - 1];

	for (; at + sizeof(Block) <= last + 1; at += sizeof(Block))
	{
		Words hits = (Words) ((*(const Block *) (heap + at) == opening) &
							  (*(const Block *) (ends + at) == closing));

		if (pm_likely((hits[0] | hits[1] | hits[2] | hits[3]) == 0))
			continue;
		for (int i = 0; i < 4; i++)
			for (uint64_t word = hits[i] & UINT64_C(0x0101010101010101);
				 word != 0; word &= word - 1)
			{
				size_t place =
					at + (size_t) (8 * i + __builtin_ctzll(word) / 8);

				if (memcmp(heap + place, text.data, text.length) == 0)
					return place;
			}
	}
	while (at <= last && (heap[at] != opening ||
						  memcmp(heap + at, text.data, text.length) != 0))
		at++;
	return at;
}

static pm_kernel bool
lie_in_order(const PmSpan *spans, int count)
{
	bool is_scattered = false;

	for (int row = 1; row < count; row++)
		is_scattered |=
			spans[row].offset - spans[row - 1].offset - spans[row - 1].length >
			MAX_STRING_GAP;
	return !is_scattered;
}

bool
pm_flag_containing(const PmVector *strings, int count, PmBytes text,
				   uint8_t *flags)
{
	const PmSpan *spans = strings->spans;
	size_t		  end;
	size_t		  at;

	if (count == 0 || text.length == 0 || !lie_in_order(spans, count))
		return false;
	memset(flags, 0, count);
	end = (size_t) spans[count - 1].offset + spans[count - 1].length;
	at = spans[0].offset;
	for (int row = 0; at + text.length <= end;)
	{
		at = find_text(strings->heap, at, end - text.length, text);
		while (row < count &&
			   spans[row].offset + spans[row].length < at + text.length)
			row++;
		if (row == count)
			break;

		/* A match that starts before the row straddles two strings. */
		flags[row] = at >= spans[row].offset;
		at = spans[row].offset + (flags[row] ? spans[row].length : 0);
	}
	return true;
}

/* As floats, -0 is stored as -1 and must equal 0. */
static pm_always_inline bool
is_accepted(int64_t a, int64_t b, int accepted, bool floats)
{
	a += floats & (a == -1);
	b += floats & (b == -1);
	return ((a < b) * PM_LESS | (a == b) * PM_EQUAL | (a > b) * PM_GREATER) &
		   accepted;
}

static pm_kernel void
flag_compared(const int64_t *restrict a, const int64_t *restrict b,
			  int accepted, bool floats, int count, uint8_t *restrict flags)
{
	for (int row = 0; row < count; row++)
		flags[row] = is_accepted(a[row], b[row], accepted, floats);
}

int
pm_select_compared(const int64_t *a, const int64_t *b, int accepted,
				   bool floats, PmSelection selection, uint16_t *out)
{
	uint8_t flags[PM_BATCH_ROWS];
	int		kept = 0;

	if (selection.rows == NULL)
	{
		flag_compared(a, b, accepted, floats, selection.count, flags);
		return rows_of_flags(flags, true, selection.count, out);
	}
	PM_SELECT(selection, out, kept, row,
			  is_accepted(a[row], b[row], accepted, floats));
	return kept;
}

/* Ranges are of any length, so writing too much beats a branch on how much. */
static pm_kernel int
rows_of_ranges(const PmRowRange *ranges, int count, int64_t base, int64_t end,
			   uint16_t *out)
{
	typedef uint16_t  SixteenRows __attribute__((vector_size(32)));
	const SixteenRows steps = {0, 1, 2,	 3,	 4,	 5,	 6,	 7,
							   8, 9, 10, 11, 12, 13, 14, 15};
	int				  kept = 0;

	for (int i = 0; i < count && ranges[i].first < end; i++)
	{
		SixteenRows rows = steps + (uint16_t) (ranges[i].first - base);
		int stop = kept + (int) (pm_min(ranges[i].end, end) - ranges[i].first);

		do
		{
			for (int part = 0; part < 4; part++, rows += 16, kept += 16)
				memcpy(out + kept, &rows, sizeof(rows));
		} while (kept < stop);
		kept = stop;
	}
	return kept;
}

int
pm_select_ranges(const PmRowRange *ranges, int count, int64_t base, int64_t end,
				 uint16_t *out)
{
	return rows_of_ranges(ranges, count, base, end, out);
}

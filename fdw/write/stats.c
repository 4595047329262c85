/*
 * stats.c
 *		The bounds and NULL counts of what is written.
 */
#include "base/codec/utf8.h"
#include "write/stats.h"

PmColumnStats
pm_column_stats(PmArena *arena)
{
	return (PmColumnStats){.min = PM_NULL,
						   .max = PM_NULL,
						   .min_bytes = pm_buffer(arena),
						   .max_bytes = pm_buffer(arena)};
}

static PmValue
copy_bound(PmBuffer *room, PmStorage storage, const PmValue *value)
{
	if (storage != PM_STORAGE_BYTES)
		return *value;
	room->length = 0;
	pm_buffer_append(room, value->bytes.data, value->bytes.length);
	return pm_bytes_value(pm_buffer_bytes(room));
}

void
pm_stats_include(PmColumnStats *stats, PmStorage storage, const PmValue *value)
{
	if (value->is_null)
		return;
	if (stats->min.is_null || pm_value_compare(storage, value, &stats->min) < 0)
		stats->min = copy_bound(&stats->min_bytes, storage, value);
	if (pm_value_compare(storage, value, &stats->max) > 0)
		stats->max = copy_bound(&stats->max_bytes, storage, value);
}

PmValue
pm_truncate_min(const PmType *type, PmValue min, size_t most)
{
	size_t length = 0;

	if (min.is_null || pm_type_storage(type) != PM_STORAGE_BYTES)
		return min;
	for (; length < min.bytes.length; length++)
	{
		if (pm_type_is_string(type) &&
			pm_utf8_continues(min.bytes.data[length]))
			continue;
		if (most-- == 0)
			break;
	}
	min.bytes.length = length;
	return min;
}

/*
 * Can one be added to a byte of a prefix?  In a string it must end a character,
 * and give another one.
 */
static bool
can_raise(const PmType *type, PmBytes prefix, size_t at)
{
	uint8_t byte = prefix.data[at];

	if (!pm_type_is_string(type))
		return byte < 0xff;
	if (at + 1 < prefix.length && pm_utf8_continues(prefix.data[at + 1]))
		return false;
	return byte < 0x7f || (pm_utf8_continues(byte) && byte < 0xbf);
}

PmValue
pm_truncate_max(PmArena *arena, const PmType *type, PmValue max, size_t most)
{
	PmBytes prefix;

	if (max.is_null || pm_type_storage(type) != PM_STORAGE_BYTES)
		return max;
	prefix = pm_truncate_min(type, max, most).bytes;
	if (prefix.length == max.bytes.length)
		return max;
	for (size_t length = prefix.length; length > 0; length--)
	{
		uint8_t *raised;

		if (!can_raise(type, prefix, length - 1))
			continue;
		raised = memcpy(pm_alloc(arena, length), prefix.data, length);
		raised[length - 1]++;
		return pm_bytes_value(pm_bytes(raised, length));
	}
	return PM_NULL;
}

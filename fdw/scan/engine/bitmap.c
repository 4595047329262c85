/*
 * bitmap.c
 *		The aggregate function rbm32: the union of Roaring bitmaps.
 *
 * The result is a bytea, so it must equal Java's byte for byte.  Where a list
 * and runs are of nearly the same size, CRoaring chooses differently from Java.
 * So we unite the members as ranges, and write the portable form (see
 * base/codec/bitmap.c) ourselves.
 */
#include "base/codec/bitmap.h"
#include "base/codec/bitmap_form.h"
#include "base/host.h"
#include "scan/engine/aggregator.h"

typedef struct Union
{
	PmContainers inputs[2];
	PmRows		 members; /* of both inputs, in one container */
	PmRows		 other;
	PmBuffer	 run_flags; /* the parts of the result */
	PmBuffer	 headers;
	PmBuffer	 offsets; /* from the first container */
	PmBuffer	 containers;
	bool		 has_runs;
} Union;

static void
append_number(PmBuffer *out, uint64_t number, size_t size)
{
	pm_buffer_append(out, &number, size);
}

/*
 * As in Java, a container of runs stays one even if a list is 2 bytes shorter.
 */
static ContainerKind
choose_kind(int64_t nmembers, int64_t nruns, bool had_runs)
{
	int64_t as_runs = 2 + 4 * nruns;
	int64_t otherwise = 2 * pm_min(nmembers, MAX_LISTED_MEMBERS);

	if (as_runs < otherwise ||
		(had_runs &&
		 as_runs <= pm_min(2 + 2 * nmembers, 2 * MAX_LISTED_MEMBERS)))
		return KIND_RUNS;
	return nmembers <= MAX_LISTED_MEMBERS ? KIND_LIST : KIND_BITS;
}

static void
write_members(const PmRows *members, ContainerKind kind, PmBuffer *out)
{
	uint8_t *bits = NULL;

	if (kind == KIND_RUNS)
		append_number(out, members->count, sizeof(uint16_t));
	else if (kind == KIND_BITS)
		bits = pm_buffer_fill(out, 0, CONTAINER_SPAN / 8);
	for (const PmRowRange *run = members->items;
		 run < members->items + members->count; run++)
	{
		if (kind == KIND_RUNS)
		{
			append_number(out, run->first, sizeof(uint16_t));
			append_number(out, run->end - run->first - 1, sizeof(uint16_t));
			continue;
		}
		for (int64_t member = run->first; member < run->end; member++)
		{
			if (bits != NULL)
				bits[member % CONTAINER_SPAN / 8] |= 1 << member % 8;
			else
				append_number(out, member, sizeof(uint16_t));
		}
	}
}

static void
add_container(Union *state, int64_t base, bool had_runs)
{
	int64_t		  nmembers = pm_rows_total(&state->members);
	ContainerKind kind = choose_kind(nmembers, state->members.count, had_runs);
	size_t		  number = state->offsets.length / sizeof(uint32_t);

	if (nmembers == 0)
		return;
	if (number % 8 == 0)
		append_number(&state->run_flags, 0, 1);
	state->run_flags.data[number / 8] |= (kind == KIND_RUNS) << number % 8;
	state->has_runs |= kind == KIND_RUNS;
	append_number(&state->headers, base / CONTAINER_SPAN, sizeof(uint16_t));
	append_number(&state->headers, nmembers - 1, sizeof(uint16_t));
	append_number(&state->offsets, state->containers.length, sizeof(uint32_t));
	write_members(&state->members, kind, &state->containers);
}

static void
write_bitmap(const Union *state, PmBuffer *out)
{
	size_t count = state->offsets.length / sizeof(uint32_t);
	size_t start;

	if (state->has_runs)
	{
		append_number(out, COOKIE_WITH_RUNS | (count - 1) << 16,
					  sizeof(uint32_t));
		pm_buffer_append(out, state->run_flags.data, state->run_flags.length);
	}
	else
		append_number(out, COOKIE_WITHOUT_RUNS | count << 32, sizeof(uint64_t));
	pm_buffer_append(out, state->headers.data, state->headers.length);
	start = out->length + state->offsets.length;
	if (!state->has_runs || count >= MIN_CONTAINERS_FOR_OFFSETS)
		for (size_t i = 0; i < count; i++)
			append_number(out,
						  start + pm_load_le32(state->offsets.data +
											   i * sizeof(uint32_t)),
						  sizeof(uint32_t));
	pm_buffer_append(out, state->containers.data, state->containers.length);
}

static int64_t
next_base(const PmContainers *containers, int at)
{
	return at < containers->count ? containers->items[at].base : INT64_MAX;
}

static void
unite_containers(Union *state, const PmBytes *bitmaps)
{
	int at[2] = {0, 0};

	for (;;)
	{
		int64_t base = pm_min(next_base(&state->inputs[0], at[0]),
							  next_base(&state->inputs[1], at[1]));
		bool	had_runs = false;

		if (base == INT64_MAX)
			return;
		pm_check_interrupts();
		state->members.count = 0;
		for (int i = 0; i < 2; i++)
		{
			const PmContainer *container;

			if (next_base(&state->inputs[i], at[i]) != base)
				continue;
			container = &state->inputs[i].items[at[i]++];
			had_runs |= container->kind == KIND_RUNS;
			state->other.count = 0;
			pm_containers_rows(container, 1, bitmaps[i].data, base,
							   base + CONTAINER_SPAN, false, &state->other);
			pm_rows_unite(&state->members, &state->other);
		}
		add_container(state, base, had_runs);
	}
}

static void
unite(PmAggregator *agg, PmValue *value, const PmValue *input)
{
	Union	 *state = agg->state;
	PmBytes	  bitmaps[2];
	PmBuffer *out;

	if (pm_take_other_if_null(value, input))
		return;
	for (int i = 0; i < 2; i++)
	{
		PmCursor cursor =
			pm_cursor(bitmaps[i] = i ? input->bytes : value->bytes);

		state->inputs[i].count = 0;
		pm_bitmap_check(agg->arena, &cursor, bitmaps[i].data, 0,
						&state->inputs[i]);
	}
	state->run_flags.length = state->headers.length = state->offsets.length =
		state->containers.length = 0;
	state->has_runs = false;
	unite_containers(state, bitmaps);
	out = pm_aggregator_buffer(agg);
	write_bitmap(state, out);
	value->bytes = pm_buffer_bytes(out);
}

bool
pm_bind_rbm32(PmAggregator *agg)
{
	Union *state = pm_new(agg->arena, Union);

	state->members = state->other = pm_rows(agg->arena);
	state->run_flags = state->headers = state->offsets = state->containers =
		pm_buffer(agg->arena);
	agg->state = state;
	agg->add = unite;
	return agg->field->type->kind == PM_VARBINARY;
}

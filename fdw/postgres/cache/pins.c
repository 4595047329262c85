/*
 * pins.c
 *		The host's part of base/cache.h, over the shared caches.
 *
 * Every pin is recorded in a PmPins before anything can raise.  Those go with
 * their memory contexts, and a list of them all serves at exit.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/xlog.h"
#include "catalog/pg_control.h"
#include "common/pg_prng.h"
#include "lib/ilist.h"
#include "utils/guc.h"

#include "base/buffer.h"
#include "postgres/host.h"
#include "postgres/cache/shared.h"

#define NO_PIN (-1)

/* The bits of a shared word that hold a count.  The rest are of its key. */
#define COUNT_MASK UINT64CONST(0xffffff)

typedef struct Pin
{
	PaimonEntry *entry; /* NULL while it is unused */
	int			 next_unused;
} Pin;

struct PmPins
{
	dlist_node			  node;
	MemoryContextCallback callback;
	PmArena				 *arena;
	PM_ARRAY(Pin)		  pins;
	int					  first_unused;
	uint64				  owner;
	uint64				  group;
};

typedef struct Retirement
{
	uint64		  owner;
	const uint64 *kept;
	int			  nkept;
} Retirement;

static dlist_head all_pins = DLIST_STATIC_INIT(all_pins);

static void
unpin(PmPins *pins, int number)
{
	Pin *pin = &pins->pins.items[number];

	if (pin->entry == NULL)
		return;
	paimon_entry_unpin(pin->entry);
	*pin = (Pin){NULL, pins->first_unused};
	pins->first_unused = number;
}

static void
unpin_all(PmPins *pins)
{
	for (int i = 0; i < pins->pins.count; i++)
		unpin(pins, i);
}

static void
forget_pins(void *argument)
{
	PmPins *pins = argument;

	unpin_all(pins);
	dlist_delete(&pins->node);
}

void
paimon_drop_all_pins(void)
{
	dlist_iter each;

	dlist_foreach(each, &all_pins)
		unpin_all(dlist_container(PmPins, node, each.cur));
}

PmPins *
pm_pins_create(PmArena *arena)
{
	PmPins *pins = pm_alloc(arena, sizeof(PmPins));

	*pins = (PmPins){.callback = {.func = forget_pins, .arg = pins},
					 .arena = arena,
					 .first_unused = NO_PIN};
	MemoryContextRegisterResetCallback(paimon_context(arena), &pins->callback);
	dlist_push_head(&all_pins, &pins->node);
	return pins;
}

void
pm_pins_label(PmPins *pins, uint64_t owner, uint64_t group)
{
	pins->owner = owner;
	pins->group = group;
}

PmArena *
pm_pins_arena(const PmPins *pins)
{
	return pins->arena;
}

uint64_t
pm_pins_owner(const PmPins *pins)
{
	return pins->owner;
}

static inline void
reserve_pin(PmPins *pins)
{
	if (pins->first_unused != NO_PIN)
		return;
	PM_PUSH(pins->arena, pins->pins)->next_unused = NO_PIN;
	pins->first_unused = pins->pins.count - 1;
}

/* Records an entry's pin in the place reserved. */
static inline PmCacheEntry
record_pin(PmPins *pins, PaimonCache *cache, PaimonEntry *entry)
{
	int number = pins->first_unused;

	pins->first_unused = pins->pins.items[number].next_unused;
	pins->pins.items[number].entry = entry;
	return (PmCacheEntry){dsa_get_address(cache->area, entry->data),
						  entry->size, number};
}

static inline PaimonCache *
enabled_cache(int number)
{
	PaimonCache *cache = paimon_cache(number);

	return cache != NULL && cache->known_setting > 0 ? cache : NULL;
}

/* initdb draws this nonce at random, and no SQL function shows it. */
PmCacheKey
pm_cache_secret(void)
{
	return pm_key_named((PmCacheKey){0}, pm_bytes(GetMockAuthenticationNonce(),
												  MOCK_AUTH_NONCE_LEN));
}

bool
pm_cache_enabled(PmCache cache)
{
	return enabled_cache(cache) != NULL;
}

PmCacheRoom
pm_cache_room(PmCache number)
{
	PaimonCache *cache = enabled_cache(number);
	PmCacheRoom	 room = {0};

	if (cache != NULL)
	{
		room.capacity = paimon_cache_capacity(cache);
		room.unused =
			room.capacity - (int64) pg_atomic_read_u64(&cache->shared->used);
	}
	return room;
}

bool
pm_memory_find(PmPins *pins, PmCache number, PmCacheKey key,
			   PmCachePriority priority, PmCacheEntry *found)
{
	PaimonCache *cache = enabled_cache(number);
	PaimonEntry *entry;

	if (cache == NULL)
		return false;
	reserve_pin(pins);
	entry = paimon_cache_find(cache, key, priority);

	/* The manifest cache's hits are counted by the scan, in stats.c. */
	if (number == PM_PAGE_CACHE)
		cache->events[entry ? PAIMON_HIT : PAIMON_MISS]++;
	if (entry == NULL)
		return false;
	*found = record_pin(pins, cache, entry);
	return true;
}

bool
pm_memory_insert(PmPins *pins, PmCache number, PmCacheKey key,
				 PmCachePriority priority, PmEntrySource source,
				 PmCacheEntry *found)
{
	PaimonCache	   *cache = enabled_cache(number);
	PaimonInsertion insertion = {key, priority, source, pins->owner,
								 pins->group};
	PaimonEntry	   *entry;

	if (cache == NULL)
		return false;
	reserve_pin(pins);
	entry = paimon_cache_find(cache, key, priority);
	if (entry == NULL)
		entry = paimon_cache_insert(cache, &insertion);
	if (entry == NULL)
		return false;
	if (found != NULL)
		*found = record_pin(pins, cache, entry);
	else
		paimon_entry_unpin(entry);
	return true;
}

void
pm_memory_unpin(PmPins *pins, const PmCacheEntry *entry)
{
	Assert(entry->pin >= 0 && entry->pin < pins->pins.count);
	unpin(pins, entry->pin);
}

/* A key that finds its set full takes a place at random, so old counts fade. */
int64_t
pm_cache_count(PmCacheKey key)
{
	PaimonShared	 *shared = paimon_shared();
	uint64			  tag = key.high & ~COUNT_MASK;
	pg_atomic_uint64 *set;
	int				  place = -1;

	if (shared == NULL)
		return 0;
	set = shared->counts[key.low % PAIMON_COUNT_SETS];
	for (int way = 0; way < PAIMON_COUNT_WAYS; way++)
	{
		uint64 word = pg_atomic_read_u64(&set[way]);

		if ((word & ~COUNT_MASK) == tag)
		{
			word += (word & COUNT_MASK) < COUNT_MASK;
			pg_atomic_write_u64(&set[way], word);
			return (int64) (word & COUNT_MASK);
		}
		if (word == 0)
			place = way;
	}
	if (place < 0)
		place =
			(int) (pg_prng_uint32(&pg_global_prng_state) % PAIMON_COUNT_WAYS);
	pg_atomic_write_u64(&set[place], tag + 1);
	return 1;
}

void
paimon_forget_counts(PaimonShared *shared)
{
	for (int i = 0; i < PAIMON_COUNT_SETS; i++)
		for (int way = 0; way < PAIMON_COUNT_WAYS; way++)
			pg_atomic_write_u64(&shared->counts[i][way], 0);
}

static int
compare_groups(const void *a, const void *b)
{
	return pm_order(*(const uint64 *) a, *(const uint64 *) b);
}

static bool
is_retired(PaimonEntry *entry, void *argument)
{
	const Retirement *retirement = argument;

	return entry->owner == retirement->owner &&
		   pg_atomic_read_u32(&entry->pins) == 0 &&
		   bsearch(&entry->group, retirement->kept, retirement->nkept,
				   sizeof(uint64), compare_groups) == NULL;
}

void
pm_cache_retire(uint64_t owner, const uint64_t *kept, int nkept)
{
	PaimonCache *cache = enabled_cache(PM_MANIFEST_CACHE);
	Retirement	 retirement = {owner, kept, nkept};

	if (cache != NULL)
		paimon_cache_sweep(cache, is_retired, &retirement);
}

int
pm_cache_least_snapshots(void)
{
	return atoi(
		GetConfigOptionResetString("paimon_fdw.manifest_cache_snapshots"));
}

bool
pm_note_read(PmArena *arena, PmCacheKey key, PmBytes *note)
{
	PaimonCache *cache = enabled_cache(PAIMON_NOTES);
	PaimonEntry *entry =
		cache ? paimon_cache_find(cache, key, PM_PRIORITY_HIGH) : NULL;

	if (entry == NULL)
		return false;
	PG_TRY();
	{
		*note = pm_bytes_copy(
			arena,
			pm_bytes(dsa_get_address(cache->area, entry->data), entry->size));
	}
	PG_FINALLY();
	{
		paimon_entry_unpin(entry);
	}
	PG_END_TRY();
	return true;
}

static bool
fill_note(const void *argument, void *room)
{
	const PmBytes *note = argument;

	pm_parts_copy(note, 1, 0, note->length, room);
	return true;
}

void
pm_note_write(PmCacheKey key, PmBytes note)
{
	PaimonCache	   *cache = enabled_cache(PAIMON_NOTES);
	PaimonInsertion insertion = {key,
								 PM_PRIORITY_HIGH,
								 {note.length, fill_note, &note},
								 .replaces = true};
	PaimonEntry *entry = cache ? paimon_cache_insert(cache, &insertion) : NULL;

	if (entry != NULL)
		paimon_entry_unpin(entry);
}

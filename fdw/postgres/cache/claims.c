/*
 * claims.c
 *		Lets one process build a thing while the others wait for it.
 *
 * A claim only saves work, so when there is no place to record one, taking it
 * still succeeds.  Heavyweight locks would not do: the workers of one parallel
 * query never conflict on them.  There can be no deadlock, because a process
 * that holds a claim never waits for one.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "utils/wait_event.h"

#include "postgres/cache/shared.h"

#define MAX_HELD_CLAIMS 128

/* The places of this process's claims.  Nobody else changes them. */
static PmCacheKey *held[MAX_HELD_CLAIMS];
static int		   nheld;

/* The place in the set of one key that holds another, or NULL. */
static PmCacheKey *
find_place(PaimonClaims *claims, PmCacheKey key, PmCacheKey content)
{
	PmCacheKey *set = claims->keys[key.low % PAIMON_CLAIM_SETS];

	for (int i = 0; i < PAIMON_SET_SIZE; i++)
	{
		if (pm_key_equal(set[i], content))
			return &set[i];
	}
	return NULL;
}

bool
pm_claim_take(PmCacheKey key)
{
	PaimonShared *shared = paimon_shared();
	PmCacheKey	 *place;
	bool		  is_taken;

	if (shared == NULL)
		return true;
	LWLockAcquire(&shared->claims.lock, LW_EXCLUSIVE);
	is_taken = find_place(&shared->claims, key, key) != NULL;
	place = find_place(&shared->claims, key, (PmCacheKey){0});
	if (!is_taken && place != NULL && nheld < MAX_HELD_CLAIMS)
	{
		*place = key;
		held[nheld++] = place;
	}
	LWLockRelease(&shared->claims.lock);
	return !is_taken;
}

static void
release_claim(int number)
{
	PaimonClaims *claims = &paimon_shared()->claims;

	LWLockAcquire(&claims->lock, LW_EXCLUSIVE);
	*held[number] = (PmCacheKey){0};
	held[number] = held[--nheld];
	LWLockRelease(&claims->lock);
	ConditionVariableBroadcast(&claims->released);
}

void
pm_claim_release(PmCacheKey key)
{
	for (int i = nheld - 1; i >= 0; i--)
	{
		if (pm_key_equal(*held[i], key))
			release_claim(i);
	}
}

void
paimon_drop_all_claims(void)
{
	while (nheld > 0)
		release_claim(nheld - 1);
}

static bool
is_claimed(PaimonClaims *claims, PmCacheKey key)
{
	bool found;

	LWLockAcquire(&claims->lock, LW_SHARED);
	found = find_place(claims, key, key) != NULL;
	LWLockRelease(&claims->lock);
	return found;
}

void
pm_claim_wait(PmCacheKey key)
{
	PaimonShared *shared = paimon_shared();

	if (shared == NULL || nheld > 0)
		return;
	while (is_claimed(&shared->claims, key))
		ConditionVariableSleep(&shared->claims.released, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
}

/*
 * slow_store.h
 *		A store that serves local files as an object store would, and counts.
 *
 * Set a PmStoreConfig's "driver" to it.  No request is answered until someone
 * waits; then all that are in flight are, which makes one round trip.
 */
#ifndef SLOW_STORE_H
#define SLOW_STORE_H

#include "io/store/driver.h"

extern const PmDriver slow_store_driver;

/* A test zeroes this, and may then set the last two. */
typedef struct SlowStore
{
	int round_trips;
	int requests;
	int in_flight;
	int most_in_flight;

	int	 fail_at; /* the request of this number, from 1, fails */
	bool erratic; /* each wait answers only some, at random */
} SlowStore;

extern SlowStore slow_store;

#endif

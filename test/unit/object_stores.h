/*
 * object_stores.h
 *		Stores and exchanges for tests that send nothing.
 */
#ifndef OBJECT_STORES_H
#define OBJECT_STORES_H

#include "io/store/object_store.h"

/* The options are names and values in turn.  An empty value is left out. */
static inline PmStore *
store_with(PmArena *arena, const char *warehouse, const char *const *options)
{
	PmStoreConfig config = {.root = warehouse};

	for (; options[0] != NULL; options += 2)
	{
		if (*options[1] != '\0')
			pm_option_set(arena, &config.options, options[0], options[1]);
	}
	return pm_store_open(arena, &config);
}

/* An anonymous request for a folder's listing, with that reply. */
static inline PmExchange *
answered_listing(PmArena *arena, const char *folder, PmBytes body)
{
	PmExchange *exchange = pm_exchange_create(
		arena,
		store_with(arena, NULL,
				   PM_STRINGS("credential_provider", "anonymous", "endpoint",
							  "http://127.0.0.1:1")),
		folder, PM_OPERATION_LIST);
	PmReply *reply = pm_new(arena, PmReply);

	reply->status = 200;
	reply->body = body;
	exchange->call->reply = reply;
	exchange->request = pm_new(arena, PmRequest);
	exchange->request->arena = arena;
	return exchange;
}

#endif

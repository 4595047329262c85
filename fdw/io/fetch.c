/*
 * fetch.c
 *		Whole small files, and the listings of folders.
 */
#include <stdlib.h>

#include "base/limits.h"
#include "io/queue.h"

struct PmFetch
{
	PmClient  client;
	PmIo	 *io;
	PmObject  object;
	PmRequest request;
};

static void
close_fetch(PmClient *client)
{
	PmFetch *fetch = (PmFetch *) client;

	if (pm_driver_is_immediate(fetch->object.driver))
		fetch->object.driver->close(&fetch->object);
	else
		pm_request_cancel(&fetch->request);
}

static PmFetch *
begin_fetch(PmArena *arena, PmIo *io, PmRequestKind kind, const char *path,
			const char *prefix, int64_t max_size)
{
	PmFetch *fetch = pm_new(arena, PmFetch);

	fetch->io = io;
	fetch->object.driver = pm_store_driver(io->store, path);
	fetch->object.store = io->store;
	fetch->object.path = pm_strdup(arena, path);
	fetch->request.kind = kind;
	fetch->request.object = &fetch->object;
	fetch->request.arena = arena;
	fetch->request.prefix = prefix;
	fetch->request.length =
		pm_min(max_size, PM_MAX_ALLOCATION - PM_BUFFER_SLACK);
	pm_io_attach(io, &fetch->client, arena, close_fetch);
	if (!pm_driver_is_immediate(fetch->object.driver))
	{
		pm_io_submit(io, &fetch->request, false);
		pm_io_dispatch(io);
	}
	return fetch;
}

PmFetch *
pm_fetch_file(PmArena *arena, PmIo *io, const char *path, int64_t max_size)
{
	return begin_fetch(arena, io, PM_REQUEST_WHOLE, path, NULL, max_size);
}

PmFetch *
pm_fetch_listing(PmArena *arena, PmIo *io, const char *folder)
{
	return begin_fetch(arena, io, PM_REQUEST_LISTING, folder, NULL,
					   PM_MAX_DOCUMENT_SIZE);
}

static PmRequest *
await_fetch(PmFetch *fetch)
{
	PmRequest *request = &fetch->request;

	if (request->state == PM_REQUEST_NEW)
	{
		pm_io_perform(fetch->io, request);
		close_fetch(&fetch->client);
		pm_io_count(fetch->io, request->received);
	}
	else if (request->state != PM_REQUEST_ENDED)
	{
		pm_request_demand(request, 0);
		while (request->state != PM_REQUEST_ENDED)
			pm_io_wait(fetch->io);

		/* Those waits may have used up news that a reader has yet to hear. */
		fetch->io->has_news = true;
	}
	if (request->failure.message != NULL)
		pm_failure_raise(&request->failure);
	return request;
}

bool
pm_fetch_content(PmFetch *fetch, PmBytes *content)
{
	const PmRequest *request = await_fetch(fetch);

	if (request->file_size > request->length)
		pm_error(PM_ERROR_LIMIT,
				 "file \"%s\" is larger than the limit of %" PRId64 " bytes",
				 fetch->object.path, request->length);
	*content = pm_bytes(request->data, request->received);
	return !request->missing;
}

static int
compare_entries(const void *a, const void *b)
{
	return strcmp(((const PmFolderEntry *) a)->name,
				  ((const PmFolderEntry *) b)->name);
}

int
pm_fetch_entries(PmFetch *fetch, const PmFolderEntry **entries)
{
	PmRequest *request = await_fetch(fetch);

	if (request->entries.count > 1)
		qsort(request->entries.items, request->entries.count,
			  sizeof(PmFolderEntry), compare_entries);
	*entries = request->entries.items;
	return request->entries.count;
}

PmListing
pm_list_folder(PmArena *arena, PmIo *io, const char *folder)
{
	PmListing listing;

	listing.count =
		pm_fetch_entries(pm_fetch_listing(arena, io, folder), &listing.entries);
	return listing;
}

PmListing
pm_list_prefix(PmArena *arena, PmIo *io, const char *folder, const char *prefix)
{
	const PmFolderEntry *all;
	int					 count =
		pm_fetch_entries(begin_fetch(arena, io, PM_REQUEST_LISTING, folder,
									 prefix, PM_MAX_DOCUMENT_SIZE),
						 &all);
	PM_ARRAY(PmFolderEntry) found = {0};

	for (int i = 0; i < count; i++)
		if (pm_starts_with(all[i].name, prefix))
			*PM_PUSH(arena, found) = all[i];
	return (PmListing){found.count, found.items};
}

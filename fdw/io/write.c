/*
 * write.c
 *		Gathers a new file's bytes into parts, and passes writes to the drivers.
 */
#include "io/store/driver.h"

static const PmWriteMethods *
write_methods(const PmStore *store, const char *path)
{
	const PmWriteMethods *methods = pm_store_driver(store, path)->write;

	if (methods == NULL)
		pm_error_with(PM_ERROR_UNSUPPORTED,
					  "This kind of store can only be read.", NULL,
					  "cannot write to \"%s\"", path);
	return methods;
}

PmUpload *
pm_upload_begin(PmArena *parent, const PmStore *store, const char *path)
{
	const PmWriteMethods *methods = write_methods(store, path);
	PmArena				 *arena = pm_arena_create(parent, "paimon_fdw upload");
	PmUpload			 *upload = pm_new(arena, PmUpload);

	upload->arena = arena;
	upload->store = store;
	upload->path = pm_strdup(arena, path);
	upload->methods = methods;
	upload->part = pm_buffer(arena);
	return upload;
}

static void
write_part(PmUpload *upload, bool is_last)
{
	int64_t length = (int64_t) upload->part.length;

	pm_assert(is_last || upload->part.length == upload->methods->part_size);
	upload->methods->write_part(upload, is_last);
	upload->written += length;
	upload->part.length = 0;
}

void
pm_upload_append(PmUpload *upload, PmBytes bytes)
{
	size_t part_size = upload->methods->part_size;

	while (bytes.length > 0)
	{
		size_t taken;

		/* A full part waits for more bytes, so that the last is never empty. */
		if (upload->part.length == part_size)
			write_part(upload, false);
		taken = pm_min(bytes.length, part_size - upload->part.length);
		pm_buffer_append(&upload->part, bytes.data, taken);
		bytes = pm_bytes(bytes.data + taken, bytes.length - taken);
	}
}

int64_t
pm_upload_finish(PmUpload *upload)
{
	int64_t size;

	write_part(upload, true);
	size = upload->written;
	pm_arena_delete(upload->arena);
	return size;
}

void
pm_require_atomic_create(PmArena *arena, const PmStore *store,
						 const char *folder)
{
	const PmWriteMethods *methods = write_methods(store, folder);

	if (methods->require_atomic_create != NULL)
		methods->require_atomic_create(arena, store, folder);
}

PmOutcome
pm_create_file(PmArena *arena, const PmStore *store, const char *path,
			   PmBytes content, PmFailure *failure)
{
	pm_require_atomic_create(arena, store, pm_path_parent(arena, path));
	return write_methods(store, path)
		->create(arena, store, path, content, failure);
}

void
pm_replace_file(PmArena *arena, const PmStore *store, const char *path,
				PmBytes content)
{
	write_methods(store, path)->replace(arena, store, path, content);
}

void
pm_delete_files(PmArena *arena, const PmStore *store, const char *const *paths,
				int npaths)
{
	PmFailure first = {0};

	for (int start = 0, end = 0; start < npaths; start = end)
	{
		const PmDriver *driver = pm_store_driver(store, paths[start]);

		while (end < npaths && pm_store_driver(store, paths[end]) == driver)
			end++;
		write_methods(store, paths[start])
			->remove(arena, store, paths + start, end - start, &first);
	}
	if (first.message != NULL)
		pm_failure_raise(&first);
}

/*
 * fuzz.c
 *		The entry points of libFuzzer.
 */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

/* With the newline; 0 if there is none. */
static size_t
header_length(const uint8_t *data, size_t size)
{
	const uint8_t *end = size ? memchr(data, '\n', size) : NULL;

	return end ? (size_t) (end - data) + 1 : 0;
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	if (*argc == 3 && strcmp((*argv)[1], "--write-seeds") == 0)
	{
		fuzz_write_seeds((*argv)[2]);
		exit(0);
	}
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t	  length = header_length(data, size);
	PmBytes	  content = pm_bytes(data + length, size - length);
	PmArena	 *arena = pm_arena_create(NULL, "input");
	char	 *header = pm_bytes_cstring(arena, pm_bytes(data, length));
	char	  victim[256];
	FuzzPlace place = {.victim = victim};

	if (sscanf(header, "table %63s %63s %d %255[^\n]", place.database,
			   place.table, &place.query, victim) == 4)
		fuzz_table(arena, &place, content);
	else if (sscanf(header, "file %63s %63s %d %d %255[^\n]", place.database,
					place.table, &place.file, &place.column, victim) == 5)
		fuzz_file(arena, &place, content);
	else if (strcmp(header, "reply\n") == 0)
		fuzz_reply(arena, content);
	else if (strcmp(header, "binary_row\n") == 0)
		fuzz_binary_row(arena, content);
	else if (strcmp(header, "webhdfs\n") == 0)
		fuzz_webhdfs(arena, content);
	else if (strcmp(header, "metastore\n") == 0)
		fuzz_metastore(arena, content);
	else if (strcmp(header, "disk_cache\n") == 0)
		fuzz_disk_cache(arena, content);
	else if (strcmp(header, "variant\n") == 0)
		fuzz_variant(arena, pm_bytes_copy(arena, content));
	pm_arena_delete(arena);
	CHECK_EQUAL(unit_pinned_blobs(), 0);
	return 0;
}

/*
 * Leaves the header alone, and mostly the length, which something else records.
 */
size_t
LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
						unsigned int seed)
{
	size_t length = header_length(data, size);
	bool   is_text = size > length && strchr("{<", data[length]) != NULL;

	if (size == length || length >= max_size)
		return pm_min(size, max_size);
	if (is_text || seed % 4 == 0 || size > max_size)
		return length + LLVMFuzzerMutate(data + length, size - length,
										 max_size - length);
	LLVMFuzzerMutate(data + length, size - length, size - length);
	return size;
}

/*
 * arena.c
 *		Strings, arrays and buffers, on top of the host's allocator.
 */
#include <stdarg.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/limits.h"

#define FIRST_ARRAY_CAPACITY 4
/*
 * From this size a buffer grows by a quarter, so that budgets of memory hold.
 */
#define LARGE_BUFFER_SIZE ((size_t) (256 * PM_KB))

#define FIRST_BUFFER_SIZE 128

static size_t
checked_size(size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total) ||
		total > PM_MAX_ALLOCATION - PM_BUFFER_SLACK - 1)
		pm_error(PM_ERROR_LIMIT, "cannot hold more than 1 GB in one piece");
	return total;
}

void *
pm_alloc_zeroed(PmArena *arena, size_t count, size_t size)
{
	size_t total = checked_size(count, size);

	return memset(pm_alloc(arena, total), 0, total);
}

PmBytes
pm_bytes_copy(PmArena *arena, PmBytes bytes)
{
	return pm_bytes(pm_bytes_cstring(arena, bytes), bytes.length);
}

char *
pm_bytes_cstring(PmArena *arena, PmBytes bytes)
{
	char *copy = pm_alloc(arena, checked_size(bytes.length, 1) + 1);

	if (bytes.length > 0)
		memcpy(copy, bytes.data, bytes.length);
	copy[bytes.length] = '\0';
	return copy;
}

char *
pm_strdup(PmArena *arena, const char *text)
{
	return pm_bytes_cstring(arena, pm_cstring_bytes(text));
}

void *
pm_array_grow(PmArena *arena, void *items, int *capacity, size_t item_size)
{
	size_t count = pm_max((size_t) *capacity * 2, FIRST_ARRAY_CAPACITY);
	size_t size = checked_size(count, item_size);

	items = items ? pm_realloc(items, size) : pm_alloc(arena, size);
	*capacity = (int) count;
	return items;
}

void
pm_buffer_grow(PmBuffer *buffer, size_t more)
{
	size_t needed = checked_size(buffer->length + checked_size(more, 1), 1);
	size_t held = buffer->capacity + PM_BUFFER_SLACK;
	size_t grown = pm_max(held + (held < LARGE_BUFFER_SIZE ? held : held / 4),
						  FIRST_BUFFER_SIZE);
	size_t size = pm_max(needed + 1 + PM_BUFFER_SLACK,
						 pm_min(grown, (size_t) PM_MAX_ALLOCATION));

	pm_assert(buffer->length <= buffer->capacity);
	buffer->data = buffer->data ? pm_realloc(buffer->data, size)
								: pm_alloc(buffer->arena, size);
	buffer->capacity = size - PM_BUFFER_SLACK;
}

void
pm_buffer_free(PmBuffer *buffer)
{
	pm_free(buffer->data);
	*buffer = pm_buffer(buffer->arena);
}

static void append_formatted(PmBuffer *buffer, const char *format,
							 va_list arguments) pm_printf(2, 0);

static void
append_formatted(PmBuffer *buffer, const char *format, va_list arguments)
{
	size_t needed = strlen(format);

	for (;;)
	{
		char   *room = pm_buffer_reserve(buffer, needed);
		size_t	size = buffer->capacity - buffer->length;
		va_list copy;

		va_copy(copy, arguments);
		needed = (size_t) vsnprintf(room, size, format, copy);
		va_end(copy);
		if (needed < size)
			break;
	}
	buffer->length += needed;
}

void
pm_buffer_printf(PmBuffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append_formatted(buffer, format, arguments);
	va_end(arguments);
}

char *
pm_sprintf(PmArena *arena, const char *format, ...)
{
	PmBuffer text = pm_buffer(arena);
	va_list	 arguments;

	va_start(arguments, format);
	append_formatted(&text, format, arguments);
	va_end(arguments);
	return (char *) text.data;
}

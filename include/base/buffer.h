/*
 * buffer.h
 *		A growable array of bytes, allocated in an arena.
 */
#ifndef PM_BASE_BUFFER_H
#define PM_BASE_BUFFER_H

#include "base/arena.h"

/* Readable and writable bytes past the room asked for, for wide kernels. */
#define PM_BUFFER_SLACK 64

typedef struct PmBuffer
{
	PmArena *arena;
	uint8_t *data;
	size_t	 length;
	size_t	 capacity;
} PmBuffer;

static inline PmBuffer
pm_buffer(PmArena *arena)
{
	return (PmBuffer){.arena = arena};
}

/* Makes room for that many more bytes.  Call pm_buffer_reserve instead. */
extern void pm_buffer_grow(PmBuffer *buffer, size_t more);

/* Appends formatted text, with a NUL after it that the length leaves out. */
extern void pm_buffer_printf(PmBuffer *buffer, const char *format, ...)
	pm_printf(2, 3);

/* Gives the memory back; the buffer stays usable. */
extern void pm_buffer_free(PmBuffer *buffer);

/* Returns room at the end, without changing the length. */
static inline void *
pm_buffer_reserve(PmBuffer *buffer, size_t more)
{
	if (pm_unlikely(more >= buffer->capacity - buffer->length))
		pm_buffer_grow(buffer, more);
	return buffer->data + buffer->length;
}

/* Lengthens the buffer, and returns the new bytes for the caller to fill. */
static inline void *
pm_buffer_extend(PmBuffer *buffer, size_t more)
{
	void *room = pm_buffer_reserve(buffer, more);

	buffer->length += more;
	return room;
}

/* Appends so many copies of a byte, and returns where they start. */
static inline void *
pm_buffer_fill(PmBuffer *buffer, int byte, size_t count)
{
	return memset(pm_buffer_extend(buffer, count), byte, count);
}

/* Appends zeros up to that length, if it is shorter. */
static inline void
pm_buffer_pad_to(PmBuffer *buffer, size_t length)
{
	pm_buffer_fill(buffer, 0, length - pm_min(length, buffer->length));
}

static inline void
pm_buffer_append(PmBuffer *buffer, const void *data, size_t length)
{
	if (length > 0)
		memcpy(pm_buffer_extend(buffer, length), data, length);
}

static inline PmBytes
pm_buffer_bytes(const PmBuffer *buffer)
{
	return pm_bytes(buffer->data, buffer->length);
}

#endif

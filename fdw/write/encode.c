/*
 * encode.c
 *		Compresses with zstd, at the level that Java Paimon uses by default.
 */
#include "write/encode.h"

#include <zstd.h>

#include "base/host.h"

#define ZSTD_LEVEL 1

void
pm_compress(PmBytes input, PmBuffer *out)
{
	/* It is small at this level, and kept for the life of the process. */
	static ZSTD_CCtx *context;
	size_t			  room = ZSTD_compressBound(input.length);
	size_t			  length;

	pm_check_interrupts();
	if (context == NULL && (context = ZSTD_createCCtx()) == NULL)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory");
	out->length = 0;
	length = ZSTD_compressCCtx(context, pm_buffer_reserve(out, room), room,
							   input.data, input.length, ZSTD_LEVEL);
	if (ZSTD_isError(length))
		pm_error(PM_ERROR_OUT_OF_MEMORY, "could not compress data: %s",
				 ZSTD_getErrorName(length));
	out->length = length;
}

/*
 * utf8.h
 *		Tells text from other bytes.
 */
#ifndef PM_BASE_CODEC_UTF8_H
#define PM_BASE_CODEC_UTF8_H

#include "base/buffer.h"

/* The length of the longest prefix that is well-formed UTF-8 without a NUL. */
extern size_t pm_utf8_valid_prefix(PmBytes bytes);

/*
 * Appends the bytes with U+FFFD in place of each NUL and of each maximal part
 * of an ill-formed sequence, as Unicode recommends.
 */
extern void pm_utf8_repair(PmBytes bytes, PmBuffer *out);

#endif

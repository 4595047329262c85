/*
 * base.h
 *		Scalar types and macros that every layer shares.
 *
 * Nothing below fdw/postgres includes PostgreSQL's headers, so these layers
 * use the standard integer types, and prefix their names with Pm or pm_.
 */
#ifndef PM_BASE_H
#define PM_BASE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "paimon_fdw needs a little-endian 64-bit machine"
#endif

/* Allocators promise only eight bytes of alignment. */
__extension__ typedef __int128			PmInt128 __attribute__((aligned(8)));
__extension__ typedef unsigned __int128 PmUint128 __attribute__((aligned(8)));

#define PM_INT128_MAX ((PmInt128) (~(PmUint128) 0 >> 1))
#define PM_INT128_MIN (-PM_INT128_MAX - 1)

#define PM_KB ((int64_t) 1024)
#define PM_MB (1024 * PM_KB)

#define pm_min(a, b)		  ((a) < (b) ? (a) : (b))
#define pm_max(a, b)		  ((a) > (b) ? (a) : (b))
#define pm_order(a, b)		  (((a) > (b)) - ((a) < (b)))
#define pm_lengthof(array)	  ((int) (sizeof(array) / sizeof((array)[0])))
#define pm_align8(size)		  (((size) + 7) & ~(size_t) 7)
#define pm_likely(x)		  __builtin_expect((x) != 0, 1)
#define pm_unlikely(x)		  __builtin_expect((x) != 0, 0)
#define pm_noreturn			  __attribute__((noreturn, cold))
#define pm_printf(text, args) __attribute__((format(printf, text, args)))
#define pm_always_inline	  inline __attribute__((always_inline))

/*
 * States one of our own invariants, never a fact about bytes from outside.  A
 * checked build aborts if it is false.  A release build compiles the condition
 * but does not run it, so it may call a function that only assertions use.
 */
#ifdef PM_CHECKED
#define pm_assert(condition) \
	((condition) ? (void) 0 \
				 : pm_assertion_failed(#condition, __FILE__, __LINE__))
#else
#define pm_assert(condition) ((void) (false && (condition)))
#endif

extern pm_noreturn void pm_assertion_failed(const char *condition,
											const char *file, int line);

/* Compiles a static hot loop once per CPU, to be chosen at load time. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(PM_CHECKED)
#define pm_kernel __attribute__((target_clones("avx2", "default")))
#else
#define pm_kernel
#endif

/* Bytes that something else owns. */
typedef struct PmBytes
{
	const uint8_t *data;
	size_t		   length;
} PmBytes;

static inline PmBytes
pm_bytes(const void *data, size_t length)
{
	return (PmBytes){data, length};
}

static inline PmBytes
pm_cstring_bytes(const char *text)
{
	return pm_bytes(text, strlen(text));
}

/* Orders as Paimon does: by unsigned bytes, a prefix first. */
static inline int
pm_bytes_compare(PmBytes a, PmBytes b)
{
	size_t shared = pm_min(a.length, b.length);
	int	   order = shared ? memcmp(a.data, b.data, shared) : 0;

	return order ? order : pm_order(a.length, b.length);
}

static inline bool
pm_bytes_equal(PmBytes a, PmBytes b)
{
	return a.length == b.length &&
		   (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool
pm_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool
pm_bytes_start_with(PmBytes bytes, PmBytes prefix)
{
	return bytes.length >= prefix.length &&
		   pm_bytes_equal(pm_bytes(bytes.data, prefix.length), prefix);
}

/* Division that rounds down, for a positive divisor. */
static inline int64_t
pm_floor_div(int64_t dividend, int64_t divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

static inline PmInt128
pm_floor_div128(PmInt128 dividend, PmInt128 divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

#endif

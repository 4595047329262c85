/*
 * host.h
 *		What the lower layers ask of the program that they run in.
 *
 * fdw/postgres answers for a backend, and test/unit for a plain process.  The
 * host also provides the functions so marked in arena.h, error.h and cache.h.
 */
#ifndef PM_BASE_HOST_H
#define PM_BASE_HOST_H

#include <poll.h>

#include "base/error.h"

/* Reports the error and jumps out.  The strings are only lent. */
extern pm_noreturn void pm_host_raise(PmErrorCode code, const char *message,
									  const char *detail, const char *hint);

/*
 * Runs an action that the caller can do without, and that raises with no lock
 * held. Returns false if it raised.  A lack of memory, and any error of the
 * host's own such as a cancel, is raised on.
 */
extern bool pm_host_try(void (*action)(void *argument), void *argument);

/* The path of the innermost PmFileScope, or NULL. */
extern const char *pm_host_current_file(void);

/* Raises if the query was cancelled.  Every long loop calls it. */
extern void pm_check_interrupts(void);

/*
 * Sleeps until one of the descriptors is ready, the time has passed, or an
 * interrupt arrives, which it raises.  Sets revents as poll() does.
 */
extern void pm_host_poll(struct pollfd *descriptors, int count, int timeout_ms);

/* Reserves one of the descriptors that we may hold open, and returns it. */
extern bool pm_host_reserve_descriptor(void);
extern void pm_host_return_descriptor(void);

/*
 * Not the host's: reserves a descriptor with it, but never one of its last few.
 * Give it back with pm_host_return_descriptor.
 */
extern bool pm_reserve_descriptor(void);

/*
 * Seconds by which the named zone is ahead of UTC at a Unix time.  Raises
 * for a zone that the host does not know.
 */
extern int32_t pm_host_zone_offset(const char *zone, int64_t unix_seconds);

#endif

/*
 * descriptors.c
 *		Keeps our files and sockets within what the host can spare.
 */
#include "base/host.h"

/* The host needs one even to wait, and other extensions need theirs. */
#define HOST_DESCRIPTORS 6

bool
pm_reserve_descriptor(void)
{
	int	 held = 0;
	bool allowed;

	while (held <= HOST_DESCRIPTORS && pm_host_reserve_descriptor())
		held++;
	allowed = held > HOST_DESCRIPTORS;
	for (held -= allowed; held > 0; held--)
		pm_host_return_descriptor();
	return allowed;
}

/*
 * slow_store.c
 *		A store that serves local files as an object store would, and counts.
 */
#include "slow_store.h"
#include "unit.h"

#define MAX_IN_FLIGHT 4096

SlowStore slow_store;

static PmRequest *in_flight[MAX_IN_FLIGHT];
static int		  nin_flight;

static void
slow_start(const PmStore *store, PmRequest *request)
{
	(void) store;
	CHECK(nin_flight < MAX_IN_FLIGHT);
	in_flight[nin_flight++] = request;
	slow_store.in_flight = nin_flight;
	slow_store.most_in_flight = pm_max(slow_store.most_in_flight, nin_flight);
	if (++slow_store.requests == slow_store.fail_at)
		request->failure = (PmFailure){.code = PM_ERROR_CONNECTION,
									   .message = "the slow store failed"};
}

static void
slow_cancel(PmRequest *request)
{
	int i = 0;

	while (in_flight[i] != request)
		i++;
	in_flight[i] = in_flight[--nin_flight];
	slow_store.in_flight = nin_flight;
}

static void
slow_progress(bool may_sleep)
{
	if (!may_sleep)
		return;
	CHECK(nin_flight > 0);
	slow_store.round_trips++;
	for (int i = nin_flight - 1; i >= 0; i--)
	{
		PmRequest *request = in_flight[i];

		if (slow_store.erratic && unit_random(3) != 0)
			continue;
		if (request->failure.message == NULL)
			pm_local_driver.start(NULL, request);
		pm_local_driver.close(request->object);
		slow_cancel(request);
		pm_request_end(request);
	}
}

const PmDriver slow_store_driver = {
	.start = slow_start,
	.progress = slow_progress,
	.cancel = slow_cancel,
	.write = &pm_local_write_methods,
};

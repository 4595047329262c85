/*
 * test_http.c
 *		Calls that are given up while their host's name is being looked up.
 */
#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "io/http/http.h"
#include "io/http/libcurl.h"
#include "unit.h"

#define SLOW_HOST "slow.invalid"

/* Rounds of a millisecond, which are ample for a connection on loopback. */
#define ROUNDS 500

static atomic_bool lookup_has_begun;
static atomic_bool lookup_may_end;

/* libcurl's resolver comes here, and finds the slow host on loopback. */
__attribute__((visibility("default"))) int
getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
			struct addrinfo **pai)
{
	__typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");

	if (name == NULL || strcmp(name, SLOW_HOST) != 0)
		return real(name, service, req, pai);
	lookup_has_begun = true;
	while (!lookup_may_end)
		poll(NULL, 0, 1);
	return real("127.0.0.1", service, req, pai);
}

static int
listen_on_loopback(int *port)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
								  .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t		   size = sizeof(address);
	int				   listener = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(listener >= 0 &&
		  bind(listener, (struct sockaddr *) &address, size) == 0 &&
		  listen(listener, 1) == 0 &&
		  getsockname(listener, (struct sockaddr *) &address, &size) == 0);
	*port = ntohs(address.sin_port);
	return listener;
}

static PmHttpCall *
start_write(PmArena *arena, int port)
{
	PmHttpCall *call = pm_http_create(arena);

	call->message.url = pm_sprintf(arena, "http://" SLOW_HOST ":%d/", port);
	call->message.no_proxy = true;
	pm_http_body(call, "PUT", "text/plain", pm_cstring_bytes("a commit"));
	pm_http_start(call);
	return call;
}

static bool
is_reached(int listener)
{
	for (int i = 0; i < ROUNDS; i++)
	{
		pm_http_progress(false);
		if (poll(&(struct pollfd){listener, POLLIN}, 1, 1) > 0)
			return true;
	}
	return false;
}

TEST(http_write_that_was_given_up_is_not_sent_later)
{
	int			port;
	int			listener = listen_on_loopback(&port);
	PmHttpCall *call;

	/* Either of these would send the name to a real resolver. */
	pm_library_load(&pm_libcurl);
	CHECK(pm_curl.version_info(CURLVERSION_NOW)->ares == NULL);
	CHECK(dlsym(RTLD_DEFAULT, "getaddrinfo") == (void *) getaddrinfo);

	call = start_write(arena, port);
	while (!lookup_has_begun)
		pm_http_progress(true);
	pm_arena_delete(call->arena);
	lookup_may_end = true;
	CHECK(!is_reached(listener));

	start_write(arena, port);
	CHECK(is_reached(listener));
}

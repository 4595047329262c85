/*
 * loopback.c
 *		Preloaded, it makes a program that would listen on every IPv4 address
 *		listen on loopback.  Hive 2 and 3 have no setting for that.
 */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int
bind(int socket, const struct sockaddr *address, socklen_t size)
{
	struct sockaddr_in local;

	if (address->sa_family != AF_INET)
		return (int) syscall(SYS_bind, socket, address, size);
	local = *(const struct sockaddr_in *) address;
	if (local.sin_addr.s_addr == htonl(INADDR_ANY))
		local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	return (int) syscall(SYS_bind, socket, &local, sizeof(local));
}

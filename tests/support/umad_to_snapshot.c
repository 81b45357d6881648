/*
 * Preloaded into a stock tool, it stands in for libibumad's device, and passes each MAD to the program
 * $SNAPSHOT_SERVER, which simulates $SNAPSHOT. ibsim would not do, since it knows few of NVIDIA's attributes.
 */
#include <errno.h>
#include <infiniband/umad.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/snapshot_server.h"

int umad_init(void)
{
	return 0;
}

int umad_open_port(const char *ca_name, int portnum)
{
	char *arguments[] = { getenv("SNAPSHOT_SERVER"), getenv("SNAPSHOT"), NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (!arguments[0] || unsetenv("LD_PRELOAD") || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ||
	    posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO) ||
	    posix_spawn(NULL, arguments[0], &actions, NULL, arguments, environ))
		return -EIO;
	close(ends[1]);
	return ends[0];
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
		  long method_mask[16 / sizeof(long)])
{
	return mgmt_class;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	struct served_mad request = { be16toh(umad_get_mad_addr(umad)->lid),
				      be32toh(umad_get_mad_addr(umad)->qpn),
				      { 0 } };

	memcpy(request.data, umad_get_mad(umad), sizeof request.data);
	return write(portid, &request, sizeof request) == sizeof request ? 0 : -EIO;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
	struct served_mad reply;

	if (read(portid, &reply, sizeof reply) != sizeof reply)
		return -EIO;
	memset(umad, 0, umad_size());
	memcpy(umad_get_mad(umad), reply.data, sizeof reply.data);
	*length = sizeof reply.data;
	return 0;
}

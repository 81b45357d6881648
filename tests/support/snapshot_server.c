/* Simulates the snapshot that its argument names, for umad_to_snapshot.c. It ends at the first MAD with no answer. */
#include "tests/support/snapshot_server.h"

#include <unistd.h>

#include "controller/fabric/sim/sim.h"
#include "schema/fabric/snapshot.h"

enum { TIMEOUT_MS = 100 };

int main(int argc, char **argv)
{
	g_auto(snapshot_t) snapshot = { 0 };
	struct served_mad mad;

	if (argc != 2 || !snapshot_load(argv[1], &snapshot, NULL))
		return EXIT_FAILURE;
	g_autoptr(sim_t) sim = sim_new(g_steal_pointer(&snapshot.fabric), SIM_CLOCK_VIRTUAL);
	g_autoptr(transport_t) transport = sim_attach(sim, NONE);

	while (read(STDIN_FILENO, &mad, sizeof mad) == sizeof mad) {
		struct mad_packet packet = { { (uint16_t)mad.lid, .qpn = mad.qpn }, mad.data, .length = MAD_SIZE };

		if (!transport->ops->send(transport, &packet, TIMEOUT_MS, NULL) ||
		    transport->ops->receive(transport, &packet, TIMEOUT_MS, NULL) != TRANSPORT_PACKET ||
		    packet.timed_out)
			return EXIT_FAILURE;
		memcpy(mad.data, packet.data, MAD_SIZE);
		if (write(STDIN_FILENO, &mad, sizeof mad) != sizeof mad)
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

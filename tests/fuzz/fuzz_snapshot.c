/* The input is what lies inside the gzip. Whatever is accepted must survive being simulated and discovered. */
#include "controller/discover/discover.h"
#include "controller/sim/sim.h"
#include "schema/base/gzip.h"
#include "schema/fabric/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct spec_smp limits = { .window = 8, .window_per_node = 2, .timeout_ms = 100, .retries = 1 };
	g_autoptr(GBytes) bytes = gzip_compress(data, size);
	g_auto(snapshot_t) snapshot = { 0 };

	if (!snapshot_decode("fuzz", bytes, &snapshot, NULL))
		return 0;
	g_autoptr(sim_t) sim = sim_new(g_steal_pointer(&snapshot.fabric), SIM_CLOCK_VIRTUAL);
	g_autoptr(transport_t) transport = sim_attach(sim, NONE);
	g_autoptr(smp_pipeline_t) smp = smp_pipeline_new(transport, &limits);
	g_autoptr(fabric_t) seen = fabric_new();

	discover(seen, smp, &(struct discover_options){ DISCOVER_EVERYTHING, &KEYRING_DEFAULT, NULL }, NULL);
	g_autoptr(GBytes) saved = snapshot_encode(sim_fabric(sim), snapshot.memory, snapshot.taken);
	g_auto(snapshot_t) again = { 0 };

	g_assert(snapshot_decode("saved", saved, &again, NULL));
	return 0;
}

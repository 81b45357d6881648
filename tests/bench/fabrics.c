#include "tests/bench/fabrics.h"

#include "schema/fabric/snapshot.h"
#include "tests/support/topologies.h"

enum { RADIX = 32 };

struct fabric *bench_fabric(const char *name)
{
	g_auto(snapshot_t) snapshot = { 0 };
	g_autoptr(GError) error = NULL;
	guint64 pods = 0;

	if (g_ascii_string_to_unsigned(name, 10, 1, 40, &pods, NULL))
		return topology_three_level((unsigned)pods, RADIX);
	if (!snapshot_load(name, &snapshot, &error))
		g_error("%s", error->message);
	return g_steal_pointer(&snapshot.fabric);
}

size_t bench_share_of_isls(const struct fabric *fabric, double percent)
{
	size_t ends = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		ends += port_is_isl(fabric, p);
	return (size_t)((double)ends / 2 * percent / 100);
}

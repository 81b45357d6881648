#include "tests/unit/daemon/small_site.h"

struct site *running_site(const char *yaml)
{
	struct site *site = site_new(topology_two_level(3, 2, 2), yaml);

	site_start(site);
	site_run(site, 3000);
	return site;
}

uint32_t port_of(const struct site *site, const char *description, unsigned number)
{
	return topology_port(site->lab->devices, description, number);
}

bool is_red(const struct site *site, const char *host)
{
	return site_holds_pkey(site, port_of(site, host, 1), 0x10);
}

uint32_t unplug(struct site *site, uint32_t port)
{
	uint32_t peer = fabric_port(site->lab->devices, port)->peer;

	sim_unplug(site->lab->sim, port);
	return peer;
}

void flap(struct site *site, uint32_t port, unsigned times)
{
	while (times--) {
		uint32_t peer = unplug(site, port);

		site_run(site, 1100);
		sim_plug(site->lab->sim, port, peer);
		site_run(site, 1100);
	}
}

bool carries_routes(const struct site *site, uint32_t port)
{
	const struct node *node = port_node(site->lab->devices, port);

	for (unsigned lid = 1; lid <= node_lft_top(node); lid++)
		if (node_forwards(node, lid) == fabric_port(site->lab->devices, port)->number)
			return true;
	return false;
}

uint64_t restart(struct site *site)
{
	site_start(site);
	return site_run(site, 3000);
}

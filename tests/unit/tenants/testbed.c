#include "tests/unit/tenants/testbed.h"

#include "tests/support/topologies.h"

static uint32_t add_switch(struct fabric *devices, const char *tier, unsigned number, unsigned ports)
{
	g_autofree char *name = g_strdup_printf("%s%u", tier, number);

	return topology_add_switch(devices, name, ports);
}

void testbed_init(struct testbed *testbed, unsigned manager_count, unsigned second_managers_leaf)
{
	static const char *const manager_names[MAX_MANAGERS] = { "sm1 mlx5_0", "sm2 mlx5_0" };
	struct fabric *devices = fabric_new();
	uint32_t manager_ports[MAX_MANAGERS];

	*testbed = (struct testbed){ .devices = devices, .manager_leaf = { 0, second_managers_leaf } };
	for (unsigned leaf = 0; leaf < LEAVES; leaf++)
		testbed->switches[leaf] = add_switch(devices, "leaf", leaf + 1, HOSTS_PER_LEAF + SPINES + MAX_MANAGERS);
	for (unsigned index = 0; index < HOSTS; index++) {
		struct host *host = &testbed->hosts[index];

		host->leaf = index / HOSTS_PER_LEAF;
		host->node = topology_add_host(devices, host_name(index, 0).text);
		host->switch_port = topology_cable(devices, testbed->switches[host->leaf], host->node);
		host->port = fabric_port(devices, host->switch_port)->peer;
	}
	for (unsigned spine = 0; spine < SPINES; spine++) {
		testbed->switches[LEAVES + spine] = add_switch(devices, "spine", spine + 1, LEAVES);
		for (unsigned leaf = 0; leaf < LEAVES; leaf++)
			topology_cable(devices, testbed->switches[leaf], testbed->switches[LEAVES + spine]);
	}
	for (unsigned i = 0; i < MIN(manager_count, MAX_MANAGERS); i++)
		manager_ports[i] = topology_cable(devices, topology_add_host(devices, manager_names[i]),
						  testbed->switches[testbed->manager_leaf[i]]);
	topology_finish(devices);
	testbed->managers = managers_new(devices, manager_ports, manager_count);
	testbed->sim = testbed->managers->sim;
}

void testbed_clear(struct testbed *testbed)
{
	managers_free(testbed->managers);
}

struct true_name host_name(unsigned host, unsigned renames)
{
	struct true_name name;

	if (renames)
		g_snprintf(name.text, sizeof name.text, "node%ur%u mlx5_0", host + 1, renames);
	else
		g_snprintf(name.text, sizeof name.text, "node%u mlx5_0", host + 1);
	return name;
}

bool host_is_well_named(const struct testbed *testbed, unsigned host)
{
	return g_str_equal(fabric_node(testbed->devices, testbed->hosts[host].node)->description,
			   host_name(host, testbed->hosts[host].renames).text);
}

bool host_is_hidden(const struct testbed *testbed, unsigned host)
{
	return testbed->hosts[host].silent || testbed->leaf_silent[testbed->hosts[host].leaf];
}

bool host_is_up(const struct testbed *testbed, unsigned host)
{
	return !testbed->hosts[host].off && !testbed->hosts[host].unplugged;
}

bool leaf_has_running_manager(const struct testbed *testbed, unsigned leaf)
{
	for (unsigned i = 0; i < testbed->managers->count; i++)
		if (testbed->managers->sm[i].daemon && testbed->manager_leaf[i] == leaf)
			return true;
	return false;
}

void host_set_power(struct testbed *testbed, unsigned host, bool on)
{
	testbed->hosts[host].off = !on;
	sim_power(testbed->sim, testbed->hosts[host].node, on);
}

void host_set_cable(struct testbed *testbed, unsigned host, bool plugged)
{
	struct host *cabled = &testbed->hosts[host];

	if (plugged && cabled->unplugged)
		sim_plug(testbed->sim, cabled->port, cabled->switch_port);
	else if (!plugged)
		sim_unplug(testbed->sim, cabled->port);
	cabled->unplugged = !plugged;
}

void host_set_silent(struct testbed *testbed, unsigned host, bool silent)
{
	testbed->hosts[host].silent = silent;
	sim_silence(testbed->sim, testbed->hosts[host].node, silent);
}

void leaf_set_silent(struct testbed *testbed, unsigned leaf, bool silent)
{
	testbed->leaf_silent[leaf] = silent;
	sim_silence(testbed->sim, testbed->switches[leaf], silent);
}

void leaf_set_uplinks(struct testbed *testbed, unsigned leaf, bool plugged)
{
	for (unsigned spine = 0; spine < SPINES; spine++) {
		uint32_t down = fabric_node(testbed->devices, testbed->switches[LEAVES + spine])->first_port + leaf + 1;
		uint32_t up =
			fabric_node(testbed->devices, testbed->switches[leaf])->first_port + HOSTS_PER_LEAF + spine + 1;

		if (plugged)
			sim_plug(testbed->sim, up, down);
		else
			sim_unplug(testbed->sim, up);
	}
}

void testbed_repair(struct testbed *testbed)
{
	for (unsigned leaf = 0; leaf < LEAVES; leaf++)
		leaf_set_silent(testbed, leaf, false);
	for (unsigned host = 0; host < HOSTS; host++) {
		host_set_silent(testbed, host, false);
		host_set_power(testbed, host, true);
		host_set_cable(testbed, host, true);
		if (!host_is_well_named(testbed, host))
			sim_describe(testbed->sim, testbed->hosts[host].node,
				     host_name(host, testbed->hosts[host].renames).text);
	}
}

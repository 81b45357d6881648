/* The search's fabric: three leaves under two spines, nine hosts for tenants, and two more for managers. */
#pragma once

#include "tests/unit/tenants/managers.h"

enum { LEAVES = 3, SPINES = 2, HOSTS_PER_LEAF = 3, HOSTS = LEAVES * HOSTS_PER_LEAF };

/* A bit for each host. */
typedef uint16_t host_set;

struct host {
	uint32_t node, port, switch_port; /* of sim_fabric() */
	unsigned leaf;
	unsigned renames; /* by the operator, so it tells the host's true name */
	bool off, unplugged, silent;
};

struct testbed {
	struct managers *managers;
	struct sim *sim;
	const struct fabric *devices;
	struct host hosts[HOSTS];
	uint32_t switches[LEAVES + SPINES]; /* their nodes, the leaves first */
	bool leaf_silent[LEAVES];
	unsigned manager_leaf[MAX_MANAGERS];
};

struct true_name {
	char text[SMP_DATA_SIZE + 1];
};

/* The first manager is on the first leaf. */
void testbed_init(struct testbed *testbed, unsigned manager_count, unsigned second_managers_leaf);
void testbed_clear(struct testbed *testbed);

/* "node3 mlx5_0", then "node3r1 mlx5_0" and so on. Every name that begins with "node3" fits that host's pattern. */
struct true_name host_name(unsigned host, unsigned renames);
/* Whether it describes itself by its true name. */
bool host_is_well_named(const struct testbed *testbed, unsigned host);
/* Whether it or its leaf is silent. */
bool host_is_hidden(const struct testbed *testbed, unsigned host);
bool host_is_up(const struct testbed *testbed, unsigned host);
bool leaf_has_running_manager(const struct testbed *testbed, unsigned leaf);

void host_set_power(struct testbed *testbed, unsigned host, bool on);
void host_set_cable(struct testbed *testbed, unsigned host, bool plugged);
void host_set_silent(struct testbed *testbed, unsigned host, bool silent);
void leaf_set_silent(struct testbed *testbed, unsigned leaf, bool silent);
/* Its cables to the spines. */
void leaf_set_uplinks(struct testbed *testbed, unsigned leaf, bool plugged);
/* Every device is on, plugged in and answering, under its true name. */
void testbed_repair(struct testbed *testbed);

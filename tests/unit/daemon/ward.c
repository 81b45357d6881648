#include "tests/unit/daemon/ward.h"

#include "controller/manager/daemon/model.h"
#include "schema/base/json.h"

struct traffic follow(const struct ward *ward)
{
	const struct target *target = model_target(ward->site->daemon);

	return traffic_follow(ward->devices, ward->hosts, ward->host_count,
			      ward->has_lanes && target ? target->routing->routes : NULL);
}

void check_safety(struct sim *sim, const struct sim_set *set, void *context)
{
	struct ward *ward = context;
	struct traffic now = follow(ward);

	assert_false(now.forwarding_loop);
	/* The target that gives the SLs is the last pass's. */
	assert_false(now.credit_loop && !ward->has_lanes);
	for (unsigned host = 0; host < ward->host_count; host++)
		ward->all.reaches[host] &= now.reaches[host];
}

static void watch_pairs(struct ward *ward)
{
	ward->all = follow(ward);
}

struct ward *ward_new(struct fabric *devices, const char *yaml)
{
	struct ward *ward = g_new0(struct ward, 1);

	ward->site = site_new(devices, yaml);
	ward->devices = ward->site->lab->devices;
	ward->defective = g_new0(bool, ward->devices->nodes.count);
	for (uint32_t p = 0; p < ward->devices->ports.count; p++)
		if (!port_on_switch(ward->devices, p) && port_is_endport(ward->devices, p))
			ward->hosts[ward->host_count++] = p;
	return ward;
}

void ward_free(struct ward *ward)
{
	site_free(ward->site);
	g_free(ward->defective);
	g_free(ward);
}

void ward_start(struct ward *ward)
{
	site_start(ward->site);
	site_run(ward->site, SETTLE_MS);
	sim_observe(ward->site->lab->sim, check_safety, ward);
}

struct ward *tree_ward(const char *yaml)
{
	return ward_new(topology_two_level(4, 3, 2), yaml);
}

void afflict(struct ward *ward, uint32_t node, struct sim_defect defect)
{
	ward->defective[node] = defect.manner != SIM_OBEYS;
	sim_set_defect(ward->site->lab->sim, node, defect);
}

void afflict_named(struct ward *ward, const char *name, enum sim_manner manner, uint16_t attribute)
{
	afflict(ward, topology_node(ward->devices, name),
		(struct sim_defect){ .manner = manner, .attribute = attribute });
}

uint32_t port_of(const struct ward *ward, const char *name, unsigned number)
{
	return topology_port(ward->devices, name, number);
}

uint32_t unplug(struct ward *ward, uint32_t port)
{
	uint32_t peer = fabric_port(ward->devices, port)->peer;

	sim_unplug(ward->site->lab->sim, port);
	return peer;
}

uint64_t sound_hosts(const struct ward *ward)
{
	const struct fabric *devices = ward->devices;
	g_autofree bool *joined = g_new0(bool, devices->nodes.count);
	uint64_t hosts = 0;

	joined[fabric_port(devices, devices->local_port)->node] = true;
	for (size_t round = 0; round < devices->nodes.count; round++)
		vec_each(port, &devices->ports)
			if (port->peer != NONE && joined[fabric_port(devices, port->peer)->node])
				joined[port->node] = !ward->defective[port->node];
	for (unsigned host = 0; host < ward->host_count; host++)
		hosts |= (uint64_t)joined[fabric_port(devices, ward->hosts[host])->node] << host;
	return hosts;
}

void expect_reach(const struct ward *ward, uint64_t hosts)
{
	struct traffic now = follow(ward);

	assert_false(now.forwarding_loop || now.credit_loop);
	for (unsigned host = 0; host < ward->host_count; host++)
		if (hosts >> host & 1)
			assert_int_equal(now.reaches[host] & hosts, hosts);
}

void expect_repair(struct ward *ward, unsigned milliseconds)
{
	watch_pairs(ward);
	const struct traffic before = ward->all;

	site_run(ward->site, milliseconds);
	expect_reach(ward, sound_hosts(ward));
	assert_memory_equal(ward->all.reaches, before.reaches, sizeof before.reaches);
}

void expect_recovery(struct ward *ward, unsigned milliseconds)
{
	for (uint32_t node = 0; node < ward->devices->nodes.count; node++)
		afflict(ward, node, (struct sim_defect){ .manner = SIM_OBEYS });
	for (unsigned waited = 0; waited < milliseconds && !(waited && site_says(ward->site, IN_SYNC)); waited += 10000)
		site_run(ward->site, 10000);
	assert_says(ward->site, IN_SYNC);
	expect_reach(ward, sound_hosts(ward));
	site_expect_settled(ward->site);
}

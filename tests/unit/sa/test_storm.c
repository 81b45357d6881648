/* A whole cluster joins at once: the daemon, the SA and the simulator together. */
#include <glib/gstdio.h>

#include "controller/fabric/sim/sim.h"
#include "controller/manager/daemon/daemon.h"
#include "tests/unit/sa/common.h"

enum { LEAVES = 64, SPINES = 8, HOSTS = 4096, HOSTS_PER_LEAF = HOSTS / LEAVES };

static struct transport *attach(void *sim, GError **error)
{
	return sim_attach(sim, NONE);
}

static void count_mft_set(struct sim *sim, const struct sim_set *set, void *count)
{
	*(size_t *)count += set->attribute == UMAD_SM_ATTR_MCAST_FT;
}

static struct transport *send_join(struct sim *sim, uint32_t port)
{
	const struct fabric *fabric = sim_fabric(sim);
	struct query query = { UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, .components = JOIN_BROADCAST };
	struct transport *host = sim_attach(sim, port);
	uint8_t mad[MAD_SIZE];
	struct mad_packet packet = { { (uint16_t)port_get(fabric, port, PI_SM_LID), .qpn = 1 }, mad, MAD_SIZE, false };

	gid_set(query.record, UINT64_C(0xff12401bffff0000), UINT32_MAX);
	gid_set(query.record + MCM_PORT_GID_AT, GID_LINK_LOCAL_PREFIX, fabric_port(fabric, port)->guid);
	field_set(query.record, MCM_PKEY, 0xffff);
	field_set(query.record, MCM_JOIN_STATE, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER);
	query_encode(&query, 1, mad);
	assert_true(host->ops->send(host, &packet, 60000, NULL));
	return host;
}

static void expect_success(struct transport *host)
{
	struct mad_packet reply;

	assert_int_equal(host->ops->receive(host, &reply, 0, NULL), TRANSPORT_PACKET);
	assert_false(reply.timed_out);
	assert_int_equal(field_get(reply.data, MAD_STATUS), 0);
	transport_close(host);
}

/* How many hosts get a broadcast that leaves by this port. */
static size_t hosts_reached(const struct fabric *fabric, uint32_t port)
{
	uint32_t in = fabric_port(fabric, port)->peer;
	const struct node *node = port_node(fabric, in);
	size_t count = 0;

	if (node->type != NODE_SWITCH)
		return 1;
	for (unsigned out = 1; node->mft_size && out <= node->port_count; out++)
		if (node->first_port + out != in && node->mft[out / MFT_POSITION_PORTS] >> out % MFT_POSITION_PORTS & 1)
			count += hosts_reached(fabric, node->first_port + out);
	return count;
}

static void remove_directory(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

	for (const char *name; (name = g_dir_read_name(directory));) {
		g_autofree char *file = g_build_filename(path, name, NULL);

		g_remove(file);
	}
	g_rmdir(path);
}

static void every_join_succeeds_and_tables_are_written_in_batches(void **state)
{
	g_autoptr(sim_t) sim = sim_new(topology_two_level(LEAVES, SPINES, HOSTS_PER_LEAF), SIM_CLOCK_VIRTUAL);
	const struct fabric *fabric = sim_fabric(sim);
	g_autofree char *directory = g_dir_make_tmp("fabctl-XXXXXX", NULL);
	g_autoptr(GError) error = NULL;
	struct daemon *daemon = daemon_new(
		&(struct daemon_config){ .state_dir = directory, .priority = -1, .open = attach, .context = sim },
		&error);
	VEC(struct transport *) hosts = { 0 };
	size_t sets = 0;

	assert_no_error(error);
	daemon_run_for(daemon, 5000);
	sim_observe(sim, count_mft_set, &sets);
	/* Over a quarter of a second, so that the daemon is writing tables while joins still come in. */
	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		if (port_on_switch(fabric, port) || !port_is_endport(fabric, port))
			continue;
		vec_push(&hosts, send_join(sim, port));
		if (hosts.count % 16 == 0)
			daemon_run_for(daemon, 1);
	}
	daemon_run_for(daemon, 3000);
	assert_int_equal(hosts.count, HOSTS);
	vec_each(host, &hosts)
		expect_success(*host);
	assert_int_equal(hosts_reached(fabric, fabric->local_port), HOSTS - 1);
	print_message("# %d joins took %zu MFT Sets\n", HOSTS, sets);
	assert_in_range(sets, 1, HOSTS / 8);
	vec_free(&hosts);
	daemon_free(daemon);
	remove_directory(directory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_join_succeeds_and_tables_are_written_in_batches),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Snapshots, and the fabrics that the simulator makes of them and of a file's own topology. */
#include "controller/fabric/discover/discover.h"
#include "controller/fabric/sim/declared.h"
#include "schema/base/gzip.h"
#include "schema/fabric/snapshot.h"
#include "schema/spec/load.h"
#include "tests/unit/sim/rig.h"

static struct fabric *discover_all(struct sim *sim)
{
	g_autoptr(spec_t) spec = spec_default();
	g_autoptr(transport_t) transport = sim_attach(sim, NONE);
	g_autoptr(smp_pipeline_t) smp = smp_pipeline_new(transport, &spec->subnet.manager.smp);
	struct fabric *fabric = fabric_new();

	assert_true(discover(fabric, smp,
			     &(struct discover_options){ DISCOVER_EVERYTHING, .keyring = &KEYRING_DEFAULT }, NULL));
	return fabric;
}

static struct snapshot round_trip(const struct fabric *fabric, const struct memory *memory)
{
	g_autoptr(GBytes) bytes = snapshot_encode(fabric, memory, 1234);
	g_autoptr(GError) error = NULL;
	struct snapshot snapshot = { 0 };

	snapshot_decode("file", bytes, &snapshot, &error);
	assert_no_error(error);
	return snapshot;
}

static void assert_same_ports(const struct fabric *a, const struct fabric *b)
{
	assert_int_equal(a->ports.count, b->ports.count);
	for (uint32_t p = 0; p < a->ports.count; p++) {
		const struct port *left = fabric_port(a, p);
		const struct port *right = fabric_port(b, p);

		assert_true(left->peer == right->peer && left->guid == right->guid && left->known == right->known);
		assert_memory_equal(left->info, right->info, SMP_DATA_SIZE);
		assert_int_equal(left->pkey_count, right->pkey_count);
		if (!left->pkeys)
			continue;
		assert_memory_equal(left->pkeys, right->pkeys, left->pkey_count * sizeof *left->pkeys);
		assert_memory_equal(left->sl2vl, right->sl2vl, port_sl2vl_count(a, p) * SL2VL_SIZE);
		assert_memory_equal(left->vlarb, right->vlarb, VLARB_BLOCKS * SMP_DATA_SIZE);
	}
}

static void a_simulated_fabric_comes_back_whole(void **state)
{
	struct rig *rig = *state;
	g_autoptr(memory_t) memory = memory_new();

	memory->revision = 9;
	memset(rig->data, 3, SMP_DATA_SIZE);
	assert_int_equal(rig_set(rig, TO_LEFT, UMAD_SM_ATTR_MCAST_FT, 1U << 28 | 1), 0);
	assert_int_equal(rig_set(rig, TO_B, UMAD_SM_ATTR_PKEY_TABLE, 2), 0);
	sim_power(rig->sim, topology_node(rig->fabric, "right"), false);
	g_auto(snapshot_t) snapshot = round_trip(rig->fabric, memory);
	g_autoptr(sim_t) again = sim_new(g_steal_pointer(&snapshot.fabric), SIM_CLOCK_VIRTUAL);
	const struct node *before = fabric_node(rig->fabric, 0);
	const struct node *after = fabric_node(sim_fabric(again), 0);

	assert_int_equal(snapshot.taken, 1234);
	assert_int_equal(snapshot.memory->revision, 9);
	assert_int_equal(sim_fabric(again)->local_port, rig->fabric->local_port);
	assert_same_ports(rig->fabric, sim_fabric(again));
	assert_memory_equal(before, after, offsetof(struct node, switch_info) + SMP_DATA_SIZE);
	assert_memory_equal(before->lft, after->lft, before->lft_size);
	assert_memory_equal(before->mft, after->mft,
			    2 * MFT_BLOCK_SIZE * node_mft_positions(before) * sizeof *before->mft);
}

static void no_key_is_stored(void **state)
{
	g_autoptr(fabric_t) fabric = rig_fabric();

	vec_push(&fabric->managers, (struct manager){ .port_guid = 1, .answered = true });
	g_autoptr(GBytes) without = snapshot_encode(fabric, NULL, 0);

	fabric->managers.items[0].sm_key = 0x5ec2e7;
	vec_each(port, &fabric->ports)
		field_set(port->info, PI_M_KEY, port->m_key = 0x5ec2e7);
	g_autoptr(GBytes) with = snapshot_encode(fabric, NULL, 0);

	assert_true(g_bytes_equal(with, without));
}

static void faults_and_managers_show_again(void **state)
{
	struct fabric *fabric = topology_two_level(2, 1, 4);
	uint64_t guid = fabric_port(fabric, topology_port(fabric, "node0008 mlx5_0", 1))->guid;
	const uint64_t claimed[] = { [FAULT_DUPLICATE] =
					     fabric_node(fabric, topology_node(fabric, "node0007 mlx5_0"))->guid };

	for (unsigned fault = FAULT_SILENT; fault <= FAULT_DUPLICATE; fault++) {
		uint32_t port = topology_port(fabric, "leaf01", fault + 1);

		fabric_unlink(fabric, port);
		fabric_port(fabric, port)->fault = (uint8_t)fault;
		fabric_port(fabric, port)->fault_guid = claimed[fault];
	}
	/* The owner of the claimed GUID is further away than its double, but in service. */
	field_set(fabric_port(fabric, topology_port(fabric, "leaf02", 3))->info, PI_STATE, PORT_ACTIVE);
	vec_push(&fabric->managers, (struct manager){ guid, true, SM_MASTER, 14, 5, .sm_key = 0 });
	g_auto(snapshot_t) snapshot = round_trip(fabric, NULL);
	g_autoptr(sim_t) sim = sim_new(g_steal_pointer(&snapshot.fabric), SIM_CLOCK_VIRTUAL);

	fabric_unref(fabric);
	g_autoptr(fabric_t) seen = discover_all(sim);

	assert_int_equal(seen->nodes.count, 8);
	for (unsigned fault = FAULT_SILENT; fault <= FAULT_DUPLICATE; fault++) {
		const struct port *port = fabric_port(seen, topology_port(seen, "leaf01", fault + 1));

		assert_int_equal(port->fault, fault);
		assert_int_equal(port->fault_guid, claimed[fault]);
	}
	assert_int_equal(seen->managers.count, 1);
	assert_int_equal(seen->managers.items[0].port_guid, guid);
	assert_int_equal(seen->managers.items[0].state, SM_MASTER);
	assert_int_equal(seen->managers.items[0].priority, 14);
}

static void assert_refused(GBytes *taken, const char *reason)
{
	g_autoptr(GBytes) bytes = taken;
	g_autoptr(GError) error = NULL;
	g_auto(snapshot_t) snapshot = { 0 };

	assert_false(snapshot_decode("file", bytes, &snapshot, &error));
	assert_contains(error->message, reason);
	assert_null(snapshot.fabric);
}

static void torn_and_newer_files_are_refused(void **state)
{
	g_autoptr(fabric_t) fabric = topology_two_level(1, 0, 2);
	g_autoptr(GBytes) bytes = snapshot_encode(fabric, NULL, 0);
	g_autoptr(GBytes) plain = gzip_expand(bytes, 1 << 20, NULL);
	const char *data = g_bytes_get_data(plain, NULL);

	assert_refused(g_bytes_new_from_bytes(bytes, 0, g_bytes_get_size(bytes) - 1), "cut short");
	assert_refused(gzip_compress("fabctl snapshot 3\n", 18), "upgrade fabctl");
	assert_refused(gzip_compress("", 0), "not a snapshot");
	for (size_t size = 18; size < g_bytes_get_size(plain); size += 13)
		assert_refused(gzip_compress(data, size), "damaged");
	fabric_port(fabric, 1)->peer = 2;
	assert_refused(snapshot_encode(fabric, NULL, 0), "damaged");
}

static void a_file_becomes_its_own_fabric(void **state)
{
	g_auto(diags_t) diags = { 0 };
	g_autoptr(spec_t) spec =
		spec_load_text("file",
			       "version: 1\n"
			       "topology:\n"
			       "  link: {width: 4x, speed: ndr}\n"
			       "  switches: [{name: leaf}]\n"
			       "  hosts: [{name: \"gpu[1-3]\"}, {name: stor, guid: 0x1234, description: nas}]\n"
			       "  links:\n"
			       "    - {from: \"leaf:[1-3]\", to: \"gpu[1-3]:1\"}\n"
			       "    - {from: \"leaf:9\", to: \"stor:2\", width: 2x, speed: hdr}\n"
			       "  exceptions:\n"
			       "    - {port: \"leaf:1\", state: absent, reason: on order}\n"
			       "    - {port: \"leaf:3\", state: absent, reason: has come, until: 2001-01-01}\n",
			       &diags);

	assert_non_null(spec);
	g_autoptr(sim_t) sim = sim_new(declared_fabric(spec, NULL), SIM_CLOCK_VIRTUAL);
	g_autoptr(fabric_t) seen = discover_all(sim);

	assert_int_equal(seen->nodes.count, 4);
	assert_int_equal(seen->local_port, topology_port(seen, "gpu2", 1));
	assert_int_equal(fabric_find_port(seen, 0x1234), topology_port(seen, "nas", 2));
	assert_int_equal(link_rate_mbps(port_rate(seen, topology_port(seen, "leaf", 3))), 400000);
	assert_int_equal(link_rate_mbps(port_rate(seen, topology_port(seen, "leaf", 9))), 100000);
}

static void a_file_without_links_is_no_fabric(void **state)
{
	g_autoptr(spec_t) spec = spec_default();
	g_autoptr(GError) error = NULL;

	assert_null(declared_fabric(spec, &error));
	assert_contains(error->message, "topology.links");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LIVE(a_simulated_fabric_comes_back_whole),        cmocka_unit_test(no_key_is_stored),
		cmocka_unit_test(faults_and_managers_show_again), cmocka_unit_test(torn_and_newer_files_are_refused),
		cmocka_unit_test(a_file_becomes_its_own_fabric),  cmocka_unit_test(a_file_without_links_is_no_fabric),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Multicast trees, judged by following packets through them. */
#include "policies/multicast/multicast.h"
#include "tests/unit/sa/common.h"

static struct multicast_routes *cut(const struct rig *rig, const struct multicast_membership *group,
				    struct findings *findings)
{
	struct scope scope = { rig->spec, rig->fabric, rig->target->identity };

	return multicast_compute(&scope, rig->target->routing->routes, &(struct multicast_demand){ !!group, group },
				 findings);
}

static bool forwards(const struct rig *rig, const struct multicast_routes *tables, unsigned mlid, uint32_t index)
{
	const struct port *port = fabric_port(rig->fabric, index);
	const uint16_t *masks = tables->mft[rig->target->routing->routes->row[port->node]] +
				(mlid - LID_MULTICAST_BASE) * node_mft_positions(port_node(rig->fabric, index));

	return masks[port->number / MFT_POSITION_PORTS] >> port->number % MFT_POSITION_PORTS & 1;
}

/* Counts the copies that each port takes in of a packet that leaves by `port`. */
static void flood(const struct rig *rig, const struct multicast_routes *tables, unsigned mlid, uint32_t port,
		  unsigned *copies)
{
	uint32_t in = fabric_port(rig->fabric, port)->peer;

	assert_int_equal(++copies[in], 1);
	if (!port_on_switch(rig->fabric, in))
		return;
	fabric_each_port(out, port_node(rig->fabric, in))
		if (out != in && forwards(rig, tables, mlid, out))
			flood(rig, tables, mlid, out, copies);
}

static size_t switches_used(const struct rig *rig, const struct multicast_routes *tables, unsigned mlid)
{
	size_t count = 0;

	vec_each(node, &rig->fabric->nodes) {
		bool used = false;

		fabric_each_port(port, node)
			used |= node->type == NODE_SWITCH && forwards(rig, tables, mlid, port);
		count += used;
	}
	return count;
}

static void each_receiver_gets_one_copy_and_nobody_else_any(void **state)
{
	enum { HOSTS = 64, MLID = 0xc025 };
	g_autoptr(rig_t) rig = rig_new(topology_three_level(4, 4), "");
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	for (int sparseness = 1; sparseness <= 24; sparseness++) {
		struct multicast_member members[HOSTS + 1] = { { 0xdead, true } };
		struct multicast_membership group = { MLID, 1, members };
		g_auto(findings_t) findings = { 0 };
		bool receives[HOSTS + 1] = { 0 };

		for (unsigned host = 1; host <= HOSTS; host++) {
			if (g_rand_int_range(rand, 0, sparseness))
				continue;
			receives[host] = g_rand_int_range(rand, 0, 4);
			members[group.member_count++] =
				(struct multicast_member){ rig_guid(rig, host), receives[host] };
		}
		g_autoptr(multicast_routes_t) tables = cut(rig, &group, &findings);

		assert_int_equal(findings.list.count, 0);
		for (size_t i = 1; i < group.member_count; i += 5) {
			g_autofree unsigned *copies = g_new0(unsigned, rig->fabric->ports.count);
			uint32_t sender = fabric_find_port(rig->fabric, members[i].port_guid);

			flood(rig, tables, MLID, sender, copies);
			for (unsigned host = 1; host <= HOSTS; host++)
				assert_int_equal(copies[rig_port(rig, host)],
						 receives[host] && rig_port(rig, host) != sender);
		}
	}
}

static void a_tree_is_no_larger_than_its_members_need(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	const struct multicast_member members[] = { { rig_guid(rig, 5), true },
						    { rig_guid(rig, 6), true },
						    { rig_guid(rig, 7), true } };
	g_auto(findings_t) findings = { 0 };
	g_autoptr(multicast_routes_t) near = cut(rig, &(struct multicast_membership){ 0xc000, 2, members }, &findings);
	g_autoptr(multicast_routes_t) far = cut(rig, &(struct multicast_membership){ 0xc000, 3, members }, &findings);

	assert_int_equal(switches_used(rig, near, 0xc000), 1);
	assert_in_range(switches_used(rig, far, 0xc000), 3, 5);
}

static void a_drained_link_still_serves_its_host(void **state)
{
	g_autoptr(rig_t) rig = small_rig("topology: {exceptions: [{port: 'leaf02:1', state: drained, reason: noisy}]}");
	const struct multicast_member members[] = { { rig_guid(rig, 3), true }, { rig_guid(rig, 4), true } };
	g_auto(findings_t) findings = { 0 };
	g_autoptr(multicast_routes_t) tables =
		cut(rig, &(struct multicast_membership){ 0xc000, 2, members }, &findings);

	assert_true(forwards(rig, tables, 0xc000, topology_port(rig->fabric, "leaf02", 1)));
}

static void stale_trees_are_covered_and_small_switches_reported(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct node *leaf = fabric_node(rig->fabric, topology_node(rig->fabric, "leaf02"));
	const struct multicast_member members[] = { { rig_guid(rig, 3), true }, { rig_guid(rig, 4), true } };
	g_auto(findings_t) findings = { 0 };

	node_reserve_mft(leaf, 96);
	field_set(leaf->switch_info, SI_MULTICAST_CAP, 100);
	g_autoptr(multicast_routes_t) empty = cut(rig, NULL, &findings);
	g_autoptr(multicast_routes_t) beyond =
		cut(rig, &(struct multicast_membership){ 0xc064, 2, members }, &findings);

	assert_int_equal(empty->mlid_count, 96);
	assert_int_equal(switches_used(rig, beyond, 0xc064), 0);
	assert_int_equal(findings.list.count, 1);
	assert_string_equal(findings.list.items[0].subject, "leaf02");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_receiver_gets_one_copy_and_nobody_else_any),
		cmocka_unit_test(a_tree_is_no_larger_than_its_members_need),
		cmocka_unit_test(a_drained_link_still_serves_its_host),
		cmocka_unit_test(stale_trees_are_covered_and_small_switches_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

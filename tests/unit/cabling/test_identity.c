/* Who is who, what selectors choose, and what a lying host gains. */
#include <inttypes.h>

#include "policies/cabling/description.h"
#include "schema/fabric/devices.h"
#include "tests/unit/cabling/bench.h"

#define LEAF(n) "MF0;leaf" #n ":MQM8700/U1"
#define FACTORY "MT4123 ConnectX6 Mellanox Technologies"

static const char tenants[] = "groups:\n"
			      "  - {name: red, members: ['h[01-04]']}\n"
			      "  - {name: blue, members: ['/^h0[5-8]/']}\n"
			      "  - {name: rack, members: ['at:leaf2:[1-8]']}\n"
			      "  - {name: hosts, members: [hosts]}\n"
			      "  - {name: everyone, members: [all]}\n";

static struct bench declared_tree(const char *more)
{
	struct bench b = bench_new(small_tree());

	bench_load(&b, "%s%s%s", small_tree_file, more, tenants);
	return b;
}

static void rename_node(struct bench *b, const char *from, const char *to)
{
	bench_describe(b, topology_node(b->fabric, from), to);
}

static enum port_use use_of(const struct bench *b, const char *description, unsigned number)
{
	return b->scope.identity->use[topology_port(b->fabric, description, number)];
}

static void test_friendly_names(void **state)
{
	char buffer[SMP_DATA_SIZE + 1];

	assert_string_equal(description_friendly(LEAF(1), buffer), "leaf1");
	assert_string_equal(description_friendly("MF0;core:MCS8500/L03/U1", buffer), "core/L03/U1");
	assert_string_equal(description_friendly("MF0;core:CS7500/S01/U2", buffer), "core/S01/U2");
	assert_string_equal(description_friendly("MF0;", buffer), "MF0;");
}

static void test_a_second_claim_gains_nothing(void **state)
{
	g_auto(bench_t) b = declared_tree("");

	rename_node(&b, "h05", "h02");
	assert_string_equal(bench_audit(&b), "identity h05");
	assert_string_equal(bench_group(&b, "red"), "h[01-04]");
	assert_string_equal(bench_group(&b, "blue"), "h[05-08]");
}

static void test_the_name_of_an_absent_host_gains_nothing(void **state)
{
	g_auto(bench_t) b = declared_tree("");

	bench_remove(&b, "h02");
	rename_node(&b, "h05", "h02");
	assert_string_equal(bench_audit(&b), "link-miswired leaf1:2; node-missing h05");
	assert_string_equal(bench_group(&b, "red"), "h[01,03-04]");
	assert_string_equal(bench_group(&b, "blue"), "h[06-08]");
}

static void test_a_rack_of_liars_cannot_rename_its_switch(void **state)
{
	g_auto(bench_t) b = declared_tree("");

	for (unsigned h = 1; h <= 4; h++) {
		bench_remove(&b, arena_printf(b.arena, "h%02u", h + 8));
		rename_node(&b, arena_printf(b.arena, "h%02u", h + 4), arena_printf(b.arena, "h%02u", h + 8));
	}
	uint32_t leaf = topology_node(b.fabric, LEAF(2));

	for (uint32_t n = 0; n < b.fabric->nodes.count; n++)
		if (fabric_node(b.fabric, n)->type == NODE_SWITCH)
			bench_describe(&b, n, "Quantum Mellanox Technologies");
	bench_audit(&b);
	assert_string_equal(b.scope.identity->name[leaf], "leaf2");
	assert_true(b.scope.identity->distrusted[topology_node(b.fabric, "h09")]);
}

static void test_swapped_hosts_join_neither_tenant(void **state)
{
	for (unsigned nameless = 0; nameless < 2; nameless++) {
		g_auto(bench_t) b = declared_tree("");

		if (nameless)
			rename_node(&b, "h05", FACTORY);
		bench_swap(&b, topology_port(b.fabric, LEAF(1), 2), topology_port(b.fabric, LEAF(2), 1));
		assert_string_equal(bench_audit(&b), "link-miswired leaf1:2");
		assert_contains(bench_messages(&b), "move the plug in leaf1:2, from h05:1, to leaf2:1");
		assert_int_equal(b.findings.list.items->at.line, 7);
		assert_string_equal(bench_group(&b, "red"), "h[01,03-04]");
		assert_string_equal(bench_group(&b, "blue"), "h[06-08]");
	}
}

static void test_factory_descriptions_go_by_position(void **state)
{
	g_auto(bench_t) b = declared_tree("");

	for (uint32_t n = 1; n < b.fabric->nodes.count; n++)
		bench_describe(&b, n, FACTORY);
	assert_string_equal(bench_audit(&b), "");
	assert_int_equal(b.findings.list.count, 0);
	assert_string_equal(bench_group(&b, "rack"), "h[05-08]");
}

static void test_new_hardware_inherits_no_name(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());

	bench_load(&b, "topology: {hosts: [{name: h02, guid: 0x1234}]}\n%s", tenants);
	assert_string_equal(bench_audit(&b), "node-replaced h02");
	assert_string_equal(bench_group(&b, "red"), "h[01,03-04]");
}

static void test_rival_claims_with_no_cable_both_lose(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());

	bench_load(&b, "topology: {hosts: [h02]}\n%s", tenants);
	rename_node(&b, "h05", "h02");
	assert_string_equal(bench_audit(&b), "identity h02");
	assert_string_equal(bench_group(&b, "red"), "h[01,03-04]");
}

static void test_undeclared_names_are_unique_and_can_be_typed(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());
	g_autoptr(GError) error = NULL;
	uint32_t twin = topology_node(b.fabric, "h05");
	uint32_t port = NONE;

	bench_describe(&b, twin, "h02");
	bench_audit(&b);
	rename_node(&b, "h06", b.scope.identity->name[twin]);
	rename_node(&b, "h07", "");
	bench_audit(&b);
	for (uint32_t n = 0; n < b.fabric->nodes.count; n++) {
		assert_true(identity_lookup(&b.scope, b.scope.identity->name[n], &port, NULL));
		assert_int_equal(fabric_port(b.fabric, port)->node, n);
	}
	assert_true(identity_lookup(&b.scope, LEAF(2) ":7", &port, NULL));
	assert_string_equal(port_name(b.arena, &b.scope, port), "leaf2:7");
	assert_false(identity_lookup(&b.scope, "h02", &port, NULL));
	assert_false(identity_lookup(&b.scope, "leaf2:9", &port, NULL));
	assert_false(identity_lookup(&b.scope, "spime1", &port, &error));
	assert_contains(error->message, "did you mean `spine1`");
}

static void test_aggregation_nodes_and_cages(void **state)
{
	g_auto(bench_t) b = bench_new(fabric_new());
	uint32_t leaf = topology_add_switch(b.fabric, "leaf1", 65);
	uint32_t first = fabric_node(b.fabric, leaf)->first_port;
	uint32_t sharp = topology_add_host(b.fabric, "Mellanox Technologies Aggregation Node");

	device_cable(b.fabric, first + 65, fabric_node(b.fabric, sharp)->first_port + 1, (struct link_rate){ 0 });
	topology_cable(b.fabric, leaf, topology_add_host(b.fabric, "h01"));
	field_set(fabric_node(b.fabric, leaf)->info, NI_DEVICE_ID, 0xd2f2);
	bench_load(&b, "topology: {switches: leaf1, hosts: h01, links: [{from: 'leaf1:33', to: h01}]}\n%s", tenants);
	assert_string_equal(bench_audit(&b), "link-miswired leaf1:33");
	assert_contains(bench_messages(&b), "is in leaf1:1 (cage 1/1): move that plug to leaf1:33 (cage 17/1)");
	assert_null(port_label(b.arena, b.fabric, first + 65));
	assert_string_equal(bench_group(&b, "hosts"), "h01");
	assert_contains(bench_group(&b, "everyone"), "Aggregation Node");
}

static void test_a_sheet_may_shout_and_leave_out_a_backplane(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());

	rename_node(&b, LEAF(1), "MF0;core:MCS8500/L01/U1");
	rename_node(&b, LEAF(2), "MF0;core:MCS8500/L02/U1");
	rename_node(&b, "spine1", "MF0;core:MCS8500/S01/U1");
	rename_node(&b, "spine2", "MF0;other:MCS8500/S01/U1");
	bench_remove(&b, LEAF(3));
	bench_load(&b, "topology: {unexpected: isolate, switches: 'CORE/L0[1-2]/U1', hosts: 'h[01-08]',\n"
		       "  links: [{from: 'CORE/L0[1-2]/U1:[1-4]', to: 'h[01-08]'}]}");
	assert_string_equal(bench_audit(&b), "node-unexpected other/S01/U1");
	assert_int_equal(b.findings.list.count, 1);
	assert_int_equal(use_of(&b, "h08", 1), USE_NORMAL);
}

static void test_a_node_guid_is_explained(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());
	uint32_t port = topology_port(b.fabric, "h03", 1);

	fabric_set_port_guid(b.fabric, port, 0x77);
	bench_load(&b, "groups: [{name: g, members: [0x%016" PRIx64 "]}, {name: p, members: [0x77, self]}]",
		   port_node(b.fabric, port)->guid);
	bench_audit(&b);
	assert_string_equal(bench_group(&b, "g"), "");
	assert_contains(bench_messages(&b), "it is the node GUID of h03");
	assert_string_equal(bench_group(&b, "p"), "h[01,03]");
}

static void test_exceptions_hold_until_their_last_day(void **state)
{
	g_auto(bench_t) b = declared_tree("  exceptions:\n"
					  "    - {port: 'spine1:2', state: drained, until: 2027-01-15}\n"
					  "    - {port: 'leaf1:6', state: absent, until: 2027-01-14}\n"
					  "    - {port: 'leaf1:3', state: disabled}\n"
					  "    - {port: 'leaf1:1', state: disabled}\n"
					  "    - {node: leaf3, state: absent}\n");

	fabric_unlink(b.fabric, topology_port(b.fabric, LEAF(1), 6));
	bench_remove(&b, "h03");
	bench_remove(&b, LEAF(3));
	assert_string_equal(bench_audit(&b), "link-missing leaf1:6");
	assert_contains(bench_messages(&b), "expired on 2027-01-14");
	assert_contains(bench_messages(&b), "lapses in 1 day");
	assert_int_equal(use_of(&b, LEAF(2), 5), USE_DRAINED);
	assert_int_equal(use_of(&b, LEAF(1), 3), USE_DISABLED);
	assert_int_equal(use_of(&b, "h01", 1), USE_NORMAL);
}

static void test_a_held_link_is_no_drift(void **state)
{
	g_auto(bench_t) b = declared_tree("");
	uint32_t port = topology_port(b.fabric, "spine1", 2);

	vec_push(&b.memory->holds, (struct hold){ port_node(b.fabric, port)->guid, 2, .disabled = true });
	fabric_unlink(b.fabric, port);
	assert_string_equal(bench_audit(&b), "");
	assert_contains(bench_messages(&b), "is held out of service");
}

static void test_isolation(void **state)
{
	g_auto(bench_t) b = declared_tree("  unexpected: isolate\n");
	uint32_t rogue = topology_add_switch(b.fabric, "rogue", 4);
	uint32_t desk = topology_add_switch(b.fabric, "desk", 4);

	topology_cable(b.fabric, rogue, topology_node(b.fabric, LEAF(1)));
	topology_cable(b.fabric, rogue, topology_add_host(b.fabric, "laptop"));
	topology_cable(b.fabric, desk, topology_node(b.fabric, LEAF(2)));
	topology_cable(b.fabric, desk, topology_add_host(b.fabric, "manager"));
	b.fabric->local_port = topology_port(b.fabric, "manager", 1);
	topology_cable(b.fabric, topology_add_host(b.fabric, "intruder"), topology_node(b.fabric, LEAF(3)));
	bench_remove(&b, "h02");
	rename_node(&b, "intruder", "h02");
	assert_string_equal(bench_audit(&b), "link-miswired leaf1:2; node-unexpected desk; node-unexpected rogue");
	assert_int_equal(use_of(&b, LEAF(1), 7), USE_ISOLATED);
	assert_int_equal(use_of(&b, "laptop", 1), USE_ISOLATED);
	assert_int_equal(use_of(&b, "desk", 1), USE_NORMAL);
	assert_string_equal(bench_group(&b, "everyone"), "desk, h[01,03-12], leaf[1-3], manager, spine[1-2]");
}

static void test_with_no_links_rates_and_presence_still_count(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());

	bench_load(&b, "topology: {link: {width: 4x, speed: fdr10}, hosts: [h03, h99]}");
	device_show_rate(b.fabric, topology_port(b.fabric, "spine1", 1), (struct link_rate){ 4, SPEED_QDR });
	device_show_rate(b.fabric, topology_port(b.fabric, "spine1", 2), (struct link_rate){ 1, SPEED_EDR });
	assert_string_equal(bench_audit(&b), "link-degraded leaf2:5; node-missing h99");
	bench_silence(&b, LEAF(3));
	assert_string_equal(bench_audit(&b),
			    "link-degraded leaf2:5; node-unresponsive spine1:3; node-unresponsive spine2:3");
}

static void test_duplicate_guids_name_both_places(void **state)
{
	g_auto(bench_t) b = declared_tree("");

	bench_remove(&b, "h09");
	struct port *port = fabric_port(b.fabric, topology_port(b.fabric, LEAF(3), 1));

	port->fault = FAULT_DUPLICATE;
	port->fault_guid = fabric_node(b.fabric, topology_node(b.fabric, "h02"))->guid;
	assert_string_equal(bench_audit(&b), "duplicate-guid leaf3:1");
	assert_contains(bench_messages(&b), "h02, behind leaf1:2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_friendly_names),
		cmocka_unit_test(test_a_second_claim_gains_nothing),
		cmocka_unit_test(test_the_name_of_an_absent_host_gains_nothing),
		cmocka_unit_test(test_a_rack_of_liars_cannot_rename_its_switch),
		cmocka_unit_test(test_swapped_hosts_join_neither_tenant),
		cmocka_unit_test(test_factory_descriptions_go_by_position),
		cmocka_unit_test(test_new_hardware_inherits_no_name),
		cmocka_unit_test(test_rival_claims_with_no_cable_both_lose),
		cmocka_unit_test(test_undeclared_names_are_unique_and_can_be_typed),
		cmocka_unit_test(test_aggregation_nodes_and_cages),
		cmocka_unit_test(test_a_sheet_may_shout_and_leave_out_a_backplane),
		cmocka_unit_test(test_a_node_guid_is_explained),
		cmocka_unit_test(test_exceptions_hold_until_their_last_day),
		cmocka_unit_test(test_a_held_link_is_no_drift),
		cmocka_unit_test(test_isolation),
		cmocka_unit_test(test_with_no_links_rates_and_presence_still_count),
		cmocka_unit_test(test_duplicate_guids_name_both_places),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

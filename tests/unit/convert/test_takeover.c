/* The warnings of what a fabric may lose with NVIDIA's manager. */
#include "policies/takeover.h"
#include "schema/fabric/dump.h"
#include "schema/fabric/vendor.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

static void expect_warning(const struct fabric *fabric, const char *text)
{
	g_auto(findings_t) findings = { 0 };

	takeover_check(fabric, &findings);
	assert_int_equal(findings.list.count, text != NULL);
	assert_int_equal(findings_count(&findings, SEVERITY_WARNING), text != NULL);
	if (text)
		assert_contains(findings.list.items[0].message, text);
}

static struct fabric *tree_of(unsigned device)
{
	struct fabric *fabric = topology_two_level(2, 2, 2);

	vec_each(node, &fabric->nodes)
		if (node->type == NODE_SWITCH)
			field_set(node->info, NI_DEVICE_ID, device);
	/* As if the switches did not say whether it is on. */
	vendor_forget(fabric, TOPIC_ADAPTIVE_ROUTING);
	return fabric;
}

static void only_recent_switches_route_adaptively(void **state)
{
	g_autoptr(fabric_t) switch_x = tree_of(0xc738);
	g_autoptr(fabric_t) quantum = tree_of(0xd2f0);

	expect_warning(switch_x, NULL);
	expect_warning(quantum, "4 switches are capable of adaptive routing");
}

static void an_aggregation_node_means_sharp(void **state)
{
	g_autoptr(fabric_t) fabric =
		dump_parse("dump",
			   "devid=0xd2f0\nSwitch 41 \"s\"\n[41] \"a\"[1]\n"
			   "Ca 1 \"a\" # \"Mellanox Technologies Aggregation Node\"\n[1] \"s\"[41]\n",
			   NULL);

	expect_warning(fabric, "1 aggregation node for SHARP");
}

static void a_host_says_that_it_has_virtual_ports(void **state)
{
	g_autoptr(fabric_t) fabric = tree_of(0xc738);
	uint8_t *info = fabric_port(fabric, fabric->local_port)->info;

	field_set(info, PI_CAPABILITIES2, CAP2_VIRTUALIZATION);
	field_set(info, PI_CAPABILITIES, 0);
	expect_warning(fabric, NULL);
	field_set(info, PI_CAPABILITIES, CAP_CAPABILITIES2);
	expect_warning(fabric, "1 host port with support for virtual ports");
}

static void it_is_due_only_after_another_manager(void **state)
{
	g_autoptr(fabric_t) fabric = tree_of(0xd2f0);
	g_autoptr(memory_t) memory = memory_new();

	assert_false(takeover_is_due(fabric, memory));
	field_set(fabric_port(fabric, fabric->local_port)->info, PI_LID, 1);
	assert_true(takeover_is_due(fabric, memory));
	memory->spec_digest[0] = 'a';
	assert_false(takeover_is_due(fabric, memory));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_recent_switches_route_adaptively),
		cmocka_unit_test(an_aggregation_node_means_sharp),
		cmocka_unit_test(a_host_says_that_it_has_virtual_ports),
		cmocka_unit_test(it_is_due_only_after_another_manager),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

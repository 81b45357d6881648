/* Traces through tables that are wrong in ways that no manager here would make them. */
#include "controller/observe/trace/trace.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

static struct lab *live_lab(void)
{
	struct lab *lab = lab_new(topology_two_level(2, 1, 2));

	lab_declare(lab, "partitions: [{name: red, pkey: 1, full: [hosts]}]");
	lab_apply(lab);
	lab_expect_settled(lab);
	return lab;
}

static void expect_trace(struct lab *lab, const char *part)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GString) text = g_string_new(NULL);
	g_auto(findings_t) ignored = { 0 };
	const struct scope scope = { lab->spec, lab->seen,
				     identity_resolve(arena, lab->spec, lab->seen, lab->memory, 0, &ignored) };
	struct trace trace = { .scope = &scope,
			       .has_file = true,
			       .ends = { topology_port(lab->seen, "node0002 mlx5_0", 1),
					 topology_port(lab->seen, "node0003 mlx5_0", 1) } };

	assert_true(trace_permission(arena, &trace, NULL) && trace_ways(arena, &trace, 0, lab->smp, NULL));
	trace_render_text(&trace, text);
	assert_contains(text->str, part);
}

static void wrong_routes_are_named(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab();
	uint8_t *entry = &fabric_node(lab->seen, topology_node(lab->seen, "leaf02"))
				  ->lft[lab_field(lab, "node0003 mlx5_0", 1, PI_LID)];

	expect_trace(lab, "They can talk");
	*entry = 3;
	expect_trace(lab, "comes back to spine01: a forwarding loop");
	*entry = 2;
	expect_trace(lab, "ends at node0004 mlx5_0 instead");
	*entry = 0;
	expect_trace(lab, "cannot talk: leaf02 keeps packets");
	*entry = LFT_NO_ROUTE;
	expect_trace(lab, "cannot talk: leaf02 has no route");
}

static void a_switch_port_may_refuse_what_its_host_holds(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab();
	struct port *gate = fabric_port(lab->seen, topology_port(lab->seen, "leaf02", 1));

	memset(gate->pkeys, 0, gate->pkey_count * sizeof *gate->pkeys);
	expect_trace(lab, "cannot talk: both are in red (0x0001), but leaf02:1 enforces");
}

static void a_discarded_service_level_is_named(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab();
	uint32_t port = topology_port(lab->devices, "spine01", 2);

	expect_trace(lab, "They can talk");
	field_set(fabric_port(lab->devices, port)->sl2vl[1], sl2vl_entry(0), VL_DROP);
	expect_trace(lab, "cannot talk: spine01:2 maps SL 0 to VL 15");
	field_set(fabric_port(lab->devices, port)->sl2vl[1], sl2vl_entry(0), 14);
	expect_trace(lab, "cannot talk: spine01:2 maps SL 0 to VL 14, which its link does not run");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wrong_routes_are_named),
		cmocka_unit_test(a_switch_port_may_refuse_what_its_host_holds),
		cmocka_unit_test(a_discarded_service_level_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/cabling/bench.h"

#include "controller/convert/capture/capture.h"
#include "policies/cabling/cabling.h"
#include "policies/cabling/select.h"
#include "policies/guardrails/reach.h"
#include "schema/base/bitset.h"
#include "schema/fabric/devices.h"
#include "schema/spec/load.h"

const char small_tree_file[] = "topology:\n"
			       "  link: {width: 4x, speed: edr}\n"
			       "  switches: ['leaf[1-3]', 'spine[1-2]']\n"
			       "  hosts: ['h[01-12]']\n"
			       "  links:\n"
			       "    - {from: 'leaf[1-3]:[1-4]', to: 'h[01-12]'}\n"
			       "    - {from: 'leaf[1-3]:[5-6]', to: 'spine[1-2]:[1-3]', pattern: mesh}\n";

struct fabric *small_tree(void)
{
	struct fabric *fabric = fabric_new();
	uint32_t spines[] = { topology_add_switch(fabric, "spine1", 8), topology_add_switch(fabric, "spine2", 8) };
	char name[32];

	for (unsigned l = 0; l < 3; l++) {
		g_snprintf(name, sizeof name, "MF0;leaf%u:MQM8700/U1", l + 1);
		uint32_t leaf = topology_add_switch(fabric, name, 8);

		for (unsigned h = 1; h <= 4; h++) {
			g_snprintf(name, sizeof name, "h%02u", 4 * l + h);
			topology_cable(fabric, leaf, topology_add_host(fabric, name));
		}
		topology_cable(fabric, leaf, spines[0]);
		topology_cable(fabric, leaf, spines[1]);
	}
	topology_finish(fabric);
	return fabric;
}

struct bench bench_new(struct fabric *fabric)
{
	return (struct bench){ .arena = arena_new(), .fabric = fabric, .spec = spec_default(), .memory = memory_new() };
}

void bench_clear(struct bench *bench)
{
	findings_clear(&bench->findings);
	memory_free(bench->memory);
	spec_unref(bench->spec);
	fabric_unref(bench->fabric);
	arena_free(bench->arena);
}

static void load(struct bench *bench, const char *text)
{
	g_auto(diags_t) diags = { 0 };

	spec_unref(bench->spec);
	bench->spec = spec_load_text("fabric.yaml", text, &diags);
	vec_each(diag, &diags.list)
		if (diag->severity == SEVERITY_ERROR)
			fail_msg("line %u: %s\n%s", diag->line, diag->message, text);
}

void bench_load(struct bench *bench, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *text = arena_vprintf(bench->arena, format, args);

	va_end(args);
	load(bench, arena_printf(bench->arena, "version: 1\n%s", text));
}

const char *bench_capture(struct bench *bench, bool pin_guids)
{
	g_autoptr(GString) text = g_string_new(NULL);

	findings_clear(&bench->findings);
	capture_format(bench->fabric, (struct capture_options){ .pin_guids = pin_guids }, text, &bench->findings);
	load(bench, text->str);
	return arena_strdup(bench->arena, text->str);
}

const char *bench_audit(struct bench *bench)
{
	const char *text = "";

	findings_clear(&bench->findings);
	bench->scope = (struct scope){ bench->spec, bench->fabric,
				       identity_resolve(bench->arena, bench->spec, bench->fabric, bench->memory, TODAY,
							&bench->findings) };
	cabling_check(&bench->scope, TODAY, &bench->findings);
	findings_sort(&bench->findings);
	vec_each(finding, &bench->findings.list)
		if (finding->severity == SEVERITY_ERROR)
			text = arena_printf(bench->arena, "%s%s%s %s", text, *text ? "; " : "",
					    finding_kind_name(finding->kind), finding->subject);
	return text;
}

const char *bench_messages(const struct bench *bench)
{
	const char *text = "";

	vec_each(finding, &bench->findings.list)
		text = arena_printf(bench->arena, "%s%s\n", text, finding->message);
	return text;
}

const char *bench_group(struct bench *bench, const char *name)
{
	uint64_t *ports = arena_array(bench->arena, uint64_t, bitset_words(bench->fabric->ports.count));

	vec_each(group, &bench->spec->groups)
		if (g_str_equal(group->name, name))
			assert_true(select_ports(&bench->scope, &group->members, ports, &bench->findings, NULL));
	return ports_summary(bench->arena, &bench->scope, ports);
}

void bench_describe(struct bench *bench, uint32_t node, const char *description)
{
	node_set_description(fabric_node(bench->fabric, node), description, strlen(description));
}

/* As discovery would, it also drops the hosts that are cut off. */
void bench_remove(struct bench *bench, const char *description)
{
	struct fabric *fabric = bench->fabric;
	bool *doomed = arena_array(bench->arena, bool, fabric->nodes.count);
	uint32_t node = topology_node(fabric, description);

	doomed[node] = true;
	fabric_each_port(p, fabric_node(fabric, node))
		if (port_faces_endport(fabric, p))
			doomed[fabric_port(fabric, fabric_port(fabric, p)->peer)->node] = true;
	fabric_remove_nodes(fabric, doomed);
}

void bench_swap(struct bench *bench, uint32_t a, uint32_t b)
{
	uint32_t far_a = fabric_port(bench->fabric, a)->peer;
	uint32_t far_b = fabric_port(bench->fabric, b)->peer;

	device_cable(bench->fabric, b, far_a, (struct link_rate){ 0 });
	if (far_b != NONE)
		fabric_link(bench->fabric, a, far_b);
}

void bench_silence(struct bench *bench, const char *description)
{
	fabric_each_port(p, fabric_node(bench->fabric, topology_node(bench->fabric, description)))
		if (fabric_port(bench->fabric, p)->peer != NONE)
			fabric_port(bench->fabric, fabric_port(bench->fabric, p)->peer)->fault = FAULT_SILENT;
	bench_remove(bench, description);
}

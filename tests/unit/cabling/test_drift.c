/* Captures a random fabric, plants drift in it, and expects exactly that back. */
#include "schema/fabric/devices.h"
#include "tests/unit/cabling/bench.h"

enum { SEEDS = 150, SWITCHES = 28, HOSTS = 5, PORTS = 20, SPARE = PORTS - 1 };

enum drift {
	CUT,
	EXTRA_CABLE,
	LOOP,
	MOVED_HOST,
	MOVED_UPLINK,
	SWAPPED_HOSTS,
	SWAPPED_UPLINKS,
	ROTATED_HOSTS,
	SLOW,
	DEAD_HOST,
	DEAD_SWITCH,
	SILENT_HOST,
	SILENT_SWITCH,
	STRANGER,
	REPLACED_HOST,
	REPLACED_SWITCH,
	DRIFT_COUNT,
};

struct plot {
	struct bench *bench;
	GRand *rand;
	struct findings planted;
	bool touched[SWITCHES]; /* so that no two drifts meet */
};

static const char *switch_name(const struct plot *p, unsigned s)
{
	return arena_printf(p->bench->arena, "sw%02u", s);
}

static const char *host_name(const struct plot *p, unsigned s, unsigned port)
{
	return arena_printf(p->bench->arena, "n%02u-%u mlx5_0", s, port);
}

static uint32_t port_at(const struct plot *p, unsigned s, unsigned number)
{
	return topology_port(p->bench->fabric, switch_name(p, s), number);
}

/* A ring with random chords. Hosts come first on each switch, then its cable to the next. */
static void build(struct plot *p)
{
	struct fabric *fabric = p->bench->fabric;
	uint32_t switches[SWITCHES];

	for (unsigned s = 0; s < SWITCHES; s++) {
		switches[s] = topology_add_switch(fabric, switch_name(p, s), PORTS);
		for (unsigned h = 1; h <= HOSTS; h++)
			topology_cable(fabric, switches[s], topology_add_host(fabric, host_name(p, s, h)));
	}
	for (unsigned s = 0; s < SWITCHES; s++)
		device_cable(fabric, port_at(p, s, HOSTS + 1), port_at(p, (s + 1) % SWITCHES, HOSTS + 2),
			     (struct link_rate){ 0 });
	for (unsigned s = 0; s < 2 * SWITCHES; s++) {
		unsigned other = (s + g_rand_int_range(p->rand, 2, SWITCHES - 1)) % SWITCHES;

		if (fabric_port(fabric, port_at(p, other, SPARE - 3))->peer == NONE)
			topology_cable(fabric, switches[s % SWITCHES], switches[other]);
	}
	topology_finish(fabric);
}

/* Takes two neighbours on the ring, and returns the first. The manager's switch and the ring's seam stay out. */
static unsigned take_pair(struct plot *p)
{
	for (;;) {
		unsigned s = g_rand_int_range(p->rand, 1, SWITCHES - 2);

		if (!p->touched[s - 1] && !p->touched[s] && !p->touched[s + 1] && !p->touched[s + 2]) {
			p->touched[s] = p->touched[s + 1] = true;
			return s;
		}
	}
}

static void note(struct plot *p, enum finding_kind kind, const char *name, unsigned port)
{
	const char *subject = port ? arena_printf(p->bench->arena, "%s:%u", name, port) : name;

	findings_add(&p->planted, (struct finding){ .kind = kind, .severity = SEVERITY_ERROR, .subject = subject },
		     "planted");
}

static void plant_cable(struct plot *p, enum drift drift, unsigned s, unsigned host)
{
	struct bench *b = p->bench;
	uint32_t uplink = port_at(p, s, HOSTS + 1);
	enum finding_kind kind = FINDING_LINK_MISWIRED;
	unsigned subject = HOSTS + 1;

	if (drift == CUT) {
		fabric_unlink(b->fabric, uplink);
		kind = FINDING_LINK_MISSING;
	} else if (drift == EXTRA_CABLE || drift == LOOP) {
		device_cable(b->fabric, port_at(p, s, SPARE), port_at(p, s + (drift != LOOP), PORTS),
			     (struct link_rate){ 0 });
		kind = FINDING_LINK_UNEXPECTED;
		subject = SPARE;
	} else if (drift == MOVED_UPLINK) {
		bench_swap(b, uplink, port_at(p, s, SPARE));
	} else if (drift == SWAPPED_UPLINKS) {
		bench_swap(b, uplink, port_at(p, s, HOSTS + 2));
	} else if (drift == SLOW) {
		struct link_rate rate =
			host % 2 ? (struct link_rate){ 1, SPEED_EDR } : (struct link_rate){ 4, SPEED_FDR };

		device_show_rate(b->fabric, uplink, rate);
		device_show_rate(b->fabric, fabric_port(b->fabric, uplink)->peer, rate);
		kind = FINDING_LINK_DEGRADED;
	} else {
		bench_swap(b, port_at(p, s, host), port_at(p, s + 1, drift == MOVED_HOST ? SPARE : 1));
		if (drift == ROTATED_HOSTS)
			bench_swap(b, port_at(p, s, host), port_at(p, s + 1, 2));
		subject = host;
	}
	note(p, kind, switch_name(p, s), subject);
}

static void change_guid(struct plot *p, const char *name)
{
	struct fabric *fabric = p->bench->fabric;
	struct node *node = fabric_node(fabric, topology_node(fabric, name));

	idmap_put(&fabric->node_by_guid, node->guid, NONE);
	node->guid ^= UINT64_C(1) << 60;
	idmap_put(&fabric->node_by_guid, node->guid, topology_node(fabric, name));
	fabric_set_port_guid(fabric, node->first_port + (node->type != NODE_SWITCH), node->guid);
}

static void plant(struct plot *p, enum drift drift)
{
	struct bench *b = p->bench;
	unsigned s = take_pair(p);
	unsigned host = g_rand_int_range(p->rand, 1, HOSTS + 1);
	bool whole = drift == DEAD_SWITCH || drift == SILENT_SWITCH || drift == REPLACED_SWITCH;
	const char *name = whole ? switch_name(p, s) : host_name(p, s, host);

	if (drift == DEAD_HOST || drift == DEAD_SWITCH) {
		bench_remove(b, name);
		note(p, FINDING_NODE_MISSING, name, 0);
	} else if (drift == SILENT_HOST || drift == SILENT_SWITCH) {
		bench_silence(b, name);
		note(p, FINDING_NODE_UNRESPONSIVE, name, 0);
	} else if (drift == REPLACED_HOST || drift == REPLACED_SWITCH) {
		change_guid(p, name);
		note(p, FINDING_NODE_REPLACED, name, 0);
	} else if (drift == STRANGER) {
		name = arena_printf(b->arena, "laptop%u", s);
		uint32_t node = device_add(b->fabric, 0x1000 + 16 * s, NODE_ADAPTER, 1, name);

		topology_cable(b->fabric, node, topology_node(b->fabric, switch_name(p, s)));
		note(p, FINDING_NODE_UNEXPECTED, name, 0);
	} else {
		plant_cable(p, drift, s, host);
	}
}

static void test_exactly_what_was_planted(void **state)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_auto(bench_t) b = bench_new(fabric_new());
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct plot plot = { .bench = &b, .rand = rand };
		bool pinned = seed % 3 == 0;
		const char *expected = "";

		build(&plot);
		bench_capture(&b, pinned);
		assert_string_equal(bench_audit(&b), "");
		for (unsigned i = 0; i < 4; i++)
			plant(&plot, g_rand_int_range(rand, 0, pinned ? DRIFT_COUNT : REPLACED_HOST));
		/* Switches that lose their names have only their cables to be known by. */
		for (uint32_t n = 0; seed % 2 && n < b.fabric->nodes.count; n++)
			if (fabric_node(b.fabric, n)->type == NODE_SWITCH)
				bench_describe(&b, n, "Quantum Mellanox Technologies");
		findings_sort(&plot.planted);
		vec_each(finding, &plot.planted.list)
			expected = arena_printf(b.arena, "%s%s%s %s", expected, *expected ? "; " : "",
						finding_kind_name(finding->kind), finding->subject);
		findings_clear(&plot.planted);
		const char *found = bench_audit(&b);

		if (!g_str_equal(found, expected) || findings_count(&b.findings, SEVERITY_WARNING))
			fail_msg("seed %u planted %s\nbut found %s\n%s", seed, expected, found, bench_messages(&b));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_exactly_what_was_planted) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

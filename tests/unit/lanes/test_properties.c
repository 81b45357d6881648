/* Random shapes, lane budgets and failures. FABCTL_SEEDS sets how many of each; FABCTL_FIRST_SEED, where they start. */
#include "tests/support/test.h"
#include "tests/support/topologies.h"
#include "tests/unit/lanes/judge.h"

enum { EVENTS = 5 };

static unsigned between(GRand *rand, int least, int most)
{
	return (unsigned)g_rand_int_range(rand, least, most + 1);
}

static struct fabric *any_graph(GRand *rand)
{
	unsigned switches = between(rand, 6, 28), degree = 2 * between(rand, 2, 3);

	return topology_random(rand, switches, degree, between(rand, 1, 2));
}

static struct fabric *any_grid(GRand *rand)
{
	unsigned sizes[4] = { 0 };

	sizes[0] = between(rand, 3, 6);
	sizes[1] = between(rand, 3, 4);
	sizes[2] = between(rand, 1, sizes[0] > 4 ? 2 : 4);
	return between(rand, 0, 3) ? topology_torus(sizes[0], sizes[1], sizes[2], 1) : topology_mesh(sizes);
}

static struct fabric *any_dragonfly(GRand *rand)
{
	unsigned size = between(rand, 3, 4), more = between(rand, 1, 2);

	return g_rand_boolean(rand) ? topology_dragonfly(size, more, 1) : topology_dragonfly_plus(size, 3, more + 1);
}

static void declare_any_budget(struct lab *lab, GRand *rand)
{
	static const char *const files[] = {
		"",
		"qos: {vls: 2}",
		"qos: {vls: 4}\nsubnet: {lmc: 1}",
		"qos: {vls: 8}",
		"qos: {vls: 15}\nrouting: {rebalance: manual}",
		"routing: {vls: 3}",
		"routing: {engine: layered, vls: 5}",
		"qos: {vls: 8, classes: [{name: a, sl: 0, vl: 0}, {name: b, sl: 5, vl: 2, priority: high}]}",
	};

	lab_declare(lab, files[between(rand, 0, G_N_ELEMENTS(files) - 1)]);
}

/* Cables are cut and mended, and one switch may die and return; parts of the fabric may be cut off. */
static void suffer(struct lab *lab, GRand *rand, enum engine engine, unsigned seed)
{
	const struct fabric *devices = lab->devices;
	uint32_t home = fabric_port(devices, fabric_port(devices, devices->local_port)->peer)->node;
	uint32_t cut[EVENTS][2], cuts = 0, dead = NONE;

	for (unsigned event = 0; event < EVENTS; event++) {
		uint32_t port = topology_random_isl(lab->devices, rand), node = fabric_port(devices, port)->node;
		unsigned kind = between(rand, 0, 4);

		if (kind == 0 && dead != NONE) {
			sim_power(lab->sim, dead, true);
			dead = NONE;
		} else if (kind == 0 && node != home) {
			sim_power(lab->sim, dead = node, false);
		} else if (kind == 1 && cuts && dead == NONE) {
			cuts--;
			sim_plug(lab->sim, cut[cuts][0], cut[cuts][1]);
		} else {
			cut[cuts][0] = port;
			cut[cuts++][1] = fabric_port(devices, port)->peer;
			sim_unplug(lab->sim, port);
		}
		struct outcome outcome = apply_and_judge(lab);

		if (outcome.engine != engine || outcome.moves_path_sls)
			fail_msg("seed %u, event %u changes the engine or path SLs: %s", seed, event, outcome.said);
	}
}

static unsigned setting(const char *name, unsigned usual)
{
	return g_getenv(name) ? (unsigned)g_ascii_strtoull(g_getenv(name), NULL, 10) : usual;
}

static void try_shapes(struct fabric *(*shape)(GRand *))
{
	unsigned first = setting("FABCTL_FIRST_SEED", 0);

	for (unsigned seed = first; seed < first + setting("FABCTL_SEEDS", 10); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(lab_t) lab = lab_new(shape(rand));

		declare_any_budget(lab, rand);
		suffer(lab, rand, apply_and_judge(lab).engine, seed);
	}
}

static void random_graphs_stay_sound(void **state)
{
	try_shapes(any_graph);
}

static void grids_stay_sound(void **state)
{
	try_shapes(any_grid);
}

static void dragonflies_stay_sound(void **state)
{
	try_shapes(any_dragonfly);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_graphs_stay_sound),
		cmocka_unit_test(grids_stay_sound),
		cmocka_unit_test(dragonflies_stay_sound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The incremental check for cycles, against a plain search. */
#include "policies/routing/lanes/dependencies.h"
#include "tests/support/test.h"

enum { SWITCHES = 5, DEGREE = SWITCHES - 1, LINKS = SWITCHES * DEGREE, LANES = 2, CHANNELS = LINKS * LANES };

struct rig {
	struct vertex switches[SWITCHES];
	struct link links[LINKS];
	struct graph graph;
	bool used[CHANNELS][CHANNELS];
};

static uint32_t link_between(uint32_t from, uint32_t to)
{
	return from * DEGREE + to - (to > from);
}

static void cable_each_to_each(struct rig *rig)
{
	rig->graph =
		(struct graph){ .size = SWITCHES, .link_count = LINKS, .switches = rig->switches, .links = rig->links };
	for (uint32_t from = 0; from < SWITCHES; from++) {
		rig->switches[from] = (struct vertex){ .first_link = from * DEGREE, .end_link = (from + 1) * DEGREE };
		for (uint32_t to = 0; to < SWITCHES; to++)
			if (to != from)
				rig->links[link_between(from, to)] =
					(struct link){ .from = from, .to = to, .back = link_between(to, from) };
	}
}

static struct channel channel_of(uint32_t number)
{
	return (struct channel){ number / LANES, number % LANES };
}

static bool leads_to(const struct rig *rig, uint32_t start, uint32_t goal)
{
	uint32_t queue[CHANNELS] = { start }, count = 1;
	bool seen[CHANNELS] = { false };

	for (uint32_t i = 0; i < count; i++)
		for (uint32_t next = 0; next < CHANNELS; next++)
			if (rig->used[queue[i]][next] && !seen[next]) {
				seen[next] = true;
				queue[count++] = next;
			}
	return seen[goal];
}

static void toggle_random_turns(bool separate)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	struct rig rig = { 0 };
	unsigned refusals = 0;

	cable_each_to_each(&rig);
	struct dependencies *dependencies = dependencies_new(arena, &rig.graph, LANES, separate);

	for (unsigned step = 0; step < 20000; step++) {
		uint32_t from = g_rand_int(rand) % CHANNELS;
		uint32_t link = rig.links[from / LANES].to * DEGREE + g_rand_int(rand) % DEGREE;
		uint32_t to = link * LANES + (separate ? from : g_rand_int(rand)) % LANES;

		if (rig.used[from][to]) {
			dependencies_drop(dependencies, channel_of(from), channel_of(to));
			dependencies_forgive(dependencies);
			rig.used[from][to] = false;
			continue;
		}
		bool admitted = dependencies_take(dependencies, channel_of(from), channel_of(to));

		assert_int_equal(admitted, !leads_to(&rig, to, from));
		dependencies_keep(dependencies, 0);
		rig.used[from][to] = admitted;
		refusals += !admitted;
	}
	assert_true(refusals > 1000);
	dependencies_trust(dependencies);
	assert_true(dependencies_settle(dependencies));
}

static void exactly_the_turns_that_close_a_cycle_are_refused(void **state)
{
	toggle_random_turns(true);
	toggle_random_turns(false);
}

static void a_cycle_taken_on_trust_does_not_settle(void **state)
{
	g_autoptr(arena_t) arena = arena_new();
	struct rig rig = { 0 };

	cable_each_to_each(&rig);
	struct dependencies *dependencies = dependencies_new(arena, &rig.graph, LANES, true);

	for (uint32_t i = 0; i < 3; i++) {
		dependencies_trust(dependencies);
		assert_true(dependencies_take(dependencies, (struct channel){ link_between(i, (i + 1) % 3), 1 },
					      (struct channel){ link_between((i + 1) % 3, (i + 2) % 3), 1 }));
		assert_int_equal(dependencies_settle(dependencies), i < 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(exactly_the_turns_that_close_a_cycle_are_refused),
		cmocka_unit_test(a_cycle_taken_on_trust_does_not_settle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

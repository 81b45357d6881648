/* The routing policy's own tables, through cables that fail and return. */
#include "policies/routing/routing.h"
#include "tests/unit/verify/replay.h"

enum { EVENTS = 10, MAX_DOWN = 4 };

struct cable {
	uint32_t near, far;
};

struct story {
	struct rig *rig;
	struct memory *memory;
	GRand *rand;
	VEC(struct cable) down;
	unsigned transitions, disruptions;
};

static void reroute(struct story *story)
{
	struct rig *rig = story->rig;
	g_autoptr(routes_t) installed = routes_installed(rig->fabric, rig->lids->top);
	g_autoptr(GError) error = NULL;
	g_auto(findings_t) findings = { 0 };
	struct routing_request request = { .scope = &rig->scope,
					   .lids = rig->lids,
					   .installed = installed,
					   .memory = story->memory,
					   .max_sls = 8,
					   .max_vls = 8 };
	g_autoptr(routing_t) routing = routing_compute(&request, &findings, &error);

	assert_no_error(error);
	assert_true(rig_verify(rig, routing->routes, TABLES_INTENDED));
	struct transition transition = replay(rig, routing->routes, story->rand);

	story->transitions++;
	story->disruptions += transition.disruption != NULL;
	rig_activate(rig);
	g_bytes_unref(story->memory->routing);
	story->memory->routing = g_steal_pointer(&routing->memory);
}

static bool is_connected(struct rig *rig)
{
	const struct routes *routes = rig_up_down(rig, 0, 0);

	return !memchr(routes->tree_port, LFT_NO_ROUTE, routes->switch_count);
}

/* Pulls a cable between switches, unless that would split the fabric. */
static void fail_a_cable(struct story *story)
{
	struct fabric *fabric = story->rig->fabric;
	struct cable cable;

	do {
		cable.near = g_rand_int_range(story->rand, 0, (int)fabric->ports.count);
		cable.far = fabric_port(fabric, cable.near)->peer;
	} while (cable.far == NONE || !port_on_switch(fabric, cable.near) || !port_on_switch(fabric, cable.far));
	rig_set_link(story->rig, cable.near, PORT_DOWN);
	fabric_unlink(fabric, cable.near);
	if (is_connected(story->rig)) {
		vec_push(&story->down, cable);
		return;
	}
	fabric_link(fabric, cable.near, cable.far);
	rig_set_link(story->rig, cable.near, PORT_ACTIVE);
}

static void restore_a_cable(struct story *story)
{
	struct cable *cable = &story->down.items[g_rand_int_range(story->rand, 0, (int)story->down.count)];

	fabric_link(story->rig->fabric, cable->near, cable->far);
	rig_set_link(story->rig, cable->near, PORT_INIT);
	*cable = story->down.items[--story->down.count];
}

static void tell(struct story *story, struct fabric *fabric, unsigned lmc)
{
	g_autoptr(rig_t) rig = story->rig = rig_new(fabric, lmc, story->rand);
	g_autoptr(memory_t) memory = story->memory = memory_new();

	reroute(story);
	for (unsigned event = 0; event < EVENTS; event++) {
		for (int burst = g_rand_int_range(story->rand, 1, 3); burst; burst--) {
			if ((size_t)g_rand_int_range(story->rand, 0, MAX_DOWN) < story->down.count)
				restore_a_cable(story);
			else
				fail_a_cable(story);
		}
		reroute(story);
	}
	vec_free(&story->down);
}

static void trees_change_safely(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	struct story story = { .rand = rand };

	for (unsigned i = 0; i < 16; i++) {
		unsigned size = g_rand_int_range(rand, 2, 5);

		tell(&story, i % 2 ? topology_three_level(size, 2) : topology_two_level(size + 2, size, 3), i % 5 == 0);
	}
	assert_in_range(story.disruptions, 0, story.transitions / 10);
}

static void other_shapes_keep_every_promise_made(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(2);
	struct story story = { .rand = rand };

	for (unsigned i = 0; i < 2; i++) {
		tell(&story, topology_torus(4, 3, 1, 1), 0);
		tell(&story, topology_dragonfly(3, 1, 1), 0);
		tell(&story, topology_random(rand, 10, 4, 1), 0);
	}
	assert_in_range(story.disruptions, 0, story.transitions / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(trees_change_safely),
		cmocka_unit_test(other_shapes_keep_every_promise_made),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

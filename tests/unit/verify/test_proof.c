/* A proof that builds on the last must say what one made afresh does, and never pass what the full verifier rejects. */
#include "tests/unit/verify/rig.h"

enum { STORIES = 60, STEPS = 40 };

struct story {
	struct rig *rig;
	GRand *rand;
	struct routes *routes;
	uint32_t seed;
	unsigned proved, built_on, holes, forwarding_loops, credit_loops;
};

static uint32_t below(struct story *story, size_t end)
{
	return g_rand_int_range(story->rand, 0, (int)end);
}

/* A switch's port that is cabled to a switch, or to a host other than the manager's. */
static uint32_t any_cable(struct story *story, bool to_switch)
{
	const struct fabric *fabric = story->rig->fabric;

	for (;;) {
		uint32_t port = below(story, fabric->ports.count), peer = fabric_port(fabric, port)->peer;

		if (peer != NONE && peer != fabric->local_port && port_on_switch(fabric, port) &&
		    port_on_switch(fabric, peer) == to_switch)
			return port;
	}
}

static void point_at(struct story *story, uint32_t port, unsigned lid)
{
	const struct port *at = fabric_port(story->rig->fabric, port);

	routes_set(story->routes, story->routes->row[at->node], lid, at->number);
}

static unsigned any_lid(struct story *story)
{
	return 1 + below(story, story->routes->top);
}

static void plant_hole(struct story *story)
{
	routes_edit(story->routes, below(story, story->routes->switch_count))[any_lid(story)] = LFT_NO_ROUTE;
}

static void plant_misdelivery(struct story *story)
{
	point_at(story, any_cable(story, false), any_lid(story));
}

static void plant_detour(struct story *story)
{
	point_at(story, any_cable(story, true), any_lid(story));
}

static void plant_forwarding_loop(struct story *story)
{
	uint32_t port = any_cable(story, true);
	unsigned lid = any_lid(story);

	point_at(story, port, lid);
	point_at(story, fabric_port(story->rig->fabric, port)->peer, lid);
}

/* Each LID's routes are sound by themselves, but not always together. */
static void borrow_from_another_root(struct story *story)
{
	const struct routes *other = rig_up_down(story->rig, below(story, story->routes->switch_count), story->seed);

	for (unsigned count = 1 + below(story, 6); count--;)
		for (uint32_t row = 0, lid = any_lid(story); row < other->switch_count; row++)
			routes_set(story->routes, row, lid, routes_table(other, row)[lid]);
}

static void toggle_link(struct story *story)
{
	uint32_t port = any_cable(story, true);

	rig_set_use(story->rig, port, story->rig->identity->use[port] == USE_DISABLED ? USE_NORMAL : USE_DISABLED);
}

static void toggle_host(struct story *story)
{
	uint32_t port = any_cable(story, false);

	rig_set_use(story->rig, port, story->rig->identity->use[port] == USE_DISABLED ? USE_NORMAL : USE_DISABLED);
}

static void cross_cables(struct story *story)
{
	struct fabric *fabric = story->rig->fabric;
	bool to_switch = g_rand_boolean(story->rand);
	uint32_t a = any_cable(story, to_switch), b = any_cable(story, to_switch);
	uint32_t far_a = fabric_port(fabric, a)->peer, far_b = fabric_port(fabric, b)->peer;

	if (a == b || a == far_b)
		return;
	fabric_unlink(fabric, a);
	fabric_unlink(fabric, b);
	fabric_link(fabric, a, far_b);
	fabric_link(fabric, b, far_a);
	rig_set_use(story->rig, a, USE_NORMAL);
	rig_set_use(story->rig, b, USE_NORMAL);
}

static void reroute(struct story *story)
{
	struct routes *routes = rig_up_down(story->rig, 0, story->seed);

	routes_share_equal(routes, story->routes);
	story->routes = routes;
}

/* What the next proof and the ordering of writes rely on. */
static void assert_covers(const struct proof *proof, const struct proof *fresh)
{
	const struct turns *turns = proof->turns;

	for (uint32_t channel = 0; channel < turns->vertices; channel++) {
		bitset_each(turn, turns_from(fresh->turns, channel), turns->fan)
			assert_true(bitset_has(turns_from(turns, channel), turn));
		bitset_each(turn, turns_from(turns, channel), turns->fan)
			assert_true(proof->place[channel] < proof->place[turns_target(turns, channel, turn)]);
	}
}

static bool judge(struct story *story)
{
	struct rig *rig = story->rig;
	const struct tables tables = { .lids = rig->lids, .routes = story->routes };
	g_autoptr(proof_t) fresh = proof_make(&rig->scope, &tables, NULL);
	struct proof *proof = proof_make(&rig->scope, &tables, rig->proof);
	bool sound = rig_verify(rig, story->routes, TABLES_INTENDED);

	story->holes += rig->verdict.unreachable_host_pairs && !rig->verdict.forwarding_loop;
	story->forwarding_loops += rig->verdict.forwarding_loop;
	story->credit_loops += rig->verdict.credit_loop && !rig->verdict.forwarding_loop;
	assert_int_equal(!proof, !fresh);
	if (!proof)
		return false;
	assert_true(sound);
	assert_covers(proof, fresh);
	story->proved++;
	/* Only a proof that was built on another can know of turns that are gone. */
	story->built_on += memcmp(proof->turns->bits, fresh->turns->bits,
				  fresh->turns->vertices * fresh->turns->words * sizeof(uint64_t)) != 0;
	proof_free(rig->proof);
	rig->proof = proof;
	return true;
}

static void agrees_through_changes_and_faults(void **state)
{
	static void (*const changes[])(struct story *) = {
		plant_hole,  plant_misdelivery, plant_detour, plant_forwarding_loop, borrow_from_another_root,
		toggle_link, toggle_host,       cross_cables,
	};
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	struct story story = { .rand = rand };

	for (story.seed = 0; story.seed < STORIES; story.seed++) {
		struct fabric *fabric = story.seed % 3 == 0   ? topology_three_level(3, 2)
					: story.seed % 3 == 1 ? topology_random(rand, 9, 4, 2)
							      : topology_torus(4, 3, 1, 1);
		g_autoptr(rig_t) rig = story.rig = rig_new(fabric, story.seed % 4 == 0, rand);

		story.routes = rig_up_down(rig, 0, story.seed);
		assert_true(judge(&story));
		for (unsigned step = 0; step < STEPS; step++) {
			changes[below(&story, G_N_ELEMENTS(changes))](&story);
			if (judge(&story))
				continue;
			reroute(&story);
			judge(&story);
		}
	}
	assert_true(story.proved > 1000 && story.built_on > 500);
	assert_true(story.holes > 100 && story.forwarding_loops > 100 && story.credit_loops > 20);
}

/* Nobody asks what a switch holds while it is cut off, so its return must. */
static void returning_switch_is_read_in_full(void **state)
{
	g_autoptr(rig_t) rig = rig_new(ring_of(4, 1), 0, NULL);
	uint32_t last = topology_port(rig->fabric, "sw2", 2), first = topology_port(rig->fabric, "sw2", 3);

	rig_set_use(rig, last, USE_DISABLED);
	struct routes *routes = rig_up_down(rig, 0, 0);
	const struct tables tables = { .lids = rig->lids, .routes = routes };

	*rig_entry(rig, routes, "sw2", "host0") = LFT_NO_ROUTE;
	rig_set_use(rig, first, USE_DISABLED);
	rig->proof = proof_make(&rig->scope, &tables, NULL);
	assert_non_null(rig->proof);
	rig_set_use(rig, first, USE_NORMAL);
	assert_null(proof_make(&rig->scope, &tables, rig->proof));
}

/* The routes stay, and a multicast tree alone closes the loop. */
static void new_tree_is_judged(void **state)
{
	g_autoptr(rig_t) rig = rig_new(ring_of(4, 1), 0, NULL);
	struct routes *routes = rig_up_down(rig, 0, 0);
	g_autoptr(multicast_routes_t) trees = multicast_routes_new(rig->fabric, routes, 1);
	const struct tables tables = { .lids = rig->lids, .routes = routes, .multicast = trees };

	rig->proof = proof_make(&rig->scope, &tables, NULL);
	assert_non_null(rig->proof);
	for (uint32_t row = 0; row < routes->switch_count; row++)
		trees->mft[row][0] = 0xc;
	assert_null(proof_make(&rig->scope, &tables, rig->proof));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_through_changes_and_faults),
		cmocka_unit_test(returning_switch_is_read_in_full),
		cmocka_unit_test(new_tree_is_judged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

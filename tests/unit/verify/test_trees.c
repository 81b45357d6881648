/* The verdict on multicast trees. */
#include "tests/unit/verify/rig.h"

/* A ring of four with one group. Each switch has its host on port 1, the next switch on 2 and the previous on 3. */
struct ring {
	struct rig *rig;
	struct routes *routes;
	struct multicast_routes *multicast;
	struct multicast_member members[4];
};

enum { HOST = 1 << 1, NEXT = 1 << 2, PREVIOUS = 1 << 3, GROUP = 5 };

static int set_up(void **state)
{
	struct rig *rig = rig_new(ring_of(4, 1), 0, NULL);
	struct ring *ring = *state = arena_array(rig->arena, struct ring, 1);

	rig_activate(rig);
	ring->rig = rig;
	ring->routes = rig_up_down(rig, rig_empty_routes(rig)->row[0], 0);
	ring->multicast = arena_adopt(rig->arena, multicast_routes_new(rig->fabric, ring->routes, 32),
				      (GDestroyNotify)multicast_routes_free);
	for (unsigned i = 0; i < 4; i++) {
		uint32_t port = topology_port(rig->fabric, arena_printf(rig->arena, "host%u", i), 1);

		ring->members[i] = (struct multicast_member){ fabric_port(rig->fabric, port)->guid, true };
	}
	return 0;
}

static int tear_down(void **state)
{
	rig_free(((struct ring *)*state)->rig);
	return 0;
}

static bool judge(struct ring *ring, const uint16_t masks[4], enum tables_origin origin)
{
	struct multicast_membership group = { LID_MULTICAST_BASE + GROUP, 4, ring->members };
	struct multicast_demand demand = { 1, &group };
	struct tables tables = { .routes = ring->routes, .multicast = ring->multicast, .demand = &demand };

	for (unsigned i = 0; i < 4; i++)
		ring->multicast->mft[ring->routes->row[i]][GROUP] = masks[i];
	return rig_verify_tables(ring->rig, tables, origin);
}

static void members_must_be_joined(void **state)
{
	struct ring *ring = *state;
	uint16_t masks[] = { HOST | NEXT | PREVIOUS, HOST | NEXT | PREVIOUS, HOST | PREVIOUS, HOST | NEXT };

	assert_true(judge(ring, masks, TABLES_INTENDED));
	for (unsigned i = 0; i < 4; i++)
		for (unsigned bit = HOST; bit <= PREVIOUS; bit *= 2) {
			if (!(masks[i] & bit))
				continue;
			masks[i] ^= bit;
			assert_false(judge(ring, masks, TABLES_INTENDED));
			assert_true(ring->rig->verdict.multicast_fault);
			assert_contains(rig_finding(ring->rig, FINDING_MULTICAST, SEVERITY_ERROR),
					"not joined to host0");
			assert_true(judge(ring, masks, TABLES_INSTALLED));
			masks[i] ^= bit;
		}
}

static void senders_and_absent_members_need_no_delivery(void **state)
{
	struct ring *ring = *state;

	ring->members[2].receives = false;
	ring->members[3].port_guid = 0xdead;
	assert_true(judge(ring, (uint16_t[]){ HOST | NEXT, HOST | PREVIOUS, PREVIOUS, 0 }, TABLES_INTENDED));
	assert_false(judge(ring, (uint16_t[]){ HOST | NEXT, HOST | PREVIOUS, 0, 0 }, TABLES_INTENDED));
	assert_contains(rig_finding(ring->rig, FINDING_MULTICAST, SEVERITY_ERROR), "host2: is not joined");
}

static void cycle_is_caught_in_a_group_that_nobody_asked_for(void **state)
{
	struct ring *ring = *state;

	for (unsigned row = 0; row < 4; row++)
		ring->multicast->mft[row][9] = NEXT;
	assert_false(rig_verify_tables(
		ring->rig, (struct tables){ .routes = ring->routes, .multicast = ring->multicast }, TABLES_INTENDED));
	assert_contains(rig_finding(ring->rig, FINDING_MULTICAST, SEVERITY_ERROR),
			"cycle in the tree of multicast LID 0xc009");
}

/* Unicast never passes through sw2. A tree that does is fine alone, but not together with it. */
static void tree_and_unicast_loop_together(void **state)
{
	struct ring *ring = *state;
	const uint16_t masks[] = { HOST | NEXT, HOST | NEXT | PREVIOUS, HOST | NEXT | PREVIOUS, HOST | PREVIOUS };

	*rig_entry(ring->rig, ring->routes, "sw2", "host0") = 2;
	assert_true(rig_verify(ring->rig, ring->routes, TABLES_INTENDED));
	assert_false(judge(ring, masks, TABLES_INTENDED));
	assert_true(ring->rig->verdict.credit_loop && !ring->rig->verdict.multicast_fault);
	assert_contains(rig_finding(ring->rig, FINDING_CREDIT_LOOP, SEVERITY_ERROR), "once multicast counts");
	assert_contains(rig_finding(ring->rig, FINDING_CREDIT_LOOP, SEVERITY_ERROR), "sw1:2 -> sw2:2");

	/* With unicast on a lane of its own, nothing leads back from the tree's lane. */
	size_t entries = 4 * ring->routes->stride;

	ring->routes->lanes = (struct lanes){ 2, 2, memset(g_malloc(entries), 1, entries), NULL, NULL };
	assert_true(judge(ring, masks, TABLES_INTENDED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(members_must_be_joined, set_up, tear_down),
		cmocka_unit_test_setup_teardown(senders_and_absent_members_need_no_delivery, set_up, tear_down),
		cmocka_unit_test_setup_teardown(cycle_is_caught_in_a_group_that_nobody_asked_for, set_up, tear_down),
		cmocka_unit_test_setup_teardown(tree_and_unicast_loop_together, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Random fabrics through random events. ROUTING_SEEDS sets how many of each. */
#include "schema/fabric/devices.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"
#include "tests/unit/routing/rig.h"

enum { EVENTS = 12 };

static unsigned between(GRand *rand, unsigned low, unsigned high)
{
	return (unsigned)g_rand_int_range(rand, (int32_t)low, (int32_t)high + 1);
}

static unsigned seed_count(void)
{
	const char *text = g_getenv("ROUTING_SEEDS");

	return text ? (unsigned)g_ascii_strtoull(text, NULL, 10) : 24;
}

static uint32_t add_leaf(struct fabric *fabric, GRand *rand, unsigned hosts)
{
	uint32_t leaf = topology_add_switch(fabric, "leaf", 40);

	for (unsigned count = between(rand, 0, 5) ? between(rand, (hosts + 1) / 2, hosts) : 0; count; count--)
		topology_cable(fabric, leaf, topology_add_host(fabric, "host"));
	return leaf;
}

/* Two or three levels, with empty and part-filled leaves, uneven parallel links, a spur, and a host on a spine. */
static struct fabric *irregular_tree(GRand *rand)
{
	struct fabric *fabric = fabric_new();
	unsigned pods = between(rand, 1, 3), spines = between(rand, 2, 4), hosts = between(rand, 2, 6);
	unsigned cores = pods > 1 ? between(rand, 1, 2) : 0, parallel = between(rand, 1, 2);
	bool planes = g_rand_boolean(rand);
	uint32_t first = NONE, leaf = NONE;

	for (unsigned core = 0; core < cores * (planes ? spines : 1); core++)
		topology_add_switch(fabric, "core", 40);
	for (unsigned pod = 0; pod < pods; pod++) {
		first = (uint32_t)fabric->nodes.count;
		for (unsigned spine = 0; spine < spines; spine++) {
			topology_add_switch(fabric, "spine", 40);
			for (unsigned k = 0; k < cores * parallel; k++)
				topology_cable(fabric, first + spine, (planes ? spine * cores : 0) + k % cores);
		}
		for (unsigned count = between(rand, 2, 5); count; count--) {
			leaf = add_leaf(fabric, rand, hosts);
			for (unsigned spine = 0; spine < spines; spine++)
				for (unsigned k = between(rand, 1, parallel); k; k--)
					topology_cable(fabric, leaf, first + spine);
		}
	}
	if (!between(rand, 0, 3))
		topology_cable(fabric, add_leaf(fabric, rand, 2), between(rand, 0, 1) ? leaf : first);
	topology_cable(fabric, between(rand, 0, 3) ? leaf : first, topology_add_host(fabric, "host"));
	topology_finish(fabric);
	return fabric;
}

static struct rig *random_rig(GRand *rand, const char *rebalance)
{
	bool tree = between(rand, 0, 3);
	struct fabric *fabric = tree ? irregular_tree(rand) : topology_random(rand, between(rand, 4, 14), 4, 2);
	g_autofree char *yaml = g_strdup_printf("subnet: {lmc: %u}\nrouting: {engine: up-down, rebalance: %s}",
						between(rand, 0, 2) / 2, rebalance);
	struct rig *rig = rig_new(fabric, yaml);

	rig_settle(rig);
	return rig;
}

static uint32_t random_switch(const struct rig *rig, GRand *rand)
{
	const struct routes *routes = rig->installed;

	return fabric_find_node(
		rig->whole, fabric_node(rig->seen, routes->switches[between(rand, 0, routes->switch_count - 1)])->guid);
}

struct fault {
	uint32_t port, peer; /* NONE for a drain */
};

static struct fault break_something(struct rig *rig, GRand *rand)
{
	unsigned kind = between(rand, 0, 5);
	uint32_t port = rig_pick_cable(rig, rand, kind > 0);

	if (port != NONE && kind < 5)
		return (struct fault){ port, rig_cut(rig, port) };
	const struct node *node = fabric_node(rig->whole, random_switch(rig, rand));

	vec_push(&rig->memory->holds,
		 (struct hold){ .node_guid = node->guid,
				.port_number = (uint8_t)between(rand, 0, 1) * (uint8_t)between(rand, 1, 6) });
	return (struct fault){ NONE, NONE };
}

static void mend_something(struct rig *rig, GRand *rand, struct fault *faults, unsigned count)
{
	struct fault *fault = &faults[between(rand, 0, count - 1)];

	if (fault->port == NONE)
		rig->memory->holds.count--;
	else
		fabric_link(rig->whole, fault->port, fault->peer);
	*fault = faults[count - 1];
}

/* Breaks and mends at random, calling `step` each time, until all is mended. */
static void live_through_faults(struct rig *rig, GRand *rand, void (*step)(struct rig *rig, GRand *rand))
{
	struct fault faults[EVENTS];
	unsigned count = 0;

	for (unsigned event = 0; event < EVENTS || count; event++) {
		if (event < EVENTS && (!count || between(rand, 0, 2)))
			faults[count++] = break_something(rig, rand);
		else
			mend_something(rig, rand, faults, count--);
		step(rig, rand);
	}
}

static void settle(struct rig *rig, GRand *rand)
{
	rig_settle(rig);
}

static void a_healed_fabric_has_its_first_tables(void **state)
{
	for (unsigned seed = 0; seed < seed_count(); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(rig_t) rig = random_rig(rand, "auto");
		g_autoptr(GBytes) healthy = rig_tables(rig);

		live_through_faults(rig, rand, settle);
		rig_assert_tables(rig, healthy);
	}
}

/* As if the manager were killed part of the way through its writes, before or after it saved its memory. */
static void crash_then_settle(struct rig *rig, GRand *rand)
{
	g_autoptr(fabric_t) before = fabric_copy(rig->whole);
	g_autoptr(GBytes) memory = g_bytes_ref(rig->memory->routing);

	rig_route(rig);
	for (size_t i = 0; i < before->nodes.count; i++)
		for (unsigned at = 0; at < fabric_node(before, i)->lft_size; at += LFT_BLOCK_SIZE)
			if (g_rand_boolean(rand))
				memcpy(fabric_node(rig->whole, i)->lft + at, fabric_node(before, i)->lft + at,
				       LFT_BLOCK_SIZE);
	if (g_rand_boolean(rand)) {
		rig_forget(rig);
		rig->memory->routing = between(rand, 0, 3) ? g_bytes_ref(memory) : NULL;
	}
	rig_settle(rig);
}

static void scribble_then_settle(struct rig *rig, GRand *rand)
{
	for (unsigned count = 1U << between(rand, 0, 10); count; count--) {
		struct node *node = fabric_node(rig->whole, random_switch(rig, rand));

		node->lft[between(rand, 1, node->lft_size - 1)] =
			(uint8_t)between(rand, 0, between(rand, 0, 9) ? 12 : 255);
	}
	rig_settle(rig);
}

static void converges_despite(void (*step)(struct rig *rig, GRand *rand))
{
	for (unsigned seed = 0; seed < seed_count(); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(rig_t) rig = random_rig(rand, seed % 2 ? "manual" : "auto");
		uint64_t healthy = rig->verdict.busiest_link_load;

		live_through_faults(rig, rand, step);
		if (seed % 2 == 0)
			assert_in_range(rig->verdict.busiest_link_load, 0, healthy * 5 / 4);
	}
}

static void writes_that_are_cut_short_converge(void **state)
{
	converges_despite(crash_then_settle);
}

static void junk_in_the_tables_converges(void **state)
{
	converges_despite(scribble_then_settle);
}

static void failures_in_a_row_each_move_little(void **state)
{
	for (unsigned seed = 0; seed < seed_count(); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(rig_t) rig =
			rig_new(seed % 2 ? topology_three_level(between(rand, 2, 3), 6)
					 : topology_two_level(between(rand, 6, 16), 8, between(rand, 4, 10)),
				"");

		rig_route(rig);
		for (unsigned event = 0; event < 3; event++) {
			rig_cut(rig, rig_pick_cable(rig, rand, true));
			rig_route(rig);
			assert_in_range(rig->changed, rig->dead, 3 * rig->dead);
		}
	}
}

enum { BY_HAND, OTHER_ENGINE, WIDER_LMC, STORAGE, SPINE_AS_LEAF, DRAINED_CABLE, DRAINED_SPINE, SETTINGS };

static void configure(struct rig *rig, const bool *on)
{
	g_autofree char *yaml = g_strdup_printf(
		"routing: {rebalance: %s, engine: %s}\nsubnet: {lmc: %d}\n"
		"topology: {hosts: [{name: 'node[0005,0009] mlx5_0', role: %s}], switches: [{name: spine01, role: %s}],"
		" exceptions: [%s%s]}",
		on[BY_HAND] ? "manual" : "auto", on[OTHER_ENGINE] ? "min-hop" : "up-down", on[WIDER_LMC],
		on[STORAGE] ? "storage" : "compute", on[SPINE_AS_LEAF] ? "leaf" : "spine",
		on[DRAINED_CABLE] ? "{port: 'leaf02:6', state: drained, reason: x}," : "",
		on[DRAINED_SPINE] ? "{port: spine03, state: drained, reason: x}" : "");

	rig_configure(rig, yaml);
}

static void change_a_rate(struct rig *rig, GRand *rand)
{
	uint32_t port = rig_pick_cable(rig, rand, true);
	struct link_rate rate = { g_rand_boolean(rand) ? 1 : 4, SPEED_EDR };

	device_show_rate(rig->whole, port, rate);
	device_show_rate(rig->whole, fabric_port(rig->whole, port)->peer, rate);
}

static void swap_two_lids(struct rig *rig, GRand *rand)
{
	struct remembered_lid *first = &rig->memory->lids.items[between(rand, 0, 10)];
	uint16_t lid = first->lid;

	first->lid = first[4].lid;
	first[4].lid = lid;
}

/* An idle pass repeats the last result. rig_compute() compares each with one that knows of no last result. */
static void any_one_change_ends_the_repetition(void **state)
{
	for (unsigned seed = 0; seed < seed_count(); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(rig_t) rig = rig_new(topology_two_level(4, 4, 4), "");
		bool on[SETTINGS] = { 0 };

		configure(rig, on);
		rig_settle(rig);
		g_autoptr(GBytes) first_memory = g_bytes_ref(rig->memory->routing);

		for (unsigned event = 0; event < EVENTS; event++) {
			unsigned change = between(rand, 0, SETTINGS + 3);

			if (change < SETTINGS) {
				on[change] = !on[change];
				configure(rig, on);
			} else if (change == SETTINGS) {
				change_a_rate(rig, rand);
			} else if (change == SETTINGS + 1) {
				swap_two_lids(rig, rand);
			} else if (change == SETTINGS + 2) {
				rig_forget(rig);
				rig->memory->routing = g_bytes_ref(first_memory);
			} else {
				fabric_node(rig->whole, random_switch(rig, rand))->lft[between(rand, 1, 16)] = 0;
			}
			rig_settle(rig);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_healed_fabric_has_its_first_tables),
		cmocka_unit_test(writes_that_are_cut_short_converge),
		cmocka_unit_test(junk_in_the_tables_converges),
		cmocka_unit_test(failures_in_a_row_each_move_little),
		cmocka_unit_test(any_one_change_ends_the_repetition),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

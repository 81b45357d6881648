/* P_Key tables: their layout, short ones, and those that fence a silent host. */
#include "policies/partitions.h"
#include "tests/support/lab.h"
#include "tests/support/specs.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { RED = 0x10, BLUE = 0x20, HOSTS = 24 };

struct member {
	uint32_t port;
	uint16_t red, blue; /* the keys that it should get, or 0 */
};

/* Mostly what the neighbour got, so that ports come in runs that differ in one thing. */
static unsigned vary(GRand *rand, unsigned last, unsigned choices)
{
	return g_rand_int_range(rand, 0, 4) ? last : (unsigned)g_rand_int_range(rand, 0, (int)choices);
}

static void hold(struct port *port, unsigned table, unsigned capacity)
{
	static const uint16_t tables[][4] = {
		{ 0xffff },
		{ 0, 0x7fff },
		{ 0xffff, 0, 0, RED },
		{ 0xffff, 0, RED, BLUE },
		{ 0xffff, 0x97, 0x98, 0x99 },
	};
	static const uint16_t capacities[] = { 4, 8, 40 };

	g_free(port->pkeys);
	port->pkey_count = capacities[capacity];
	port->pkeys = memcpy(g_malloc0(port_pkeys_size(port)), tables[table], sizeof *tables);
}

static void expect_layout(const struct port *port, const uint16_t *table, const struct member *member)
{
	uint16_t front = port->on_switch ? 0 : member->blue;
	unsigned used = 0;

	for (unsigned i = 0; i < port_pkeys_size(port) / sizeof *table; i++)
		used += table[i] != 0;
	assert_int_equal(used, 1 + !!member->red + !!member->blue);
	assert_int_equal(pkeys_find(table, port->pkey_count, RED), member->red);
	assert_int_equal(pkeys_find(table, port->pkey_count, BLUE), member->blue);
	if (!port->on_switch) {
		front = front ? front : PKEY_DEFAULT;
		assert_int_equal(table[0] & PKEY_BASE, front & PKEY_BASE);
	}
	for (unsigned i = front ? 1 : 0; i < port->pkey_count; i++) {
		uint16_t kept = pkeys_find(table, port->pkey_count, port->pkeys[i]);

		if (kept && (kept ^ front) & PKEY_BASE)
			assert_int_equal(table[i], kept);
	}
}

static const uint16_t **lay_out(struct arena *arena, const struct fabric *fabric, const char *yaml)
{
	g_autoptr(spec_t) spec = NULL;
	g_auto(findings_t) findings = { 0 };

	spec_replace(&spec, yaml);
	const struct scope scope = { spec, fabric, identity_resolve(arena, spec, fabric, NULL, 0, NULL) };

	return partitions_compute(arena, &scope, fabric->local_port, &findings, NULL);
}

static char *declare(struct arena *arena, const struct fabric *fabric, const struct member *members)
{
	const char *full = "", *limited = "", *blue = "";

	for (const struct member *member = members; member < members + HOSTS; member++) {
		const char *name = port_node(fabric, member->port)->description;
		const char **red = member->red & PKEY_FULL ? &full : &limited;

		if (member->red)
			*red = arena_printf(arena, "%s'%s', ", *red, name);
		if (member->blue)
			blue = arena_printf(arena, "%s'%s', ", blue, name);
	}
	return g_strdup_printf("partitions: [{name: red, pkey: 0x10, full: [%s], limited: [%s]},"
			       " {name: blue, pkey: 0x20, index0: true, full: [%s]}]",
			       full, limited, blue);
}

static void each_port_gets_its_own_table_however_like_its_neighbour(void **state)
{
	static const uint16_t reds[] = { 0, RED, RED | PKEY_FULL };

	for (uint32_t seed = 0; seed < 60; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(fabric_t) fabric = topology_two_level(2, 1, HOSTS / 2);
		g_autoptr(arena_t) arena = arena_new();
		struct member members[HOSTS];
		unsigned table = 0, capacity = 0, red = 0, blue = 0;

		for (unsigned h = 0; h < HOSTS; h++) {
			uint32_t port = topology_port(fabric, arena_printf(arena, "node%04u mlx5_0", h + 1), 1);

			table = vary(rand, table, 5);
			capacity = vary(rand, capacity, 3);
			red = vary(rand, red, 3);
			blue = vary(rand, blue, 2);
			members[h] = (struct member){ port, reds[red], blue ? BLUE | PKEY_FULL : 0 };
			hold(fabric_port(fabric, port), table, capacity);
			hold(fabric_port(fabric, fabric_port(fabric, port)->peer), table, capacity);
		}
		g_autofree char *yaml = declare(arena, fabric, members);
		const uint16_t **tables = lay_out(arena, fabric, yaml);

		for (const struct member *member = members; member < members + HOSTS; member++) {
			const struct port *port = fabric_port(fabric, member->port);

			expect_layout(port, tables[member->port], member);
			expect_layout(fabric_port(fabric, port->peer), tables[port->peer], member);
		}
	}
}

static void neighbours_that_are_alike_share_a_table(void **state)
{
	g_autoptr(fabric_t) fabric = topology_two_level(2, 1, 4);
	g_autoptr(arena_t) arena = arena_new();
	const uint16_t **tables = lay_out(arena, fabric, "partitions: [{name: red, pkey: 0x10, full: [hosts]}]");

	assert_ptr_equal(tables[topology_port(fabric, "node0002 mlx5_0", 1)],
			 tables[topology_port(fabric, "node0004 mlx5_0", 1)]);
	assert_ptr_equal(tables[topology_port(fabric, "leaf01", 2)], tables[topology_port(fabric, "leaf01", 4)]);
}

static void a_restricted_set_has_nothing_beyond_a_short_table(void **state)
{
	struct fabric *devices = topology_two_level(2, 2, 2);

	devices->local_port = topology_port(devices, "leaf01", 0);
	g_autoptr(lab_t) lab = lab_new(devices);
	struct port *own = fabric_port(lab->devices, lab->devices->local_port);

	lab_apply(lab);
	assert_int_equal(own->pkey_count, 8);
	own->pkeys[0] = PKEY_DEFAULT;
	own->pkeys[1] = RED;
	lab_restart(lab);
	lab_update(lab);
	const struct plan_inputs inputs = { .target = { lab->spec, lab->seen, lab->memory, &lab->keyring } };
	g_autoptr(plan_t) plan = plan_build(&inputs, NULL);

	assert_int_equal(plan->sets.count, 2);
	assert_memory_equal(plan->sets.items[0].data, ((uint8_t[SMP_DATA_SIZE]){ 0x7f, 0xff }), SMP_DATA_SIZE);
	assert_memory_equal(plan->sets.items[1].data, ((uint8_t[SMP_DATA_SIZE]){ 0xff, 0xff }), SMP_DATA_SIZE);
}

#define CABLING                                                                            \
	"topology: {switches: [leaf01, spine01], hosts: ['node000[1-3] mlx5_0'], links: [" \
	"{from: 'leaf01:[1-3]', to: 'node000[1-3] mlx5_0'}, {from: 'leaf01:4', to: 'spine01:1'}]}\n"

static void a_silent_host_is_demoted_where_the_file_surely_means_it(void **state)
{
	static const struct {
		const char *cabling, *except;
		uint16_t left;
	} cases[] = {
		{ "", "at:leaf01:2", RED },
		{ "", "all", RED },
		{ CABLING, "node0002 mlx5_0", RED },
		{ CABLING, "/0002/", RED },
		{ "", "at:leaf01:3", RED | PKEY_FULL },
		{ CABLING, "node0003 mlx5_0", RED | PKEY_FULL },
		{ CABLING, "/0003/", RED | PKEY_FULL },
		{ "", "/0003/", RED | PKEY_FULL },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(lab_t) lab = lab_new(topology_two_level(1, 1, 3));
		const struct port *fence = fabric_port(lab->devices, topology_port(lab->devices, "leaf01", 2));
		g_autofree char *yaml = g_strdup_printf("%sgroups: [{name: guests, members: ['%s']}]\n"
							"partitions: [{name: red, pkey: 0x10, full: [hosts], "
							"full_except: [group:guests], limited: [hosts]}]",
							cases[i].cabling, cases[i].except);

		lab_declare(lab, "partitions: [{name: red, pkey: 0x10, full: [hosts]}]");
		lab_apply(lab);
		sim_silence(lab->sim, topology_node(lab->devices, "node0002 mlx5_0"), true);
		lab_declare(lab, yaml);
		lab_apply(lab);
		assert_int_equal(pkeys_find(fence->pkeys, fence->pkey_count, RED), cases[i].left);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_port_gets_its_own_table_however_like_its_neighbour),
		cmocka_unit_test(neighbours_that_are_alike_share_a_table),
		cmocka_unit_test(a_restricted_set_has_nothing_beyond_a_short_table),
		cmocka_unit_test(a_silent_host_is_demoted_where_the_file_surely_means_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

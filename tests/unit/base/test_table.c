/* The verifier relies on shared tables to show every difference, however they were copied and written. */
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { TABLES = 5, STRIDE = 70 * LFT_BLOCK_SIZE, STEPS = 1500 };

static void assert_differences(const uint8_t *a, const uint8_t *b)
{
	unsigned next = 0;

	table_each_difference(lid, a, b, STRIDE) {
		assert_false(memcmp(a + next, b + next, lid - next));
		assert_int_not_equal(a[lid], b[lid]);
		next = lid + 1;
	}
	assert_false(memcmp(a + next, b + next, STRIDE - next));
}

static void every_difference_is_found(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	static uint8_t plain[TABLES][STRIDE];
	const uint8_t *tables[TABLES];

	memset(plain, LFT_NO_ROUTE, sizeof plain);
	for (unsigned i = 0; i < TABLES; i++)
		tables[i] = table_new(STRIDE);
	for (unsigned step = 0; step < STEPS; step++) {
		unsigned i = g_rand_int_range(rand, 0, TABLES), other = g_rand_int_range(rand, 0, TABLES);
		unsigned lid = g_rand_int_range(rand, 0, STRIDE), action = g_rand_int_range(rand, 0, 8);

		if (action < 3) {
			const uint8_t *dropped = tables[i];

			tables[i] = table_ref(tables[other]);
			table_unref(dropped);
			memmove(plain[i], plain[other], STRIDE);
		} else if (action == 3) {
			table_edit(&tables[i], STRIDE)[lid] = plain[i][lid] = (uint8_t)step;
		} else {
			table_set(&tables[i], STRIDE, lid, plain[i][lid] = (uint8_t)step);
		}
		for (other = 0; other < TABLES; other++) {
			assert_false(memcmp(tables[other], plain[other], STRIDE));
			assert_differences(tables[i], tables[other]);
			assert_differences(tables[other], tables[i]);
		}
	}
	for (unsigned i = 0; i < TABLES; i++)
		table_unref(tables[i]);
}

static void a_copy_is_suspect_only_where_it_was_written(void **state)
{
	const uint8_t *original = table_new(STRIDE), *copy = table_ref(original);

	table_set(&copy, STRIDE, 2 * LFT_BLOCK_SIZE + 1, 7);
	assert_int_equal(*table_suspect_blocks(original, copy), 1 << 2);
	table_set(&original, STRIDE, 1, 7);
	assert_int_equal(*table_suspect_blocks(original, copy), UINT64_MAX);
	table_unref(original);
	table_unref(copy);
}

static void a_lent_table_hides_no_change_on_the_switch(void **state)
{
	g_autoptr(fabric_t) fabric = topology_two_level(2, 1, 1);
	g_autoptr(routes_t) routes = routes_new(fabric, 9);

	for (uint32_t row = 0; row < routes->switch_count; row++) {
		struct node *node = fabric_node(fabric, routes->switches[row]);

		node_reserve_lft(node, routes->stride);
		field_set(node->switch_info, SI_LINEAR_TOP, routes->top);
		routes_set(routes, row, 9, node->lft[9] = 1);
	}
	routes_lend_tables(routes, fabric);
	struct node *rewritten = fabric_node(fabric, routes->switches[0]);

	assert_ptr_equal(rewritten->lft, routes_table(routes, 0));
	node_reserve_lft(rewritten, routes->stride);
	rewritten->lft[9] = 2;
	field_set(fabric_node(fabric, routes->switches[1])->switch_info, SI_LINEAR_TOP, 8);
	g_autoptr(routes_t) installed = routes_installed_like(fabric, routes->top, routes);

	assert_int_equal(routes_table(routes, 0)[9], 1);
	assert_int_equal(routes_table(installed, 0)[9], 2);
	assert_int_equal(routes_table(installed, 1)[9], LFT_NO_ROUTE);
	assert_ptr_equal(routes_table(installed, 2), routes_table(routes, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_difference_is_found),
		cmocka_unit_test(a_copy_is_suspect_only_where_it_was_written),
		cmocka_unit_test(a_lent_table_hides_no_change_on_the_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

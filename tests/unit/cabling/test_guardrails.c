/* Guardrails and impact, against a count of every pair. */
#include "policies/guardrails/guardrails.h"
#include "policies/guardrails/impact.h"
#include "tests/unit/cabling/bench.h"

enum { HOSTS = 12, KEYS = 4, SEEDS = 200 };

static uint32_t host_port(struct bench *b, unsigned host)
{
	return topology_port(b->fabric, arena_printf(b->arena, "h%02u", host), 1);
}

static uint16_t **empty_tables(struct bench *b)
{
	uint16_t **tables = arena_array(b->arena, uint16_t *, b->fabric->ports.count);

	for (uint32_t p = 0; p < b->fabric->ports.count; p++)
		tables[p] = arena_array(b->arena, uint16_t, port_pkey_capacity(b->fabric, p));
	return tables;
}

static uint16_t **random_tables(struct bench *b, GRand *rand)
{
	uint16_t **tables = empty_tables(b);

	for (unsigned host = 1; host <= HOSTS; host++)
		for (unsigned i = 0; i < KEYS; i++)
			if (g_rand_boolean(rand))
				tables[host_port(b, host)][i] = (uint16_t)(g_rand_int_range(rand, 0, 4) |
									   (g_rand_boolean(rand) ? PKEY_FULL : 0));
	return tables;
}

static bool talk(struct bench *b, uint16_t **tables, unsigned x, unsigned y)
{
	const uint16_t *one = tables[host_port(b, x)];
	const uint16_t *other = tables[host_port(b, y)];

	for (unsigned i = 0; i < KEYS; i++)
		for (unsigned j = 0; j < KEYS; j++)
			if (one[i] & PKEY_BASE && !((one[i] ^ other[j]) & PKEY_BASE) && (one[i] | other[j]) & PKEY_FULL)
				return true;
	return false;
}

static void test_rules_agree_with_every_pair(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	unsigned outcomes[3] = { 0 };

	bench_load(&b, "guardrails:\n"
		       "  never: [{from: 'h[01-02]', to: 'h[02-03]'}]\n"
		       "  always: [{from: 'h[05-06]', to: 'h06'}]\n");
	for (unsigned round = 0; round < SEEDS; round++) {
		uint16_t **tables = random_tables(&b, rand);
		unsigned broken = (talk(&b, tables, 1, 2) || talk(&b, tables, 1, 3) || talk(&b, tables, 2, 3)) +
				  !talk(&b, tables, 5, 6);

		bench_audit(&b);
		assert_true(guardrails_check(&b.scope, (const uint16_t *const *)tables, NULL, &b.findings, NULL));
		assert_int_equal(findings_count(&b.findings, SEVERITY_ERROR), broken);
		outcomes[broken]++;
	}
	assert_true(outcomes[0] && outcomes[1] && outcomes[2]);
}

static void test_a_miswired_host_stays_under_its_never(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());
	uint16_t **tables = empty_tables(&b);
	uint32_t moved = host_port(&b, 1), other = host_port(&b, 6);
	uint32_t seat = fabric_port(b.fabric, moved)->peer, other_seat = fabric_port(b.fabric, other)->peer;

	fabric_unlink(b.fabric, moved);
	fabric_unlink(b.fabric, other);
	fabric_link(b.fabric, moved, other_seat);
	fabric_link(b.fabric, other, seat);
	tables[moved][0] = tables[host_port(&b, 9)][0] = 0x8001;
	bench_load(&b, "guardrails: {never: [{from: h01, to: h09}]}\n%s", small_tree_file);
	bench_audit(&b);
	assert_true(b.scope.identity->distrusted[fabric_port(b.fabric, moved)->node]);
	findings_clear(&b.findings);
	assert_true(guardrails_check(&b.scope, (const uint16_t *const *)tables, NULL, &b.findings, NULL));
	assert_int_equal(findings_count(&b.findings, SEVERITY_ERROR), 1);
	assert_contains(b.findings.list.items->message, "h01 must never reach h09");
}

static void test_impact_counts_every_pair_once(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());
	g_autoptr(GRand) rand = g_rand_new_with_seed(2);

	bench_audit(&b);
	for (unsigned round = 0; round < SEEDS; round++) {
		uint16_t **before = random_tables(&b, rand);
		uint16_t **after = random_tables(&b, rand);
		const struct impact *impact = impact_compute(b.arena, &b.scope, (const uint16_t *const *)before,
							     (const uint16_t *const *)after);
		uint64_t gained = 0;
		uint64_t lost = 0;

		for (unsigned x = 1; x <= HOSTS; x++)
			for (unsigned y = 1; y < x; y++) {
				gained += talk(&b, after, x, y) > talk(&b, before, x, y);
				lost += talk(&b, after, x, y) < talk(&b, before, x, y);
			}
		assert_int_equal(impact->pairs_gained, gained);
		assert_int_equal(impact->pairs_lost, lost);
	}
}

static void test_a_host_changes_tenant(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());
	uint16_t **before = empty_tables(&b);
	uint16_t **after = empty_tables(&b);

	bench_load(&b, "partitions: [{name: red, pkey: 1}, {name: blue, pkey: 2}]");
	bench_audit(&b);
	for (unsigned host = 1; host <= HOSTS; host++) {
		before[host_port(&b, host)][1] = host <= 4 ? 0x8001 : 0x8002;
		after[host_port(&b, host)][2] = host <= 3 ? 0x8001 : 0x8002;
	}
	const struct impact *impact =
		impact_compute(b.arena, &b.scope, (const uint16_t *const *)before, (const uint16_t *const *)after);

	assert_int_equal(impact->groups.count, 2);
	assert_false(impact->groups.items[0].gained);
	assert_string_equal(impact->groups.items[0].a.names, "h04");
	assert_string_equal(impact->groups.items[0].b.names, "h[01-03]");
	assert_string_equal(impact->groups.items[1].b.names, "h[05-12]");
}

static void test_the_file_alone(void **state)
{
	static const struct {
		bool declared;
		const char *members, *rule;
		const char *breach; /* NULL: kept, or not to be decided without a fabric */
	} cases[] = {
		{ false, "full: [a, b]", "never: [{from: a, to: b, reason: rivals}]",
		  "a must never reach b (rivals), but partition `p`" },
		{ false, "limited: [a, b]", "never: [{from: a, to: b}]", NULL },
		{ false, "full: [a]", "never: [{from: a, to: a}]", NULL },
		{ false, "full: [0x11], limited: [hosts]", "never: [{from: 0x11, to: 'at:sw:3'}]",
		  "0x11 must never reach at:sw:3" },
		{ false, "full: ['/^a/', '/^b/']", "never: [{from: '/^a/', to: '/^b/'}]",
		  "/^a/ must never reach /^b/" },
		{ false, "full: ['/^a/', b]", "never: [{from: 'a[1-3]', to: b}]", "a[1-3] must never reach b" },
		{ false, "full: [a], limited: [c]", "always: [{from: a, to: [b, c]}]", "a must always reach b," },
		{ false, "full: [a, 0x11]", "always: [{from: a, to: b}]", NULL },
		{ false, "full: [a, 'at:sw:1']", "always: [{from: a, to: b}]", NULL },
		{ true, "full: ['at:leaf1:[1-2]', h09]", "never: [{from: 'h[02-04]', to: 'at:leaf3:1'}]",
		  "h02 must never reach h09" },
		{ true, "full: ['at:leaf1:[1-2]']", "always: [{from: h01, to: 'h[01-03]'}]",
		  "h01 must always reach h03" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(bench_t) b = bench_new(NULL);
		g_auto(diags_t) diags = { 0 };

		bench_load(&b, "guardrails: {%s}\npartitions: [{name: p, pkey: 1, %s}]\n%s", cases[i].rule,
			   cases[i].members, cases[i].declared ? small_tree_file : "");
		assert_int_equal(guardrails_check_spec(b.spec, &diags), !cases[i].breach);
		if (cases[i].breach) {
			assert_contains(diags.list.items->message, cases[i].breach);
			assert_int_equal(diags.list.items->line, 2);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_rules_agree_with_every_pair),
		cmocka_unit_test(test_a_miswired_host_stays_under_its_never),
		cmocka_unit_test(test_impact_counts_every_pair_once),
		cmocka_unit_test(test_a_host_changes_tenant),
		cmocka_unit_test(test_the_file_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

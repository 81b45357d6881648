/* The judge of `never`, `always` and `exclusive`, against a look at every pair of ports. */
#include "policies/guardrails/guardrails.h"
#include "policies/guardrails/reach.h"
#include "schema/base/bitset.h"
#include "tests/unit/cabling/bench.h"

/* The last key is not declared. */
enum { HOSTS = 12, SLOTS = 4, KEYS = 5, ROUNDS = 1000 };

/* A set of hosts has bit 0 for h01. */
struct trial {
	struct bench b;
	uint32_t ports[HOSTS];
	uint16_t **tables;
	struct breaches breaches;
};

static void trial_clear(struct trial *t)
{
	breaches_clear(&t->breaches);
	bench_clear(&t->b);
}

typedef struct trial trial_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trial_t, trial_clear)

static struct trial trial_new(GRand *rand)
{
	struct trial t = { .b = bench_new(small_tree()) };
	double density = g_rand_double(rand);
	int keys = g_rand_int_range(rand, 1, KEYS + 1);

	t.tables = arena_array(t.b.arena, uint16_t *, t.b.fabric->ports.count);
	for (unsigned h = 0; h < HOSTS; h++) {
		uint32_t port = t.ports[h] = topology_port(t.b.fabric, arena_printf(t.b.arena, "h%02u", h + 1), 1);

		t.tables[port] = arena_array(t.b.arena, uint16_t, port_pkey_capacity(t.b.fabric, port));
		for (unsigned i = 0; i < SLOTS; i++)
			if (g_rand_double(rand) < density)
				t.tables[port][i] = (uint16_t)(g_rand_int_range(rand, 0, keys + 1) |
							       (g_rand_boolean(rand) ? PKEY_FULL : 0));
	}
	return t;
}

static void trial_judge(struct trial *t)
{
	bench_audit(&t->b);
	findings_clear(&t->b.findings);
	assert_true(
		guardrails_check(&t->b.scope, (const uint16_t *const *)t->tables, &t->breaches, &t->b.findings, NULL));
}

/* Picks a few hosts, perhaps one twice, and returns their selectors. */
static const char *pick(struct arena *arena, GRand *rand, unsigned *hosts)
{
	const char *text = "";

	*hosts = 0;
	for (int left = g_rand_int_range(rand, 1, 6); left; left--) {
		int h = g_rand_int_range(rand, 0, g_rand_boolean(rand) ? 3 : HOSTS);

		*hosts |= 1u << h;
		text = arena_printf(arena, "%sh%02d, ", text, h + 1);
	}
	return text;
}

static enum membership member(const struct trial *t, unsigned host, unsigned key)
{
	enum membership best = MEMBER_NONE;

	for (unsigned i = 0; i < SLOTS; i++) {
		uint16_t held = t->tables[t->ports[host]][i];

		if ((held & PKEY_BASE) == key)
			best = MAX(best, held & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED);
	}
	return best;
}

static bool joins(const struct trial *t, unsigned key, unsigned x, unsigned y)
{
	return member(t, x, key) && member(t, y, key) && MAX(member(t, x, key), member(t, y, key)) == MEMBER_FULL;
}

static unsigned members(const struct trial *t, unsigned key)
{
	unsigned hosts = 0;

	for (unsigned h = 0; h < HOSTS; h++)
		hosts |= member(t, h, key) ? 1u << h : 0;
	return hosts;
}

/* The hosts of each side that are in a pair which this key joins; for key 0, in a pair which no key joins. */
static void find_pairs(const struct trial *t, const unsigned sides[2], unsigned key, unsigned found[2])
{
	found[0] = found[1] = 0;
	for (unsigned x = 0; x < HOSTS; x++)
		for (unsigned y = 0; y < HOSTS; y++) {
			bool apart = true;

			for (unsigned k = 1; k <= KEYS; k++)
				apart &= !joins(t, k, x, y);
			if (x != y && sides[0] >> x & 1 && sides[1] >> y & 1 && (key ? joins(t, key, x, y) : apart)) {
				found[0] |= 1u << x;
				found[1] |= 1u << y;
			}
		}
}

static const char *names(struct trial *t, unsigned hosts)
{
	uint64_t *ports = arena_array(t->b.arena, uint64_t, bitset_words(t->b.fabric->ports.count));

	for (unsigned h = 0; h < HOSTS; h++)
		if (hosts >> h & 1)
			bitset_add(ports, t->ports[h]);
	return ports_summary(t->b.arena, &t->b.scope, ports);
}

static void assert_breach(const struct trial *t, size_t index, unsigned key, const unsigned sides[2])
{
	assert_true(index < t->breaches.list.count);
	const struct breach *breach = &t->breaches.list.items[index];

	assert_int_equal(breach->pkey, key);
	for (unsigned s = 0; s < 2; s++) {
		size_t next = 0;

		assert_int_equal(breach->sides[s].count, __builtin_popcount(sides[s]));
		for (unsigned h = 0; h < HOSTS; h++)
			if (sides[s] >> h & 1)
				assert_int_equal(breach->sides[s].items[next++], t->ports[h]);
	}
}

static void assert_finding(const struct trial *t, size_t index, const char *subject, const char *start)
{
	assert_true(index < t->b.findings.list.count);
	const struct finding *finding = &t->b.findings.list.items[index];

	assert_int_equal(finding->kind, FINDING_GUARDRAIL);
	assert_int_equal(finding->severity, SEVERITY_ERROR);
	assert_string_equal(finding->subject, subject);
	if (!g_str_has_prefix(finding->message, start))
		fail_msg("`%s` does not start with `%s`", finding->message, start);
}

static void test_never_and_always(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(3);
	unsigned outcomes[2][2] = { 0 };

	for (unsigned round = 0; round < ROUNDS; round++) {
		g_auto(trial_t) t = trial_new(rand);
		unsigned sides[2], found[2], guilty[2] = { 0 };
		const char *from = pick(t.b.arena, rand, &sides[0]);
		const char *to = pick(t.b.arena, rand, &sides[1]);
		size_t breaches = 0, findings = 0;

		bench_load(&t.b, "guardrails: {never: &rules [{from: [%s], to: [%s]}], always: *rules}", from, to);
		trial_judge(&t);
		for (unsigned key = 1; key <= KEYS; key++) {
			find_pairs(&t, sides, key, found);
			if (found[0])
				assert_breach(&t, breaches++, key, found);
			guilty[0] |= found[0];
			guilty[1] |= found[1];
		}
		if (breaches)
			assert_finding(&t, findings++, "guardrails.never",
				       arena_printf(t.b.arena, "%s must never reach %s, but P_Key 0x%04x %s",
						    names(&t, guilty[0]), names(&t, guilty[1]),
						    t.breaches.list.items->pkey, breaches > 1 ? "and" : "joins"));
		find_pairs(&t, sides, 0, found);
		if (found[0])
			assert_finding(&t, findings++, "guardrails.always",
				       arena_printf(t.b.arena, "%s must always reach %s, but", names(&t, found[0]),
						    names(&t, found[1])));
		assert_int_equal(t.breaches.list.count, breaches);
		assert_int_equal(t.b.findings.list.count, findings);
		outcomes[breaches > 0][found[0] > 0]++;
	}
	assert_true(outcomes[0][0] && outcomes[0][1] && outcomes[1][0] && outcomes[1][1]);
}

static void test_exclusive(void **state)
{
	/* In the file's order. Key 2 is declared, but is not exclusive. */
	static const unsigned exclusive[] = { 4, 1, 3 };
	g_autoptr(GRand) rand = g_rand_new_with_seed(4);
	unsigned outcomes[4] = { 0 };

	for (unsigned round = 0; round < ROUNDS / 4; round++) {
		g_auto(trial_t) t = trial_new(rand);
		size_t breaches = 0, findings = 0;

		bench_load(&t.b, "partitions:\n- {name: p4, pkey: 4, exclusive: true}\n"
				 "- {name: p1, pkey: 1, exclusive: true}\n- {name: p3, pkey: 3, exclusive: true}\n"
				 "- {name: p2, pkey: 2}\n");
		trial_judge(&t);
		for (unsigned i = 0; i < G_N_ELEMENTS(exclusive); i++) {
			unsigned sides[2] = { 0 };

			for (unsigned j = 0; j < G_N_ELEMENTS(exclusive); j++) {
				unsigned key = exclusive[i], other = exclusive[j];
				unsigned shared = i == j ? 0 : members(&t, key) & members(&t, other);

				sides[0] |= shared;
				if (!shared || j > i)
					continue;
				assert_finding(&t, findings, "exclusive",
					       arena_printf(t.b.arena,
							    "%s must not be in both `p%u` (0x%04x) and `p%u`",
							    names(&t, shared), other, other, key));
				assert_int_equal(t.b.findings.list.items[findings++].at.line, 3 + i);
			}
			if (sides[0])
				assert_breach(&t, breaches++, exclusive[i], sides);
		}
		assert_int_equal(t.breaches.list.count, breaches);
		assert_int_equal(t.b.findings.list.count, findings);
		outcomes[findings]++;
	}
	assert_true(outcomes[0] && outcomes[1] && outcomes[3]);
}

/* Returns the messages of `validate` for two exclusive partitions. */
static const char *validate_exclusive(struct bench *b, const char *red, const char *blue)
{
	g_auto(diags_t) diags = { 0 };

	bench_load(b,
		   "partitions:\n- {name: red, pkey: 1, exclusive: true, %s}\n"
		   "- {name: blue, pkey: 2, exclusive: true, %s}\n%s",
		   red, blue, small_tree_file);
	if (guardrails_check_spec(b->spec, &diags))
		return "";
	assert_int_equal(diags.list.count, 1);
	assert_int_equal(diags.list.items->line, 4);
	return arena_strdup(b->arena, diags.list.items->message);
}

static void test_exclusive_in_the_file_alone(void **state)
{
	g_auto(bench_t) b = bench_new(NULL);

	assert_string_equal(validate_exclusive(&b, "full: ['h[01-03]']", "full: h05, limited: 'at:leaf1:[2-4]'"),
			    "guardrail broken: h[02-03] must not be in both `red` (0x0001) and `blue` (0x0002), which "
			    "are exclusive partitions; take them out of one");
	assert_contains(validate_exclusive(&b, "full: '/^x/'", "full: '/^x/'"), "/^x/ must not be in both");
	assert_string_equal(validate_exclusive(&b, "full: [switches, h01]", "full: [switches, h02]"), "");
	assert_string_equal(validate_exclusive(&b, "full: hosts, full_except: h02", "full: h02"), "");
	assert_string_equal(validate_exclusive(&b, "full: 0x11", "full: h02"), "");
}

static void test_pairs_of_exclusive_partitions_are_capped(void **state)
{
	g_auto(bench_t) b = bench_new(NULL);
	g_auto(diags_t) diags = { 0 };
	g_autoptr(GString) text = g_string_new("partitions:\n");

	for (unsigned key = 1; key <= 200; key++)
		g_string_append_printf(text, "- {name: p%u, pkey: %u, exclusive: true, full: storage}\n", key, key);
	bench_load(&b, "%s", text->str);
	assert_false(guardrails_check_spec(b.spec, &diags));
	assert_int_equal(diags.list.count, 1001);
	assert_contains(vec_last(&diags.list)->message, "more than 1,000 pairs");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_never_and_always),
		cmocka_unit_test(test_exclusive),
		cmocka_unit_test(test_exclusive_in_the_file_alone),
		cmocka_unit_test(test_pairs_of_exclusive_partitions_are_capped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

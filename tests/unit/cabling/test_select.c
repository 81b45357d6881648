/* Selection through the indexes, against trying each pattern on each name. */
#include "policies/cabling/select.h"
#include "schema/spec/pattern.h"
#include "tests/unit/cabling/bench.h"

enum { HOSTS = 60, PATTERNS = 6000 };

static const char *join_random(struct arena *arena, GRand *rand, const char *const *parts, size_t count, int most)
{
	const char *text = "";

	for (int left = g_rand_int_range(rand, 1, most + 1); left; left--)
		text = arena_printf(arena, "%s%s", text, parts[g_rand_int_range(rand, 0, (int)count)]);
	return text;
}

static void mark(void *chosen, uint32_t port, const struct selector *selector)
{
	((bool *)chosen)[port] = true;
}

static void test_patterns_select_what_they_match(void **state)
{
	static const char *const syllables[] = { "a", "b", "ab", "aba", "abb", "A", "1", ".", "|", "]", "{", ")" };
	static const char *const items[] = {
		"a",     "b",     "ab",    "aba",  "abb",  "A",   "1",   ".", "\\.",         "\\|",   "\\)",
		"\\d",   "\\b",   "\\x61", "\\Q",  "\\E",  "^",   "$",   "|", "?",           "*",     "+",
		"{0}",   "{0,2}", "{",     "}",    "(",    "(?:", "(?!", ")", ")?",          "(?i)",  "(?x) ",
		"(?#a)", "[ab]",  "[^]a]", "[]|]", "[\\]", "[(]", "]",   "[", "[[:alpha:]]", "(aba)", "(*ACCEPT)",
	};
	g_auto(bench_t) b = bench_new(fabric_new());
	g_autoptr(GRand) rand = g_rand_new_with_seed(5);
	uint32_t leaf = topology_add_switch(b.fabric, "leaf", HOSTS);
	unsigned narrowed_matches = 0;

	for (unsigned h = 0; h < HOSTS; h++) {
		const char *name = join_random(b.arena, rand, syllables, G_N_ELEMENTS(syllables), 5);

		topology_cable(b.fabric, leaf, topology_add_host(b.fabric, name));
	}
	topology_finish(b.fabric);
	bench_audit(&b);
	struct select_cache *cache = select_cache_new(b.arena, &b.scope);

	for (unsigned round = 0; round < PATTERNS; round++) {
		const char *text = join_random(b.arena, rand, items, G_N_ELEMENTS(items), 5);
		struct selector selector = { SELECT_PATTERN, text, .pattern = pattern_compile(b.arena, text, NULL) };

		/* The second time, the result may be a remembered one. */
		for (unsigned pass = 0; selector.pattern && pass < 2; pass++) {
			g_autofree bool *chosen = g_new0(bool, b.fabric->ports.count);

			assert_true(
				select_cached(cache, &(struct selectors){ &selector, 1 }, mark, chosen, NULL, NULL));
			vec_each(node, &b.fabric->nodes) {
				bool matches = pattern_match(selector.pattern, node->description) == PATTERN_MATCH;

				if (chosen[node->first_port + (node->type != NODE_SWITCH)] != matches)
					fail_msg("/%s/ on `%s`", text, node->description);
				narrowed_matches += matches && *pattern_literals(selector.pattern);
			}
		}
	}
	assert_true(narrowed_matches > 1000);
}

static void test_literals(void **state)
{
	static const char *const cases[][2] = {
		{ "^t0001-", "t0001-" },
		{ "^gpu\\d+-acme\\.(a|b) mlx5_[0-3]$", "gpu,-acme., mlx5_" },
		{ "nodes?-(?:old)?x{2}y", "node,-,y" },
		{ "^gpu|stor", "" },
		{ "(?i)gpu", "" },
	};
	g_autoptr(arena_t) arena = arena_new();

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *found =
			g_strjoinv(",", (char **)pattern_literals(pattern_compile(arena, cases[i][0], NULL)));

		assert_string_equal(found, cases[i][1]);
	}
}

static void test_a_host_in_the_place_of_another_is_only_a_suspect(void **state)
{
	g_auto(bench_t) b = bench_new(small_tree());
	uint32_t first = topology_port(b.fabric, "h01", 1), sixth = topology_port(b.fabric, "h06", 1);

	bench_swap(&b, fabric_port(b.fabric, first)->peer, fabric_port(b.fabric, sixth)->peer);
	bench_load(&b, "groups: [{name: name, members: h01}, {name: pattern, members: /^h01/}]\n%s", small_tree_file);
	bench_audit(&b);
	struct select_cache *cache = select_cache_new(b.arena, &b.scope);

	vec_each(group, &b.spec->groups) {
		g_autofree bool *suspects = g_new0(bool, b.fabric->ports.count);
		g_autofree bool *trusted = g_new0(bool, b.fabric->ports.count);

		assert_true(select_cached_suspect(cache, &group->members, mark, suspects, NULL, NULL));
		assert_true(select_cached(cache, &group->members, mark, trusted, NULL, NULL));
		for (uint32_t p = 0; p < b.fabric->ports.count; p++) {
			assert_int_equal(suspects[p], p == first || p == sixth);
			assert_false(trusted[p]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_patterns_select_what_they_match),
		cmocka_unit_test(test_literals),
		cmocka_unit_test(test_a_host_in_the_place_of_another_is_only_a_suspect),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

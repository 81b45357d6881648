#include "policies/guardrails/rules.h"

#include "policies/cabling/select.h"
#include "policies/guardrails/guardrails.h"
#include "schema/base/bitset.h"

/* One side of a rule, by key set. */
struct side {
	const uint64_t *ports;
	uint64_t *present, *guilty;
	uint32_t *first, *second; /* two of its ports with that set; `second` may be NONE */
};

struct judge judge_new(struct arena *arena, const struct scope *scope, const struct key_sets *sets,
		       const uint32_t *set_of)
{
	const struct key_set *parties = (const void *)sets->list->data;

	return (struct judge){ arena, scope, sets, set_of, reach_new(arena, parties, sets->list->len) };
}

static struct side side_new(struct arena *arena, const struct judge *judge, const uint64_t *ports)
{
	size_t sets = judge->sets->list->len;
	struct side side = { ports, arena_array(arena, uint64_t, bitset_words(sets)),
			     arena_array(arena, uint64_t, bitset_words(sets)), arena_array(arena, uint32_t, sets),
			     arena_array(arena, uint32_t, sets) };

	bitset_each(port, ports, judge->scope->fabric->ports.count) {
		uint32_t set = judge->set_of[port];

		if (bitset_has(side.present, set)) {
			side.second[set] = port;
		} else {
			bitset_add(side.present, set);
			side.first[set] = port;
			side.second[set] = NONE;
		}
	}
	return side;
}

static const char *guilty_names(struct arena *arena, const struct judge *judge, const struct side *side)
{
	size_t size = judge->scope->fabric->ports.count;
	uint64_t *ports = arena_array(arena, uint64_t, bitset_words(size));

	bitset_each(port, side->ports, size)
		if (bitset_has(side->guilty, judge->set_of[port]))
			bitset_add(ports, port);
	return ports_summary(arena, judge->scope, ports);
}

static const char *describe_bridge(struct arena *arena, const struct judge *judge, uint32_t a, uint32_t b)
{
	uint16_t pkey = key_set_bridge(key_sets_get(judge->sets, a), key_sets_get(judge->sets, b));
	const struct spec_partition *partition = spec_find_partition(judge->scope->spec, pkey);

	if (!partition)
		return arena_printf(arena, "P_Key 0x%04x", pkey);
	return arena_printf(arena, "partition `%s` (0x%04x)", partition->name, pkey);
}

const char *judge_rule(const struct judge *judge, const struct spec_reach_rule *rule, bool must_talk,
		       const uint64_t *from, const uint64_t *to)
{
	g_autoptr(arena_t) arena = arena_new();
	size_t sets = judge->sets->list->len;
	struct side a = side_new(arena, judge, from);
	struct side b = side_new(arena, judge, to);
	uint64_t *row = arena_array(arena, uint64_t, bitset_words(sets));
	const char *bridge = NULL;
	bool broken = false;

	bitset_each(set, a.present, sets) {
		reach_row(judge->reach, set, row);
		for (size_t word = 0; word < bitset_words(sets); word++)
			row[word] = (must_talk ? ~row[word] : row[word]) & b.present[word];
		/* A port on both sides makes no pair with itself. */
		if (a.second[set] == NONE && b.second[set] == NONE && a.first[set] == b.first[set])
			bitset_remove(row, set);
		uint32_t other = bitset_next(row, sets, 0);

		if (other == sets)
			continue;
		if (!broken && !must_talk)
			bridge = describe_bridge(arena, judge, set, other);
		broken = true;
		bitset_add(a.guilty, set);
		for (size_t word = 0; word < bitset_words(sets); word++)
			b.guilty[word] |= row[word];
	}
	if (!broken)
		return NULL;
	const char *reason = rule->reason ? arena_printf(arena, " (%s)", rule->reason) : "";

	if (must_talk)
		return arena_printf(
			judge->arena,
			"%s must always reach %s%s, but they share no partition in which one is a full member",
			guilty_names(arena, judge, &a), guilty_names(arena, judge, &b), reason);
	return arena_printf(
		judge->arena,
		"%s must never reach %s%s, but %s joins them; take one side out of it, or make both limited",
		guilty_names(arena, judge, &a), guilty_names(arena, judge, &b), reason, bridge);
}

static void add_port(void *ports, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	bitset_add(ports, port);
}

/* No host gets out of a `never` by being miswired, replaced or renamed. */
static bool select_side(const struct scope *scope, const struct selectors *selectors, bool must_talk, uint64_t *ports,
			struct findings *findings, GError **error)
{
	return (must_talk ? select_each : select_each_suspect)(scope, selectors, add_port, ports, findings, error);
}

static bool check_rule(const struct judge *judge, const struct spec_reach_rule *rule, bool must_talk,
		       struct findings *findings, GError **error)
{
	size_t words = bitset_words(judge->scope->fabric->ports.count);
	g_autofree uint64_t *from = g_new0(uint64_t, words);
	g_autofree uint64_t *to = g_new0(uint64_t, words);

	if (!select_side(judge->scope, &rule->from, must_talk, from, findings, error) ||
	    !select_side(judge->scope, &rule->to, must_talk, to, findings, error))
		return false;
	const char *breach = judge_rule(judge, rule, must_talk, from, to);

	if (breach)
		findings_add(findings,
			     (struct finding){ .kind = FINDING_GUARDRAIL,
					       .severity = SEVERITY_ERROR,
					       .subject = must_talk ? "guardrails.always" : "guardrails.never",
					       .at = rule->at },
			     "%s", breach);
	return true;
}

bool guardrails_check(const struct scope *scope, const uint16_t *const *pkeys, struct findings *findings,
		      GError **error)
{
	const struct spec_guardrails *guardrails = &scope->spec->guardrails;

	if (!guardrails->never.count && !guardrails->always.count)
		return true;
	g_autoptr(arena_t) arena = arena_new();
	struct key_sets sets = key_sets_new(arena);
	uint32_t *set_of = arena_array(arena, uint32_t, scope->fabric->ports.count);

	for (uint32_t p = 0; p < scope->fabric->ports.count; p++)
		if (port_is_endport(scope->fabric, p))
			set_of[p] = key_sets_add_port(&sets, scope->fabric, pkeys, p);
	struct judge judge = judge_new(arena, scope, &sets, set_of);

	vec_each(rule, &guardrails->never)
		if (!check_rule(&judge, rule, false, findings, error))
			return false;
	vec_each(rule, &guardrails->always)
		if (!check_rule(&judge, rule, true, findings, error))
			return false;
	return true;
}

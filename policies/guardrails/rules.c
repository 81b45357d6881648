/* guardrails.never and guardrails.always. */
#include "policies/guardrails/judge.h"

/* The ports of one side that a rule cannot tell apart. */
struct cohort {
	uint64_t id; /* the same on both sides for the same ports */
	struct key_set keys;
	struct doubt doubt;
	bool on_both_sides;
	struct port_list ports;
};

struct side {
	VEC(struct cohort) cohorts;
	size_t ports;
	uint8_t kinds; /* of its doubts */
};

static struct side side_new(const struct judge *judge, const struct port_list *ports, const struct port_list *others)
{
	struct side side = { .ports = ports->count };
	struct idmap by_id = { 0 };
	size_t other = 0;

	vec_each(port, ports) {
		while (other < others->count && others->items[other] < *port)
			other++;
		bool both = other < others->count && others->items[other] == *port;
		struct doubt doubt = judge->doubts ? judge->doubts[*port] : (struct doubt){ 0 };
		uint32_t set = judge->set_of[*port];
		uint64_t id = (uint64_t)(set + 1) << 32 | (unsigned)doubt.kind << 8 | both;
		uint32_t index = idmap_get(&by_id, id);

		if (index == NONE) {
			index = (uint32_t)side.cohorts.count;
			idmap_put(&by_id, id, index);
			vec_push(&side.cohorts,
				 (struct cohort){ id, key_sets_get(judge->sets, set), doubt, .on_both_sides = both });
		}
		vec_push(&side.cohorts.items[index].ports, *port);
		side.kinds |= doubt.kind;
	}
	idmap_clear(&by_id);
	return side;
}

/* Also counts the holders of each key, until sides_close(). */
static void sides_open(const struct judge *judge, struct port_list ports[2], struct side sides[2])
{
	port_list_sort(&ports[0]);
	port_list_sort(&ports[1]);
	for (unsigned s = 0; s < 2; s++) {
		sides[s] = side_new(judge, &ports[s], &ports[!s]);
		vec_each(cohort, &sides[s].cohorts)
			for (size_t i = 0; i < cohort->keys.count; i++) {
				uint16_t key = cohort->keys.keys[i];
				struct key_holders *holders = &judge->holders[key & PKEY_BASE];

				holders->members[s] += (uint32_t)cohort->ports.count;
				holders->full[s] += key & PKEY_FULL ? (uint32_t)cohort->ports.count : 0;
			}
	}
}

static void sides_close(const struct judge *judge, struct side sides[2])
{
	for (unsigned s = 0; s < 2; s++) {
		vec_each(cohort, &sides[s].cohorts) {
			for (size_t i = 0; i < cohort->keys.count; i++)
				judge->holders[cohort->keys.keys[i] & PKEY_BASE] = (struct key_holders){ 0 };
			vec_free(&cohort->ports);
		}
		vec_free(&sides[s].cohorts);
	}
}

/* How many ports of the far side each port of the cohort reaches with this key. A port makes no pair with itself. */
static uint32_t count_reached(const struct judge *judge, const struct cohort *cohort, uint16_t key, unsigned far)
{
	const struct key_holders *holders = &judge->holders[key & PKEY_BASE];

	return key & PKEY_FULL ? holders->members[far] - cohort->on_both_sides : holders->full[far];
}

/* "A must never reach B (reason)". */
static const char *describe_rule(struct arena *arena, const struct judge *judge, const struct spec_reach_rule *rule,
				 const char *verb, const struct port_list guilty[2])
{
	return arena_printf(arena, "%s must %s reach %s%s", judge_names(arena, judge, &guilty[0]), verb,
			    judge_names(arena, judge, &guilty[1]),
			    rule->reason ? arena_printf(arena, " (%s)", rule->reason) : "");
}

/* `joined` has the ports of each side that are in a forbidden pair, under each key that makes one. */
static void report_never(const struct judge *judge, const struct spec_reach_rule *rule, struct filed_ports joined[2])
{
	g_autoptr(arena_t) arena = arena_new();
	struct port_list guilty[2] = { 0 };
	size_t next[2] = { 0 };
	size_t keys = 0;

	filed_ports_sort(&joined[0]);
	filed_ports_sort(&joined[1]);
	for (; next[0] < joined[0].count; keys++) {
		uint32_t pkey = joined[0].items[next[0]].number;

		for (unsigned s = 0; s < 2; s++)
			filed_ports_take(&joined[s], &next[s], pkey, &guilty[s]);
		judge_add_breach(judge, (uint16_t)pkey, guilty);
	}
	for (unsigned s = 0; s < 2; s++) {
		vec_each(entry, &joined[s])
			vec_push(&guilty[s], entry->port);
		port_list_sort(&guilty[s]);
	}
	uint32_t lowest = joined[0].items->number;
	const struct spec_partition *partition = judge->partitions[lowest];
	const char *bridge = partition ? arena_printf(arena, "partition `%s` (0x%04x)", partition->name, lowest)
				       : arena_printf(arena, "P_Key 0x%04x", lowest);
	const char *verb = keys > 1 ? arena_printf(arena, "and %zu more join", keys - 1) : "joins";

	judge_report(judge, "guardrails.never", rule->at,
		     arena_printf(arena, "%s, but %s %s them; take one side out of %s, or make both limited",
				  describe_rule(arena, judge, rule, "never", guilty), bridge, verb,
				  keys > 1 ? "each" : "it"));
	vec_free(&guilty[0]);
	vec_free(&guilty[1]);
}

void judge_never(const struct judge *judge, const struct spec_reach_rule *rule, struct port_list ports[2])
{
	struct side sides[2];
	struct filed_ports joined[2] = { 0 };

	sides_open(judge, ports, sides);
	for (unsigned s = 0; s < 2; s++)
		vec_each(cohort, &sides[s].cohorts)
			for (size_t i = 0; i < cohort->keys.count; i++) {
				uint16_t key = cohort->keys.keys[i];

				if (count_reached(judge, cohort, key, !s))
					vec_each(port, &cohort->ports)
						vec_push(&joined[s], (struct filed_port){ key & PKEY_BASE, *port });
			}
	sides_close(judge, sides);
	if (joined[0].count)
		report_never(judge, rule, joined);
	vec_free(&joined[0]);
	vec_free(&joined[1]);
}

static bool may_talk(const struct cohort *a, const struct cohort *b)
{
	return a->doubt.reaches & b->doubt.kind || b->doubt.reaches & a->doubt.kind || key_set_bridge(a->keys, b->keys);
}

/* One key mostly reaches the whole far side. Only where none does are cohorts compared in pairs. */
static bool reaches_all(const struct judge *judge, const struct cohort *cohort, const struct side sides[2],
			unsigned far)
{
	if (judge->doubts && !(sides[far].kinds & ~cohort->doubt.reaches))
		return true;
	for (size_t i = 0; i < cohort->keys.count; i++)
		if (count_reached(judge, cohort, cohort->keys.keys[i], far) == sides[far].ports - cohort->on_both_sides)
			return true;
	vec_each(other, &sides[far].cohorts) {
		bool same_port = cohort->on_both_sides && other->id == cohort->id && other->ports.count == 1;

		if (!same_port && !may_talk(cohort, other))
			return false;
	}
	return true;
}

void judge_always(const struct judge *judge, const struct spec_reach_rule *rule, struct port_list ports[2])
{
	struct side sides[2];
	struct port_list guilty[2] = { 0 };

	sides_open(judge, ports, sides);
	for (unsigned s = 0; s < 2; s++)
		vec_each(cohort, &sides[s].cohorts)
			if (!reaches_all(judge, cohort, sides, !s))
				vec_each(port, &cohort->ports)
					vec_push(&guilty[s], *port);
	sides_close(judge, sides);
	if (guilty[0].count) {
		g_autoptr(arena_t) arena = arena_new();

		judge_report(judge, "guardrails.always", rule->at,
			     arena_printf(arena, "%s, but they share no partition in which one is a full member",
					  describe_rule(arena, judge, rule, "always", guilty)));
	}
	vec_free(&guilty[0]);
	vec_free(&guilty[1]);
}

/*
 * Guardrails without a fabric. Only certain breaches are reported: `never` is judged by the keys that each port is
 * sure to hold, and `always` by all that it might.
 */
#include "policies/guardrails/guardrails.h"
#include "policies/guardrails/implied.h"
#include "policies/guardrails/rules.h"
#include "schema/base/bitset.h"

struct enrolment {
	uint16_t key;
	bool doubtful; /* `full_except` may take any of the ports out */
	unsigned handles;
	uint64_t *ports;
};

struct spec_check {
	struct arena *arena;
	struct implied implied;
	size_t ports;
	LIST(struct enrolment) memberships;
	struct diags *diags;
};

static uint64_t *selection(struct spec_check *c, const struct selectors *selectors, unsigned *handles)
{
	uint64_t *ports = arena_array(c->arena, uint64_t, bitset_words(c->ports));
	g_autoptr(GError) error = NULL;

	if (!implied_select(&c->implied, selectors, ports, handles, &error))
		diags_error(c->diags, (struct position){ 0 }, "%s", error->message);
	return ports;
}

static void add_membership(struct spec_check *c, uint16_t key, const struct selectors *selectors)
{
	struct enrolment *membership = &c->memberships.items[c->memberships.count++];

	membership->key = key;
	membership->ports = selection(c, selectors, &membership->handles);
}

static struct judge judge_by(struct spec_check *c, bool benefit_of_doubt)
{
	const struct fabric *fabric = c->implied.scope.fabric;
	struct key_sets *sets = arena_array(c->arena, struct key_sets, 1);
	uint32_t *set_of = arena_array(c->arena, uint32_t, c->ports);
	uint16_t *table = arena_array(c->arena, uint16_t, c->memberships.count);

	*sets = key_sets_new(c->arena);
	for (uint32_t p = 0; p < c->ports; p++) {
		unsigned unknown = benefit_of_doubt ? ~(unsigned)c->implied.known[fabric_port(fabric, p)->node] : 0;
		size_t count = 0;

		if (!port_is_endport(fabric, p))
			continue;
		vec_each(membership, &c->memberships)
			if ((benefit_of_doubt || !membership->doubtful) &&
			    (bitset_has(membership->ports, p) || membership->handles & unknown))
				table[count++] = membership->key;
		set_of[p] = key_sets_add(sets, table, count);
	}
	return judge_new(c->arena, &c->implied.scope, sets, set_of);
}

static void check_rules(struct spec_check *c, const struct spec_reach_rule *rules, size_t count, bool must_talk)
{
	if (!count)
		return;
	struct judge judge = judge_by(c, must_talk);

	for (const struct spec_reach_rule *rule = rules; rule < rules + count; rule++) {
		unsigned handles = 0;
		const uint64_t *from = selection(c, &rule->from, &handles);
		const uint64_t *to = selection(c, &rule->to, &handles);
		const char *breach = judge_rule(&judge, rule, must_talk, from, to);

		if (breach)
			diags_error(c->diags, rule->at, "guardrail broken: %s", breach);
	}
}

bool guardrails_check_spec(const struct spec *spec, struct diags *diags)
{
	const struct spec_guardrails *guardrails = &spec->guardrails;
	size_t errors = diags->errors;

	if (!guardrails->never.count && !guardrails->always.count)
		return true;
	g_autoptr(arena_t) arena = arena_new();
	struct spec_check c = { .arena = arena, .implied = implied_build(arena, spec), .diags = diags };

	c.ports = c.implied.scope.fabric->ports.count;
	c.memberships.items = arena_array(arena, struct enrolment, 2 * spec->partitions.count);
	vec_each(partition, &spec->partitions) {
		add_membership(&c, partition->pkey | PKEY_FULL, &partition->full);
		vec_last(&c.memberships)->doubtful = partition->full_except.count;
		add_membership(&c, partition->pkey, &partition->limited);
	}
	check_rules(&c, guardrails->never.items, guardrails->never.count, false);
	check_rules(&c, guardrails->always.items, guardrails->always.count, true);
	return diags->errors == errors;
}

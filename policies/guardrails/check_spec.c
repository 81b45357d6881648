/*
 * Guardrails without a fabric. Only certain breaches are reported: `never` and `exclusive` are judged by the keys that
 * each port is sure to hold, and `always` by all that it might.
 */
#include "policies/guardrails/implied.h"
#include "policies/guardrails/judge.h"

/* Every combination of handles. */
enum { KINDS = 2 * HANDLE_PLACE };

/* A partition's `full` or its `limited`. */
struct enrolment {
	uint16_t key;
	bool doubtful; /* `full_except` may take any of the ports out */
	unsigned handles;
};

/* A port's enrolments form a chain, the latest first. Ports with the same ones share it. */
struct chain_link {
	uint32_t enrolment, rest;
	uint32_t extended; /* the latest link whose `rest` this is */
};

struct spec_check {
	struct arena *arena;
	const struct implied *implied;
	VEC(struct enrolment) enrolments;
	VEC(struct chain_link) links; /* the first is the empty chain */
	uint32_t *chain;              /* by port: its latest link */
	struct findings findings;
	struct diags *diags;
};

/* Returns the handles that the selectors use. */
static unsigned select_into(struct spec_check *c, const struct selectors *selectors, select_visitor *visit,
			    void *context)
{
	g_autoptr(GError) error = NULL;
	unsigned handles = 0;

	if (!implied_select(c->implied, selectors, visit, context, &handles, &error))
		diags_error(c->diags, (struct position){ 0 }, "%s", error->message);
	return handles;
}

static void extend_chain(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct spec_check *c = context;
	uint32_t enrolment = (uint32_t)c->enrolments.count;
	uint32_t rest = c->chain[port];

	if (c->links.items[rest].enrolment == enrolment)
		return;
	if (c->links.items[c->links.items[rest].extended].enrolment != enrolment) {
		c->links.items[rest].extended = (uint32_t)c->links.count;
		vec_push(&c->links, (struct chain_link){ enrolment, rest, 0 });
	}
	c->chain[port] = c->links.items[rest].extended;
}

static void enrol(struct spec_check *c, uint16_t key, bool doubtful, const struct selectors *selectors)
{
	unsigned handles = select_into(c, selectors, extend_chain, c);

	vec_push(&c->enrolments, (struct enrolment){ key, doubtful, handles });
}

static struct judge judge_by(struct spec_check *c, bool with_doubtful)
{
	size_t ports = c->implied->scope.fabric->ports.count;
	struct key_sets *sets = arena_array(c->arena, struct key_sets, 1);
	uint32_t *set_of = arena_array(c->arena, uint32_t, ports);
	g_autofree uint32_t *set_of_chain = g_new0(uint32_t, c->links.count); /* plus 1 */
	g_autofree uint16_t *table = g_new(uint16_t, c->enrolments.count);

	*sets = key_sets_new(c->arena);
	for (uint32_t p = 0; p < ports; p++) {
		uint32_t *set = &set_of_chain[c->chain[p]];
		size_t count = 0;

		for (uint32_t link = c->chain[p]; link && !*set; link = c->links.items[link].rest) {
			const struct enrolment *enrolment = &c->enrolments.items[c->links.items[link].enrolment];

			if (with_doubtful || !enrolment->doubtful)
				table[count++] = enrolment->key;
		}
		if (!*set)
			*set = 1 + key_sets_add(sets, table, count);
		set_of[p] = *set - 1;
	}
	return judge_new(c->arena, &c->implied->scope, sets, set_of, NULL, &c->findings);
}

/* The keys that a port might hold through the handles by which the file does not know it. */
static struct key_set possible_keys(const struct spec_check *c, struct key_sets *sets, unsigned known)
{
	uint16_t *table = arena_array(c->arena, uint16_t, c->enrolments.count);
	size_t count = 0;

	vec_each(enrolment, &c->enrolments)
		if (enrolment->handles & ~known)
			table[count++] = enrolment->key;
	return key_sets_get(sets, key_sets_add(sets, table, count));
}

/* A bit for each kind of port that a holder of these keys might reach. */
static uint8_t kinds_reached(struct key_set keys, const struct key_set possible[KINDS])
{
	unsigned kinds = 0;

	for (unsigned kind = 0; kind < KINDS; kind++)
		if (key_set_bridge(keys, possible[kind]))
			kinds |= 1u << kind;
	return (uint8_t)kinds;
}

/* Adding the possible keys to each port's own would cost ports times partitions. */
static const struct doubt *find_doubts(const struct spec_check *c, const struct judge *judge)
{
	const struct fabric *fabric = c->implied->scope.fabric;
	struct doubt *doubts = arena_array(c->arena, struct doubt, fabric->ports.count);
	struct key_sets sets = key_sets_new(c->arena);
	struct key_set possible[KINDS];
	uint8_t reached[KINDS];

	for (unsigned kind = 0; kind < KINDS; kind++)
		possible[kind] = possible_keys(c, &sets, kind);
	for (unsigned kind = 0; kind < KINDS; kind++)
		reached[kind] = kinds_reached(possible[kind], possible);
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_is_endport(fabric, p))
			continue;
		unsigned kind = c->implied->known[fabric_port(fabric, p)->node];

		doubts[p].kind = (uint8_t)(1u << kind);
		doubts[p].reaches =
			reached[kind] | kinds_reached(key_sets_get(judge->sets, judge->set_of[p]), possible);
	}
	return doubts;
}

static void check_rule(struct spec_check *c, const struct judge *judge, const struct spec_reach_rule *rule,
		       bool must_talk)
{
	struct port_list sides[2] = { 0 };

	select_into(c, &rule->from, port_list_add, &sides[0]);
	select_into(c, &rule->to, port_list_add, &sides[1]);
	(must_talk ? judge_always : judge_never)(judge, rule, sides);
	vec_free(&sides[0]);
	vec_free(&sides[1]);
}

bool guardrails_check_spec(const struct spec *spec, struct diags *diags)
{
	size_t errors = diags->errors;

	if (!guardrails_has_rules(spec))
		return true;
	g_autoptr(arena_t) arena = arena_new();
	struct spec_check c = { .arena = arena, .implied = implied_build(arena, spec), .diags = diags };

	c.chain = arena_array(arena, uint32_t, c.implied->scope.fabric->ports.count);
	vec_push(&c.links, (struct chain_link){ .enrolment = NONE });
	vec_each(partition, &spec->partitions) {
		enrol(&c, partition->pkey | PKEY_FULL, partition->full_except.count, &partition->full);
		enrol(&c, partition->pkey, false, &partition->limited);
	}
	struct judge judge = judge_by(&c, false);

	vec_each(rule, &spec->guardrails.never)
		check_rule(&c, &judge, rule, false);
	judge_exclusive(&judge);
	if (spec->guardrails.always.count) {
		judge = judge_by(&c, true);
		judge.doubts = find_doubts(&c, &judge);
	}
	vec_each(rule, &spec->guardrails.always)
		check_rule(&c, &judge, rule, true);
	vec_each(finding, &c.findings.list)
		diags_error(diags, finding->at, "guardrail broken: %s", finding->message);
	findings_clear(&c.findings);
	vec_free(&c.enrolments);
	vec_free(&c.links);
	return diags->errors == errors;
}

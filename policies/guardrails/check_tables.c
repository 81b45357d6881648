/* Guardrails on the P_Key tables of a fabric. */
#include "policies/cabling/select.h"
#include "policies/guardrails/judge.h"

bool guardrails_has_rules(const struct spec *spec)
{
	vec_each(partition, &spec->partitions)
		if (partition->exclusive)
			return true;
	return spec->guardrails.never.count || spec->guardrails.always.count;
}

/* A quarantine is an operator's own word against an `always`. */
static void drop_quarantined(const struct scope *scope, struct port_list *ports)
{
	size_t kept = 0;

	vec_each(port, ports)
		if (!port_is_quarantined(scope, *port))
			ports->items[kept++] = *port;
	ports->count = kept;
}

static bool check_rule(const struct judge *judge, struct select_cache *cache, const struct spec_reach_rule *rule,
		       bool must_talk, GError **error)
{
	/* No host gets out of a `never` by being miswired, replaced or renamed. */
	__auto_type select = must_talk ? select_cached : select_cached_suspect;
	struct port_list sides[2] = { 0 };
	bool selected = select(cache, &rule->from, port_list_add, &sides[0], judge->findings, error) &&
			select(cache, &rule->to, port_list_add, &sides[1], judge->findings, error);

	for (unsigned side = 0; must_talk && side < 2; side++)
		drop_quarantined(judge->scope, &sides[side]);
	if (selected)
		(must_talk ? judge_always : judge_never)(judge, rule, sides);
	vec_free(&sides[0]);
	vec_free(&sides[1]);
	return selected;
}

bool guardrails_check(const struct scope *scope, const uint16_t *const *pkeys, struct breaches *breaches,
		      struct findings *findings, GError **error)
{
	if (!guardrails_has_rules(scope->spec))
		return true;
	g_autoptr(arena_t) arena = arena_new();
	struct key_sets sets = key_sets_new(arena);
	uint32_t *set_of = arena_array(arena, uint32_t, scope->fabric->ports.count);

	for (uint32_t p = 0; p < scope->fabric->ports.count; p++)
		if (port_is_endport(scope->fabric, p))
			set_of[p] = key_sets_add_port(&sets, scope->fabric, pkeys, p);
	struct judge judge = judge_new(arena, scope, &sets, set_of, breaches, findings);
	struct select_cache *cache = select_cache_new(arena, scope);

	vec_each(rule, &scope->spec->guardrails.never)
		if (!check_rule(&judge, cache, rule, false, error))
			return false;
	vec_each(rule, &scope->spec->guardrails.always)
		if (!check_rule(&judge, cache, rule, true, error))
			return false;
	judge_exclusive(&judge);
	return true;
}

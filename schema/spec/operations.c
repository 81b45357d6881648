/* The `routing`, `guardrails` and `health` sections. */
#include "schema/spec/keywords.h"
#include "schema/spec/loader.h"

static const char *const rebalance_modes[] = { "auto", "manual", NULL };

static const struct field routing_fields[] = {
	{ "engine", INTO(struct spec_routing, engine), KEYWORD(engine_keywords) },
	{ "rebalance", INTO(struct spec_routing, rebalance), KEYWORD(rebalance_modes) },
	{ "vls", INTO(struct spec_routing, vls), INTEGER(1, VL_DROP) },
	{ 0 },
};

bool read_routing(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_routing *routing = target;
	unsigned available = loader->spec->qos.vls;
	bool sound = read_mapping(loader, field->key, routing_fields, value, routing);

	routing->at = value->at;
	if (available && routing->vls > available)
		return reject(loader, tree_get(value, "vls")->at,
			      "`vls` is %u, but links run only %u; lower it, or raise `qos.vls`", routing->vls,
			      available);
	return sound;
}

static const struct field reach_fields[] = {
	{ "from", INTO(struct spec_reach_rule, from), SELECTORS, .required = true },
	{ "to", INTO(struct spec_reach_rule, to), SELECTORS, .required = true },
	{ "reason", INTO(struct spec_reach_rule, reason), .read = read_prose },
	{ 0 },
};

static bool read_reach_rule(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_guardrails *guardrails = target;
	struct spec_reach_rule rule = { .at = value->at };

	if (!read_mapping(loader, field->key, reach_fields, value, &rule))
		return false;
	if (g_str_equal(field->key, "never"))
		list_add(loader->arena, &guardrails->never, rule);
	else
		list_add(loader->arena, &guardrails->always, rule);
	return true;
}

static bool read_protected(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_guardrails *guardrails = target;
	struct spec_protected entry = { .at = value->at };

	if (!read_reference(loader, field, &loader->partitions, value, &entry.partition))
		return false;
	list_add(loader->arena, &guardrails->protected_partitions, entry);
	return true;
}

static const struct field guardrail_fields[] = {
	{ "never", .read = read_reach_rule, .list = true },
	{ "always", .read = read_reach_rule, .list = true },
	{ "protected", .read = read_protected, .list = true },
	{ "max_disrupted_ports", INTO(struct spec_guardrails, max_disrupted_ports), INTEGER(0, 100000000) },
	{ 0 },
};

bool read_guardrails(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_guardrails *guardrails = target;

	guardrails->at = value->at;
	return read_mapping(loader, field->key, guardrail_fields, value, guardrails);
}

static const struct field threshold_fields[] = {
	{ "counter", INTO(struct spec_threshold, counter), KEYWORD(counter_keywords), .required = true },
	{ "total", INTO(struct spec_threshold, total), INTEGER(0, UINT64_MAX) },
	{ "per_hour", INTO(struct spec_threshold, per_hour), INTEGER(0, UINT64_MAX) },
	{ 0 },
};

static bool read_threshold(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_health *health = target;
	struct spec_threshold threshold = { .at = value->at };

	if (!read_mapping(loader, field->key, threshold_fields, value, &threshold))
		return false;
	if (!tree_get(value, "total") && !tree_get(value, "per_hour"))
		return reject(loader, value->at, "the threshold for `%s` has no limit; add `total` or `per_hour`",
			      counter_name(threshold.counter));
	vec_each(other, &health->thresholds)
		if (other->counter == threshold.counter)
			return reject(loader, value->at,
				      "`%s` already has a threshold at %s; put both limits in one entry",
				      counter_name(threshold.counter), place(loader, other->at));
	list_add(loader->arena, &health->thresholds, threshold);
	return true;
}

static const char *const health_actions[] = { "report", "drain", "disable", NULL };

static const struct field health_fields[] = {
	{ "interval", INTO(struct spec_health, interval_ms), PERIOD },
	{ "action", INTO(struct spec_health, action), KEYWORD(health_actions) },
	{ "max_links", INTO(struct spec_health, max_links), INTEGER(0, 1000000) },
	{ "thresholds", .read = read_threshold, .list = true },
	{ 0 },
};

bool read_health(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_health *health = target;

	health->configured = true;
	health->at = value->at;
	return read_mapping(loader, field->key, health_fields, value, health);
}

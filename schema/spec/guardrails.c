/* The `guardrails` section. */
#include "schema/spec/loader.h"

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

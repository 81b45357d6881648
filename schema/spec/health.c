/* The `health` section. */
#include "schema/spec/keywords.h"
#include "schema/spec/loader.h"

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

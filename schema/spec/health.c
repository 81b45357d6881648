/* The `health` section. */
#include <math.h>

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

/* "5e-12", or 0. */
static bool parse_error_rate(const struct field *field G_GNUC_UNUSED, const char *text, uint64_t *value)
{
	if (!g_regex_match_simple("^(0|[1-9](\\.[0-9]+)?[eE]-(0?[1-9]|1[0-8]))$", text, G_REGEX_DOLLAR_ENDONLY, 0))
		return false;
	*value = (uint64_t)llround(g_ascii_strtod(text, NULL) / BER_UNIT);
	return true;
}

#define ERROR_RATE .parse = parse_error_rate, .hint = "a bit error rate such as 1e-12, down to 1e-18; or 0 for no limit"

static const struct field limit_fields[] = {
	{ "raw_ber", INTO(struct spec_limits, raw_ber), ERROR_RATE },
	{ "effective_ber", INTO(struct spec_limits, effective_ber), ERROR_RATE },
	{ "symbol_ber", INTO(struct spec_limits, symbol_ber), ERROR_RATE },
	{ "cable_temperature", INTO(struct spec_limits, cable_temperature), INTEGER(0, 200) },
	{ "chip_temperature", INTO(struct spec_limits, chip_temperature), INTEGER(0, 200) },
	{ 0 },
};

#define DAYS (86400 * SECONDS)

const char *const health_action_keywords[] = { "report", "drain", "disable", NULL };

static const struct field health_fields[] = {
	{ "interval", INTO(struct spec_health, interval_ms),
	  DURATION(0, 30 * DAYS, "1ms to 720h, or 0s for no polls") },
	{ "history", INTO(struct spec_health, history_ms), DURATION(DAYS / 24, 366 * DAYS, "1h to 366d") },
	{ "return_after", INTO(struct spec_health, return_after_ms),
	  DURATION(0, 30 * DAYS, "1ms to 720h, or 0s for never") },
	{ "action", INTO(struct spec_health, action), KEYWORD(health_action_keywords) },
	{ "max_links", INTO(struct spec_health, max_links), INTEGER(0, 1000000) },
	{ "thresholds", .read = read_threshold, .list = true },
	{ "limits", INTO(struct spec_health, limits), .fields = limit_fields },
	{ 0 },
};

bool read_health(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_health *health = target;

	health->configured = true;
	health->at = value->at;
	if (!read_mapping(loader, field->key, health_fields, value, health))
		return false;
	if (!health->interval_ms && (health->action != HEALTH_REPORT || health->return_after_ms))
		return reject(loader, value->at,
			      "`action` and `return_after` need polls, which an `interval` of 0s switches off; give an "
			      "interval");
	if (health->return_after_ms && health->action == HEALTH_DISABLE)
		return reject(loader, value->at,
			      "`return_after` cannot tell whether a disabled link is clean; use `action: drain`");
	return true;
}

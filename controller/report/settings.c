#include "controller/report/settings.h"

#include "policies/settings/settings.h"

static void add_setting(struct report *report, const struct setting_change *setting, enum change_origin origin)
{
	const struct change change = { .action = (enum change_action)setting->action,
				       .kind = setting->kind,
				       .port = NONE,
				       .subject = setting->subject,
				       .text = setting->text,
				       .at = setting->at,
				       .pkey = setting->pkey };

	report_add_change(report, &change, origin);
	vec_last(&report->changes)->key = report_keep(report, setting->key);
}

/* Leaves out what is in `said`, and adds the rest to it. */
static void add_settings(struct report *report, const struct setting_changes *settings, enum change_origin origin,
			 GHashTable *said)
{
	vec_each(setting, &settings->list)
		if (g_hash_table_add(said,
				     g_strdup_printf("%c%s\n%s", setting->action, setting->subject, setting->text)))
			add_setting(report, setting, origin);
	vec_each(risk, &settings->risks)
		if (g_hash_table_add(said, g_strdup(*risk)))
			report_add_risk(report, "%s", *risk);
}

static bool has_digest(const struct spec *spec, const char *digest)
{
	return spec && g_str_equal(spec->digest, digest);
}

/* Where nothing else shows a change, "No changes" would be a guess. */
static void add_unknown(struct report *report, const char *in_force)
{
	g_autofree char *text = g_strdup_printf(
		"differs from spec %.12s, which is in force; to see how, name the file of that spec with --base",
		in_force);
	const struct change change = {
		.action = CHANGE_MODIFY, .kind = FINDING_STATE, .port = NONE, .subject = "the file", .text = text
	};

	report_add_change(report, &change, ORIGIN_FILE);
}

/* As when a snapshot is older than the base commit. */
static void doubt_drift(struct report *report, const char *in_force)
{
	findings_add(&report->findings,
		     (struct finding){ FINDING_STATE, SEVERITY_WARNING, .subject = "the earlier file" },
		     "is not the spec in force, %.12s, so the drift may be changes that were made to the file since",
		     in_force);
}

void settings_add_to_report(struct report *report, const struct plan *plan, const struct spec *base,
			    const struct spec *outgoing, const char *in_force)
{
	const struct spec *spec = plan->target->spec->declared ? plan->target->spec->declared : plan->target->spec;
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct setting_changes applied = { 0 };

	if (outgoing && outgoing != base)
		applied = settings_compare(arena, outgoing, spec, plan->target, plan->fabric);
	/* A change that is in force already has nothing left to show. */
	if (base && (!outgoing || outgoing == base || applied.list.count)) {
		struct setting_changes edited = settings_compare(arena, base, spec, plan->target, plan->fabric);

		add_settings(report, &edited, ORIGIN_FILE, said);
	}
	/* The earlier file would have changed these too. */
	add_settings(report, &applied, base ? ORIGIN_DRIFT : ORIGIN_UNKNOWN, said);
	if (!*in_force || has_digest(spec, in_force) || has_digest(base, in_force) || has_digest(outgoing, in_force))
		return;
	if (!report_has_work(report))
		add_unknown(report, in_force);
	else if (report_count_changes(report).drift)
		doubt_drift(report, in_force);
}

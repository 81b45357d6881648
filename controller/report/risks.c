#include "controller/report/risks.h"

#include "controller/report/words.h"

enum { MOST_TENANTS = 8 };

static const char *partition_name(struct arena *arena, const struct plan *plan, uint16_t pkey)
{
	const struct spec_partition *partition = spec_find_partition(plan->target->spec, pkey);

	return partition ? partition->name : arena_printf(arena, "0x%04x", pkey);
}

void risks_add_tenant_joins(struct report *report, const struct plan *plan)
{
	g_autoptr(arena_t) arena = arena_new();

	vec_each(join, &plan->target->gate->tenant_joins) {
		g_autoptr(GPtrArray) names = g_ptr_array_new();

		vec_each(tenant, &join->tenants)
			g_ptr_array_add(names, (gpointer)partition_name(arena, plan, *tenant));
		const char *tenants = listed(arena, names, MOST_TENANTS);

		if (join->bridge)
			report_add_risk(report, "tenants %s gain each other through partition %s: %s", tenants,
					partition_name(arena, plan, join->bridge), join->hosts);
		else
			report_add_risk(report, "%s will be in %s: %s", join->hosts,
					counted(arena, names->len, "tenant"), tenants);
	}
}

int objection_length(const char *message)
{
	return (int)(strlen(message) - (g_str_has_suffix(message, GATE_IF_MEANT) ? strlen(GATE_IF_MEANT) : 0));
}

/* Whether the risk of a setting, or of tenants that gain each other, says the same. */
static bool is_told(const struct report *report, const struct plan *plan, const struct finding *objection)
{
	if (g_str_equal(objection->subject, "enforce_partitions"))
		vec_each(item, &report->changes)
			if (!g_strcmp0(item->key, "subnet.enforce_partitions"))
				return true;
	if (g_str_equal(objection->subject, "tenants"))
		vec_each(join, &plan->target->gate->tenant_joins)
			if (join->bridge == PKEY_DEFAULT)
				return true;
	return false;
}

void risks_add_objections(struct report *report, const struct plan *plan)
{
	g_auto(findings_t) objections = { 0 };

	plan_list_objections(plan, &objections);
	vec_each(objection, &objections.list)
		if (!is_told(report, plan, objection))
			report_add_risk(report, "%.*s; --allow-disruption lets it through",
					objection_length(objection->message), objection->message);
}

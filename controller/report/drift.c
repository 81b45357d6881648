#include "controller/report/drift.h"

#include "controller/report/groups.h"
#include "policies/virtual_ports.h"
#include "schema/base/text.h"
#include "schema/fabric/vendor_facts.h"

/* More findings of one sort than this become one. */
enum { MAX_ALIKE = 16 };

static struct finding finding_of(const struct plan *plan, const struct change *change)
{
	struct finding finding = {
		.kind = change->kind, .severity = change->severity, .subject = change->subject, .at = change->at
	};

	if (change->port != NONE) {
		finding.node_guid = port_node(plan->fabric, change->port)->guid;
		finding.port_number = fabric_port(plan->fabric, change->port)->number;
	}
	return finding;
}

static void add_folded(const GPtrArray *group, struct findings *findings)
{
	const struct change *first = group->pdata[0];
	g_autoptr(arena_t) arena = arena_new();
	const char *subjects = change_group_subjects(arena, group, SUBJECTS_WIDTH);
	struct finding finding = {
		.kind = first->kind, .severity = first->severity, .subject = subjects, .at = first->at
	};
	bool same = true;

	for (guint i = 1; i < group->len && same; i++)
		same = g_str_equal(((const struct change *)group->pdata[i])->drift, first->drift);
	if (same)
		findings_add(findings, finding, "each of these %s %s", text_count(group->len).text, first->drift);
	else
		findings_add(findings, finding, "%s alike; for example, %s %s", text_count(group->len).text,
			     first->subject, first->drift);
}

static void add_changes(const struct plan *plan, size_t max_alike, struct findings *findings)
{
	g_auto(change_groups_t) groups = change_groups_new();

	/* Installed routes are judged for soundness, not for being the ones that fabctl would choose. */
	vec_each(change, &plan->changes)
		if (change->drift && change->kind != FINDING_ROUTING)
			change_groups_add(&groups, change);
	for (guint g = 0; g < groups.list->len; g++) {
		const GPtrArray *group = groups.list->pdata[g];

		if (group->len > max_alike) {
			add_folded(group, findings);
			continue;
		}
		for (guint i = 0; i < group->len; i++) {
			const struct change *change = group->pdata[i];

			findings_add(findings, finding_of(plan, change), "%s", change->drift);
		}
	}
}

static void note_adaptive_routing(const struct plan *plan, struct findings *findings)
{
	const struct fabric *fabric = plan->fabric;
	bool managed_by_another = false;
	size_t capable = 0;

	vec_each(manager, &fabric->managers)
		managed_by_another |= !manager->answered || manager->state == SM_MASTER;
	vec_each(node, &fabric->nodes)
		capable += node_adaptive_routing(fabric, node) == ADAPTIVE_UNKNOWN && node_lft_top(node);
	if (capable > 1 && managed_by_another)
		findings_add(findings, (struct finding){ .kind = FINDING_ROUTING, .severity = SEVERITY_INFO },
			     "%s switches are capable of adaptive routing, and whether it is on is unknown; if it is, "
			     "the static tables judged here are only part of the story",
			     text_count(capable).text);
}

/* Nothing is known of what lies behind a silent port, so no exception can make such an audit clean. */
static void insist_on_silence(const struct plan *plan, struct findings *findings)
{
	struct scope scope = plan_scope(plan);
	g_autoptr(arena_t) arena = arena_new();

	vec_each(finding, &findings->list)
		if (finding->kind == FINDING_NODE_UNRESPONSIVE && finding->severity == SEVERITY_ERROR)
			return;
	for (uint32_t port = 0; port < plan->fabric->ports.count; port++)
		if (fabric_port(plan->fabric, port)->fault == FAULT_SILENT)
			findings_add(findings,
				     port_finding(arena, &scope, port, FINDING_NODE_UNRESPONSIVE, SEVERITY_ERROR),
				     "the link is up, but the far end does not answer, so it could not be audited");
}

static void collect(const struct plan *plan, size_t max_alike, struct findings *findings)
{
	const struct scope scope = plan_scope(plan);

	findings_append(findings, &plan->findings);
	findings_append(findings, &plan->installed);
	add_changes(plan, max_alike, findings);
	note_adaptive_routing(plan, findings);
	virtual_ports_describe(&scope, max_alike, findings);
	insist_on_silence(plan, findings);
	findings_sort(findings);
}

void plan_drift(const struct plan *plan, struct findings *findings)
{
	collect(plan, MAX_ALIKE, findings);
}

void plan_drift_in_full(const struct plan *plan, struct findings *findings)
{
	collect(plan, SIZE_MAX, findings);
}

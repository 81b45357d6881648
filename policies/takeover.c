#include "policies/takeover.h"

#include "policies/gate/masters.h"
#include "policies/lids.h"
#include "policies/managers.h"
#include "policies/qos_lanes.h"
#include "policies/routing/routing.h"
#include "schema/base/text.h"
#include "schema/fabric/vendor_facts.h"
#include "schema/fabric/vports.h"

#define REMEDY "If that is in use, keep NVIDIA's manager, and write its files with `fabctl export opensm`"

static bool has_lid(const struct fabric *fabric, uint32_t port)
{
	unsigned lid = port_get(fabric, port, PI_LID);

	return port_is_endport(fabric, port) && lid && lid <= LID_UNICAST_MAX;
}

bool takeover_is_due(const struct fabric *fabric, const struct memory *memory)
{
	for (uint32_t p = 0; p < fabric->ports.count && !*memory->spec_digest; p++)
		if (has_lid(fabric, p))
			return true;
	return false;
}

bool takeover_follows_stranger(const struct fabric *fabric, const struct memory *memory)
{
	struct past_masters masters = past_masters_find(fabric, NULL, memory, 0);

	return masters.stranger || (!masters.known && takeover_is_due(fabric, memory));
}

bool takeover_may_need_path_sls(const struct spec *spec)
{
	return spec->routing.rebalance == REBALANCE_MANUAL && qos_grants_lanes(spec) && spec->routing.vls != 1 &&
	       spec->qos.vls != 1;
}

bool takeover_needs_path_sls(const struct spec *spec, const struct fabric *fabric, const struct memory *memory,
			     uint32_t today)
{
	if (!takeover_may_need_path_sls(spec) || !managers_count_masters(fabric))
		return false;
	g_autoptr(arena_t) arena = arena_new();
	g_auto(findings_t) ignored = { 0 };
	const struct scope scope = { spec, fabric, identity_resolve(arena, spec, fabric, memory, today, &ignored) };
	g_autoptr(lid_map_t) lids = lids_assign(&scope, memory, NULL);

	if (!lids)
		return false;
	g_autoptr(routes_t) installed = routes_installed(fabric, lids->top);
	struct lane_budget budget = qos_lane_budget(&scope);

	return routing_would_use_lanes(&(struct routing_request){ .scope = &scope,
								  .lids = lids,
								  .installed = installed,
								  .memory = memory,
								  .max_sls = budget.sls,
								  .max_vls = budget.vls });
}

/* With one way out, a switch has nothing to adapt. */
static bool has_choice_of_routes(const struct fabric *fabric, const struct node *node)
{
	unsigned isls = 0;

	fabric_each_port(p, node)
		isls += fabric_port(fabric, p)->peer != NONE && !port_faces_endport(fabric, p);
	return isls > 1;
}

void takeover_check(const struct fabric *fabric, struct findings *findings)
{
	const struct finding finding = { .kind = FINDING_MANAGER, .severity = SEVERITY_WARNING, .subject = "takeover" };
	size_t adaptive = 0, engines = 0, virtual = 0;

	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		const struct node *node = fabric_node(fabric, n);

		adaptive +=
			node_adaptive_routing(fabric, node) == ADAPTIVE_UNKNOWN && has_choice_of_routes(fabric, node);
		engines += node_is_aggregation(fabric, n);
	}
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		virtual += port_offers_vports(fabric, p) && !vports_are_known(fabric, p);
	if (adaptive > 1)
		findings_add(findings, finding,
			     "%s switches are capable of adaptive routing, which fabctl can neither provide nor "
			     "switch off, and do not say whether it is on. " REMEDY,
			     text_count(adaptive).text);
	if (engines)
		findings_add(findings, finding,
			     "the fabric has %s aggregation node%s for SHARP, which fabctl cannot provide. " REMEDY,
			     text_count(engines).text, text_plural(engines));
	if (virtual)
		findings_add(findings, finding,
			     "the fabric has %s host port%s with support for virtual ports (SR-IOV), which stay down "
			     "under fabctl. " REMEDY,
			     text_count(virtual).text, text_plural(virtual));
}

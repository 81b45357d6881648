#include "policies/obstacles.h"

#include "policies/cabling/summary.h"
#include "schema/fabric/planes.h"
#include "schema/fabric/vendor_facts.h"
#include "schema/fabric/vports.h"

#define KEEP_THEIRS "keep NVIDIA's manager and write its files with `fabctl export opensm`"

typedef bool node_test(const struct fabric *fabric, const struct node *node);

static bool routes_adaptively(const struct fabric *fabric, const struct node *node)
{
	return node_adaptive_routing(fabric, node) == ADAPTIVE_ON;
}

static bool has_vports_up(const struct fabric *fabric, const struct node *node)
{
	fabric_each_port(p, node)
		if (vport_next(fabric, p, 0) != NONE)
			return true;
	return false;
}

static bool runs_planes(const struct fabric *fabric, const struct node *node)
{
	fabric_each_port(p, node)
		if (port_is_further_plane(fabric, p) && plane_is_running(fabric, p))
			return true;
	return false;
}

/* The names of the nodes that pass the test, in short; NULL if none does. */
static const char *name_nodes(struct arena *arena, const struct scope *scope, node_test *test)
{
	const struct fabric *fabric = scope->fabric;
	const char **names = arena_array(arena, const char *, fabric->nodes.count);
	size_t count = 0;

	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (test(fabric, fabric_node(fabric, n)))
			names[count++] = scope->identity->name[n];
	return count ? names_summary(arena, names, count) : NULL;
}

bool obstacles_exist(const struct fabric *fabric, bool after_stranger)
{
	vec_each(node, &fabric->nodes)
		if (routes_adaptively(fabric, node) || (after_stranger && has_vports_up(fabric, node)) ||
		    runs_planes(fabric, node))
			return true;
	return false;
}

void obstacles_find(const struct scope *scope, bool after_stranger, struct findings *findings)
{
	g_autoptr(arena_t) arena = arena_new();
	bool is_forced = scope->spec->subnet.manager.force_takeover;
	const struct finding finding = { FINDING_TAKEOVER, is_forced ? SEVERITY_WARNING : SEVERITY_ERROR,
					 .subject = "takeover" };
	const char *adaptive = name_nodes(arena, scope, routes_adaptively);
	const char *virtual = after_stranger ? name_nodes(arena, scope, has_vports_up) : NULL;
	const char *planes = name_nodes(arena, scope, runs_planes);

	if (adaptive)
		findings_add(
			findings, finding,
			"adaptive routing is on at %s, so traffic would not follow the routes that fabctl proves. "
			"To switch it off, give NVIDIA's manager a routing_engine without `ar_` and `ar_sl_mask 0`, "
			"restart it, and reboot any switch that `fabctl inventory` still shows as on",
			adaptive);
	if (virtual)
		findings_add(findings, finding,
			     "virtual functions are up on %s, and fabctl would cut them off. Take them down first, "
			     "or " KEEP_THEIRS,
			     virtual);
	if (planes)
		findings_add(
			findings, finding,
			"several planes are in service at %s, and fabctl would run only one of each port's. To keep "
			"them, " KEEP_THEIRS,
			planes);
}

static bool has_idle_plane(const struct fabric *fabric, const struct node *node)
{
	fabric_each_port(p, node)
		if (port_is_further_plane(fabric, p) && !plane_is_running(fabric, p))
			return true;
	return false;
}

void obstacles_note_idle_planes(const struct scope *scope, struct findings *findings)
{
	if (!scope->fabric->has_planes)
		return;
	g_autoptr(arena_t) arena = arena_new();
	const char *names = name_nodes(arena, scope, has_idle_plane);

	if (names)
		findings_add(findings, (struct finding){ FINDING_PORT, SEVERITY_WARNING, .subject = names },
			     "only one plane of each multi-plane port is run at %s; the others need NVIDIA's manager",
			     names);
}

bool obstacles_hide_routes(const struct scope *scope, struct findings *findings)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct finding finding = { FINDING_ROUTING, .severity = SEVERITY_WARNING };
	const char *adaptive = name_nodes(arena, scope, routes_adaptively);
	const char *planes = name_nodes(arena, scope, runs_planes);

	if (adaptive)
		findings_add(
			findings, finding,
			"the routes in use are not proved: adaptive routing is on at %s, and only the static tables "
			"can be read",
			adaptive);
	if (planes)
		findings_add(findings, finding,
			     "the routes in use are not proved: several planes share a LID at %s, which the verifier "
			     "does not model",
			     planes);
	return adaptive || planes;
}

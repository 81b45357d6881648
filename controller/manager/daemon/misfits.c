#include "controller/manager/daemon/misfits.h"

#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/role.h"
#include "policies/misfit.h"
#include "schema/fabric/place.h"

enum { RETRY_MS = 10 * 60 * 1000 };

static bool cuts_off_a_working_host(const struct fabric *fabric, uint32_t node)
{
	g_autoptr(fabric_t) rest = fabric_copy(fabric);

	fabric_each_port(p, fabric_node(rest, node))
		if (fabric_port(rest, p)->peer != NONE)
			fabric_unlink(rest, p);
	fabric_find_paths(rest);
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		uint32_t peer = fabric_port(fabric, p)->peer;

		if (peer == NONE || port_on_switch(fabric, p) || port_get(fabric, p, PI_STATE) != PORT_ACTIVE)
			continue;
		uint32_t leaf = fabric_port(fabric, peer)->node;

		if (leaf != fabric_port(fabric, fabric->local_port)->node && port_node(rest, peer)->via == NONE)
			return true;
	}
	return false;
}

/* Whether a switch holds less than at the last plan, or was not there then. Else it is the fabric that has grown. */
static bool has_changed(const struct daemon *daemon, const struct node *node)
{
	const struct fabric *before = model_last_fit(daemon);
	uint32_t index = before ? fabric_find_node(before, node->guid) : NONE;

	if (index == NONE)
		return before;
	const struct node *old = fabric_node(before, index);
	bool shrunk = field_get(node->switch_info, SI_LINEAR_CAP) < field_get(old->switch_info, SI_LINEAR_CAP);

	for (unsigned number = 0; number <= MIN(node->port_count, old->port_count); number++) {
		const uint8_t *now = fabric_port(model_fabric(daemon), node->first_port + number)->info;
		const uint8_t *then = fabric_port(before, old->first_port + number)->info;

		shrunk |= field_get(now, PI_VLARB_LOW_CAP) < field_get(then, PI_VLARB_LOW_CAP) ||
			  field_get(now, PI_VLARB_HIGH_CAP) < field_get(then, PI_VLARB_HIGH_CAP);
	}
	return shrunk;
}

static bool may_go(const struct daemon *daemon, uint32_t node)
{
	const struct fabric *fabric = model_fabric(daemon);
	const struct port *local = fabric_port(fabric, fabric->local_port);

	if (node == local->node || (local->peer != NONE && node == fabric_port(fabric, local->peer)->node))
		return false;
	if (fabric_node(fabric, node)->type != NODE_SWITCH || has_changed(daemon, fabric_node(fabric, node)))
		return true;
	/* If several working switches fail alike, the fault is more likely the spec's. */
	vec_each(row, exclusions_list(daemon))
		if ((*row)->effect == EXCLUDE_SET_ASIDE && !(*row)->key.place.port_number && (*row)->was_live &&
		    node_is_live(fabric, node))
			return false;
	return !cuts_off_a_working_host(fabric, node);
}

bool misfits_set_aside(struct daemon *daemon, uint32_t port, enum exclusion_cause cause, const char *reason)
{
	struct fabric *fabric = model_fabric(daemon);
	struct port_place place = port_place(fabric, port);

	if (!place.port_number && !may_go(daemon, fabric_port(fabric, port)->node))
		return false;
	struct exclusion *row = exclusions_get(daemon, (struct exclusion_key){ place, .cause = cause });

	exclusion_impose(daemon, row, EXCLUDE_SET_ASIDE, reason);
	exclusion_back_off(daemon, row, RETRY_MS, RETRY_MS);
	fabric_each_port(p, port_node(fabric, port)) {
		uint32_t peer = fabric_port(fabric, p)->peer;

		if (peer == NONE || (p != port && place.port_number))
			continue;
		fabric_port(fabric, p)->known = fabric_port(fabric, peer)->known = 0;
		fabric_touch_link(fabric, p);
	}
	model_mark_stale(daemon, NULL);
	return true;
}

bool misfits_note(struct daemon *daemon, const GError *cause)
{
	uint32_t node = error_misfit(cause);

	/* Under a spec that has worked, it is the node that has changed. */
	return node != NONE && is_master(daemon) && configuration_is_known_good(daemon) &&
	       misfits_set_aside(daemon, fabric_node(model_fabric(daemon), node)->first_port, BY_MISFIT,
				 cause->message);
}

static bool is_cabled(const struct fabric *fabric, struct port_place place)
{
	uint32_t own = fabric_find_place(fabric, place);

	if (own != NONE)
		return fabric_port(fabric, own)->fault;
	vec_each(port, &fabric->ports)
		if (port->fault && port->fault_guid == place.node_guid)
			return true;
	return false;
}

void misfits_review(struct daemon *daemon)
{
	vec_each(row, exclusions_list(daemon))
		if ((*row)->effect == EXCLUDE_SET_ASIDE &&
		    (exclusion_deserves_retry(daemon, *row) || !is_cabled(model_fabric(daemon), (*row)->key.place)))
			exclusion_lift(daemon, *row);
	exclusions_prune(daemon);
}

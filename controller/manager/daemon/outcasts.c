/* A node or link that would fail every pass is left out as if silent, so that it costs only its own ports. */
#include "controller/manager/daemon/core.h"
#include "policies/misfit.h"

enum { RETRIAL_MS = 10 * 60 * 1000 };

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
	const struct fabric *before = daemon->last_fit;
	uint32_t index = before ? fabric_find_node(before, node->guid) : NONE;

	if (index == NONE)
		return before;
	const struct node *old = fabric_node(before, index);
	bool shrunk = field_get(node->switch_info, SI_LINEAR_CAP) < field_get(old->switch_info, SI_LINEAR_CAP);

	for (unsigned number = 0; number <= MIN(node->port_count, old->port_count); number++) {
		const uint8_t *now = fabric_port(daemon->fabric, node->first_port + number)->info;
		const uint8_t *then = fabric_port(before, old->first_port + number)->info;

		shrunk |= field_get(now, PI_VLARB_LOW_CAP) < field_get(then, PI_VLARB_LOW_CAP) ||
			  field_get(now, PI_VLARB_HIGH_CAP) < field_get(then, PI_VLARB_HIGH_CAP);
	}
	return shrunk;
}

static bool may_go(const struct daemon *daemon, uint32_t node)
{
	const struct fabric *fabric = daemon->fabric;
	const struct port *local = fabric_port(fabric, fabric->local_port);

	if (node == local->node || (local->peer != NONE && node == fabric_port(fabric, local->peer)->node))
		return false;
	if (fabric_node(fabric, node)->type != NODE_SWITCH || has_changed(daemon, fabric_node(fabric, node)))
		return true;
	/* If several working switches fail alike, the fault is more likely the spec's. */
	vec_each(outcast, &daemon->outcasts)
		if (outcast->is_working_switch && node_is_live(fabric, node))
			return false;
	return !cuts_off_a_working_host(fabric, node);
}

bool outcasts_add(struct daemon *daemon, uint32_t port, const char *reason)
{
	struct fabric *fabric = daemon->fabric;
	struct port_place place = port_place(fabric, port);

	if (!place.port_number && !may_go(daemon, fabric_port(fabric, port)->node))
		return false;
	struct outcast outcast = { .place = place,
				   .is_working_switch = !place.port_number && port_on_switch(fabric, port) &&
							node_is_live(fabric, fabric_port(fabric, port)->node),
				   .name = published_name(daemon, place),
				   .reason = g_strdup(reason),
				   .retrial_at = daemon_now(daemon) + RETRIAL_MS };

	g_strlcpy(outcast.spec_digest, daemon->regime.spec->digest, sizeof outcast.spec_digest);
	vec_push(&daemon->outcasts, outcast);
	idmap_put(&daemon->outcast_places, port_place_id(place), 0);
	journal_add(daemon->journal,
		    (struct event){ .level = LOG_LEVEL_ERROR, .kind = "set-aside", .subject = outcast.name }, "%s",
		    reason);
	fabric_each_port(p, port_node(fabric, port)) {
		uint32_t peer = fabric_port(fabric, p)->peer;

		if (peer != NONE && (p == port || !place.port_number))
			fabric_port(fabric, p)->known = fabric_port(fabric, peer)->known = 0;
	}
	daemon->stale = true;
	daemon_want_pass(daemon, "%s is set aside", outcast.name);
	return true;
}

bool outcasts_note_misfit(struct daemon *daemon, const GError *cause)
{
	uint32_t node = error_misfit(cause);
	/* Under a spec that has worked, it is the node that has changed. */
	bool spec_has_worked = daemon->regime.proven || regime_is_known_good(daemon);

	/* Each failed pass publishes its own picture, and there may be several culprits. */
	if (node != NONE && !daemon->last_fit && published_fabric(daemon))
		daemon->last_fit = fabric_copy(published_fabric(daemon));
	return node != NONE && daemon->role == DAEMON_MASTER && spec_has_worked &&
	       outcasts_add(daemon, fabric_node(daemon->fabric, node)->first_port, cause->message);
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

static void release(struct daemon *daemon, struct outcast *outcast)
{
	idmap_put(&daemon->outcast_places, port_place_id(outcast->place), NONE);
	g_free(outcast->name);
	g_free(outcast->reason);
}

void outcasts_review(struct daemon *daemon)
{
	size_t kept = 0;

	if (daemon->target)
		g_clear_pointer(&daemon->last_fit, fabric_unref);
	vec_each(outcast, &daemon->outcasts) {
		bool has_new_spec =
			daemon->regime.proven && !g_str_equal(outcast->spec_digest, daemon->regime.spec->digest);

		if (has_new_spec || daemon_now(daemon) >= outcast->retrial_at ||
		    !is_cabled(daemon->fabric, outcast->place))
			release(daemon, outcast);
		else
			daemon->outcasts.items[kept++] = *outcast;
	}
	daemon->view_due |= kept < daemon->outcasts.count;
	daemon->outcasts.count = kept;
}

void outcasts_report(const struct daemon *daemon, struct findings *findings)
{
	vec_each(outcast, &daemon->outcasts)
		findings_add(findings,
			     (struct finding){ FINDING_NODE_UNRESPONSIVE, SEVERITY_ERROR, outcast->name,
					       .node_guid = outcast->place.node_guid,
					       .port_number = outcast->place.port_number },
			     "is set aside, so that the rest can be managed: %s", outcast->reason);
}

void outcasts_clear(struct daemon *daemon)
{
	vec_each(outcast, &daemon->outcasts)
		release(daemon, outcast);
	vec_free(&daemon->outcasts);
	idmap_clear(&daemon->outcast_places);
	g_clear_pointer(&daemon->last_fit, fabric_unref);
}

/* Which ports are out of service, by exception or by hold, and which are in quarantine. */
#include "policies/cabling/internal.h"
#include "schema/fabric/place.h"
#include "schema/fabric/planes.h"

void identity_restrict_link(const struct scope *scope, uint32_t port, enum port_use use)
{
	uint8_t *uses = scope->identity->use;
	uint32_t peer = fabric_port(scope->fabric, port)->peer;

	uses[port] = MAX(uses[port], (uint8_t)use);
	if (peer != NONE)
		uses[peer] = uses[port];
}

static bool is_own_link(const struct fabric *fabric, uint32_t port)
{
	return port == fabric->local_port || fabric_port(fabric, port)->peer == fabric->local_port;
}

/* `number` 0 means every port. Returns false if it had to leave the manager's own link on. */
static bool restrict_ports(const struct scope *scope, uint32_t node, unsigned number, enum port_use use)
{
	const struct node *holder = fabric_node(scope->fabric, node);
	unsigned last = number ? MIN(number, holder->port_count) : holder->port_count;
	bool done = true;

	for (uint32_t p = holder->first_port + MAX(number, 1); p <= holder->first_port + last; p++) {
		if (use == USE_DISABLED && is_own_link(scope->fabric, p))
			done = false;
		else
			identity_restrict_link(scope, p, use);
	}
	return done;
}

struct finding exception_finding(struct arena *arena, const struct spec_exception *exception, enum severity severity)
{
	return (struct finding){
		.kind = FINDING_EXCEPTION,
		.severity = severity,
		.subject = exception->port_number
				   ? arena_printf(arena, "%s:%u", exception->node, exception->port_number)
				   : exception->node,
		.at = exception->at,
		.port_number = exception->port_number,
	};
}

/* Whether a node that was found has a link on this port; `number` 0 means the node itself. */
static bool is_present(const struct fabric *fabric, const struct node *node, unsigned number)
{
	return !number || fabric_port(fabric, node->first_port + number)->peer != NONE;
}

static void except_node(struct arena *arena, const struct scope *scope, const struct spec_exception *exception,
			uint32_t node, struct findings *findings)
{
	static const enum port_use uses[] = {
		[EXCEPTION_DRAINED] = USE_DRAINED, [EXCEPTION_DISABLED] = USE_DISABLED, [EXCEPTION_ABSENT] = USE_NORMAL
	};
	const struct node *holder = fabric_node(scope->fabric, node);
	bool *excepted = scope->identity->index->port_excepted;

	if (exception->port_number > holder->port_count)
		findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
			     "the exception has no effect: %s has only %u ports", exception->node, holder->port_count);
	else if (exception->state == EXCEPTION_ABSENT && is_present(scope->fabric, holder, exception->port_number))
		findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
			     "it is no longer absent, and goes unchecked until you remove the exception");
	fabric_each_port(p, holder) {
		const struct port *port = fabric_port(scope->fabric, p);

		if (exception->port_number && port->number != exception->port_number)
			continue;
		excepted[p] = true;
		if (port->peer != NONE)
			excepted[port->peer] = true;
	}
	if (!restrict_ports(scope, node, exception->port_number, uses[exception->state]))
		findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
			     "the manager's own link stays on; run fabctl from another port to disable it");
}

static void except_declared(const struct scope *scope, uint32_t declared, unsigned number)
{
	struct name_index *index = scope->identity->index;

	index->declared_excepted[declared] |= !number;
	for (unsigned n = 1; n < cable_index_port_limit(&index->cables, declared); n++) {
		uint32_t end = cable_index_end(&index->cables, declared, n);

		if (end != NONE && (!number || n == number))
			index->link_excepted[end / 2] = true;
	}
}

static bool is_behind_disabled_port(const struct scope *scope, const struct memory *memory, const char *name)
{
	for (size_t d = 0; memory && d < memory->disabled.count; d++)
		if (disabled_peer_goes_by(scope, memory, &memory->disabled.items[d], name))
			return true;
	return false;
}

static void apply_exception(struct arena *arena, const struct scope *scope, const struct memory *memory,
			    const struct spec_exception *exception, struct findings *findings)
{
	const struct identity *identity = scope->identity;
	uint32_t declared = spec_find_node(scope->spec, exception->node);
	uint32_t node = declared == NONE ? node_with_guid_name(scope, exception->node) : identity->found[declared];

	if (node != NONE) {
		declared = identity->declared[node];
		except_node(arena, scope, exception, node, findings);
	}
	if (declared != NONE)
		except_declared(scope, declared, exception->port_number);
	if (node != NONE || declared != NONE)
		return;
	node = index_find_alias(identity->index, exception->node);
	if (node == NONE && exception->state == EXCEPTION_DRAINED)
		findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
			     "the exception has no effect: no node is called `%s`", exception->node);
	if (node == NONE && exception->state == EXCEPTION_DISABLED &&
	    !is_behind_disabled_port(scope, memory, exception->node))
		findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
			     "the exception disables nothing: no node in sight is called `%s`, nor any that fabctl "
			     "remembers switching off; check the name",
			     exception->node);
	for (; node != NONE; node = identity->index->next_alike[node])
		except_node(arena, scope, exception, node, findings);
}

static void apply_exceptions(struct arena *arena, const struct scope *scope, const struct memory *memory,
			     uint32_t today, struct findings *findings)
{
	vec_each(exception, &scope->spec->topology.exceptions) {
		uint32_t until = exception->until;

		if (!until || until >= today)
			apply_exception(arena, scope, memory, exception, findings);
		else
			findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
				     "the exception (%s: %s) expired on %04u-%02u-%02u; remove it, or extend `until`",
				     exception_state_name(exception->state),
				     exception->reason ? exception->reason : "no reason given", until / 10000,
				     until / 100 % 100, until % 100);
	}
}

/* The ports that face a switch which is away are known by the memory. A switch's port has the GUID of its node. */
static void note_planned_work(const struct scope *scope, const struct memory *memory, const struct hold *hold)
{
	bool *under_work = scope->identity->index->port_under_work;
	uint32_t port = fabric_find_place(scope->fabric, (struct port_place){ hold->node_guid, hold->port_number });

	if (port != NONE)
		under_work[port] = true;
	if (hold->port_number)
		return;
	vec_each(neighbour, &memory->neighbours) {
		port = neighbour->port_guid == hold->node_guid ? fabric_find_place(scope->fabric, neighbour->place)
							       : NONE;
		if (port != NONE)
			under_work[port] = true;
	}
}

static void quarantine_adapter(const struct scope *scope, uint32_t node)
{
	if (node == NONE || fabric_node(scope->fabric, node)->type == NODE_SWITCH)
		return;
	fabric_each_port(p, fabric_node(scope->fabric, node)) {
		scope->identity->quarantined[p] = true;
		if (fabric_port(scope->fabric, p)->peer != NONE)
			scope->identity->quarantined[fabric_port(scope->fabric, p)->peer] = true;
	}
}

/* The cable counts too, since a host can fall silent, or come back with another GUID. */
static void quarantine(const struct scope *scope, const struct quarantined_port *entry)
{
	uint32_t cable = fabric_find_place(scope->fabric, entry->cable);

	quarantine_adapter(scope, fabric_find_node(scope->fabric, entry->place.node_guid));
	if (cable == NONE || !entry->cable.port_number)
		return;
	uint32_t peer = fabric_port(scope->fabric, cable)->peer;

	if (peer == NONE)
		scope->identity->quarantined[cable] = true;
	else
		quarantine_adapter(scope, fabric_port(scope->fabric, peer)->node);
}

void identity_restrict(struct arena *arena, const struct scope *scope, const struct memory *memory, uint32_t today,
		       struct findings *findings)
{
	g_auto(findings_t) unwanted = { 0 };

	apply_exceptions(arena, scope, memory, today, findings ? findings : &unwanted);
	for (size_t h = 0; memory && h < memory->holds.count; h++) {
		const struct hold *hold = &memory->holds.items[h];
		uint32_t node = fabric_find_node(scope->fabric, hold->node_guid);

		if (node != NONE)
			restrict_ports(scope, node, hold->port_number, hold->disabled ? USE_DISABLED : USE_DRAINED);
		if (hold->cause == HOLD_OPERATOR)
			note_planned_work(scope, memory, hold);
	}
	for (size_t q = 0; memory && q < memory->quarantine.count; q++)
		quarantine(scope, &memory->quarantine.items[q]);
}

/* A further plane that another manager runs stays as it is, until the file forces a takeover. */
void identity_isolate_planes(const struct scope *scope)
{
	const struct fabric *fabric = scope->fabric;

	for (uint32_t p = 0; fabric->has_planes && p < fabric->ports.count; p++)
		if (port_is_further_plane(fabric, p) &&
		    (!plane_is_running(fabric, p) || scope->spec->subnet.manager.force_takeover))
			identity_restrict_link(scope, p, USE_ISOLATED);
}

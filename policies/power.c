#include "policies/power.h"

#include "schema/fabric/path.h"

static bool far_end_stays_disabled(const struct scope *scope, const struct memory *memory, uint32_t today,
				   const struct disabled_port *record)
{
	vec_each(exception, &scope->spec->topology.exceptions)
		if (exception->state == EXCEPTION_DISABLED && (!exception->until || exception->until >= today) &&
		    (!exception->port_number || exception->port_number == record->peer.port_number) &&
		    disabled_peer_goes_by(scope, memory, record, exception->node))
			return true;
	vec_each(hold, &memory->holds)
		if (hold->disabled && hold->node_guid == record->peer.node_guid &&
		    (!hold->port_number || hold->port_number == record->peer.port_number))
			return true;
	return false;
}

static bool should_enable(const struct scope *scope, const struct memory *memory, uint32_t today, uint32_t port,
			  struct findings *findings)
{
	const struct disabled_port *record = memory_find_disabled(memory, port_node(scope->fabric, port)->guid,
								  fabric_port(scope->fabric, port)->number);

	if (record)
		return !far_end_stays_disabled(scope, memory, today, record);
	g_autoptr(arena_t) arena = arena_new();

	findings_add(findings, port_finding(arena, scope, port, FINDING_PORT, SEVERITY_WARNING),
		     "was disabled by hand, and fabctl leaves it so; enable it with ibportstate, or list it under "
		     "topology.exceptions as disabled");
	return false;
}

static bool refuse_own_port(const struct scope *scope, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();

	return error_set(error,
			 "%s is to be disabled, but fabctl reaches the fabric by it; remove that exception, or run "
			 "fabctl on another host",
			 port_name(arena, scope, scope->fabric->local_port));
}

bool power_choose(const struct scope *scope, const struct memory *memory, uint32_t today, uint32_t port, uint8_t *state,
		  struct findings *findings, GError **error)
{
	const struct fabric *fabric = scope->fabric;

	if (!port_on_switch(fabric, port) && !port_is_endport(fabric, port))
		return true;
	if (scope->identity->use[port] == USE_DISABLED) {
		if (port == fabric->local_port)
			return refuse_own_port(scope, error);
		if (port_on_switch(fabric, port) && fabric_near_end(fabric, port, NULL) == port)
			*state = PHYSICAL_DISABLED;
	} else if (fabric_port(fabric, port)->peer == NONE &&
		   port_get(fabric, port, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED &&
		   should_enable(scope, memory, today, port, findings)) {
		*state = PHYSICAL_POLLING;
	}
	return true;
}

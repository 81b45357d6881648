#include "policies/managers.h"

#include "policies/cabling/select.h"
#include "schema/base/bitset.h"

static bool is_master(const struct manager *manager)
{
	return manager->answered && manager->state == SM_MASTER;
}

unsigned managers_count_masters(const struct fabric *fabric)
{
	unsigned masters = 0;

	vec_each(manager, &fabric->managers)
		masters += is_master(manager);
	return masters;
}

uint32_t managers_master_port(const struct fabric *fabric)
{
	vec_each(manager, &fabric->managers) {
		uint32_t port = fabric_find_port(fabric, manager->port_guid);

		if (is_master(manager) && port != NONE)
			return port;
	}
	return fabric->local_port;
}

static void report(const struct scope *scope, const struct manager *manager, struct finding finding, bool allowed,
		   struct findings *findings)
{
	const struct spec_manager *settings = &scope->spec->subnet.manager;
	const char *state = manager->answered ? sm_state_name(manager->state) : "silent";
	unsigned masters = managers_count_masters(scope->fabric);

	if (settings->has_allowed && !allowed) {
		finding.at = settings->at;
		findings_add(findings, finding, "runs a subnet manager (%s) that subnet.manager.allowed does not list",
			     state);
	} else if (is_master(manager) && masters > 1) {
		findings_add(findings, finding,
			     "is one of %u master subnet managers, which undo each other's work; give them "
			     "one SM_Key, or stop all but one",
			     masters);
	} else if (!manager->answered) {
		finding.severity = SEVERITY_WARNING;
		findings_add(findings, finding, "says that it runs a subnet manager, which does not answer");
	} else {
		finding.severity = is_master(manager) || allowed ? SEVERITY_INFO : SEVERITY_WARNING;
		findings_add(findings, finding, "runs a subnet manager: %s, priority %u", state, manager->priority);
	}
}

bool managers_check(const struct scope *scope, struct findings *findings, GError **error)
{
	const struct fabric *fabric = scope->fabric;
	g_autoptr(arena_t) arena = arena_new();
	uint64_t *allowed = arena_array(arena, uint64_t, bitset_words(fabric->ports.count));

	if (!select_ports(scope, &scope->spec->subnet.manager.allowed, allowed, findings, error))
		return false;
	vec_each(manager, &fabric->managers) {
		uint32_t port = fabric_find_port(fabric, manager->port_guid);

		if (port != NONE)
			report(scope, manager, port_finding(arena, scope, port, FINDING_MANAGER, SEVERITY_ERROR),
			       bitset_has(allowed, port), findings);
	}
	return true;
}

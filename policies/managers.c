#include "policies/managers.h"

#include "policies/cabling/select.h"
#include "policies/partitions.h"
#include "policies/tenants.h"
#include "schema/base/bitset.h"
#include "schema/state/keyring.h"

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

static bool is_ours(const struct manager *manager, const struct memory *memory)
{
	return manager->answered && memory_find_manager(memory, manager->port_guid);
}

bool managers_master_is_ours(const struct fabric *fabric, const struct memory *memory)
{
	vec_each(manager, &fabric->managers)
		if (is_master(manager))
			return is_ours(manager, memory) && managers_count_masters(fabric) == 1;
	return false;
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

bool managers_seems_to_be_master(const struct fabric *fabric, uint64_t port_guid)
{
	uint32_t port = fabric_find_port(fabric, port_guid);
	unsigned lid = port != NONE && port_can(fabric, port, CAP_IS_SM) ? port_get(fabric, port, PI_LID) : 0;
	uint32_t peer = fabric_port(fabric, fabric->local_port)->peer;

	return lid && (port_get(fabric, fabric->local_port, PI_SM_LID) == lid ||
		       (peer != NONE && port_get(fabric, port_endport(fabric, peer), PI_SM_LID) == lid));
}

static void exclude(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	bitset_remove(context, port);
}

static bool select_candidates(const struct manager_rules *rules, const struct scope *scope, struct findings *findings,
			      GError **error)
{
	const struct spec_partition *standard = &scope->spec->partitions.items[0];

	if (!rules->guards_tenants)
		return select_ports(scope, &scope->spec->subnet.manager.allowed, rules->candidates, findings, error);
	return select_ports(scope, &standard->full, rules->candidates, NULL, error) &&
	       select_each_suspect(scope, &standard->full_except, exclude, rules->candidates, NULL, error);
}

bool managers_read_rules(struct manager_rules *rules, struct arena *arena, const struct scope *scope, uint32_t self,
			 bool has_secret_key, struct findings *findings, GError **error)
{
	struct fabric seen_from_self = *scope->fabric;
	size_t words = bitset_words(scope->fabric->ports.count);

	seen_from_self.local_port = self;
	*rules = (struct manager_rules){ scope->spec, scope->fabric, .spec_is_open = !spec_has_tenants(scope->spec),
					 .candidates = arena_array(arena, uint64_t, words) };
	rules->guards_tenants = !scope->spec->subnet.manager.has_allowed && !has_secret_key &&
				(!rules->spec_is_open || fabric_has_tenants(scope->fabric));
	if (select_candidates(rules, &(struct scope){ scope->spec, &seen_from_self, scope->identity }, findings, error))
		return true;
	memset(rules->candidates, 0, words * sizeof *rules->candidates);
	return false;
}

static bool table_has_full_key(const struct port *port)
{
	return port->pkeys && pkeys_find(port->pkeys, port->pkey_count, PKEY_DEFAULT) & PKEY_FULL;
}

/* The switch port's table counts even while its checks are off, since it is what the last manager decided. */
bool managers_holds_full_key(const struct spec *spec, const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;
	bool has_witness = peer != NONE && port_can_enforce(fabric, peer) &&
			   (spec->subnet.enforce_partitions || port_is_enforcing(fabric, peer));

	return table_has_full_key(fabric_port(fabric, port)) &&
	       (!has_witness || table_has_full_key(fabric_port(fabric, peer)));
}

enum manager_permit managers_permit(const struct manager_rules *rules, uint32_t port)
{
	const struct fabric *fabric = rules->fabric;

	if (rules->spec->subnet.manager.has_allowed)
		return bitset_has(rules->candidates, port) ? MANAGER_PERMITTED : MANAGER_UNLISTED;
	if (!rules->guards_tenants)
		return MANAGER_PERMITTED;
	/* A port that is not in service has the factory's table. */
	if (rules->spec_is_open && (!managers_holds_full_key(rules->spec, fabric, port) ||
				    (!port_on_switch(fabric, port) && port_get(fabric, port, PI_STATE) <= PORT_INIT)))
		return MANAGER_LIMITED;
	return bitset_has(rules->candidates, port) ? MANAGER_PERMITTED : MANAGER_LIMITED;
}

static void report(const struct scope *scope, const struct memory *memory, const struct manager *manager,
		   struct finding finding, enum manager_permit permit, struct findings *findings)
{
	const struct spec_manager *settings = &scope->spec->subnet.manager;
	const char *state = manager->answered ? sm_state_name(manager->state) : "silent";
	unsigned masters = managers_count_masters(scope->fabric);

	if (permit == MANAGER_UNLISTED) {
		finding.at = settings->at;
		findings_add(findings, finding, "runs a subnet manager (%s) that subnet.manager.allowed does not list",
			     state);
	} else if (is_master(manager) && masters > 1) {
		findings_add(findings, finding,
			     "is one of %u master subnet managers, which undo each other's work; give them "
			     "one SM_Key, or stop all but one",
			     masters);
	} else if (permit == MANAGER_LIMITED && !is_master(manager) && manager->sm_key == KEYRING_DEFAULT.sm_key) {
		finding.at = settings->at;
		findings_add(findings, finding, "runs a subnet manager (%s) " MANAGER_LIMITED_ADVICE, state);
	} else if (!manager->answered) {
		finding.severity = SEVERITY_WARNING;
		findings_add(findings, finding, "says that it runs a subnet manager, which does not answer");
	} else {
		finding.severity = is_master(manager) || is_ours(manager, memory) || settings->has_allowed
					   ? SEVERITY_INFO
					   : SEVERITY_WARNING;
		findings_add(findings, finding, "runs a subnet manager: %s, priority %u", state, manager->priority);
	}
}

bool managers_check(const struct scope *scope, const struct memory *memory, struct findings *findings, GError **error)
{
	const struct fabric *fabric = scope->fabric;
	g_autoptr(arena_t) arena = arena_new();
	struct manager_rules rules;

	if (!fabric->managers.count && !scope->spec->subnet.manager.has_allowed)
		return true;
	if (!managers_read_rules(&rules, arena, scope, fabric->local_port, false, findings, error))
		return false;
	vec_each(manager, &fabric->managers) {
		uint32_t port = fabric_find_port(fabric, manager->port_guid);

		if (port != NONE)
			report(scope, memory, manager,
			       port_finding(arena, scope, port, FINDING_MANAGER, SEVERITY_ERROR),
			       managers_permit(&rules, port), findings);
	}
	return true;
}

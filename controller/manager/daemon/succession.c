/*
 * Whether this manager can show that its spec is the newest. Any other master may have been given a later one, so
 * after such a master the partitions are held: until the managers and the fabric agree, or an operator confirms.
 */
#include "controller/manager/daemon/core.h"
#include "policies/gate/evidence.h"
#include "policies/gate/masters.h"
#include "policies/gate/roster_update.h"
#include "policies/tenants.h"
#include "schema/base/date.h"

static unsigned lid_of(const struct daemon *daemon, const struct peer *peer)
{
	uint32_t port = fabric_find_port(daemon->fabric, peer->port_guid);

	return port == NONE ? 0 : port_get(daemon->fabric, port, PI_LID);
}

void succession_note_manager(struct daemon *daemon, const struct peer *peer)
{
	struct known_manager met = { peer->port_guid, (uint16_t)lid_of(daemon, peer) };
	struct known_manager *known = NULL;

	vec_each(manager, &daemon->memory->managers)
		if (manager->port_guid == peer->port_guid)
			known = manager;
	if (!*peer->digest || (known && (!met.lid || known->lid == met.lid)))
		return;
	if (known)
		*known = met;
	else
		vec_push(&daemon->memory->managers, met);
	reconcile_save_memory(daemon, NULL);
}

void succession_follow(struct daemon *daemon, const struct peer *master)
{
	succession_note_manager(daemon, master);
	daemon->predecessor =
		(struct predecessor){ lid_of(daemon, master), *master->digest != '\0', master->disputes_names };
}

/* It rises with each name that is learnt or accepted. */
static size_t weigh_names(const struct roster *roster)
{
	size_t count = 0;

	vec_each(entry, &roster->entries)
		count += entry->name_status;
	return count;
}

void succession_learn_names(struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	size_t before = weigh_names(daemon->memory->roster);

	bool is_undisputed = daemon->predecessor.lid && !daemon->predecessor.disputed_names;
	const struct scope scope = daemon_scope(daemon, arena, daemon->memory);

	memory_set_roster(daemon->memory, roster_learn_names(daemon->memory->roster, &scope, is_undisputed));
	if (weigh_names(daemon->memory->roster) != before)
		reconcile_save_memory(daemon, NULL);
}

static bool shows_tenants(const struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct evidence evidence = evidence_gather(arena, daemon->fabric, daemon->memory->roster);

	return tenancy_has_tenants(evidence_tenancy(&evidence));
}

static void inherit(struct daemon *daemon, bool disputed_names)
{
	vec_each(peer, &daemon->peers)
		disputed_names |= peer->answered && peer->disputes_names;
	memory_set_roster(daemon->memory, roster_inherit(daemon->memory->roster, daemon->fabric, disputed_names));
}

static void follow_acceptances(struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct scope scope = daemon_scope(daemon, arena, daemon->memory);

	memory_set_roster(daemon->memory, roster_follow_acceptances(&scope, daemon->memory, date_today()));
}

void succession_review(struct daemon *daemon)
{
	const struct spec *spec = daemon->regime.spec;
	const struct fabric *before = published_fabric(daemon);
	struct memory *memory = daemon->memory;
	struct predecessor followed = daemon->predecessor;
	struct past_masters masters = past_masters_find(daemon->fabric, before, memory, followed.lid);
	/* Every switch has restarted, so any of the managers may have been the last. */
	bool is_blank = !before && !followed.lid && !masters.self && !masters.stranger && memory->managers.count &&
			spec_has_tenants(spec);
	/* What a stranger writes while we are master is drift. */
	bool after_stranger = !before && (masters.stranger ||
					  (!followed.lid && roster_is_overtaken(memory->roster, daemon->fabric,
										spec->subnet.enforce_partitions)));

	/* We may have held the partitions, and not been able to store that. */
	if (daemon->began_outdated && !followed.lid)
		*(memory->managers.count ? &masters.known : &after_stranger) = true;
	/* This port was master before, and its file may be older than what it then enforced. */
	after_stranger |= daemon->lost_its_spec && masters.self && !followed.lid;
	daemon->began_outdated = daemon->lost_its_spec = false;
	daemon->predecessor = (struct predecessor){ 0 };
	if (masters.known || is_blank || followed.is_fabctl)
		inherit(daemon, followed.disputed_names);
	else if (after_stranger || followed.lid)
		memory_set_roster(memory, roster_forget_keys(memory->roster));
	if (masters.known || is_blank || (after_stranger && shows_tenants(daemon)))
		regime_hold_partitions(daemon, true);
	if (followed.is_fabctl && !followed.disputed_names && !daemon->partitions_held)
		follow_acceptances(daemon);
}

bool succession_is_agreed(const struct daemon *daemon)
{
	vec_each(manager, &daemon->memory->managers) {
		const struct peer *peer = peers_find(daemon, manager->port_guid);

		if (!peer || !peer->answered || !*peer->digest || peer_runs_other_spec(daemon, peer))
			return false;
	}
	return true;
}

void succession_confirm(struct daemon *daemon)
{
	struct memory *memory = daemon->memory;
	size_t kept = 0;

	vec_each(manager, &memory->managers)
		if (peers_find(daemon, manager->port_guid))
			memory->managers.items[kept++] = *manager;
	memory->managers.count = kept;
	regime_hold_partitions(daemon, false);
}

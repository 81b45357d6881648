#include "controller/manager/daemon/succession.h"

#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/peers.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "policies/gate/evidence.h"
#include "policies/gate/masters.h"
#include "policies/gate/roster_update.h"
#include "policies/tenants.h"
#include "schema/base/date.h"

/* The master that a standby has followed without a break, and whose spec it has therefore compared with its own. */
struct predecessor {
	unsigned lid; /* 0 if there is none */
	bool is_fabctl, disputed_names;
};

struct succession {
	struct predecessor predecessor;
	bool lost_its_spec; /* nothing shows what was last in force here */
};

struct succession *succession_new(bool lost_its_spec)
{
	return g_memdup2(&(struct succession){ .lost_its_spec = lost_its_spec }, sizeof(struct succession));
}

void succession_free(struct succession *succession)
{
	g_free(succession);
}

void succession_lose_sight(struct daemon *daemon)
{
	daemon->succession->predecessor = (struct predecessor){ 0 };
}

void succession_note_audit(struct daemon *daemon)
{
	daemon->succession->lost_its_spec = false;
}

/* The master may not live until our next poll. */
void succession_note_new_spec(struct daemon *daemon)
{
	if (role_get(daemon) == DAEMON_STANDBY || daemon->succession->predecessor.lid)
		configuration_hold(daemon, true);
}

void succession_follow(struct daemon *daemon, const struct peer *master)
{
	peers_remember(daemon, master);
	daemon->succession->predecessor =
		(struct predecessor){ peer_lid(daemon, master), *master->digest != '\0', master->disputes_names };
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
	size_t before = weigh_names(storage_memory(daemon)->roster);

	bool is_undisputed = daemon->succession->predecessor.lid && !daemon->succession->predecessor.disputed_names;
	const struct scope scope = model_scope(daemon, arena, storage_memory(daemon));

	memory_set_roster(storage_memory(daemon),
			  roster_learn_names(storage_memory(daemon)->roster, &scope, is_undisputed));
	if (weigh_names(storage_memory(daemon)->roster) != before)
		storage_save_memory(daemon, NULL);
}

static bool shows_tenants(const struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct evidence evidence = evidence_gather(arena, model_fabric(daemon), storage_memory(daemon)->roster);

	return tenancy_has_tenants(evidence_tenancy(&evidence));
}

static void inherit(struct daemon *daemon, bool disputed_names)
{
	vec_each(peer, peers_list(daemon))
		disputed_names |= peer->answered && peer->disputes_names;
	memory_set_roster(storage_memory(daemon),
			  roster_inherit(storage_memory(daemon)->roster, model_fabric(daemon), disputed_names));
}

static void follow_acceptances(struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct scope scope = model_scope(daemon, arena, storage_memory(daemon));

	memory_set_roster(storage_memory(daemon),
			  roster_follow_acceptances(&scope, storage_memory(daemon), date_today()));
}

void succession_review(struct daemon *daemon)
{
	const struct spec *spec = current_spec(daemon);
	const struct fabric *before = model_before(daemon);
	struct memory *memory = storage_memory(daemon);
	struct predecessor followed = daemon->succession->predecessor;
	struct past_masters masters = past_masters_find(model_fabric(daemon), before, memory, followed.lid);
	/* Every switch has restarted, so any of the managers may have been the last. */
	bool is_blank = !before && !followed.lid && !masters.self && !masters.stranger && memory->managers.count &&
			spec_has_tenants(spec);
	/* What a stranger writes while we are master is drift. */
	bool after_stranger = !before && (masters.stranger ||
					  (!followed.lid && roster_is_overtaken(memory->roster, model_fabric(daemon),
										spec->subnet.enforce_partitions)));

	/* We may have held the partitions, and not been able to store that. */
	if (storage_take_doubt(daemon) && !followed.lid)
		*(memory->managers.count ? &masters.known : &after_stranger) = true;
	/* This port was master before, and its file may be older than what it then enforced. */
	bool after_itself = daemon->succession->lost_its_spec && masters.self && !followed.lid;

	*daemon->succession = (struct succession){ 0 };
	if (masters.known || is_blank || followed.is_fabctl)
		inherit(daemon, followed.disputed_names);
	else if (after_stranger || followed.lid)
		memory_set_roster(memory, roster_forget_keys(memory->roster));
	if (masters.known || is_blank || ((after_stranger || after_itself) && shows_tenants(daemon)))
		configuration_hold(daemon, true);
	/* What a host holds tells its accepted name only by the spec that the master enforced. */
	if (followed.is_fabctl && !followed.disputed_names && !configuration_is_held(daemon) &&
	    configuration_is_known_good(daemon))
		follow_acceptances(daemon);
}

bool succession_is_agreed(const struct daemon *daemon)
{
	vec_each(manager, &storage_memory(daemon)->managers) {
		const struct peer *peer = peers_find(daemon, manager->port_guid);

		if (!peer || !peer->answered || !*peer->digest || peer_runs_other_spec(daemon, peer))
			return false;
	}
	return true;
}

void succession_confirm(struct daemon *daemon)
{
	struct memory *memory = storage_memory(daemon);
	size_t kept = 0;

	vec_each(manager, &memory->managers)
		if (peers_find(daemon, manager->port_guid))
			memory->managers.items[kept++] = *manager;
	memory->managers.count = kept;
	configuration_hold(daemon, false);
}

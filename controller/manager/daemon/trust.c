#include "controller/manager/daemon/trust.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "policies/managers.h"
#include "policies/tenants.h"

/* The first read may overtake a manager that is still writing. */
enum { READS_AFTER_INTRUSION = 2 };

struct trust {
	char spec_digest[65]; /* what the peers were judged under */
	bool had_secret_key;
	uint64_t last_master; /* the trusted one that we last stood by for, or 0 */
	unsigned intruders;   /* untrusted masters, at the last look */
	unsigned reads_owed;
	uint64_t read_at;
};

struct trust *trust_new(void)
{
	return g_new0(struct trust, 1);
}

void trust_free(struct trust *trust)
{
	g_free(trust);
}

bool peer_is_trusted(const struct peer *peer)
{
	return peer->answered && peer->shares_key &&
	       (peer->permit == MANAGER_PERMITTED || (peer->state == SM_MASTER && peer->runs_subnet));
}

static bool has_secret_key(const struct daemon *daemon)
{
	return current_keys(daemon)->sm_key != KEYRING_DEFAULT.sm_key;
}

bool trust_read_tables(struct daemon *daemon, GError **error)
{
	const struct fabric *fabric = model_fabric(daemon);

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (p != fabric->local_port && port_is_endport(fabric, p) && port_can(fabric, p, CAP_IS_SM))
			return model_discover(daemon, DISCOVER_PKEYS | DISCOVER_CONTINUED, error);
	return true;
}

bool trust_is_outdated(const struct daemon *daemon)
{
	return !g_str_equal(daemon->trust->spec_digest, current_spec(daemon)->digest) ||
	       daemon->trust->had_secret_key != has_secret_key(daemon);
}

void trust_judge_peers(struct daemon *daemon, const peer_list *peers, const struct scope *scope)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct fabric *fabric = model_fabric(daemon);
	struct manager_rules rules;

	managers_read_rules(&rules, arena, scope, fabric->local_port, has_secret_key(daemon), NULL, NULL);
	vec_each(peer, peers) {
		enum manager_permit permit = managers_permit(&rules, fabric_find_port(fabric, peer->port_guid));

		if (permit != peer->permit)
			agenda_want_view(daemon);
		peer->permit = permit;
	}
	g_strlcpy(daemon->trust->spec_digest, current_spec(daemon)->digest, sizeof daemon->trust->spec_digest);
	daemon->trust->had_secret_key = has_secret_key(daemon);
}

/*
 * A master makes itself a full member whatever the selectors say, and two that ignored each other would fight for
 * ever. A port that has yet to join a running fabric has only the factory's table to show.
 */
static bool shows_that_it_runs_subnet(const struct daemon *daemon, uint32_t port)
{
	const struct fabric *fabric = model_fabric(daemon);

	return port != NONE && managers_holds_full_key(current_spec(daemon), fabric, port) &&
	       (port_on_switch(fabric, port) || port_get(fabric, port, PI_STATE) == PORT_ACTIVE ||
		port_get(fabric, fabric->local_port, PI_STATE) != PORT_ACTIVE);
}

static bool is_unlisted_fabctl_master(const struct peer *peer)
{
	return peer->answered && peer->shares_key && peer->state == SM_MASTER && *peer->digest &&
	       peer->permit == MANAGER_LIMITED;
}

/* It has written its own port's tables since we read them. */
static bool read_master_tables(struct daemon *daemon, const peer_list *peers, GError **error)
{
	struct fabric *fabric = model_fabric(daemon);
	bool any = false;

	vec_each(peer, peers) {
		uint32_t port = fabric_find_port(fabric, peer->port_guid);

		if (!is_unlisted_fabctl_master(peer) || peer->port_guid == daemon->trust->last_master || port == NONE)
			continue;
		fabric_port(fabric, port)->known &= (uint8_t) ~(KNOWN_PORT_INFO | KNOWN_PKEYS);
		if (fabric_port(fabric, port)->peer != NONE)
			fabric_port(fabric, fabric_port(fabric, port)->peer)->known &= (uint8_t)~KNOWN_PKEYS;
		fabric_touch_link(fabric, port);
		any = true;
	}
	return !any || model_discover(daemon, is_master(daemon) ? model_tables(daemon) : DISCOVER_PKEYS, error);
}

static bool has_other_sm_lid(const struct fabric *fabric)
{
	unsigned sm_lid = port_get(fabric, fabric->local_port, PI_SM_LID);

	return sm_lid && sm_lid != port_get(fabric, fabric->local_port, PI_LID);
}

bool trust_review_masters(struct daemon *daemon, const peer_list *peers, GError **error)
{
	struct trust *trust = daemon->trust;
	unsigned intruders = 0;

	if (!read_master_tables(daemon, peers, error))
		return false;
	vec_each(peer, peers) {
		/* Our own takeover has made the last master a limited member. */
		bool runs_subnet =
			is_unlisted_fabctl_master(peer) &&
			(peer->port_guid == trust->last_master ||
			 shows_that_it_runs_subnet(daemon, fabric_find_port(model_fabric(daemon), peer->port_guid)));

		if (runs_subnet != peer->runs_subnet)
			agenda_want_view(daemon);
		peer->runs_subnet = runs_subnet;
		intruders += peer->answered && peer->state == SM_MASTER && !peer_is_trusted(peer);
	}
	if (intruders != trust->intruders || (model_target(daemon) && has_other_sm_lid(model_fabric(daemon))))
		trust->reads_owed = READS_AFTER_INTRUSION;
	trust->intruders = intruders;
	return true;
}

void trust_note_master(struct daemon *daemon, struct peer *master)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct scope scope = model_scope(daemon, arena, storage_memory(daemon));
	uint32_t port = fabric_find_port(model_fabric(daemon), master->port_guid);
	struct manager_rules rules;

	daemon->trust->reads_owed = 0;
	if (peer_is_trusted(master))
		daemon->trust->last_master = master->port_guid;
	managers_read_rules(&rules, arena, &scope, port == NONE ? model_fabric(daemon)->local_port : port,
			    has_secret_key(daemon), NULL, NULL);
	master->distrusts_us =
		*master->digest && managers_permit(&rules, model_fabric(daemon)->local_port) != MANAGER_PERMITTED;
}

/*
 * With tenants, only a daemon that is new to the fabric does, since that is how a migration begins: beside a master
 * that keeps tenants apart itself, or that would ignore us and fight.
 */
bool trust_tolerates(const struct daemon *daemon, const struct peer *master)
{
	bool is_new = !storage_memory(daemon)->revision && !daemon->trust->last_master;

	if (fabric_has_tenants(model_fabric(daemon)))
		return is_new;
	return !spec_has_tenants(current_spec(daemon)) || (is_new && !master->shares_key);
}

/* Once in a sweep at most, since a host can raise the alarm at will. */
void trust_doubt_fabric(struct daemon *daemon)
{
	struct trust *trust = daemon->trust;

	if (!trust->reads_owed || !model_target(daemon) || daemon_now(daemon) < trust->read_at)
		return;
	trust->reads_owed--;
	trust->read_at = daemon_now(daemon) + current_settings(daemon)->sweep_interval_ms;
	model_doubt_nodes(daemon, 0, (uint32_t)model_fabric(daemon)->nodes.count, "a read after another master");
}

void trust_report(const struct daemon *daemon, const peer_list *peers, struct findings *findings)
{
	struct finding finding = { .kind = FINDING_MANAGER, .severity = SEVERITY_ERROR };

	vec_each(peer, peers) {
		finding.subject = peer->name;
		if (peer->permit == MANAGER_UNLISTED)
			findings_add(findings, finding,
				     "runs a subnet manager (port 0x%016" PRIx64
				     ") that subnet.manager.allowed does not list; stop it, or allow it",
				     peer->port_guid);
		else if (peer->permit == MANAGER_LIMITED && !peer->runs_subnet)
			findings_add(findings, finding,
				     "runs a subnet manager (port 0x%016" PRIx64 ") " MANAGER_LIMITED_ADVICE,
				     peer->port_guid);
		finding.subject = "daemon";
		if (role_get(daemon) == DAEMON_STANDBY && peer->is_followed && peer->distrusts_us)
			findings_add(findings, finding,
				     "the master on %s does not trust this standby, and will not hand over to it; list "
				     "both in subnet.manager.allowed",
				     peer->name);
	}
}

#include "controller/manager/daemon/m_key.h"

#include "controller/fabric/mad/attributes.h"
#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/peers.h"
#include "controller/manager/daemon/role.h"
#include "controller/reconcile/state/keyfile.h"
#include "policies/generated_key.h"
#include "policies/tenants.h"
#include "schema/base/text.h"

enum { FILE_CHECK_MS = 1000 };

struct own_key {
	struct generated_key key;
	uint64_t check_at;
};

struct own_key *own_key_new(void)
{
	return g_new0(struct own_key, 1);
}

void own_key_free(struct own_key *key)
{
	g_free(key);
}

static bool is_wanted(const struct daemon *daemon, const struct spec *spec)
{
	return generated_key_is_wanted(spec, daemon->config.key_file);
}

static uint32_t own_print(const struct daemon *daemon)
{
	return generated_key_print(&daemon->own_key->key);
}

/* What SMInfo says of the key: 0 if there is none, or if this is a master that does not want it. */
static uint32_t m_key_print(const struct daemon *daemon)
{
	return !is_master(daemon) || is_wanted(daemon, current_spec(daemon)) ? own_print(daemon) : 0;
}

static bool lacks_key(const struct daemon *daemon, const struct peer *peer)
{
	return !peer->key_print || peer->key_print != own_print(daemon);
}

/* One that has fallen silent is judged by its last answer, so that a lost packet does not change every port. */
static bool must_be_let_in(const struct daemon *daemon, const struct peer *peer)
{
	return peer->shares_key && (peer->permit == MANAGER_PERMITTED || peer->runs_subnet) && lacks_key(daemon, peer);
}

static bool would_lock_out_a_peer(const struct daemon *daemon)
{
	vec_each(peer, peers_list(daemon))
		if (must_be_let_in(daemon, peer))
			return true;
	return false;
}

bool m_key_locks_out(const struct daemon *daemon, const struct peer *peer)
{
	return lacks_key(daemon, peer) && generated_key_is_on_fabric(&daemon->own_key->key, model_fabric(daemon));
}

static bool is_due(const struct daemon *daemon)
{
	return !daemon->own_key->key.seed && is_master(daemon) && configuration_is_known_good(daemon) &&
	       is_wanted(daemon, current_spec(daemon)) && spec_has_tenants(current_spec(daemon));
}

/* Ports may hold the key that the file no longer has, so that becomes the previous one. */
static void take_key(struct generated_key *key, const struct generated_key *stored)
{
	if (key->seed && key->seed != stored->seed)
		key->previous_seed = key->seed;
	else if (!key->previous_seed)
		key->previous_seed = stored->previous_seed;
	key->seed = stored->seed;
}

static void follow_file(struct daemon *daemon)
{
	struct generated_key *key = &daemon->own_key->key;
	struct generated_key stored = { 0 };
	g_autoptr(GError) error = NULL;
	uint64_t before = key->seed;
	bool readable = keyfile_load_generated(daemon->config.state_dir, &stored, &error);

	take_key(key, &stored);
	if (readable && is_due(daemon) && keyfile_generate(daemon->config.state_dir, key, &error))
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "m-key" },
			    "made an M_Key, since there are tenants and no key file; each standby needs a copy of "
			    "%s/" GENERATED_KEY_NAME,
			    daemon->config.state_dir);
	alarm_set(daemon, ALARM_GENERATED_KEY, error ? error->message : NULL);
	daemon->own_key->check_at = daemon_now(daemon) + FILE_CHECK_MS;
	if (key->seed != before)
		key->use = GENERATED_UNUSED;
	if (key->seed != before)
		agenda_want_view(daemon);
}

static enum generated_use use_under(const struct daemon *daemon, const struct spec *spec, bool has_key)
{
	if (!is_wanted(daemon, spec) || would_lock_out_a_peer(daemon))
		return GENERATED_OFF;
	return has_key ? GENERATED_ON : GENERATED_UNUSED;
}

/* A spec that may yet be refused neither puts the key on the fabric nor takes it off. */
static enum generated_use choose_use(const struct daemon *daemon)
{
	const struct generated_key *key = &daemon->own_key->key;

	if (!is_master(daemon) || (!key->seed && !key->previous_seed))
		return GENERATED_UNUSED;
	if (configuration_is_known_good(daemon))
		return use_under(daemon, current_spec(daemon), key->seed);
	if (would_lock_out_a_peer(daemon))
		return GENERATED_OFF;
	if (key->use == GENERATED_UNUSED && key->seed && generated_key_is_on_fabric(key, model_fabric(daemon)))
		return GENERATED_ON;
	return key->use;
}

void m_key_announce(const struct daemon *daemon)
{
	struct self self = responder_self(daemon->responder);

	self.key_print = m_key_print(daemon);
	responder_set_self(daemon->responder, &self);
}

bool m_key_review(struct daemon *daemon)
{
	struct generated_key *key = &daemon->own_key->key;

	if (daemon_now(daemon) >= daemon->own_key->check_at ||
	    (is_due(daemon) && !alarm_get(daemon, ALARM_GENERATED_KEY)))
		follow_file(daemon);
	enum generated_use use = choose_use(daemon);
	bool changes_ports = use != key->use && use != GENERATED_UNUSED;

	key->use = use;
	configuration_set_generated_key(daemon, key);
	m_key_announce(daemon);
	if (!changes_ports)
		return false;
	model_advance(daemon);
	agenda_want_pass(daemon, use == GENERATED_ON ? "setting the generated M_Key" : "removing the generated M_Key");
	return true;
}

static void take_cleared_port(const struct smp_request *request, const struct smp_reply *reply)
{
	struct port *port = fabric_port(request->context, request->subject);

	if (reply->outcome != SMP_ANSWERED)
		return;
	memcpy(port->info, reply->data, SMP_DATA_SIZE);
	port->m_key = field_get64(port->info, PI_M_KEY);
	fabric_touch(request->context, port->node);
}

static size_t count_holders(const struct daemon *daemon)
{
	size_t count = 0;

	for (uint32_t p = 0; p < model_fabric(daemon)->ports.count; p++)
		count += port_is_endport(model_fabric(daemon), p) &&
			 generated_key_is_on_port(&daemon->own_key->key, fabric_port(model_fabric(daemon), p));
	return count;
}

/* Not by a pass, since a master that is paused, or can make no plan, hands over too. */
bool m_key_clear_for(struct daemon *daemon, const struct peer *successor, GError **error)
{
	struct fabric *fabric = model_fabric(daemon);
	struct generated_key key = daemon->own_key->key;
	size_t holders = lacks_key(daemon, successor) ? count_holders(daemon) : 0;
	struct smp_request request;

	if (!holders)
		return true;
	key.use = GENERATED_OFF;
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_is_endport(fabric, p) || !generated_key_is_on_port(&key, fabric_port(fabric, p)) ||
		    !smp_prepare(&request, fabric, p, UMAD_SM_ATTR_PORT_INFO, port_info_modifier(fabric, p)))
			continue;
		port_info_unchanged(fabric, p, request.data);
		generated_key_want(&key, current_spec(daemon), fabric_port(fabric, p), request.data);
		request.method = UMAD_METHOD_SET;
		request.done = take_cleared_port;
		request.context = fabric;
		smp_submit(daemon->smp, &request);
	}
	bool drained = smp_drain(daemon->smp, error);

	journal_add(daemon->journal,
		    (struct event){ .level = LOG_LEVEL_WARNING, .kind = "m-key", .subject = successor->name },
		    "lacks the generated M_Key, which was taken off %s of %s ports for the handover",
		    text_count(holders - count_holders(daemon)).text, text_count(holders).text);
	return drained;
}

size_t m_key_count_changes(const struct daemon *daemon, const struct spec *spec)
{
	const struct fabric *fabric = model_fabric(daemon);
	const struct generated_key *key = &daemon->own_key->key;
	enum generated_use use = use_under(daemon, spec, key->seed || spec_has_tenants(spec));
	size_t count = 0;

	if (use != GENERATED_ON)
		return use == GENERATED_OFF ? count_holders(daemon) : 0;
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_is_endport(fabric, p))
			continue;
		/* A port that does not keep the key in force is reported as that, and is not sent it again. */
		if (generated_key_is_on_port(key, fabric_port(fabric, p)))
			count += port_get(fabric, p, PI_M_KEY_LEASE) != generated_key_lease(spec);
		else
			count += key->use != GENERATED_ON;
	}
	return count;
}

/* A host chooses its own description, and this ends up in a command to paste. */
static char *host_of(const char *name)
{
	size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");

	return g_ascii_isalpha(*name) && name[length] == ' ' ? g_strndup(name, length) : g_strdup("MASTER");
}

/* It takes the two to have the same state directory, as they do by default. */
static char *copy_command(const struct daemon *daemon, const char *master_name)
{
	g_autofree char *host = host_of(master_name);
	g_autofree char *absolute = g_canonicalize_filename(daemon->config.state_dir, NULL);
	g_autofree char *directory = g_filename_display_name(absolute);

	return g_strdup_printf("scp -p %s:%s/" GENERATED_KEY_NAME " %s/", host, directory, directory);
}

static void report_as_master(const struct daemon *daemon, const struct peer *peer, struct findings *findings)
{
	const struct finding finding = { .kind = FINDING_MANAGER, .severity = SEVERITY_ERROR, .subject = peer->name };
	g_autofree char *name = g_strconcat(g_get_host_name(), " ", NULL);
	g_autofree char *command = copy_command(daemon, name);

	if (*peer->digest)
		findings_add(
			findings, finding,
			"lacks the generated M_Key, so that is kept off the ports, and root on any host can change "
			"partitions; on that standby, run `%s`",
			command);
	else
		findings_add(
			findings, finding,
			"runs a manager that cannot use the generated M_Key, so that is kept off the ports, and root "
			"on any host can change partitions; stop it, give both one m_key through "
			"subnet.manager.key_file, or set subnet.manager.generate_m_key to false");
}

static void report_as_standby(const struct daemon *daemon, const struct peer *master, struct findings *findings)
{
	g_autofree char *command = copy_command(daemon, master->name);

	findings_add(findings, (struct finding){ FINDING_MANAGER, SEVERITY_ERROR, .subject = "daemon" },
		     "this standby lacks the master's generated M_Key, so %s; here, run `%s`",
		     master->distrusts_us ? "a takeover must wait for the key's lease to run out"
					  : "the master keeps that off the ports",
		     command);
}

void m_key_report(const struct daemon *daemon, struct findings *findings)
{
	vec_each(peer, peers_list(daemon)) {
		if (is_master(daemon) && m_key_print(daemon) && must_be_let_in(daemon, peer))
			report_as_master(daemon, peer, findings);
		if (role_get(daemon) == DAEMON_STANDBY && peer->is_followed && peer->state == SM_MASTER &&
		    peer->key_print && lacks_key(daemon, peer))
			report_as_standby(daemon, peer, findings);
	}
}

#include "controller/manager/daemon/peers.h"

#include "controller/fabric/discover/path_sls.h"
#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/trust.h"
#include "policies/takeover.h"
#include "schema/base/date.h"
#include "schema/base/text.h"

enum { NOTICE_INFORMATIONAL = 4, CHANGED_SM_PRIORITY = 1 << 3 };
enum { PATH_SLS_FRESH_MS = 10 * 60 * 1000 };

struct peers {
	peer_list list;
	uint64_t ask_sls_at;
};

struct peers *peers_new(void)
{
	return g_new0(struct peers, 1);
}

void peers_free(struct peers *peers)
{
	vec_free(&peers->list);
	g_free(peers);
}

const peer_list *peers_list(const struct daemon *daemon)
{
	return &daemon->peers->list;
}

void peers_forget(struct daemon *daemon)
{
	daemon->peers->list.count = 0;
}

struct peer *peers_followed(const struct daemon *daemon)
{
	vec_each(peer, &daemon->peers->list)
		if (peer->is_followed)
			return peer;
	return NULL;
}

void peers_follow(struct daemon *daemon, struct peer *master)
{
	vec_each(peer, &daemon->peers->list)
		peer->is_followed = peer == master;
	trust_note_master(daemon, master);
}

unsigned peer_lid(const struct daemon *daemon, const struct peer *peer)
{
	uint32_t port = fabric_find_port(model_fabric(daemon), peer->port_guid);

	return port == NONE ? 0 : port_get(model_fabric(daemon), port, PI_LID);
}

void peers_remember(struct daemon *daemon, const struct peer *peer)
{
	struct memory *memory = storage_memory(daemon);
	struct known_manager met = { peer->port_guid, (uint16_t)peer_lid(daemon, peer) };
	struct known_manager *known = memory_find_manager(memory, peer->port_guid);

	if (!*peer->digest || (known && (!met.lid || known->lid == met.lid)))
		return;
	if (known)
		*known = met;
	else
		vec_push(&memory->managers, met);
	storage_save_memory(daemon, NULL);
}

void peers_forget_self(struct daemon *daemon)
{
	struct memory *memory = storage_memory(daemon);
	size_t kept = 0;

	vec_each(manager, &memory->managers)
		if (manager->port_guid != daemon->transport->port_guid)
			memory->managers.items[kept++] = *manager;
	memory->managers.count = kept;
}

struct peer *peers_find(const struct daemon *daemon, uint64_t port_guid)
{
	vec_each(peer, &daemon->peers->list)
		if (peer->port_guid == port_guid)
			return peer;
	return NULL;
}

/* A master checks M_Key itself, and may have given its port the key since we read it. */
bool peers_prepare(const struct daemon *daemon, uint64_t port_guid, struct smp_request *request)
{
	uint32_t port = fabric_find_port(model_fabric(daemon), port_guid);

	if (port == NONE || !smp_prepare(request, model_fabric(daemon), port, UMAD_SM_ATTR_SM_INFO, 0))
		return false;
	if (!request->m_key && current_keys(daemon)->manages_m_key && !is_master(daemon))
		request->m_key = keyring_m_key(current_keys(daemon), 0, port_guid);
	request->probing = true;
	return true;
}

static void take_sm_info(const struct smp_request *request, const struct smp_reply *reply)
{
	struct daemon *daemon = request->context;
	struct peer *peer = &daemon->peers->list.items[request->detail];
	struct peer before = *peer;
	const uint8_t *info = reply->data;

	peer->answered = reply->outcome == SMP_ANSWERED && field_get64(info, SMI_GUID) == peer->port_guid &&
			 field_get(info, SMI_STATE) <= SM_MASTER;
	if (peer->answered) {
		peer->state = field_get(info, SMI_STATE);
		peer->activity = field_get(info, SMI_ACTIVITY);
		peer->priority = (uint8_t)field_get(info, SMI_PRIORITY);
		peer->shares_key = field_get64(info, SMI_KEY) == current_keys(daemon)->sm_key;
		memset(peer->digest, 0, sizeof peer->digest);
		if (field_get64(info, SMI_MARK) == SMI_MARK_ANSWERING)
			memcpy(peer->digest, info + SMI_DIGEST_OFFSET, SMI_DIGEST_SIZE);
		peer->withholds = *peer->digest && field_get(info, SMI_WITHHOLDS);
		peer->key_print = *peer->digest ? field_get(info, SMI_KEY_PRINT) : 0;
		peer->disputes_names = *peer->digest && field_get(info, SMI_DISPUTES_NAMES);
		peer->head = (struct head_mark){ field_get(info, SMI_HEAD_NUMBER),
						 *peer->digest ? field_get(info, SMI_HEAD_PRINT) : 0 };
		peer->doubt = field_get(info, SMI_DOUBT);
		peer->managers = field_get(info, SMI_MANAGERS);
		g_strcanon(peer->digest, "0123456789abcdef", '?');
	}
	if (peer->answered != before.answered || peer->state != before.state || peer->priority != before.priority ||
	    peer->shares_key != before.shares_key || peer->key_print != before.key_print ||
	    !g_str_equal(peer->digest, before.digest))
		agenda_want_view(daemon);
}

static void submit_question(struct daemon *daemon, struct peer *peer, bool warns)
{
	struct smp_request request;

	if (!peers_prepare(daemon, peer->port_guid, &request)) {
		peer->answered = false;
		return;
	}
	field_set(request.data, SMI_MARK, SMI_MARK_ASKING);
	field_set(request.data, SMI_WITHHOLDS, warns);
	request.done = take_sm_info;
	request.context = daemon;
	request.detail = (uint32_t)(peer - daemon->peers->list.items);
	smp_submit(daemon->smp, &request);
}

bool peers_ask(struct daemon *daemon, struct peer *peer, GError **error)
{
	submit_question(daemon, peer, false);
	return smp_drain(daemon->smp, error);
}

void peers_warn(struct daemon *daemon, struct peer *peer)
{
	submit_question(daemon, peer, true);
	smp_drain(daemon->smp, NULL);
}

static bool is_other_manager(const struct fabric *fabric, uint32_t port)
{
	return port != NONE && fabric_port(fabric, port)->guid && port != fabric->local_port &&
	       port_can(fabric, port, CAP_IS_SM) && port_is_endport(fabric, port);
}

static void take_is_sm(const struct smp_request *request, const struct smp_reply *reply)
{
	*(bool *)request->context =
		reply->outcome == SMP_ANSWERED && field_get(reply->data, PI_CAPABILITIES) & CAP_IS_SM;
}

bool peers_read_is_sm(struct daemon *daemon, const struct peer *peer, bool *is_sm, GError **error)
{
	struct smp_request request;

	*is_sm = false;
	if (peers_prepare(daemon, peer->port_guid, &request)) {
		request.attribute = UMAD_SM_ATTR_PORT_INFO;
		request.done = take_is_sm;
		request.context = is_sm;
		smp_submit(daemon->smp, &request);
	}
	return smp_drain(daemon->smp, error);
}

/* Names each peer, and decides whether the spec permits it. */
static void identify(struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	struct scope scope = model_scope(daemon, arena, storage_memory(daemon));

	vec_each(peer, &daemon->peers->list) {
		uint32_t port = fabric_find_port(model_fabric(daemon), peer->port_guid);

		g_strlcpy(peer->name, port_name(arena, &scope, port), sizeof peer->name);
		text_make_inert(peer->name);
	}
	trust_judge_peers(daemon, peers_list(daemon), &scope);
}

/* Whether the peers that we trust are not those that the SA was last told of. */
static bool sa_trusts_others(const struct daemon *daemon)
{
	const struct fabric *published = model_before(daemon);
	size_t trusted = 0;

	if (!published)
		return false;
	vec_each(peer, &daemon->peers->list)
		trusted += peer_is_trusted(peer);
	vec_each(manager, &published->managers) {
		const struct peer *peer = peers_find(daemon, manager->port_guid);

		if (manager->trusted && !(peer && peer_is_trusted(peer)))
			return true;
		trusted -= manager->trusted;
	}
	return trusted;
}

/* For the SA, and for snapshots. */
static void note_in_fabric(struct daemon *daemon)
{
	struct fabric *fabric = model_fabric(daemon);
	uint64_t sm_key = current_keys(daemon)->sm_key;

	if (sa_trusts_others(daemon))
		agenda_advance(daemon, TASK_PUBLISH, daemon_now(daemon));
	fabric->managers.count = 0;
	vec_push(&fabric->managers, (struct manager){ .port_guid = fabric_port(fabric, fabric->local_port)->guid,
						      .answered = true,
						      .state = role_state(daemon),
						      .priority = (uint8_t)configuration_priority(daemon),
						      .activity = responder_activity(daemon->responder),
						      .sm_key = sm_key });
	vec_each(peer, &daemon->peers->list)
		vec_push(&fabric->managers, (struct manager){ .port_guid = peer->port_guid,
							      .answered = peer->answered,
							      .state = peer->state,
							      .priority = peer->priority,
							      .activity = peer->activity,
							      .sm_key = peer->shares_key ? sm_key : ~sm_key,
							      .trusted = peer_is_trusted(peer) });
}

static void list_newcomers(struct daemon *daemon)
{
	const struct fabric *fabric = model_fabric(daemon);

	vec_each(node, &fabric->nodes) {
		uint32_t last = node->first_port + (node->type == NODE_SWITCH ? 0 : node->port_count);

		for (uint32_t p = node->first_port + (node->type != NODE_SWITCH); p <= last; p++)
			if (is_other_manager(fabric, p) && !peers_find(daemon, fabric_port(fabric, p)->guid))
				vec_push(&daemon->peers->list,
					 (struct peer){ .port_guid = fabric_port(fabric, p)->guid });
	}
}

bool peers_survey(struct daemon *daemon, enum peer_choice choice, GError **error)
{
	const struct fabric *fabric = model_fabric(daemon);
	size_t before = daemon->peers->list.count;
	size_t kept = 0;

	vec_each(peer, &daemon->peers->list)
		if (is_other_manager(fabric, fabric_find_port(fabric, peer->port_guid)))
			daemon->peers->list.items[kept++] = *peer;
	daemon->peers->list.count = kept;
	if (choice != PEERS_ANSWERING)
		list_newcomers(daemon);
	if (kept != before || daemon->peers->list.count != kept)
		agenda_want_view(daemon);
	if (daemon->peers->list.count > kept || (kept && (choice == PEERS_ALL || trust_is_outdated(daemon))))
		identify(daemon);
	for (size_t i = 0; i < daemon->peers->list.count; i++)
		if (i >= kept || choice == PEERS_ALL ||
		    (choice == PEERS_ANSWERING && daemon->peers->list.items[i].answered))
			submit_question(daemon, &daemon->peers->list.items[i], false);
	bool drained = smp_drain(daemon->smp, error) && trust_review_masters(daemon, peers_list(daemon), error);

	vec_each(peer, &daemon->peers->list)
		if (peer_is_trusted(peer) || (peer->answered && !peer_runs_other_spec(daemon, peer)))
			peers_remember(daemon, peer);
	note_in_fabric(daemon);
	return drained;
}

static void take_consent(const struct smp_request *request, const struct smp_reply *reply)
{
	*(bool *)request->context = reply->outcome == SMP_ANSWERED;
}

bool peers_control(struct daemon *daemon, uint64_t port_guid, enum sm_control control, enum sm_state own_state)
{
	struct self self = responder_self(daemon->responder);
	struct smp_request request;
	bool accepted = false;

	if (!peers_prepare(daemon, port_guid, &request))
		return false;
	self.state = own_state;
	self_encode(&self, request.data);
	request.method = UMAD_METHOD_SET;
	request.modifier = control;
	request.done = take_consent;
	request.context = &accepted;
	smp_submit(daemon->smp, &request);
	return smp_drain(daemon->smp, NULL) && accepted;
}

/* On a model of its own, since the daemon's may be empty, or as old as the election. */
void peers_ask_path_sls(struct daemon *daemon)
{
	if (!takeover_may_need_path_sls(current_spec(daemon)) || daemon_now(daemon) < daemon->peers->ask_sls_at)
		return;
	g_autoptr(fabric_t) fabric = model_discover_apart(daemon, DISCOVER_PKEYS | DISCOVER_MANAGERS, NULL);

	if (fabric && takeover_needs_path_sls(current_spec(daemon), fabric, storage_memory(daemon), date_today()))
		discover_path_sls(fabric, daemon->transport, model_given_sls(daemon));
	daemon->peers->ask_sls_at = daemon_now(daemon) + PATH_SLS_FRESH_MS;
}

void peers_forget_path_sls(struct daemon *daemon)
{
	g_clear_pointer(model_given_sls(daemon), path_sls_free);
	daemon->peers->ask_sls_at = 0;
}

void peers_announce(struct daemon *daemon)
{
	const struct fabric *fabric = model_fabric(daemon);
	uint32_t local = fabric->local_port;
	uint8_t mad[MAD_SIZE] = { 0 };
	uint8_t *notice = mad + SMP_DATA_OFFSET;
	const struct mad_packet packet = { .address = { .lid = (uint16_t)port_get(fabric, local, PI_SM_LID),
							.sl = (uint8_t)port_get(fabric, local, PI_SM_SL) },
					   .data = mad,
					   .length = sizeof mad };

	if (!packet.address.lid || !port_get(fabric, local, PI_LID))
		return;
	field_set(mad, MAD_BASE_VERSION, UMAD_BASE_VERSION);
	field_set(mad, MAD_CLASS, UMAD_CLASS_SUBN_LID_ROUTED);
	field_set(mad, MAD_CLASS_VERSION, 1);
	field_set(mad, MAD_METHOD, UMAD_METHOD_TRAP);
	field_set(mad, MAD_TID_LOW, daemon_now(daemon));
	field_set(mad, MAD_ATTRIBUTE, UMAD_ATTR_NOTICE);
	field_set(notice, NOTICE_IS_GENERIC, 1);
	field_set(notice, NOTICE_TYPE, NOTICE_INFORMATIONAL);
	field_set(notice, NOTICE_PRODUCER, port_node(fabric, local)->type);
	field_set(notice, NOTICE_TRAP_NUMBER, UMAD_SM_LOCAL_CHANGES_TRAP);
	field_set(notice, NOTICE_ISSUER_LID, port_get(fabric, local, PI_LID));
	field_set(notice, NOTICE_144_LID, port_get(fabric, local, PI_LID));
	field_set(notice, NOTICE_144_LOCAL_CHANGES, 1);
	field_set(notice, NOTICE_144_CAPABILITIES, port_get(fabric, local, PI_CAPABILITIES) | CAP_IS_SM);
	field_set(notice, NOTICE_144_CHANGE_FLAGS, CHANGED_SM_PRIORITY);
	daemon->transport->ops->send(daemon->transport, &packet, 0, NULL);
}

bool peer_is_fabctl(const struct daemon *daemon, const struct peer *peer)
{
	vec_each(manager, &storage_memory(daemon)->managers)
		if (manager->port_guid == peer->port_guid && peer->state == SM_NOT_ACTIVE)
			return true;
	return *peer->digest;
}

bool peer_runs_other_spec(const struct daemon *daemon, const struct peer *peer)
{
	return *peer->digest && strncmp(peer->digest, current_spec(daemon)->digest, SMI_DIGEST_SIZE) != 0;
}

bool peer_enforces_our_spec(const struct daemon *daemon, const struct peer *peer)
{
	return *peer->digest && !peer->withholds && !peer_runs_other_spec(daemon, peer);
}

static void report_peer(const struct daemon *daemon, const struct peer *peer, struct findings *findings)
{
	struct finding finding = { .kind = FINDING_MANAGER, .severity = SEVERITY_ERROR, .subject = peer->name };

	/* One that is starting may hide its key until it has read its own port's M_Key. */
	if (peer->answered && !peer->shares_key && peer->state != SM_DISCOVERING)
		findings_add(findings, finding,
			     "runs a subnet manager with another SM_Key, so the two cannot agree on a master; stop it, "
			     "or give both the same key");
	finding.severity = SEVERITY_WARNING;
	if (!peer->answered)
		findings_add(findings, finding, "claims to run a subnet manager, which does not answer");
	else if (peer->state == SM_NOT_ACTIVE)
		findings_add(findings, finding, "its subnet manager is not active, and will not take over; restart it");
	else if (peer_runs_other_spec(daemon, peer) &&
		 !(peer->head.print && responder_self(daemon->responder).head.print))
		findings_add(
			findings, finding,
			"the %s there has spec %.12s, and this %s has %.12s; after a failover, changes of partitions "
			"wait to be confirmed. Reload both from the same file",
			peer->state == SM_MASTER ? "master" : "standby", peer->digest,
			daemon_role_name(role_get(daemon)), current_spec(daemon)->digest);
}

void peers_report(const struct daemon *daemon, struct findings *findings)
{
	if (role_get(daemon) == DAEMON_NOT_ACTIVE)
		findings_add(findings, (struct finding){ FINDING_MANAGER, SEVERITY_ERROR, .subject = "daemon" },
			     "another port has disabled this manager by SMInfo, so it will not take over; restart it");
	vec_each(peer, &daemon->peers->list)
		report_peer(daemon, peer, findings);
	trust_report(daemon, peers_list(daemon), findings);
}

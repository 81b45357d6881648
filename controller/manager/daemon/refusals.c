/*
 * Devices that keep failing a Set. Retrying for ever would hold up all that depends on it, so the daemon gives up on
 * that Set and plans round it, until a retrial succeeds.
 */
#include "controller/fabric/mad/attributes.h"
#include "controller/manager/daemon/core.h"
#include "policies/misfit.h"
#include "schema/base/text.h"

enum { STRIKES = 4, FIRST_WAIT_MS = 5000, LONGEST_WAIT_MS = 10 * 60 * 1000 };

/* One attribute of one port, or of a whole switch at port 0. */
struct refusal {
	struct port_place place;
	unsigned attribute;
	unsigned part; /* the enum stuck_part that it belongs to, or 0 */

	char *failure;     /* the latest: "was refused with status 0x001c" */
	unsigned strikes;  /* passes in which it failed, since the last in which nothing did */
	bool in_this_pass; /* a Set has failed, or has been withheld */
	bool given_up, isolated;
	bool was_live;        /* its node, when it was given up on */
	char spec_digest[65]; /* of the spec in force then */
	uint64_t wait_ms;     /* before a retrial. It doubles with each relapse; 0 if it has never been given up on */
	uint64_t retrial_at;
};

static guint hash_refusal(const void *key)
{
	const struct refusal *refusal = key;

	return g_int64_hash(&refusal->place.node_guid) * 8191 + refusal->place.port_number * 31U + refusal->attribute;
}

static gboolean same_refusal(const void *left, const void *right)
{
	const struct refusal *a = left, *b = right;

	return a->place.node_guid == b->place.node_guid && a->place.port_number == b->place.port_number &&
	       a->attribute == b->attribute && a->part == b->part;
}

static void free_refusal(void *refusal)
{
	g_free(((struct refusal *)refusal)->failure);
	g_free(refusal);
}

static struct refusal refusal_of(const struct plan *plan, const struct set *set)
{
	return (struct refusal){ .place = port_place(plan->fabric, set->port),
				 .attribute = set->attribute,
				 .part = set_stuck_part(plan, set) };
}

/* Plans hold no Set for such a table, so only a probe shows whether it works again. */
static bool is_planned_round(const struct refusal *refusal)
{
	return refusal->part & (STUCK_ROUTES | STUCK_TREES);
}

enum handling refusals_handling(void *context, const struct plan *plan, const struct set *set)
{
	struct daemon *daemon = context;
	struct refusal *refusal = NULL;

	if (daemon->refusals) {
		const struct refusal key = refusal_of(plan, set);

		refusal = g_hash_table_lookup(daemon->refusals, &key);
	}
	/* A table that a re-read has found changed may be one whose Sets are echoed and not kept. */
	if (!refusal || !refusal->given_up)
		return refusal || !g_strcmp0(daemon->noticed_by, "rescan") ? HANDLING_READ_BACK : HANDLING_SEND;
	refusal->in_this_pass = true;
	return HANDLING_WITHHOLD;
}

void refusals_note_failure(void *context, const struct plan *plan, const struct set *set, const char *what_happened)
{
	struct daemon *daemon = context;
	const struct refusal key = refusal_of(plan, set);

	if (!daemon->refusals)
		daemon->refusals = g_hash_table_new_full(hash_refusal, same_refusal, free_refusal, NULL);
	struct refusal *refusal = g_hash_table_lookup(daemon->refusals, &key);

	if (!refusal)
		g_hash_table_add(daemon->refusals, refusal = g_memdup2(&key, sizeof key));
	refusal->strikes += !refusal->in_this_pass;
	refusal->in_this_pass = true;
	g_free(refusal->failure);
	refusal->failure = g_strdup(what_happened);
}

/* Release with g_free(). */
static char *explain(const struct refusal *refusal)
{
	const char *effect = "so that Set is held back, with whatever depends on it";

	if (refusal->part == STUCK_ISOLATED)
		effect = "so its link to an isolated switch stays up, and its other links to switches are kept down";
	else if (refusal->isolated)
		effect = "and its tables would form a loop with the others', so its links to other switches are kept "
			 "down";
	else if (refusal->part == STUCK_ROUTES)
		effect = "so routes avoid it, and its hosts have only the routes that it holds";
	else if (refusal->part == STUCK_TREES)
		effect = "so routes avoid it, and its hosts have only the multicast trees that it holds";
	else if (refusal->part == STUCK_LANES)
		effect = "so no route crosses it";
	return g_strdup_printf("its %s %s again and again, %s; restart it, or check its firmware",
			       smp_attribute_name(refusal->attribute), refusal->failure, effect);
}

static void log_refusal(struct daemon *daemon, const struct refusal *refusal)
{
	g_autofree char *name = published_name(daemon, refusal->place);
	g_autofree char *explanation = explain(refusal);

	journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_ERROR, .kind = "stuck", .subject = name }, "%s",
		    explanation);
	daemon_want_pass(daemon, "%s is stuck", name);
	/* The next pass has a better chance, and should not wait for the failures before it. */
	daemon->failures = 0;
}

static void log_recovery(struct daemon *daemon, const struct refusal *refusal)
{
	g_autofree char *name = published_name(daemon, refusal->place);

	journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "unstuck", .subject = name },
		    "its %s is no longer held back", smp_attribute_name(refusal->attribute));
}

/* What carries no traffic is better left out than left half working. */
static bool set_aside_if_idle(struct daemon *daemon, const struct refusal *refusal, uint32_t port)
{
	const struct fabric *fabric = daemon->fabric;
	uint32_t node = fabric_port(fabric, port)->node;
	bool is_idle_switch = refusal->part && !node_is_live(fabric, node);

	if (!is_idle_switch && (!port_is_isl(fabric, port) || link_is_active(fabric, port)))
		return false;
	g_autofree char *reason = g_strdup_printf(
		"its %s %s again and again; %s", smp_attribute_name(refusal->attribute), refusal->failure,
		is_idle_switch ? "restart it, or check its firmware" : "check the cable and the ports");

	return outcasts_add(daemon, is_idle_switch ? fabric_node(fabric, node)->first_port : port, reason);
}

static void give_up(struct daemon *daemon, struct refusal *refusal, uint32_t port)
{
	refusal->given_up = true;
	refusal->isolated = refusal->part == STUCK_ISOLATED;
	refusal->was_live = node_is_live(daemon->fabric, fabric_port(daemon->fabric, port)->node);
	refusal->wait_ms = CLAMP(refusal->wait_ms * 2, FIRST_WAIT_MS, LONGEST_WAIT_MS);
	refusal->retrial_at = daemon_now(daemon) + refusal->wait_ms;
	g_strlcpy(refusal->spec_digest, daemon->regime.spec->digest, sizeof refusal->spec_digest);
	log_refusal(daemon, refusal);
}

/* False if there is nothing more to remember. */
static bool review(struct daemon *daemon, struct refusal *refusal, bool settled)
{
	uint32_t port = fabric_find_place(daemon->fabric, refusal->place);
	bool in_this_pass = refusal->in_this_pass;

	refusal->in_this_pass = false;
	if (port == NONE)
		return false;
	if (in_this_pass && refusal->strikes >= STRIKES) {
		if (set_aside_if_idle(daemon, refusal, port)) {
			daemon->failures = 0;
			return false;
		}
		if (!refusal->given_up)
			give_up(daemon, refusal, port);
	}
	if (in_this_pass || !settled ||
	    (refusal->given_up && (is_planned_round(refusal) || refusal->part == STUCK_ISOLATED)))
		return true;
	if (refusal->wait_ms && refusal->strikes)
		log_recovery(daemon, refusal);
	refusal->given_up = false;
	refusal->strikes = 0;
	return refusal->wait_ms && daemon_now(daemon) < refusal->retrial_at + LONGEST_WAIT_MS;
}

static void list_stuck_switch(void *key, void *value G_GNUC_UNUSED, void *context)
{
	const struct refusal *refusal = key;
	struct daemon *daemon = context;

	if (refusal->given_up && refusal->part)
		vec_push(&daemon->stuck,
			 (struct stuck_switch){ refusal->place.node_guid,
						refusal->part | (refusal->isolated ? STUCK_ISOLATED : 0) });
}

static void list_stuck_switches(struct daemon *daemon)
{
	daemon->stuck.count = 0;
	g_hash_table_foreach(daemon->refusals, list_stuck_switch, daemon);
}

#define each_refusal(refusal, iterator, daemon)                       \
	for (g_hash_table_iter_init(&(iterator), (daemon)->refusals); \
	     g_hash_table_iter_next(&(iterator), (void **)&(refusal), NULL);)

void refusals_review(struct daemon *daemon, bool settled)
{
	struct refusal *refusal;
	GHashTableIter iterator;

	if (!daemon->refusals)
		return;
	each_refusal(refusal, iterator, daemon)
		if (!review(daemon, refusal, settled))
			g_hash_table_iter_remove(&iterator);
	list_stuck_switches(daemon);
	if (!g_hash_table_size(daemon->refusals))
		refusals_clear(daemon);
}

bool refusals_note_misfit(struct daemon *daemon, const GError *cause)
{
	uint32_t node = error_misfit(cause);
	struct refusal *refusal;
	GHashTableIter iterator;

	if (node == NONE || !daemon->refusals)
		return false;
	each_refusal(refusal, iterator, daemon) {
		if (refusal->place.node_guid != fabric_node(daemon->fabric, node)->guid || !refusal->given_up ||
		    !refusal->part || refusal->isolated)
			continue;
		refusal->isolated = true;
		log_refusal(daemon, refusal);
		list_stuck_switches(daemon);
		return true;
	}
	return false;
}

/* One more failure is enough to give up again. */
static void begin_retrial(struct daemon *daemon, struct refusal *refusal)
{
	g_autofree char *name = published_name(daemon, refusal->place);

	refusal->given_up = refusal->isolated = false;
	refusal->strikes = STRIKES - 1;
	daemon_want_pass(daemon, "another try of %s", name);
}

/* A Set that changes nothing in effect, and then a Get. */
struct probe {
	struct daemon *daemon;
	struct refusal *refusal;
	uint8_t sent[SMP_DATA_SIZE];
};

static void got_probe(const struct smp_request *request, const struct smp_reply *reply)
{
	struct probe *probe = request->context;

	if (reply->outcome == SMP_ANSWERED && request->method == UMAD_METHOD_SET) {
		struct smp_request check = *request;

		check.method = UMAD_METHOD_GET;
		smp_submit(probe->daemon->smp, &check);
		return;
	}
	if (reply->outcome == SMP_ANSWERED &&
	    (request->attribute != UMAD_SM_ATTR_LINEAR_FT || !memcmp(reply->data, probe->sent, SMP_DATA_SIZE)))
		begin_retrial(probe->daemon, probe->refusal);
	g_free(probe);
}

/*
 * The first block above the top forwards nothing, so it can take a mark that shows whether it is kept. Any other
 * attribute is sent as it is. False if the switch has no such block.
 */
static bool fill_probe(const struct daemon *daemon, const struct node *node, struct smp_request *request)
{
	if (request->attribute == UMAD_SM_ATTR_SWITCH_INFO) {
		switch_info_unchanged(node, request->data);
		return node->known & KNOWN_SWITCH_INFO;
	}
	if (request->attribute == UMAD_SM_ATTR_MCAST_FT) {
		for (unsigned i = 0; i < MFT_BLOCK_SIZE && i < node->mft_size; i++)
			field_set(request->data, block_entry16(i), node->mft[i * node_mft_positions(node)]);
		return node->known & KNOWN_MFT;
	}
	request->modifier = node_lft_top(node) / LFT_BLOCK_SIZE + 1;
	memset(request->data, LFT_NO_ROUTE, LFT_BLOCK_SIZE);
	request->data[daemon->counters.sweeps % LFT_BLOCK_SIZE] = 0;
	return (request->modifier + 1) * LFT_BLOCK_SIZE <=
	       MIN(field_get(node->switch_info, SI_LINEAR_CAP), LID_UNICAST_MAX + 1);
}

static bool send_probe(struct daemon *daemon, struct refusal *refusal, uint32_t port)
{
	struct smp_request request;

	if (!smp_prepare(&request, daemon->fabric, port, refusal->attribute, 0) ||
	    !fill_probe(daemon, port_node(daemon->fabric, port), &request))
		return false;
	struct probe *probe = g_memdup2(&(struct probe){ .daemon = daemon, .refusal = refusal }, sizeof *probe);

	memcpy(probe->sent, request.data, sizeof probe->sent);
	request.method = UMAD_METHOD_SET;
	request.probing = true;
	request.done = got_probe;
	request.context = probe;
	smp_submit(daemon->smp, &request);
	return true;
}

bool refusals_retry(struct daemon *daemon, GError **error)
{
	struct refusal *refusal;
	GHashTableIter iterator;

	if (!daemon->refusals || daemon->role != DAEMON_MASTER)
		return true;
	each_refusal(refusal, iterator, daemon) {
		uint32_t port = fabric_find_place(daemon->fabric, refusal->place);

		if (!refusal->given_up || port == NONE)
			continue;
		bool has_restarted = refusal->was_live && !refusal->isolated &&
				     !node_is_live(daemon->fabric, fabric_port(daemon->fabric, port)->node);
		bool has_new_spec = !g_str_equal(refusal->spec_digest, daemon->regime.spec->digest);

		if ((has_restarted || has_new_spec || daemon_now(daemon) >= refusal->retrial_at) &&
		    !(is_planned_round(refusal) && send_probe(daemon, refusal, port)))
			begin_retrial(daemon, refusal);
	}
	bool drained = smp_drain(daemon->smp, error);

	list_stuck_switches(daemon);
	return drained;
}

bool refusals_is_stuck(const struct daemon *daemon, uint64_t node_guid)
{
	vec_each(stuck, &daemon->stuck)
		if (stuck->guid == node_guid)
			return true;
	return false;
}

void refusals_report(const struct daemon *daemon, struct findings *findings)
{
	struct refusal *refusal;
	GHashTableIter iterator;

	if (!daemon->refusals || daemon->role != DAEMON_MASTER)
		return;
	each_refusal(refusal, iterator, daemon) {
		if (!refusal->given_up)
			continue;
		g_autofree char *name = published_name(daemon, refusal->place);
		g_autofree char *explanation = explain(refusal);

		findings_add(findings,
			     (struct finding){ FINDING_PORT, SEVERITY_ERROR, name,
					       .node_guid = refusal->place.node_guid,
					       .port_number = refusal->place.port_number },
			     "is stuck: %s", explanation);
	}
}

void refusals_clear(struct daemon *daemon)
{
	g_clear_pointer(&daemon->refusals, g_hash_table_unref);
	vec_free(&daemon->stuck);
}

#include "controller/manager/daemon/failed_sets.h"

#include "controller/fabric/mad/attributes.h"
#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/misfits.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/role.h"
#include "policies/misfit.h"
#include "schema/fabric/place.h"

enum { STRIKES = 4, FIRST_WAIT_MS = 5000, LONGEST_WAIT_MS = 10 * 60 * 1000 };

static struct exclusion_key key_of(const struct plan *plan, const struct set *set)
{
	return (struct exclusion_key){ port_place(plan->fabric, set->port), BY_FAILED_SET, set->attribute,
				       set_stuck_part(plan, set) };
}

static bool is_of_a_set(const struct exclusion *row)
{
	return row->key.attribute;
}

/* Plans hold no Set for such a table, so only a probe shows whether it works again. */
static bool is_planned_round(const struct exclusion *row)
{
	return row->key.part & (STUCK_ROUTES | STUCK_TREES);
}

enum handling failed_sets_handling(void *context, const struct plan *plan, const struct set *set)
{
	struct daemon *daemon = context;
	struct exclusion *row = exclusions_list(daemon)->count ? exclusions_find(daemon, key_of(plan, set)) : NULL;

	/* A table that a re-read has found changed may be one whose Sets are echoed and not kept. */
	if (!row || !row->effect)
		return row || !g_strcmp0(model_noticed_by(daemon), "rescan") ? HANDLING_READ_BACK : HANDLING_SEND;
	row->in_this_pass = true;
	return HANDLING_WITHHOLD;
}

void failed_sets_note(void *context, const struct plan *plan, const struct set *set, const char *what_happened)
{
	struct daemon *daemon = context;
	struct exclusion *row = exclusions_get(daemon, key_of(plan, set));

	if (!row->in_this_pass && row->strikes.count < STRIKES)
		vec_push(&row->strikes, daemon_now(daemon));
	row->in_this_pass = true;
	row->forget_at = NEVER;
	g_free(row->failure);
	row->failure = g_strdup(what_happened);
}

static const char *consequence(unsigned part, enum exclusion_effect effect)
{
	if (part == STUCK_ISOLATED)
		return "so its link to an isolated switch stays up, and its other links to switches are kept down";
	if (effect == EXCLUDE_ISOLATE)
		return "and its tables would form a loop with the others', so its links to other switches are kept "
		       "down";
	if (part == STUCK_ROUTES)
		return "so routes avoid it, and its hosts have only the routes that it holds";
	if (part == STUCK_TREES)
		return "so routes avoid it, and its hosts have only the multicast trees that it holds";
	return part == STUCK_LANES ? "so no route crosses it" : "so that Set is held back, with whatever depends on it";
}

static void give_up(struct daemon *daemon, struct exclusion *row, enum exclusion_effect effect)
{
	g_autofree char *reason = g_strdup_printf("its %s %s again and again, %s; restart it, or check its firmware",
						  smp_attribute_name(row->key.attribute), row->failure,
						  consequence(row->key.part, effect));

	exclusion_impose(daemon, row, effect, reason);
	/* The next pass has a better chance, and should not wait for the failures before it. */
	agenda_forget_failures(daemon);
}

/* What carries no traffic is better left out than left half working. */
static bool set_aside_if_idle(struct daemon *daemon, const struct exclusion *row, uint32_t port)
{
	const struct fabric *fabric = model_fabric(daemon);
	uint32_t node = fabric_port(fabric, port)->node;
	bool is_idle_switch = row->key.part && !node_is_live(fabric, node);

	if (!is_idle_switch && (!port_is_isl(fabric, port) || link_is_active(fabric, port)))
		return false;
	g_autofree char *reason =
		g_strdup_printf("its %s %s again and again; %s", smp_attribute_name(row->key.attribute), row->failure,
				is_idle_switch ? "restart it, or check its firmware" : "check the cable and the ports");

	return misfits_set_aside(daemon, is_idle_switch ? fabric_node(fabric, node)->first_port : port, BY_FAILED_SET,
				 reason);
}

static void forget(struct daemon *daemon, struct exclusion *row, uint64_t when)
{
	exclusion_lift(daemon, row);
	row->strikes.count = 0;
	row->forget_at = when;
}

static void review(struct daemon *daemon, struct exclusion *row, bool settled)
{
	uint32_t port = fabric_find_place(model_fabric(daemon), row->key.place);
	bool in_this_pass = row->in_this_pass;
	bool is_hopeless = in_this_pass && row->strikes.count >= STRIKES;

	row->in_this_pass = false;
	if (port == NONE) {
		forget(daemon, row, 0);
	} else if (is_hopeless && set_aside_if_idle(daemon, row, port)) {
		agenda_forget_failures(daemon);
		forget(daemon, row, 0);
	} else if (is_hopeless && !row->effect) {
		exclusion_back_off(daemon, row, FIRST_WAIT_MS, LONGEST_WAIT_MS);
		give_up(daemon, row, row->key.part == STUCK_ISOLATED ? EXCLUDE_ISOLATE : EXCLUDE_SET);
	} else if (!in_this_pass && settled &&
		   !(row->effect && (is_planned_round(row) || row->key.part == STUCK_ISOLATED))) {
		if (row->wait_ms && row->strikes.count)
			journal_add(daemon->journal,
				    (struct event){ .level = LOG_LEVEL_INFO,
						    .kind = "unstuck",
						    .subject = row->name,
						    .ports = event_ports_of_changed_place(daemon, row->key.place) },
				    "its %s is no longer held back", smp_attribute_name(row->key.attribute));
		forget(daemon, row, row->wait_ms ? row->retry_at + LONGEST_WAIT_MS : 0);
	}
}

void failed_sets_review(struct daemon *daemon, bool settled)
{
	const exclusion_list *rows = exclusions_list(daemon);

	/* By index, since setting aside adds rows. */
	for (size_t i = 0; i < rows->count; i++)
		if (is_of_a_set(rows->items[i]))
			review(daemon, rows->items[i], settled);
	exclusions_prune(daemon);
}

bool failed_sets_isolate(struct daemon *daemon, const GError *cause)
{
	uint32_t node = error_misfit(cause);

	vec_each(row, exclusions_list(daemon)) {
		if (node == NONE || (*row)->key.place.node_guid != fabric_node(model_fabric(daemon), node)->guid ||
		    (*row)->effect != EXCLUDE_SET || !(*row)->key.part)
			continue;
		give_up(daemon, *row, EXCLUDE_ISOLATE);
		return true;
	}
	return false;
}

/* One more failure is enough to give up again. */
static void begin_retry(struct daemon *daemon, struct exclusion *row)
{
	exclusion_lift(daemon, row);
	row->strikes.count = STRIKES - 1;
	agenda_want_pass(daemon, "another try of %s", row->name);
}

/* A Set that changes nothing in effect, and then a Get. */
struct probe {
	struct daemon *daemon;
	struct exclusion *row;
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
		begin_retry(probe->daemon, probe->row);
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

static bool send_probe(struct daemon *daemon, struct exclusion *row, uint32_t port)
{
	struct smp_request request;

	if (!smp_prepare(&request, model_fabric(daemon), port, row->key.attribute, 0) ||
	    !fill_probe(daemon, port_node(model_fabric(daemon), port), &request))
		return false;
	struct probe *probe = g_memdup2(&(struct probe){ .daemon = daemon, .row = row }, sizeof *probe);

	memcpy(probe->sent, request.data, sizeof probe->sent);
	request.method = UMAD_METHOD_SET;
	request.probing = true;
	request.done = got_probe;
	request.context = probe;
	smp_submit(daemon->smp, &request);
	return true;
}

bool failed_sets_retry(struct daemon *daemon, GError **error)
{
	const struct fabric *fabric = model_fabric(daemon);

	vec_each(each, exclusions_list(daemon)) {
		struct exclusion *row = *each;
		uint32_t port = fabric_find_place(fabric, row->key.place);

		if (!exclusion_is_stuck(row) || port == NONE || !is_master(daemon))
			continue;
		bool has_restarted = row->was_live && row->effect != EXCLUDE_ISOLATE &&
				     !node_is_live(fabric, fabric_port(fabric, port)->node);

		if ((has_restarted || exclusion_deserves_retry(daemon, row)) &&
		    !(is_planned_round(row) && send_probe(daemon, row, port)))
			begin_retry(daemon, row);
	}
	return smp_drain(daemon->smp, error);
}

bool failed_sets_is_stuck(const struct daemon *daemon, uint64_t node_guid)
{
	vec_each(stuck, &model_left_out(daemon)->stuck)
		if (stuck->guid == node_guid)
			return true;
	return false;
}

void failed_sets_forget(struct daemon *daemon)
{
	vec_each(row, exclusions_list(daemon))
		if (is_of_a_set(*row))
			forget(daemon, *row, 0);
	exclusions_prune(daemon);
}

/* The order of an apply, and what still goes ahead after a failure. */
#include "controller/fabric/mad/attributes.h"
#include "controller/reconcile/execute/lingering.h"
#include "controller/reconcile/execute/tops.h"
#include "controller/reconcile/execute/writer.h"
#include "policies/fit.h"
#include "policies/gate/roster_update.h"
#include "schema/base/bitset.h"
#include "schema/base/text.h"

enum { PROGRESS_EVERY = 256, LINK_POLL_MAX_MS = 500, LINK_DROP_MS = 1000, LINK_TRAINING_MS = 60000 };

struct run {
	struct writer writer;
	size_t skipped;
	bool stopped;
	bool revocation_failed, tables_failed, trees_failed, rewrite_failed;
	uint64_t lingering[LINGERING_WORDS];
	bool any_lingering;
	uint64_t *early_tops;    /* a bitset of the switches whose top goes before its blocks; or NULL */
	struct findings waiting; /* the ports that go without a lingering key */
};

static bool isolates(const struct plan *plan, const struct set *set)
{
	return set->stage == STAGE_BOUNCE && plan->target->identity->use[set->port] == USE_ISOLATED;
}

/* Whether a Set is all that parts an isolated switch from the others, and its own switch could be isolated too. */
static bool is_last_barrier(const struct plan *plan, const struct set *set)
{
	const struct port *port = fabric_port(plan->fabric, set->port);

	return isolates(plan, set) && port->on_switch && port->node != home_switch(plan->fabric) &&
	       !target_is_stuck(plan->target, port->node, STUCK_ISOLATED) &&
	       target_is_stuck(plan->target, fabric_port(plan->fabric, port->peer)->node, STUCK_ISOLATED);
}

unsigned set_stuck_part(const struct plan *plan, const struct set *set)
{
	if (is_last_barrier(plan, set))
		return STUCK_ISOLATED;
	if (set->attribute == UMAD_SM_ATTR_LINEAR_FT || set->fields & MANAGED_LINEAR_TOP)
		return STUCK_ROUTES;
	if (set->attribute == UMAD_SM_ATTR_MCAST_FT || set->fields & MANAGED_MULTICAST_TOP)
		return STUCK_TREES;
	bool maps_lanes =
		set->attribute == UMAD_SM_ATTR_SLVL_TABLE && plan->target->routing->routes->lanes.vl_count > 1;

	return maps_lanes && (port_is_isl(plan->fabric, set->port) || set->modifier & SL2VL_ALL_OUTPUTS) ? STUCK_LANES
													 : 0;
}

bool link_is_active(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return peer != NONE && port_get(fabric, port, PI_STATE) == PORT_ACTIVE &&
	       port_get(fabric, peer, PI_STATE) == PORT_ACTIVE;
}

static bool needs_both_ends(enum stage stage)
{
	return stage == STAGE_BOUNCE || stage == STAGE_RELINK || stage == STAGE_ARM_ISLS ||
	       stage == STAGE_ACTIVATE_ISLS || stage == STAGE_ARM || stage == STAGE_ACTIVATE;
}

static bool disables(const struct set *set)
{
	return set->stage == STAGE_POWER && field_get(set->data, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED;
}

/* A working host must follow a new manager, and take a new M_Key, although its tables are held back. */
static bool keeps_host_managed(const struct fabric *fabric, const struct set *set)
{
	const struct port *port = fabric_port(fabric, set->port);

	return (set->stage == STAGE_ADDRESS || set->stage == STAGE_REREGISTER) && !port->on_switch &&
	       port->known & KNOWN_PORT_INFO && port_get(fabric, set->port, PI_STATE) == PORT_ACTIVE;
}

static bool ends_enforcement(const struct set *set)
{
	return (set->fields & MANAGED_ENFORCE_INBOUND && !field_get(set->data, PI_ENFORCE_INBOUND)) ||
	       (set->fields & MANAGED_ENFORCE_OUTBOUND && !field_get(set->data, PI_ENFORCE_OUTBOUND));
}

static bool is_activation(enum stage stage)
{
	return stage == STAGE_ACTIVATE_ISLS || stage == STAGE_ACTIVATE;
}

static bool waits_for_revocation(const struct run *run, const struct set *set)
{
	return set->stage == STAGE_GRANT && run->any_lingering &&
	       lingering_is_granted(run->lingering, run->writer.plan, set);
}

static bool is_safe(const struct run *run, const struct set *set)
{
	const struct writer *writer = &run->writer;
	uint32_t peer = fabric_port(writer->fabric, set->port)->peer;
	bool port_failed = bitset_has(writer->failed_ports, set->port);

	/* A link that comes up grants whatever the ports behind it hold. */
	if (run->stopped || (run->revocation_failed && (set->stage == STAGE_GRANT || is_activation(set->stage))) ||
	    waits_for_revocation(run, set))
		return false;
	if (run->tables_failed && set->stage >= STAGE_PRELOAD && set->stage <= STAGE_POWER)
		return false;
	/* A branch that grows before another is cut can close a cycle, and so can a link that comes up. */
	if (run->trees_failed &&
	    (set->stage == STAGE_MULTICAST || (needs_both_ends(set->stage) && port_is_isl(writer->fabric, set->port))))
		return false;
	/* A link may go down whatever else has failed on it. */
	if (isolates(writer->plan, set) || disables(set) || keeps_host_managed(writer->fabric, set))
		return true;
	/* A PortInfo Set is built on the last reply, and enforcement on the table before it. */
	if (set->attribute == UMAD_SM_ATTR_PORT_INFO && port_failed)
		return false;
	/* Enforcement may be all that keeps a host from using a key that it did not give up. */
	return !(needs_both_ends(set->stage) || ends_enforcement(set)) || peer == NONE ||
	       !bitset_has(writer->failed_ports, peer);
}

static void skip(struct run *run, const struct set *set)
{
	const struct scope scope = plan_scope(run->writer.plan);

	if (waits_for_revocation(run, set) && port_is_endport(scope.fabric, set->port)) {
		g_autoptr(arena_t) arena = arena_new();

		findings_add(
			&run->waiting, port_finding(arena, &scope, set->port, FINDING_PARTITION, SEVERITY_ERROR),
			"waits for a P_Key that another port has not given up; mend that device, or disable its link");
	}
	run->skipped++;
	run->writer.done++;
	bitset_add(run->writer.failed_ports, set->port);
	/* The switch's top may already cover this block, whose contents we never read. */
	if (set->attribute == UMAD_SM_ATTR_LINEAR_FT || set->attribute == UMAD_SM_ATTR_MCAST_FT)
		attribute_forget(run->writer.fabric, set->port, set->attribute);
}

static void report_progress(struct run *run, enum stage stage)
{
	const struct apply_options *options = run->writer.options;

	if (options->progress && !run->stopped)
		run->stopped =
			!options->progress(options->context, stage, run->writer.done, run->writer.plan->sets.count);
}

static void got_link_state(const struct smp_request *request, const struct smp_reply *reply)
{
	struct port *port = fabric_port(request->context, request->subject);

	if (reply->outcome == SMP_ANSWERED)
		memcpy(port->info, reply->data, SMP_DATA_SIZE);
}

/* The end of a restarted link that can be asked while it is down. */
static uint32_t watched_end(const struct fabric *fabric, const struct set *set)
{
	return set_restarts_own_way(fabric, set) ? fabric_port(fabric, set->port)->peer : set->port;
}

/* Asks again about the first end of the link that is not known to be back. Returns false if both are. */
static bool poll_link(struct writer *writer, const struct set *set)
{
	struct fabric *fabric = writer->fabric;
	uint32_t near = watched_end(fabric, set);
	uint32_t port = port_get(fabric, near, PI_STATE) == PORT_INIT ? fabric_port(fabric, near)->peer : near;
	struct smp_request request;

	if (bitset_has(writer->failed_ports, set->port) || port_get(fabric, port, PI_STATE) == PORT_INIT)
		return false;
	if (smp_prepare(&request, fabric, port, UMAD_SM_ATTR_PORT_INFO, port_info_modifier(fabric, port))) {
		request.done = got_link_state;
		request.context = fabric;
		request.probing = true;
		smp_submit(writer->smp, &request);
	}
	return true;
}

static void give_up_if_late(struct run *run, const struct set *set, unsigned waited)
{
	struct fabric *fabric = run->writer.fabric;
	uint32_t peer = fabric_port(fabric, set->port)->peer;
	unsigned state = port_get(fabric, watched_end(fabric, set), PI_STATE);
	bool is_still_up = state > PORT_INIT;

	if (waited < (is_still_up ? LINK_DROP_MS : LINK_TRAINING_MS) && !run->stopped)
		return;
	writer_fail(&run->writer, set,
		    is_still_up ? "did not take the link down" : "took the link down, and it had not come back");
	/* It was presumed to be down. */
	field_set(fabric_port(fabric, fabric_port(fabric, watched_end(fabric, set))->peer)->info, PI_STATE, state);
	attribute_forget(fabric, peer, UMAD_SM_ATTR_PORT_INFO);
}

/* Stops the apply if some link has gone down, and has yet to come back. A later discovery finds it. */
static bool leave_to_train(struct run *run, const struct set *first, const struct set *end)
{
	struct fabric *fabric = run->writer.fabric;

	for (const struct set *set = first; set < end; set++)
		run->writer.result->links_train |= !bitset_has(run->writer.failed_ports, set->port) &&
						   port_get(fabric, watched_end(fabric, set), PI_STATE) < PORT_INIT;
	if (!run->writer.result->links_train)
		return false;
	for (const struct set *set = first; set < end; set++) {
		attribute_forget(fabric, set->port, UMAD_SM_ATTR_PORT_INFO);
		attribute_forget(fabric, fabric_port(fabric, set->port)->peer, UMAD_SM_ATTR_PORT_INFO);
	}
	findings_add(&run->writer.result->findings,
		     (struct finding){ .kind = FINDING_PORT, .severity = SEVERITY_WARNING },
		     "links were restarted and are still training; the daemon does the rest as they come back");
	return run->stopped = true;
}

/* Only an answer from the watched end shows a state since the restart. */
static void presume_down(struct fabric *fabric, const struct set *set)
{
	field_set(fabric_port(fabric, fabric_port(fabric, set->port)->peer)->info, PI_STATE, PORT_DOWN);
	if (set_restarts_own_way(fabric, set))
		field_set(fabric_port(fabric, set->port)->info, PI_STATE, PORT_DOWN);
}

/* Waits until each bounced link has trained and both its ends are in Init. */
static bool await_links(struct run *run, const struct set *first, const struct set *end, GError **error)
{
	struct writer *writer = &run->writer;
	uint64_t began = smp_now(writer->smp);
	unsigned waited = 0;

	for (const struct set *set = first; set < end; set++)
		if (!bitset_has(writer->failed_ports, set->port))
			presume_down(writer->fabric, set);
	for (unsigned round = 0;; round++) {
		bool waiting = false;

		for (const struct set *set = first; set < end; set++) {
			if (!poll_link(writer, set))
				continue;
			waiting = true;
			give_up_if_late(run, set, waited);
		}
		if (!smp_drain(writer->smp, error))
			return false;
		if (!waiting ||
		    (writer->options->training_ms && smp_now(writer->smp) - began >= writer->options->training_ms &&
		     leave_to_train(run, first, end)))
			return true;
		/* One round for each end is needed even where links return at once. */
		unsigned pause = round < 2 ? 0 : MIN(1U << MIN(round, 16), LINK_POLL_MAX_MS);

		smp_pause(writer->smp, pause);
		waited += pause;
		report_progress(run, STAGE_BOUNCE);
	}
}

/* The links that these Sets switched on or off are for the next discovery to look at. */
static void forget_links(struct run *run, const struct set *first, const struct set *end)
{
	for (const struct set *set = first; set < end; set++) {
		fabric_port(run->writer.fabric, set->port)->known = 0;
		run->writer.result->replan |= field_get(set->data, PI_PHYSICAL_STATE) == PHYSICAL_POLLING;
	}
}

/* Whether the forwarding tables count on a Set of PortInfo that has not taken effect. */
static bool upsets_tables(const struct plan *plan, const struct set *set)
{
	const struct fabric *fabric = plan->fabric;
	const struct port *port = fabric_port(fabric, set->port);

	if (set->stage == STAGE_ARM_ISLS || set->stage == STAGE_ACTIVATE_ISLS)
		return !link_is_active(fabric, set->port);
	/* A link between two isolated switches matters to nobody else. */
	return isolates(plan, set) &&
	       target_is_stuck(plan->target, port->node, STUCK_ISOLATED) !=
		       target_is_stuck(plan->target, fabric_port(fabric, port->peer)->node, STUCK_ISOLATED);
}

/* After a phase: decides what its failed and skipped Sets hold back. */
static void weigh_problems(struct run *run, const struct set *first, const struct set *end)
{
	const struct writer *writer = &run->writer;

	run->trees_failed = writer->failed_parts & STUCK_TREES;
	/* A new switch must not join with the trees that it happens to hold. */
	run->tables_failed |= writer->failed_parts & (STUCK_ROUTES | STUCK_LANES) ||
			      (run->trees_failed && first->stage == STAGE_PRELOAD);
	for (const struct set *set = first; set < end; set++) {
		if (!bitset_has(writer->failed_ports, set->port))
			continue;
		run->tables_failed |= upsets_tables(writer->plan, set);
		if (set->stage == STAGE_REVOKE && set->attribute != UMAD_SM_ATTR_PKEY_TABLE) {
			run->revocation_failed = true;
		} else if (set->stage == STAGE_REVOKE) {
			lingering_add(run->lingering, writer->plan, set->port);
			run->any_lingering = true;
		}
	}
}

static void offer(struct run *run, const struct set *set)
{
	const struct apply_options *options = run->writer.options;
	enum handling handling =
		options->handling ? options->handling(options->context, run->writer.plan, set) : HANDLING_SEND;

	if (handling != HANDLING_WITHHOLD && is_safe(run, set))
		writer_send(&run->writer, set, handling == HANDLING_READ_BACK);
	else
		skip(run, set);
}

static bool top_goes_first(const struct run *run, const struct set *set)
{
	return run->early_tops && set->stage == STAGE_TOP && set->attribute == UMAD_SM_ATTR_SWITCH_INFO &&
	       bitset_has(run->early_tops, fabric_port(run->writer.fabric, set->port)->node);
}

/* A switch need not take blocks above its top, so that is raised before them wherever it does no harm. */
static bool raise_tops_early(struct run *run, const struct set *first, const struct set *end, GError **error)
{
	const struct plan *plan = run->writer.plan;

	if (first->stage != STAGE_TOP || first->attribute != UMAD_SM_ATTR_LINEAR_FT || !is_safe(run, first))
		return true;
	run->early_tops = tops_find_harmless(run->writer.fabric, run->writer.smp, first, end, error);
	for (const struct set *set = end; set < plan->sets.items + plan->sets.count; set++)
		if (top_goes_first(run, set))
			offer(run, set);
	return run->early_tops && smp_drain(run->writer.smp, error);
}

static bool run_phase(struct run *run, const struct set *first, const struct set *end, GError **error)
{
	struct writer *writer = &run->writer;
	size_t failed_before = writer->result->failed, skipped_before = run->skipped;
	bool intact = raise_tops_early(run, first, end, error);

	run->stopped |= !intact;
	for (const struct set *set = first; set < end; set++) {
		if ((set - first) % PROGRESS_EVERY == 0)
			report_progress(run, set->stage);
		if (!top_goes_first(run, set))
			offer(run, set);
	}
	intact = intact && smp_drain(writer->smp, error);
	run->rewrite_failed |= first->stage == STAGE_REWRITE &&
			       (!intact || writer->result->failed > failed_before || run->skipped > skipped_before);
	if (!intact || (first->stage == STAGE_BOUNCE && !await_links(run, first, end, error)))
		return false;
	for (const struct set *set = first; first->stage == STAGE_BOUNCE && !run->stopped && set < end; set++)
		writer_confirm(writer, set);
	if (first->stage == STAGE_POWER)
		forget_links(run, first, end);
	run->revocation_failed |= first->stage == STAGE_REVOKE && writer->result->failed > failed_before;
	if (writer->result->failed || run->skipped)
		weigh_problems(run, first, end);
	return true;
}

static bool run_phases(struct run *run, GError **error)
{
	const struct plan *plan = run->writer.plan;
	bool intact = true;

	for (size_t at = 0, end = 0; at < plan->sets.count; at = end) {
		const struct set *first = &plan->sets.items[at];

		while (end < plan->sets.count && plan->sets.items[end].stage == first->stage &&
		       plan->sets.items[end].phase == first->phase)
			end++;
		if (at && first->stage == STAGE_ROUTES && first[-1].stage == STAGE_ROUTES && !run->stopped)
			smp_pause(run->writer.smp, plan->drain_ms);
		/* Once the transport has broken, the rest is skipped, which keeps the model honest. */
		if (!run_phase(run, first, plan->sets.items + end, intact ? error : NULL)) {
			intact = false;
			run->stopped = true;
		}
	}
	return intact;
}

static bool explain(const struct run *run, GError **error)
{
	const struct apply_result *result = run->writer.result;

	if (!result->failed && (!run->skipped || result->links_train))
		return true;
	if (result->settled)
		return error_set(error, "%s Set%s held back for devices that are stuck", text_count(run->skipped).text,
				 run->skipped == 1 ? " was" : "s were");
	if (!result->failed)
		return error_set(error, "stopped after %s of %s Sets; run apply again to finish",
				 text_count(result->sent).text, text_count(run->writer.plan->sets.count).text);
	return error_set(error,
			 "%s Set%s failed, and %s that depended on that %s held back; the first was on %s: %s. Run "
			 "apply again to go on from here",
			 text_count(result->failed).text, text_plural(result->failed), text_count(run->skipped).text,
			 run->skipped == 1 ? "was" : "were", result->findings.list.items[0].subject,
			 result->findings.list.items[0].message);
}

static bool brings_keys(const struct plan *plan)
{
	vec_each(set, &plan->sets)
		if (set->attribute == UMAD_SM_ATTR_PKEY_TABLE || is_activation(set->stage))
			return true;
	return false;
}

bool apply_plan(const struct plan *plan, struct fabric *fabric, struct memory *memory, struct smp_pipeline *smp,
		const struct apply_options *options, struct apply_result *result, GError **error)
{
	static const struct apply_options defaults = { 0 };
	g_autofree uint64_t *failed_ports = g_new0(uint64_t, bitset_words(fabric->ports.count));
	g_autofree uint64_t *unconfirmed_ports = g_new0(uint64_t, bitset_words(fabric->ports.count));
	struct run run = { .writer = { plan, fabric, smp, options ? options : &defaults, result, failed_ports,
				       unconfirmed_ports } };
	const struct scope scope = plan_scope(plan);

	*result = (struct apply_result){ 0 };
	vec_each(set, &plan->sets)
		fabric_touch_link(fabric, set->port);
	bool intact = run_phases(&run, error);

	result->settled = !result->failed && !run.stopped && !run.tables_failed;
	bool applied = intact && explain(&run, error);

	if (plan->sets.count)
		report_progress(&run, vec_last(&plan->sets)->stage);
	routes_lend_tables(plan->target->routing->routes, fabric);
	memory->has_taken_over |= plan->ends_takeover && !run.rewrite_failed;
	if (brings_keys(plan))
		memory_set_roster(memory, roster_settle(memory->roster, fabric,
							plan->is_shortcut ? plan->target->gate->rest : NULL));
	unkept_remember(memory, run.writer.unkept.items, run.writer.unkept.count);
	unkept_report(&run.writer.tally, &scope, &result->findings);
	findings_append(&result->findings, &run.waiting);
	findings_clear(&run.waiting);
	vec_free(&run.writer.unkept);
	g_free(run.early_tops);
	return applied;
}

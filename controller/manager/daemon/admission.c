#include "controller/manager/daemon/admission.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/background.h"
#include "controller/manager/daemon/election.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/replication.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/succession.h"
#include "schema/spec/load.h"

#define HELD_BECAUSE                                                                                              \
	"another manager may have applied a newer spec; give this one the newest, or check its own with `fabctl " \
	"plan` "                                                                                                  \
	"and confirm that with `fabctl resume`"
#define REFUSED_BECAUSE "this manager's spec was refused; give it the right one"

/* To route by, where a refused spec says nothing of this fabric. It leaves LIDs, routes and names as they are. */
static struct spec *make_stand_in(const struct fabric *fabric)
{
	uint64_t prefix = field_get64(fabric_port(fabric, fabric->local_port)->info, PI_GID_PREFIX);
	g_autofree char *address = g_strdup_printf(", prefix: 0x%016" PRIx64, prefix);
	g_auto(diags_t) diags = { 0 };
	g_autofree char *text = g_strdup_printf("version: 1\nsubnet: {lmc: %u%s}\nrouting: {rebalance: manual}\n"
						"partitions: [{name: default, full: [self], limited: [all]}]\n",
						port_get(fabric, fabric->local_port, PI_LMC),
						prefix && prefix >> 56 != 0xff ? address : "");

	return spec_load_text("defaults", text, &diags);
}

/* With nothing to go back to, the fabric still needs its routes. */
static struct plan *plan_refused(struct daemon *daemon, struct plan_inputs inputs, bool is_other_fabric,
				 struct request *request, GError **error)
{
	struct spec *spec = current_spec(daemon);
	bool says_nothing = is_other_fabric || (!spec_has_partitions(spec) && spec->partitions.items[0].implied);
	g_autoptr(spec_t) stand_in = says_nothing ? make_stand_in(model_fabric(daemon)) : NULL;

	inputs.target.spec = stand_in ? stand_in : spec;
	inputs.target.gate = (struct gate_request){ GATE_DOUBT, .doubt = REFUSED_BECAUSE, .spec_is_refused = true };
	inputs.routes_only = true;
	*request = (struct request){ .inputs = inputs };
	return driver_plan(request, error);
}

struct request admission_routine(const struct daemon *daemon, struct plan_inputs inputs)
{
	inputs.routes_only = configuration_is_paused(daemon);
	if (configuration_is_held(daemon))
		inputs.target.gate = (struct gate_request){ GATE_DOUBT, .doubt = HELD_BECAUSE };
	else if (configuration_is_paused(daemon))
		inputs.target.gate.mode = GATE_PAUSED;
	return (struct request){ .inputs = inputs };
}

struct request admission_trial(const struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs)
{
	const struct change_options *options = &pass->options;
	const struct spec *outgoing = configuration_in_force(daemon);
	bool is_change = !outgoing || !g_str_equal(outgoing->digest, inputs.target.spec->digest) ||
			 options->rebalance || options->names.count ||
			 (pass->confirms && configuration_is_held(daemon));

	/* Nobody is there to be told no, so a rule that is broken at a first start costs only the ports that break it.
	 */
	if (!outgoing && !pass->result)
		outgoing = inputs.target.spec;
	inputs.target.gate =
		(struct gate_request){ .is_change = is_change,
				       .is_undo = options->rollback_to ||
						  record_is_undo(storage_head(daemon), outgoing, inputs.target.spec),
				       .outgoing = outgoing,
				       .names = options->names };
	/* To choose a log is to choose its members. */
	if (pass->confirms && configuration_is_held(daemon) && !*pass->overrules)
		inputs.target.gate.members = options->adopt_members ? MEMBERS_OF_FABRIC : MEMBERS_DOUBTED;
	/* As the command planned it. */
	if (options->rebalance || options->approved)
		inputs.target.moves = options->rebalance ? MOVES_ALL : MOVES_WORTHWHILE;
	return (struct request){ inputs, true, options->allow_disruption, options->approved };
}

/* What cannot be stored would be undone by the next restart. */
static bool activate(struct daemon *daemon, const struct pass *pass, const struct plan *plan, GError **error)
{
	bool is_refusable = configuration_previous(daemon) &&
			    (!configuration_is_known_good(daemon) || pass->options.names.count || pass->timer ||
			     *pass->overrules || recorder_pass_insists(daemon, pass));

	if (!recorder_record(daemon, pass, plan, is_refusable, error) || !configuration_activate(daemon, error)) {
		g_prefix_error(error, "a change that cannot be stored is not made: ");
		return false;
	}
	if (pass->confirms && configuration_is_held(daemon) && !replication_find_diverged(daemon)) {
		succession_forget_absent(daemon);
		configuration_end_hold(daemon);
	}
	return true;
}

/* Two things come before the gate: logs that have diverged, and a change that waits to be confirmed. */
static bool may_be_judged(const struct daemon *daemon, const struct pass *pass, GError **error)
{
	return !configuration_previous(daemon) ||
	       ((!pass->confirms || *pass->overrules || replication_refuse_diverged(daemon, error)) &&
		(configuration_is_known_good(daemon) ||
		 record_respects_timer(storage_head(daemon), current_spec(daemon)->digest, pass->timer, error)));
}

static struct plan *make_plan(struct daemon *daemon, const struct pass *pass, struct request *request, GError **error)
{
	request->inputs.target.fabric = model_fabric(daemon);
	struct plan *prepared = pass->is_prepared ? background_take(daemon, request) : NULL;

	model_offer_basis(daemon, &request->inputs);
	return prepared ? prepared : driver_plan(request, error);
}

static struct plan *plan_in_force(struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs,
				  struct request *request, GError **error)
{
	*request = admission_routine(daemon, inputs);
	struct plan *plan = make_plan(daemon, pass, request, error);

	if (!plan || !configuration_is_held(daemon) || !succession_is_agreed(daemon, plan->target->gate))
		return plan;
	plan_free(plan);
	succession_end_hold(daemon);
	*request = admission_routine(daemon, inputs);
	return make_plan(daemon, pass, request, error);
}

static struct plan *plan_or_judge(struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs,
				  struct request *request, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (configuration_current(daemon)->state == SPEC_ACTIVE)
		return plan_in_force(daemon, pass, inputs, request, error);
	if (!may_be_judged(daemon, pass, error))
		return NULL;
	*request = admission_trial(daemon, pass, inputs);
	g_autoptr(plan_t) plan = make_plan(daemon, pass, request, error);

	if (!plan || !driver_admit(request, plan, &cause)) {
		if (pass->is_refused)
			*pass->is_refused = true;
		if (!plan)
			return NULL;
		if (configuration_previous(daemon)) {
			error_set(error, "%s", cause->message);
			return NULL;
		}
		configuration_refuse(daemon, cause->message);
		return plan_refused(daemon, inputs, plan->target->gate->is_other_fabric, request, error);
	}
	if (!activate(daemon, pass, plan, error))
		return NULL;
	request->inputs.target.gate.outgoing = NULL;
	if (!configuration_is_paused(daemon) && !configuration_is_held(daemon))
		return g_steal_pointer(&plan);
	return plan_in_force(daemon, pass, request->inputs, request, error);
}

/* The plan that makes a client's change, which the log then has. Without one, the pass goes on as if it had none. */
static struct plan *plan_members(struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs,
				 struct request *request)
{
	struct member_change *change = pass->members;

	change->is_overtaken = !g_str_equal(change->digest, current_spec(daemon)->digest) ||
			       !delegated_equal(change->base, storage_memory(daemon)->delegated) ||
			       configuration_current(daemon)->state != SPEC_ACTIVE;
	if (change->is_overtaken)
		return NULL;
	if (configuration_is_paused(daemon) || configuration_leaves_partitions(daemon)) {
		error_set(&change->refusal, "the manager is paused, or holds changes of partitions back");
		return NULL;
	}
	inputs.target.delegated = change->wanted;
	*request = admission_routine(daemon, inputs);
	g_autoptr(plan_t) plan = make_plan(daemon, pass, request, NULL);

	if (!plan)
		error_set(&change->refusal, "the fabric has changed meanwhile; try again");
	change->is_recorded = plan && recorder_record(daemon, pass, plan, true, &change->refusal);
	return change->is_recorded ? g_steal_pointer(&plan) : NULL;
}

struct plan *admission_plan(struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs,
			    struct request *request, GError **error)
{
	bool was_active = configuration_current(daemon)->state == SPEC_ACTIVE;
	struct plan *plan = pass->members ? plan_members(daemon, pass, inputs, request) : NULL;

	if (plan)
		return plan;
	pass = pass->members ? &(const struct pass){ 0 } : pass;
	plan = plan_or_judge(daemon, pass, inputs, request, error);
	/* What was asked with a spec has been recorded as that came into force. */
	const struct pass rest = { .by = pass->by, .timer = was_active ? pass->timer : TIMER_KEEP };

	if (plan)
		recorder_record(daemon, &rest, plan, false, NULL);
	return plan;
}

static void follow_change(struct daemon *daemon, unsigned earlier_mode, const char *cause)
{
	if (role_get(daemon) == DAEMON_STANDBY || earlier_mode != current_settings(daemon)->mode)
		election_restart(daemon, cause);
	else if (role_watches(daemon))
		agenda_want_pass(daemon, "%s", cause);
}

void admission_offer(struct daemon *daemon, struct loaded_spec candidate, const char *cause)
{
	unsigned mode = current_settings(daemon)->mode;

	/* A master must have something to go back to, even a spec that it has refused. */
	configuration_offer(daemon, candidate, is_master(daemon));
	follow_change(daemon, mode, cause);
}

void admission_refuse(struct daemon *daemon, const GError *cause)
{
	unsigned mode = current_settings(daemon)->mode;

	configuration_refuse(daemon, cause->message);
	follow_change(daemon, mode, "a spec was refused");
}

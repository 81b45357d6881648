/* The daemon's way through the gate: whether its spec may be in force, and how much of it a pass may enforce. */
#include <inttypes.h>

#include "controller/manager/daemon/core.h"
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
static struct plan *plan_refused(struct daemon *daemon, struct plan_inputs inputs, const struct plan *refused,
				 const char *cause, GError **error)
{
	const struct spec *spec = daemon->regime.spec;
	bool says_nothing = refused->target->gate->is_other_fabric ||
			    (spec->partitions.count == 1 && spec->partitions.items[0].implied);
	g_autoptr(spec_t) stand_in = says_nothing ? make_stand_in(daemon->fabric) : NULL;
	g_autofree char *message =
		g_strdup_printf("no spec is in force, and only routes are kept up, because %s: %s",
				daemon->config.file ? "the file was refused" : "the daemon has no file", cause);

	daemon_alarm(daemon, ALARM_REFUSED, message);
	inputs.target.spec = stand_in ? stand_in : daemon->regime.spec;
	inputs.target.gate = (struct gate_request){ GATE_DOUBT, .doubt = REFUSED_BECAUSE, .spec_is_refused = true };
	inputs.routes_only = true;
	return plan_build(&inputs, error);
}

static const struct spec *outgoing_spec(const struct daemon *daemon, const struct pass *pass)
{
	if (daemon->regime.proven)
		return daemon->regime.spec;
	if (daemon->fallback.proven)
		return daemon->fallback.spec;
	/* Nobody is there to be told no, so a rule that is broken at a first start costs only the ports that break it.
	 */
	return pass->result ? NULL : daemon->regime.spec;
}

static bool is_change(const struct daemon *daemon, const struct pass *pass)
{
	return (!daemon->regime.proven && !regime_is_known_good(daemon)) || pass->options.rebalance ||
	       pass->options.names.count || (pass->confirms && daemon->partitions_held);
}

/* What cannot be stored would be undone by the next restart. */
static bool admit(struct daemon *daemon, const struct pass *pass, GError **error)
{
	if ((pass->options.names.count && !reconcile_save_memory(daemon, error)) || !regime_prove(daemon, error)) {
		g_prefix_error(error, "a change that cannot be stored is not made: ");
		return false;
	}
	if (pass->confirms && daemon->partitions_held)
		succession_confirm(daemon);
	return true;
}

static struct plan *plan_in_force(struct daemon *daemon, struct plan_inputs inputs, GError **error)
{
	inputs.routes_only = daemon->paused;
	if (daemon->partitions_held) {
		struct plan_inputs held = inputs;

		held.target.gate = (struct gate_request){ GATE_DOUBT, .doubt = HELD_BECAUSE };
		struct plan *plan = plan_build(&held, error);

		if (!plan || plan->target->gate->contradicted || !succession_is_agreed(daemon))
			return plan;
		plan_free(plan);
		regime_hold_partitions(daemon, false);
	}
	inputs.target.gate.mode = daemon->paused ? GATE_PAUSED : GATE_ENFORCE;
	return plan_build(&inputs, error);
}

struct plan *admission_plan(struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(plan_t) plan = NULL;
	bool is_judged = is_change(daemon, pass);

	if (is_judged || !daemon->regime.fits_fabric) {
		inputs.target.gate = (struct gate_request){ .is_change = is_judged,
							    .outgoing = outgoing_spec(daemon, pass),
							    .names = pass->options.names };
		plan = plan_build(&inputs, error);
		if (!plan)
			return NULL;
		if (!plan_passes_gate(plan, pass->options.allow_disruption, &cause)) {
			if (!daemon->fallback.spec)
				return plan_refused(daemon, inputs, plan, cause->message, error);
			error_set(error, "%s", cause->message);
			return NULL;
		}
	}
	if (!admit(daemon, pass, error))
		return NULL;
	inputs.target.gate.outgoing = NULL;
	daemon->regime.fits_fabric = true;
	daemon_alarm(daemon, ALARM_REFUSED, NULL);
	return plan && !daemon->paused && !daemon->partitions_held ? g_steal_pointer(&plan)
								   : plan_in_force(daemon, inputs, error);
}

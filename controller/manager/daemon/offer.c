#include "controller/manager/daemon/offer.h"

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/background.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/reconciler.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sa_sync.h"
#include "controller/manager/daemon/succession.h"
#include "controller/report/json.h"

enum { MOST_PLANS = 3, TRAINING_MS = 60000 };

void offer_clear(struct offer *offer)
{
	loaded_spec_clear(&offer->loaded);
	g_clear_error(&offer->unreadable);
}

json_t *offer_describe(const struct daemon *daemon)
{
	return json_pack("{s:i, s:i, s:b, s:[], s:[], s:s, s:s, s:b}", "sets", 0, "failed", 0, "complete", true,
			 "changes", "findings", "digest", current_spec(daemon)->digest, "role",
			 daemon_role_name(role_get(daemon)), "paused", configuration_is_paused(daemon));
}

static json_t *judge(struct daemon *daemon, const struct offer *offer, struct loaded_spec candidate, const char *cause,
		     GError **error)
{
	json_auto_t *result = json_object();
	g_autoptr(GError) refusal = NULL;
	struct pass pass = offer->pass;
	bool waives_gate = pass.options.allow_disruption && !succession_follows_log(daemon);

	admission_offer(daemon, candidate, cause);
	pass.result = result;
	if (is_master(daemon) ? !reconciler_pass(daemon, &pass, &refusal)
			      : waives_gate && !configuration_accept(daemon, &refusal)) {
		/* A reload that merely lowered our rank, or met a fault of the port, is judged later. */
		if (configuration_previous(daemon) && (!offer->may_wait || pass.options.allow_disruption))
			admission_refuse(daemon, refusal);
		if (!configuration_previous(daemon)) {
			error_set(error, "%s", refusal->message);
			return NULL;
		}
	}
	json_object_update_missing_new(result, offer_describe(daemon));
	return json_incref(result);
}

static struct plan_inputs inputs_for(struct daemon *daemon, const struct loaded_spec *candidate,
				     struct keyring *keyring)
{
	struct plan_inputs inputs = model_plan_inputs(daemon);

	*keyring = candidate->keyring;
	keyring->generated = current_keys(daemon)->generated;
	inputs.target.spec = candidate->spec;
	inputs.target.keyring = keyring;
	inputs.reregistration = sa_sync_begin_pass(daemon);
	return inputs;
}

/* Whether its plan moves routes for the sake of balance, which can take long to work out. */
static bool is_slow(const struct daemon *daemon, const struct offer *offer, struct plan_inputs inputs)
{
	const struct change_options *options = &offer->pass.options;

	/* The model has only the tables that the spec in force needs. */
	if (!is_master(daemon) || !model_target(daemon) ||
	    plan_tables_needed(inputs.target.spec) != plan_tables_needed(current_spec(daemon)))
		return false;
	if (options->rebalance || offer->plans || !options->approved)
		return options->rebalance || offer->plans;
	inputs.kind = PLAN_REROUTE;
	g_autoptr(plan_t) repair = driver_plan(&(struct request){ .inputs = inputs }, NULL);

	return repair && repair->target->routing->may_improve;
}

/*
 * Has a slow plan made in the background, and returns false while that goes on. If it fails, or the fabric keeps
 * changing under it, the pass plans for itself.
 */
static bool prepare(struct daemon *daemon, struct offer *offer, const struct loaded_spec *candidate)
{
	struct keyring keyring;
	struct plan_inputs inputs = inputs_for(daemon, candidate, &keyring);

	if (!is_slow(daemon, offer, inputs))
		return true;
	/* An earlier offer may have had this address. */
	enum background_state state = background_poll(daemon, offer->plans ? offer : NULL);

	offer->pass.is_prepared = state == BACKGROUND_READY;
	if (state != BACKGROUND_FREE || offer->plans == MOST_PLANS)
		return state != BACKGROUND_BUSY;
	const struct request request = admission_trial(daemon, &offer->pass, inputs);

	offer->plans++;
	background_start(daemon, offer, &request);
	return false;
}

static size_t count_active(const struct fabric *fabric)
{
	size_t count = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		count += fabric_port(fabric, p)->number && port_get(fabric, p, PI_STATE) == PORT_ACTIVE;
	return count;
}

bool offer_is_made(const struct offer *offer)
{
	return offer->deadline;
}

/* The loop does the rest as the links come back. */
bool offer_await_links(const struct daemon *daemon, struct offer *offer)
{
	json_t *result = offer->command.result;
	bool are_back = model_target(daemon) && !reconciler_is_due(daemon) && !agenda_failures(daemon) &&
			count_active(model_fabric(daemon)) >= offer->active_before;

	if (!are_back && daemon_now(daemon) < offer->deadline && offer->command.loop_runs)
		return false;
	json_object_set_new(result, "complete", json_boolean(are_back && !json_object_get(result, "withheld")));
	json_object_set_new(result, "sets",
			    json_integer((json_int_t)(smp_counters(daemon->smp)->sets + daemon->counters.smp.sets -
						      offer->sets_before)));
	if (are_back)
		json_object_set_new(result, "findings", findings_to_json(model_findings(daemon)));
	return true;
}

bool offer_make(struct daemon *daemon, struct offer *offer, struct loaded_spec candidate, const char *cause)
{
	if (!prepare(daemon, offer, &candidate)) {
		loaded_spec_clear(&candidate);
		return false;
	}
	g_autoptr(fabric_t) before = model_baseline(daemon) ? fabric_ref(model_baseline(daemon)->fabric) : NULL;

	offer->sets_before = smp_counters(daemon->smp)->sets + daemon->counters.smp.sets;
	offer->command.result = judge(daemon, offer, candidate, cause, &offer->command.error);
	if (offer->command.result)
		alarm_set(daemon, ALARM_FILE, NULL);
	if (!json_is_true(json_object_get(offer->command.result, "training")))
		return true;
	json_object_del(offer->command.result, "training");
	offer->active_before = before ? count_active(before) : 0;
	offer->deadline = daemon_now(daemon) + TRAINING_MS;
	return offer_await_links(daemon, offer);
}

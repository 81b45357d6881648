#include "controller/manager/daemon/changes.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/background.h"
#include "controller/manager/daemon/commands.h"
#include "controller/manager/daemon/daemon.h"
#include "controller/manager/daemon/drains.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/reconciler.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sa_sync.h"
#include "controller/manager/daemon/sources.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/watch.h"
#include "schema/spec/load.h"

enum { MOST_PLANS = 3, TRAINING_MS = 60000 };

/* A reload or an apply. Files are read by the thread that asks, so that a large one delays no repair. */
struct offer {
	struct command command;
	struct pass pass;
	struct loaded_spec loaded;
	GError *unreadable;
	unsigned plans; /* that the background has begun for it */
	bool by_operator;

	/* What was in force when an apply was planned, or when a reload began. */
	uint64_t revision;
	char digest[65];

	/* Once it has restarted links. */
	uint64_t deadline, sets_before;
	size_t active_before;
};

/* Takes over the candidate. A master judges it at once; any other role when it plans, or its master has. */
static json_t *adopt(struct daemon *daemon, struct loaded_spec candidate, struct pass pass, const char *cause,
		     GError **error)
{
	json_auto_t *result = json_pack("{s:i, s:i, s:b, s:[], s:[]}", "sets", 0, "failed", 0, "complete", true,
					"changes", "findings");
	g_autoptr(GError) refusal = NULL;

	admission_offer(daemon, candidate, cause);
	pass.result = result;
	if (is_master(daemon) ? !reconciler_pass(daemon, &pass, &refusal)
			      : pass.options.allow_disruption && !configuration_accept(daemon, &refusal)) {
		/* A reload that merely lowered our rank, or met a fault of the port, is judged later. */
		if (configuration_previous(daemon) && (!g_str_equal(cause, "reload") || pass.options.allow_disruption))
			admission_refuse(daemon, refusal);
		if (!configuration_previous(daemon)) {
			error_set(error, "%s", refusal->message);
			return NULL;
		}
	}
	json_object_update_new(
		result, json_pack("{s:I, s:s, s:s, s:b}", "revision", (json_int_t)storage_memory(daemon)->revision,
				  "digest", current_spec(daemon)->digest, "role", daemon_role_name(role_get(daemon)),
				  "paused", configuration_is_paused(daemon)));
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

/* The loop does the rest as the links come back, and the answer waits for that. Returns as a command does. */
static bool await_links(const struct daemon *daemon, struct offer *offer)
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
		json_array_clear(json_object_get(result, "findings"));
	return true;
}

/* Takes over the candidate, and returns as a command does. */
static bool make_offer(struct daemon *daemon, struct offer *offer, struct loaded_spec candidate, const char *cause)
{
	if (!prepare(daemon, offer, &candidate)) {
		loaded_spec_clear(&candidate);
		return false;
	}
	offer->active_before = count_active(model_fabric(daemon));
	offer->sets_before = smp_counters(daemon->smp)->sets + daemon->counters.smp.sets;
	offer->command.result = adopt(daemon, candidate, offer->pass, cause, &offer->command.error);
	if (offer->command.result)
		alarm_set(daemon, ALARM_FILE, NULL);
	if (!json_is_true(json_object_get(offer->command.result, "training")))
		return true;
	json_object_del(offer->command.result, "training");
	offer->deadline = daemon_now(daemon) + TRAINING_MS;
	return await_links(daemon, offer);
}

static void read_file(const struct daemon_config *config, struct offer *offer)
{
	if (config->file)
		sources_load_file(config, &offer->loaded, &offer->unreadable);
}

static bool run_reload(struct daemon *daemon, struct command *command)
{
	struct offer *offer = (struct offer *)command;
	bool is_changed = false;

	if (offer->deadline)
		return await_links(daemon, offer);
	if (*offer->digest && !g_str_equal(offer->digest, current_spec(daemon)->digest))
		return !error_set(&command->error,
				  "spec %.12s has come into force since the file was read; reload again",
				  current_spec(daemon)->digest);
	g_strlcpy(offer->digest, current_spec(daemon)->digest, sizeof offer->digest);
	if (!daemon->config.file) {
		log_warning("there is no file to reload");
		return !error_set(&command->error,
				  "this daemon follows no file; use `fabctl apply -f FILE`, or start it with -f");
	}
	if (offer->unreadable) {
		configuration_note_bad_file(daemon, offer->unreadable->message);
		return !error_set(&command->error, "%s\nNothing was changed: the last good spec stays in force",
				  offer->unreadable->message);
	}
	struct loaded_spec candidate = sources_choose_reload(daemon, &offer->loaded, &is_changed);

	offer->pass.confirms = offer->by_operator && is_changed;
	return make_offer(daemon, offer, candidate, "reload");
}

static void clear_offer(struct offer *offer)
{
	loaded_spec_clear(&offer->loaded);
	g_clear_error(&offer->unreadable);
}

typedef struct offer offer_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(offer_t, clear_offer)

void changes_reload(struct daemon *daemon)
{
	g_auto(offer_t) offer = { 0 };

	agenda_set(daemon, TASK_RELOAD, NEVER);
	read_file(&daemon->config, &offer);
	run_reload(daemon, &offer.command);
	json_decref(offer.command.result);
	g_clear_error(&offer.command.error);
}

json_t *daemon_reload(struct daemon *daemon, const struct change_options *options, GError **error)
{
	g_auto(offer_t) offer = { .command.run = run_reload, .pass.options = *options, .by_operator = true };

	read_file(&daemon->config, &offer);
	return commands_call(daemon, &offer.command, error);
}

static bool may_apply(const struct daemon *daemon, const struct offer *offer, GError **error)
{
	uint64_t revision = storage_memory(daemon)->revision;

	if (!role_require_master(daemon, error))
		return false;
	if (configuration_is_paused(daemon))
		return error_set(error, "the daemon is paused; run `fabctl resume` first");
	if (offer->loaded.spec->subnet.manager.mode == MODE_OBSERVE)
		return error_set(error,
				 "the file says `mode: observe`, which applies nothing; give it to the daemon with "
				 "`fabctl reload`");
	if (offer->revision != revision || !g_str_equal(offer->digest, current_spec(daemon)->digest))
		return error_set(error,
				 "revision %" PRIu64
				 " (spec %.12s) has come into force since this was planned; plan again",
				 revision, current_spec(daemon)->digest);
	return !offer->unreadable || error_set(error, "%s", offer->unreadable->message);
}

static bool run_apply(struct daemon *daemon, struct command *command)
{
	struct offer *offer = (struct offer *)command;

	if (offer->deadline)
		return await_links(daemon, offer);
	if (!may_apply(daemon, offer, &command->error))
		return true;
	struct loaded_spec candidate = loaded_spec_again(&offer->loaded);

	if (!*candidate.followed)
		g_strlcpy(candidate.followed, configuration_current(daemon)->followed, sizeof candidate.followed);
	return make_offer(daemon, offer, candidate, "apply");
}

json_t *daemon_apply(struct daemon *daemon, struct spec *spec, const struct change_options *options, uint64_t revision,
		     const char *digest, GError **error)
{
	g_auto(offer_t) offer = { .command.run = run_apply,
				  .pass = { *options, .confirms = true },
				  .loaded = { spec_ref(spec), .applied = true },
				  .revision = revision };
	g_auto(diags_t) ignored = { 0 };
	/* An apply overrides the file as it is now, edits that were never reloaded included. */
	g_autoptr(spec_t) file = daemon->config.file ? spec_load_file(daemon->config.file, &ignored) : NULL;

	g_strlcpy(offer.digest, digest, sizeof offer.digest);
	if (file)
		g_strlcpy(offer.loaded.followed, file->digest, sizeof offer.loaded.followed);
	sources_load_keys(&daemon->config, &offer.loaded, &offer.unreadable);
	return commands_call(daemon, &offer.command, error);
}

static bool call_for_success(struct daemon *daemon, struct command *command, GError **error)
{
	GError *cause = NULL;

	json_decref(commands_call(daemon, command, &cause));
	if (cause)
		g_propagate_error(error, cause);
	return !cause;
}

static bool run_pause(struct daemon *daemon, struct command *command)
{
	configuration_pause(daemon, true, &command->error);
	if (is_master(daemon))
		reconciler_pass(daemon, &(struct pass){ 0 }, NULL);
	return true;
}

bool daemon_pause(struct daemon *daemon, GError **error)
{
	return call_for_success(daemon, &(struct command){ .run = run_pause }, error);
}

static bool run_resume(struct daemon *daemon, struct command *command)
{
	bool is_stored = configuration_pause(daemon, false, &command->error);

	if (is_master(daemon) && configuration_leaves_partitions(daemon))
		command->result = adopt(daemon, loaded_spec_again(configuration_current(daemon)),
					((struct offer *)command)->pass, "resume", is_stored ? &command->error : NULL);
	else if (is_master(daemon))
		reconciler_pass(daemon, &(struct pass){ 0 }, NULL);
	return true;
}

bool daemon_resume(struct daemon *daemon, const struct change_options *options, GError **error)
{
	struct offer offer = { .command.run = run_resume, .pass = { *options, .confirms = true } };

	return call_for_success(daemon, &offer.command, error);
}

struct drain {
	struct command command;
	struct port_place place;
	const struct hold *hold; /* NULL to release it */
};

static bool change_drain(struct daemon *daemon, const struct drain *drain, GError **error)
{
	if (drain->hold)
		return drains_add(daemon, drain->hold, error);
	struct exclusion *row = drains_find(daemon, drain->place);

	if (!row)
		return error_set(error,
				 "the daemon has no hold on it; if the file's `exceptions` name it, edit the file");
	drains_release(daemon, row, "operator");
	return true;
}

static bool run_drain(struct daemon *daemon, struct command *command)
{
	const struct drain *drain = (struct drain *)command;
	g_autofree char *name = model_name(daemon, drain->place);
	GError **error = &command->error;
	bool done = role_require_master(daemon, error) && watch_refresh(daemon, error) &&
		    change_drain(daemon, drain, error) && reconciler_pass(daemon, &(struct pass){ 0 }, error);

	if (done && agenda_failures(daemon))
		error_set(error, "noted, but some Sets failed; the daemon keeps trying, see `fabctl status`");
	else if (done && alarm_get(daemon, ALARM_MEMORY))
		error_set(error, "done, but a restart would undo it: %s", alarm_get(daemon, ALARM_MEMORY));
	g_prefix_error(error, "%s: ", name);
	return true;
}

bool daemon_add_hold(struct daemon *daemon, const struct hold *hold, GError **error)
{
	struct drain drain = { { .run = run_drain }, { hold->node_guid, hold->port_number }, hold };

	return call_for_success(daemon, &drain.command, error);
}

bool daemon_remove_hold(struct daemon *daemon, struct port_place place, GError **error)
{
	struct drain drain = { { .run = run_drain }, place, NULL };

	return call_for_success(daemon, &drain.command, error);
}

/* The commands that act on the daemon without giving it a spec. daemon.h declares them. */
#include "controller/manager/daemon/interventions.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/daemon.h"
#include "controller/manager/daemon/drains.h"
#include "controller/manager/daemon/election.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/offer.h"
#include "controller/manager/daemon/reconciler.h"
#include "controller/manager/daemon/replication.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/succession.h"
#include "controller/manager/daemon/watch.h"
#include "policies/cabling/summary.h"
#include "policies/quarantine.h"
#include "schema/base/text.h"
#include "schema/spec/arguments.h"

static bool run_pause(struct daemon *daemon, struct command *command)
{
	configuration_pause(daemon, true, &command->error);
	if (is_master(daemon))
		reconciler_pass(daemon, &(struct pass){ 0 }, NULL);
	return true;
}

bool daemon_pause(struct daemon *daemon, GError **error)
{
	return commands_call_for_success(daemon, &(struct command){ .run = run_pause }, error);
}

static bool choose_log(struct daemon *daemon, struct pass *pass, GError **error)
{
	uint64_t port_guid = pass->options.keep_log;
	g_autofree char *note = g_strdup_printf("Keeps the log of the manager on port 0x%016" PRIx64, port_guid);

	if (!port_guid)
		return !is_master(daemon) || replication_refuse_diverged(daemon, error);
	pass->by = record_authorship("resume", pass->options.author, note);
	return election_require_master(daemon, error) && replication_choose(daemon, port_guid, pass->overrules, error);
}

static bool run_resume(struct daemon *daemon, struct command *command)
{
	struct offer *offer = (struct offer *)command;
	bool was_paused = configuration_is_paused(daemon);
	g_autoptr(GError) unstored = NULL;

	if (offer_is_made(offer))
		return offer_await_links(daemon, offer);
	if (offer->pass.options.adopt_members &&
	    (!is_master(daemon) || !configuration_is_held(daemon) || offer->pass.options.keep_log))
		return !error_set(&command->error,
				  "--adopt-members is for a master that holds the partitions, and has no "
				  "other log to choose; leave it out");
	if (!choose_log(daemon, &offer->pass, &command->error))
		return true;
	configuration_pause(daemon, false, &unstored);
	bool is_done = true;

	if (is_master(daemon) && configuration_leaves_partitions(daemon)) {
		is_done = offer_make(daemon, offer, loaded_spec_again(configuration_current(daemon)), "resume");
	} else if (is_master(daemon)) {
		if (!was_paused)
			succession_forget_absent(daemon);
		reconciler_pass(daemon, &(struct pass){ 0 }, NULL);
	}
	if (!command->error)
		command->error = g_steal_pointer(&unstored);
	return is_done;
}

bool daemon_resume(struct daemon *daemon, const struct change_options *options, GError **error)
{
	struct offer offer = { .command.run = run_resume, .pass = { *options, .confirms = true } };

	return commands_call_for_success(daemon, &offer.command, error);
}

bool intervention_carry_out(struct daemon *daemon, const struct pass *pass, GError **error)
{
	if (!reconciler_pass(daemon, pass, error)) {
		g_prefix_error(error, "noted, but not carried out yet: ");
		return false;
	}
	const char *unstored = alarm_get(daemon, storage_head(daemon)->number ? ALARM_LOG : ALARM_MEMORY);

	if (agenda_failures(daemon))
		return error_set(error, "noted, but some Sets failed; the daemon keeps trying, see `fabctl status`");
	return !unstored || error_set(error, "done, but a restart or a failover would undo it: %s", unstored);
}

struct intervention {
	struct command command;
	const char *author;
	struct port_place place;
	const struct hold *hold;      /* NULL to release it */
	bool is_clean;                /* it is released for its counters, and not by an operator */
	const char *const *selectors; /* of hosts */
	const char *reason;           /* for their quarantine; NULL to release them */
};

static bool run_confirm(struct daemon *daemon, struct command *command)
{
	const struct revision head = *storage_head(daemon);
	g_autofree char *note = g_strdup_printf("Confirms revision %" PRIu64, head.spec_since);
	const struct pass pass = { .by = record_authorship("confirm", ((struct intervention *)command)->author, note),
				   .timer = TIMER_END };
	g_autofree char *summary = revision_summary(&head);
	g_autoptr(GError) cause = NULL;

	if (!election_require_master(daemon, &command->error))
		return true;
	if (!head.revert_at_ms)
		return !error_set(&command->error, "no change waits to be confirmed%s%s",
				  head.number ? "; the last revision is: " : "", summary);
	agenda_want_pass(daemon, "confirm");
	reconciler_pass(daemon, &pass, &cause);
	if (storage_head(daemon)->revert_at_ms)
		error_set(&command->error, "the change is not confirmed, and will still be reverted: %s",
			  cause ? cause->message : alarm_get(daemon, ALARM_LOG));
	return true;
}

bool daemon_confirm(struct daemon *daemon, const char *author, GError **error)
{
	struct intervention confirm = { { .run = run_confirm }, .author = author };

	return commands_call_for_success(daemon, &confirm.command, error);
}

static bool change_drain(struct daemon *daemon, const struct intervention *drain, GError **error)
{
	if (drain->hold)
		return drains_add(daemon, drain->hold, error);
	struct exclusion *row = drains_find(daemon, drain->place);

	if (!row)
		return error_set(error,
				 "the daemon has not drained it; if the file's `exceptions` name it, edit the file");
	if (drain->is_clean && row->key.cause != BY_HEALTH)
		return error_set(error, "it is no longer held for its counters");
	drains_release(daemon, row, drain->is_clean ? "its counters have stayed clean" : "operator");
	return true;
}

static bool run_drain(struct daemon *daemon, struct command *command)
{
	const struct intervention *drain = (struct intervention *)command;
	const struct hold *hold = drain->hold;
	g_autofree char *name = model_name(daemon, drain->place);
	g_autofree char *note =
		hold ? g_strdup_printf("%s %s: %s", hold->disabled ? "Disables" : "Drains", name, hold->reason)
		     : g_strdup_printf("Puts %s back in service", name);
	const struct pass pass = { .by = record_authorship("drain", drain->author, note) };
	GError **error = &command->error;

	if (!election_require_master(daemon, error) || !watch_refresh(daemon, error) ||
	    !change_drain(daemon, drain, error) || !intervention_carry_out(daemon, &pass, error))
		g_prefix_error(error, "%s: ", name);
	return true;
}

bool daemon_add_hold(struct daemon *daemon, const struct hold *hold, const char *author, GError **error)
{
	struct intervention drain = {
		{ .run = run_drain }, author, { hold->node_guid, hold->port_number }, .hold = hold
	};

	return commands_call_for_success(daemon, &drain.command, error);
}

bool daemon_remove_hold(struct daemon *daemon, struct port_place place, const char *author, GError **error)
{
	struct intervention drain = { { .run = run_drain }, author, .place = place };

	return commands_call_for_success(daemon, &drain.command, error);
}

bool daemon_end_health_hold(struct daemon *daemon, struct port_place place, GError **error)
{
	struct intervention drain = { { .run = run_drain }, "fabctl", .place = place, .is_clean = true };

	return commands_call_for_success(daemon, &drain.command, error);
}

static bool change_quarantine(struct daemon *daemon, const struct intervention *order, GPtrArray *hosts, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	struct memory *memory = storage_memory(daemon);
	const struct scope scope = model_scope(daemon, arena, memory);
	struct quarantined_port like = { .since = daemon_time(daemon) / 1000 };
	struct selectors selectors;

	if (!arguments_read_selectors(arena, scope.spec, order->selectors, &selectors, error))
		return false;
	if (!order->reason)
		return quarantine_release(memory, &scope, &selectors, hosts, error);
	text_copy_inert(like.reason, sizeof like.reason, order->reason);
	return quarantine_add(memory, &scope, &selectors, &like, hosts, error);
}

static bool run_quarantine(struct daemon *daemon, struct command *command)
{
	const struct intervention *order = (struct intervention *)command;
	const char *source = order->reason ? "quarantine" : "release";
	g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(arena_t) arena = arena_new();
	GError **error = &command->error;

	if (!election_require_master(daemon, error) || !watch_refresh(daemon, error) ||
	    !change_quarantine(daemon, order, hosts, error))
		return true;
	const char *names = hosts->len ? names_summary(arena, (const char *const *)hosts->pdata, hosts->len) : "";
	const char *note = order->reason ? arena_printf(arena, "Quarantines %s: %s", names, order->reason)
					 : arena_printf(arena, "Releases %s", names);
	json_auto_t *result = offer_describe(daemon);
	json_t *list = json_array();

	for (guint i = 0; i < hosts->len; i++)
		json_array_append_new(list, json_string(hosts->pdata[i]));
	json_object_set_new(result, "hosts", list);
	model_advance(daemon);
	agenda_want_pass(daemon, "%s", source);
	if (!intervention_carry_out(
		    daemon, &(struct pass){ .by = record_authorship(source, order->author, note), .result = result },
		    error))
		return true;
	const struct scope scope = model_scope(daemon, arena, storage_memory(daemon));

	if (!order->reason || quarantine_reaches_all(storage_memory(daemon), &scope, error))
		command->result = json_incref(result);
	return true;
}

json_t *daemon_quarantine(struct daemon *daemon, const char *const *selectors, const char *reason, const char *author,
			  GError **error)
{
	struct intervention order = { { .run = run_quarantine }, author, .selectors = selectors, .reason = reason };

	return commands_call(daemon, &order.command, error);
}

#include "controller/manager/daemon/changes.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/daemon.h"
#include "controller/manager/daemon/election.h"
#include "controller/manager/daemon/offer.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sources.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/succession.h"
#include "schema/spec/load.h"

struct change_command {
	struct offer offer;
	bool by_operator;
	/* What was in force when an apply was planned, or when a reload began. */
	uint64_t revision;
	char digest[65];
	const struct commit *commit;
};

static void clear_change(struct change_command *change)
{
	offer_clear(&change->offer);
}

typedef struct change_command change_command_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(change_command_t, clear_change)

static void read_file(const struct daemon_config *config, struct offer *offer, const char *note)
{
	if (config->file && sources_load_file(config, &offer->loaded, &offer->unreadable))
		offer->loaded.by = record_authorship("reload", offer->pass.options.author, note);
}

static bool run_reload(struct daemon *daemon, struct command *command)
{
	struct change_command *reload = (struct change_command *)command;
	struct offer *offer = &reload->offer;
	bool is_changed = false;

	if (offer_is_made(offer))
		return offer_await_links(daemon, offer);
	if (*reload->digest && !g_str_equal(reload->digest, current_spec(daemon)->digest))
		return !error_set(&command->error,
				  "spec %.12s has come into force since the file was read; reload again",
				  current_spec(daemon)->digest);
	g_strlcpy(reload->digest, current_spec(daemon)->digest, sizeof reload->digest);
	if (daemon->config.branch)
		return offer_make(daemon, offer, sources_reload_keys(daemon, &offer->unreadable), "reload");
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

	offer->pass.confirms = reload->by_operator && is_changed;
	return offer_make(daemon, offer, candidate, "reload");
}

void changes_reload(struct daemon *daemon)
{
	g_auto(change_command_t) reload = { .offer.may_wait = true };

	agenda_set(daemon, TASK_RELOAD, NEVER);
	read_file(&daemon->config, &reload.offer, "On SIGHUP");
	run_reload(daemon, &reload.offer.command);
	json_decref(reload.offer.command.result);
	g_clear_error(&reload.offer.command.error);
}

json_t *daemon_reload(struct daemon *daemon, const struct change_options *options, GError **error)
{
	const struct branch *branch = daemon->config.branch;
	g_auto(change_command_t) reload = { { .command.run = run_reload, .pass.options = *options, .may_wait = true },
					    .by_operator = true };

	/* The keys come first, so that they can be changed while Git is out of reach. */
	if (branch) {
		reload.offer.pass.options = (struct change_options){ 0 };
		commands_call_for_success(daemon, &reload.offer.command, NULL);
		if (reload.offer.unreadable) {
			error_set(error, "%s\nNothing was changed: the old keys stay in force",
				  reload.offer.unreadable->message);
			return NULL;
		}
		return branch->fetch_now(branch->context, options, error);
	}
	read_file(&daemon->config, &reload.offer, NULL);
	return commands_call(daemon, &reload.offer.command, error);
}

static bool may_roll_back(const struct daemon *daemon, const struct offer *offer, GError **error)
{
	uint64_t number = offer->pass.options.rollback_to;
	struct revision earlier;

	return revision_log_recall(storage_log(daemon), number, &earlier, error) &&
	       (g_str_equal(earlier.digest, offer->loaded.spec->digest) ||
		error_set(error, "revision %" PRIu64 " is another since this was planned; roll back again", number));
}

bool changes_may_be_applied(const struct daemon *daemon, const struct spec *spec, GError **error)
{
	if (!election_require_master(daemon, error))
		return false;
	if (configuration_is_paused(daemon))
		return error_set(error, "the daemon is paused; run `fabctl resume` first");
	return spec->subnet.manager.mode != MODE_OBSERVE ||
	       error_set(error, "the file says `mode: observe`, which applies nothing; give it to the daemon with "
				"`fabctl reload`");
}

static bool may_apply(const struct daemon *daemon, const struct change_command *apply, GError **error)
{
	const struct offer *offer = &apply->offer;
	uint64_t revision = storage_memory(daemon)->revision;

	if (!changes_may_be_applied(daemon, offer->loaded.spec, error))
		return false;
	if (apply->revision != revision || !g_str_equal(apply->digest, current_spec(daemon)->digest))
		return error_set(error,
				 "revision %" PRIu64
				 " (spec %.12s) has come into force since this was planned; plan again",
				 revision, current_spec(daemon)->digest);
	if (offer->pass.options.confirm_within_ms &&
	    (!storage_head(daemon)->number || configuration_leaves_partitions(daemon)))
		return error_set(error,
				 "--confirm-within needs a revision to go back to, and none is surely in force; see "
				 "`fabctl status`, or leave the option out");
	if (offer->pass.options.rollback_to && !may_roll_back(daemon, offer, error))
		return false;
	return !offer->unreadable || error_set(error, "%s", offer->unreadable->message);
}

static bool run_apply(struct daemon *daemon, struct command *command)
{
	struct change_command *apply = (struct change_command *)command;
	struct offer *offer = &apply->offer;

	if (offer_is_made(offer))
		return offer_await_links(daemon, offer);
	if (!may_apply(daemon, apply, &command->error))
		return true;
	struct loaded_spec candidate = loaded_spec_again(&offer->loaded);

	if (!*candidate.followed)
		g_strlcpy(candidate.followed, configuration_current(daemon)->followed, sizeof candidate.followed);
	candidate.commit = configuration_commit(daemon);
	return offer_make(daemon, offer, candidate, offer->pass.by.source);
}

json_t *daemon_apply(struct daemon *daemon, struct spec *spec, const struct change_options *options, uint64_t revision,
		     const char *digest, GError **error)
{
	const struct authorship by = record_authorship_of_apply(options->author, options->rollback_to);
	const struct pass pass = { *options, by,
				   record_timer_of_apply(options->confirm_within_ms, options->rollback_to),
				   .confirms = true };
	g_auto(change_command_t) apply = {
		{ .command.run = run_apply, .pass = pass, .loaded = { spec_ref(spec), .applied = true, .by = by } },
		.revision = revision
	};
	g_auto(diags_t) ignored = { 0 };
	/* An apply overrides the file as it is now, edits that were never reloaded included. */
	g_autoptr(spec_t) file = daemon->config.file ? spec_load_file(daemon->config.file, &ignored) : NULL;

	g_strlcpy(apply.digest, digest, sizeof apply.digest);
	if (file) {
		g_strlcpy(apply.offer.loaded.followed, file->digest, sizeof apply.offer.loaded.followed);
		/* The earlier spec may be another manager's file. */
		apply.offer.loaded.keeps_priority = options->rollback_to;
		apply.offer.loaded.priority = file->subnet.manager.priority;
	}
	sources_load_keys(&daemon->config, &apply.offer.loaded, &apply.offer.unreadable);
	return commands_call(daemon, &apply.offer.command, error);
}

/* A commit that leaves this fabric's files alone says nothing new, so an apply or a rollback since the last one stays.
 */
static bool run_commit(struct daemon *daemon, struct command *command)
{
	struct change_command *change = (struct change_command *)command;
	struct offer *offer = &change->offer;
	const struct commit *commit = change->commit;
	const struct commit_mark last = configuration_commit(daemon);
	const struct loaded_spec *in_force = configuration_loaded_in_force(daemon);
	bool is_changed = !in_force || !g_str_equal(commit->mark.files, last.files);

	if (offer_is_made(offer))
		return offer_await_links(daemon, offer);
	if (succession_follows_log(daemon)) {
		command->result = offer_describe(daemon);
		return true;
	}
	if (!g_str_equal(commit->base, last.id))
		return !error_set(&command->error, "another commit has come into force meanwhile");
	if (is_changed && offer->unreadable) {
		*offer->pass.is_refused = true;
		return !error_set(&command->error, "%s", offer->unreadable->message);
	}
	struct loaded_spec candidate = loaded_spec_again(is_changed ? &offer->loaded : in_force);

	if (is_master(daemon) &&
	    !record_respects_timer(storage_head(daemon), candidate.spec->digest, TIMER_KEEP, &command->error)) {
		loaded_spec_clear(&candidate);
		return true;
	}
	candidate.commit = commit->mark;
	candidate.by = commit->by;
	offer->pass.confirms = change->by_operator && is_changed;
	return offer_make(daemon, offer, candidate, "commit");
}

json_t *daemon_take_commit(struct daemon *daemon, const struct commit *commit, const struct change_options *options,
			   bool by_operator, bool *is_refused, GError **error)
{
	g_auto(change_command_t) change = { { .command.run = run_commit,
					      .pass = { *options, .is_refused = is_refused } },
					    .by_operator = by_operator,
					    .commit = commit };

	*is_refused = false;
	change.offer.pass.options.allow_disruption |= commit->allows_disruption;
	sources_load_commit(&daemon->config, commit, &change.offer.loaded, &change.offer.unreadable);
	return commands_call(daemon, &change.offer.command, error);
}

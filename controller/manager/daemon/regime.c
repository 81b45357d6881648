/* The spec in force: where it comes from, when it is replaced, and what is kept of it across a restart. */
#include <inttypes.h>

#include "controller/manager/daemon/core.h"
#include "controller/reconcile/state/keyfile.h"
#include "controller/reconcile/state/store.h"
#include "schema/spec/load.h"

/* How an error with no place in a file begins. Whoever shows ours adds the same. */
#define UNPLACED "fabctl: error: "

void regime_clear(struct regime *regime)
{
	g_clear_pointer(&regime->spec, spec_unref);
	*regime = (struct regime){ 0 };
}

bool regime_load_keys(const struct daemon *daemon, struct regime *regime, GError **error)
{
	const char *path = daemon->config.key_file;

	/* The machine that simulates a fabric should need none of its keys. */
	if (!path && !daemon->config.simulated)
		path = regime->spec->subnet.manager.key_file;
	return keyfile_load(path, daemon->config.state_dir, &regime->keyring, error);
}

static bool load_file(const struct daemon *daemon, struct regime *regime, GError **error)
{
	g_auto(diags_t) diags = { 0 };
	g_autoptr(GString) report = g_string_new(NULL);

	*regime = (struct regime){ .spec = spec_load_file(daemon->config.file, &diags) };
	diags_sort(&diags);
	diags_format(&diags, report);
	if (!regime->spec)
		return error_set(error, "%s",
				 g_strchomp(report->str) +
					 (g_str_has_prefix(report->str, UNPLACED) ? strlen(UNPLACED) : 0));
	if (report->len)
		log_warning("%s", g_strchomp(report->str));
	g_strlcpy(regime->followed, regime->spec->digest, sizeof regime->followed);
	if (regime_load_keys(daemon, regime, error))
		return true;
	regime_clear(regime);
	return false;
}

static bool same_spec(const struct regime *a, const struct regime *b)
{
	return g_str_equal(a->spec->digest, b->spec->digest);
}

static void raise_file_alarm(struct daemon *daemon, const GError *cause)
{
	g_autofree char *message = g_strdup_printf("the last good spec (%.12s) stays in force, because: %s",
						   daemon->regime.spec->digest, cause->message);

	daemon_alarm(daemon, ALARM_FILE, message);
}

bool regime_store(struct daemon *daemon, GError **error)
{
	const struct regime *good =
		!daemon->regime.proven && daemon->fallback.spec ? &daemon->fallback : &daemon->regime;
	struct stored_spec stored = { .spec = good->spec,
				      .applied = good->applied,
				      .unproven = !good->proven,
				      .paused = daemon->paused,
				      .partitions_held = daemon->partitions_held };
	g_autoptr(GError) cause = NULL;

	g_strlcpy(stored.followed, good->followed, sizeof stored.followed);
	store_save(daemon->config.state_dir, &stored, &cause);
	daemon_alarm(daemon, ALARM_STORE, cause ? cause->message : NULL);
	daemon->view_due = true;
	election_describe_self(daemon);
	return !cause || error_set(error, "%s", cause->message);
}

bool regime_holds_partitions(const struct daemon *daemon)
{
	return daemon->partitions_held || daemon->alarms[ALARM_REFUSED];
}

void regime_hold_partitions(struct daemon *daemon, bool held)
{
	if (held == daemon->partitions_held)
		return;
	daemon->partitions_held = held;
	regime_store(daemon, NULL);
}

/* Chooses between the file and the stored spec, which are both good. */
static void choose(struct daemon *daemon, struct regime *file, struct regime *stored)
{
	bool overridden = stored->applied && !same_spec(file, stored);

	if (overridden && g_str_equal(stored->followed, file->followed)) {
		daemon->regime = *stored;
		regime_clear(file);
		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_WARNING, .kind = "spec", .cause = "start" },
			    "keeping spec %.12s, which was applied after %s was last changed", stored->spec->digest,
			    daemon->config.file);
		return;
	}
	if (overridden)
		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_WARNING, .kind = "spec", .cause = "start" },
			    "%s is new or has been edited, so it replaces spec %.12s, which came from `fabctl apply`",
			    daemon->config.file, stored->spec->digest);
	daemon->regime = *file;
	daemon->fallback = *stored;
}

/* Something else may have been applied last, and there is no telling whether the file is newer. */
static void guard_unknown_apply(struct daemon *daemon)
{
	bool may_differ = !g_str_equal(daemon->memory->spec_digest, daemon->regime.spec->digest);

	daemon->partitions_held |= daemon->store_was_damaged && may_differ;
	daemon->lost_its_spec = may_differ && !daemon->config.memory;
}

static bool load_stored(struct daemon *daemon, struct regime *regime, GError **error)
{
	size_t findings = daemon->state_findings.list.count;
	struct stored_spec stored;

	if (!store_load(daemon->config.state_dir, &stored, &daemon->state_findings, error))
		return false;
	*regime = (struct regime){ .spec = stored.spec,
				   .proven = stored.spec && !stored.unproven,
				   .applied = stored.applied };
	g_strlcpy(regime->followed, stored.followed, sizeof regime->followed);
	daemon->paused = stored.paused;
	daemon->partitions_held = stored.partitions_held;
	daemon->store_was_damaged = daemon->state_findings.list.count > findings;
	return true;
}

/* An apply may have named a key file in a checkout that is gone. That is no reason to undo it. */
static bool load_stored_keys(const struct daemon *daemon, struct regime *stored, const struct regime *file,
			     GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (regime_load_keys(daemon, stored, &cause))
		return true;
	if (!file->spec)
		return error_set(error, "%s", cause->message);
	log_warning("spec %.12s, which was last in force, gets the keys of %s, because: %s", stored->spec->digest,
		    daemon->config.file, cause->message);
	stored->keyring = file->keyring;
	return true;
}

bool regime_start(struct daemon *daemon, GError **error)
{
	g_autoptr(GError) bad_file = NULL;
	g_autoptr(GError) bad_keys = NULL;
	struct regime stored = { 0 };
	struct regime file = { 0 };

	if (!load_stored(daemon, &stored, error))
		return false;
	if (daemon->config.file)
		load_file(daemon, &file, &bad_file);
	if (stored.spec && ((file.spec && !stored.proven) || !load_stored_keys(daemon, &stored, &file, &bad_keys)))
		regime_clear(&stored);
	if (file.spec && stored.spec) {
		choose(daemon, &file, &stored);
	} else if (stored.spec) {
		daemon->regime = stored;
		if (bad_file)
			raise_file_alarm(daemon, bad_file);
	} else if (!file.spec && (bad_file || bad_keys)) {
		return error_set(error, "%s", (bad_file ? bad_file : bad_keys)->message);
	} else {
		daemon->regime = file.spec ? file : (struct regime){ .spec = spec_default() };
		guard_unknown_apply(daemon);
		return file.spec || regime_load_keys(daemon, &daemon->regime, error);
	}
	return true;
}

bool regime_is_known_good(const struct daemon *daemon)
{
	return daemon->fallback.proven && same_spec(&daemon->regime, &daemon->fallback);
}

bool regime_prove(struct daemon *daemon, GError **error)
{
	g_autoptr(GError) cause = NULL;
	bool is_news = !regime_is_known_good(daemon);

	if (daemon->regime.proven)
		return true;
	daemon->regime.proven = true;
	if (!regime_store(daemon, &cause) && is_news && daemon->fallback.spec) {
		daemon->regime.proven = false;
		election_describe_self(daemon);
		return error_set(error, "%s", cause->message);
	}
	regime_clear(&daemon->fallback);
	if (is_news)
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "spec" },
			    "spec %.12s is in force, from %s", daemon->regime.spec->digest,
			    daemon->regime.applied ? "`fabctl apply`"
			    : daemon->config.file  ? daemon->config.file
						   : "the defaults");
	return true;
}

/* Follows whatever the change of spec means for the manager itself. */
static void take_effect(struct daemon *daemon, const struct spec *before, const char *cause)
{
	const struct spec_manager *settings = daemon_settings(daemon);

	if (memcmp(&before->subnet.manager.smp, &settings->smp, sizeof settings->smp) != 0)
		daemon_renew_pipeline(daemon);
	daemon->sweep_at = MIN(daemon->sweep_at, daemon_now(daemon) + settings->sweep_interval_ms);
	daemon->view_due = true;
	election_describe_self(daemon);
	if (daemon->role == DAEMON_STANDBY || before->subnet.manager.mode != settings->mode)
		election_enter(daemon, DAEMON_DISCOVERING, cause);
	else if (daemon->role == DAEMON_MASTER || daemon->role == DAEMON_OBSERVER)
		daemon_want_pass(daemon, "%s", cause);
}

void regime_refuse(struct daemon *daemon, const GError *cause)
{
	struct regime refused = daemon->regime;

	daemon->regime = daemon->fallback;
	daemon->fallback = (struct regime){ 0 };
	if (refused.applied || same_spec(&refused, &daemon->regime))
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_WARNING, .kind = "spec" },
			    "refused spec %.12s: %s", refused.spec->digest, cause->message);
	else
		raise_file_alarm(daemon, cause);
	take_effect(daemon, refused.spec, "a spec was refused");
	regime_clear(&refused);
}

/* Takes over `regime`. A master proves it at once; any other role when it plans, or its master has. */
static json_t *adopt(struct daemon *daemon, const struct regime *regime, struct pass pass, const char *cause,
		     GError **error)
{
	g_autoptr(spec_t) before = spec_ref(daemon->regime.spec);
	json_auto_t *result = json_pack("{s:i, s:i, s:b, s:[], s:[]}", "sets", 0, "failed", 0, "complete", true,
					"changes", "findings");
	g_autoptr(GError) refusal = NULL;

	if (daemon->fallback.spec || (!daemon->regime.proven && daemon->role != DAEMON_MASTER))
		regime_clear(&daemon->regime);
	else
		daemon->fallback = daemon->regime;
	daemon->regime = *regime;
	daemon->work_began = daemon_now(daemon);
	take_effect(daemon, before, cause);
	pass.result = result;
	if (daemon->role == DAEMON_MASTER ? !reconcile(daemon, &pass, &refusal)
					  : pass.options.allow_disruption && !regime_prove(daemon, &refusal)) {
		/* A reload that merely lowered our rank, or met a fault of the port, is proved later. */
		bool waits = !daemon->regime.proven && g_str_equal(cause, "reload") && !pass.options.allow_disruption;

		if (daemon->fallback.spec && !waits)
			regime_refuse(daemon, refusal);
		if (!daemon->fallback.spec) {
			error_set(error, "%s", refusal->message);
			return NULL;
		}
	}
	json_object_update_new(result,
			       json_pack("{s:I, s:s, s:s, s:b}", "revision", (json_int_t)daemon->memory->revision,
					 "digest", daemon->regime.spec->digest, "role", daemon_role_name(daemon->role),
					 "paused", daemon->paused));
	return json_incref(result);
}

/* A copy, to be offered again. */
static struct regime regime_again(const struct regime *regime)
{
	struct regime again = *regime;

	spec_ref(again.spec);
	again.proven = false;
	return again;
}

/* A file that has not changed says nothing new, so an apply that came after it stays. Only the keys are read again. */
static void keep_later_apply(const struct daemon *daemon, const struct regime *in_force, struct regime *file)
{
	struct regime applied = regime_again(in_force);

	load_stored_keys(daemon, &applied, file, NULL);
	regime_clear(file);
	*file = applied;
}

json_t *regime_reload(struct daemon *daemon, const struct change_options *options, bool by_operator, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct regime regime;

	daemon->reload_due = false;
	if (!daemon->config.file) {
		log_warning("there is no file to reload");
		error_set(error, "this daemon follows no file; use `fabctl apply -f FILE`, or start it with -f");
		return NULL;
	}
	if (!load_file(daemon, &regime, &cause)) {
		raise_file_alarm(daemon, cause);
		error_set(error, "%s\nNothing was changed: the last good spec stays in force", cause->message);
		return NULL;
	}
	const struct regime *in_force = daemon->fallback.spec ? &daemon->fallback : &daemon->regime;
	bool is_unchanged = g_str_equal(regime.followed, in_force->followed);

	if (is_unchanged && in_force->applied)
		keep_later_apply(daemon, in_force, &regime);
	daemon_alarm(daemon, ALARM_FILE, NULL);
	return adopt(daemon, &regime, (struct pass){ .options = *options, .confirms = by_operator && !is_unchanged },
		     "reload", error);
}

json_t *daemon_reload(struct daemon *daemon, const struct change_options *options, GError **error)
{
	daemon_take_turn(daemon);
	json_t *result = regime_reload(daemon, options, true, error);

	daemon_end_turn(daemon);
	return result;
}

static bool may_apply(const struct daemon *daemon, const struct spec *spec, uint64_t revision, const char *digest,
		      GError **error)
{
	if (!daemon_require_master(daemon, error))
		return false;
	if (daemon->paused)
		return error_set(error, "the daemon is paused; run `fabctl resume` first");
	if (spec->subnet.manager.mode == MODE_OBSERVE)
		return error_set(error,
				 "the file says `mode: observe`, which applies nothing; give it to the daemon with "
				 "`fabctl reload`");
	if (revision != daemon->memory->revision || !g_str_equal(digest, daemon->regime.spec->digest))
		return error_set(error,
				 "revision %" PRIu64
				 " (spec %.12s) has come into force since this was planned; plan again",
				 daemon->memory->revision, daemon->regime.spec->digest);
	return true;
}

/* An apply overrides the file as it is now, edits that were never reloaded included. Often it is that very file. */
static bool note_file(const struct daemon *daemon, struct regime *regime)
{
	g_auto(diags_t) ignored = { 0 };
	g_autoptr(spec_t) file = daemon->config.file ? spec_load_file(daemon->config.file, &ignored) : NULL;

	if (file)
		g_strlcpy(regime->followed, file->digest, sizeof regime->followed);
	return file;
}

json_t *daemon_apply(struct daemon *daemon, struct spec *spec, const struct change_options *options, uint64_t revision,
		     const char *digest, GError **error)
{
	struct regime regime = { .spec = spec, .applied = true };
	json_t *result = NULL;
	bool has_file = note_file(daemon, &regime); /* before the turn, so that a large file delays no repair */

	daemon_take_turn(daemon);
	if (!has_file)
		g_strlcpy(regime.followed, daemon->regime.followed, sizeof regime.followed);
	if (may_apply(daemon, spec, revision, digest, error) && regime_load_keys(daemon, &regime, error)) {
		spec_ref(spec);
		result = adopt(daemon, &regime, (struct pass){ .options = *options, .confirms = true }, "apply", error);
	}
	if (result)
		daemon_alarm(daemon, ALARM_FILE, NULL);
	daemon_end_turn(daemon);
	return result;
}

static bool set_paused(struct daemon *daemon, bool paused, GError **error)
{
	const char *word = paused ? "pause" : "resume";

	daemon->paused = paused;
	daemon->work_began = daemon_now(daemon);
	journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = word, .cause = "operator" }, "%s",
		    paused ? "drift is reported and left; rerouting goes on" : "enforcing the spec");
	if (daemon->role == DAEMON_MASTER)
		daemon_want_pass(daemon, "%s", word);
	if (regime_store(daemon, error))
		return true;
	g_prefix_error(error, "the %s is in effect, but will not survive a restart: ", word);
	return false;
}

bool daemon_pause(struct daemon *daemon, GError **error)
{
	daemon_take_turn(daemon);
	bool stored = set_paused(daemon, true, error);

	if (daemon->role == DAEMON_MASTER)
		reconcile(daemon, &(struct pass){ 0 }, NULL);
	daemon_end_turn(daemon);
	return stored;
}

bool daemon_resume(struct daemon *daemon, const struct change_options *options, GError **error)
{
	daemon_take_turn(daemon);
	bool done = set_paused(daemon, false, error);

	if (daemon->role == DAEMON_MASTER && regime_holds_partitions(daemon)) {
		const struct regime again = regime_again(&daemon->regime);
		json_auto_t *result = adopt(daemon, &again, (struct pass){ .options = *options, .confirms = true },
					    "resume", done ? error : NULL);

		done &= result != NULL;
	} else if (daemon->role == DAEMON_MASTER) {
		reconcile(daemon, &(struct pass){ 0 }, NULL);
	}
	daemon_end_turn(daemon);
	return done;
}

void regime_report(const struct daemon *daemon, struct findings *findings)
{
	const struct regime *regime = &daemon->regime;
	struct finding finding = { .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = "daemon" };

	if (daemon->paused)
		findings_add(findings, finding, "paused: drift is left as it is until `fabctl resume`");
	if (daemon->partitions_held && daemon->role == DAEMON_MASTER)
		findings_add(
			findings, finding,
			"the fabric may have a newer spec than this, so changes of partitions are held back; "
			"apply the newest, or check this one with `fabctl plan` and confirm it with `fabctl resume`");
	if (regime->applied && daemon->config.file && !g_str_equal(regime->followed, regime->spec->digest))
		findings_add(findings, finding,
			     "the spec in force came from `fabctl apply`, and the next edit of %s replaces it; put the "
			     "change there",
			     daemon->config.file);
}

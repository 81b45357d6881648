#include "controller/manager/daemon/configuration.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/replica/call.h"
#include "schema/base/date.h"

enum spec_event { ON_ACCEPT, ON_ACTIVATE, ON_REFUSE, SPEC_EVENT_COUNT };

static const struct {
	bool is_accepted, routes_only;
	enum spec_state next[SPEC_EVENT_COUNT];
} states[] = {
	[SPEC_CANDIDATE] = { false, false, { SPEC_ACCEPTED, SPEC_ACTIVE, SPEC_REFUSED } },
	[SPEC_REFUSED] = { false, true, { SPEC_ACCEPTED, SPEC_ACTIVE, SPEC_REFUSED } },
	[SPEC_ACCEPTED] = { true, false, { SPEC_ACCEPTED, SPEC_ACTIVE, SPEC_MISPLACED } },
	[SPEC_MISPLACED] = { true, true, { SPEC_MISPLACED, SPEC_ACTIVE, SPEC_MISPLACED } },
	[SPEC_ACTIVE] = { true, false, { SPEC_ACTIVE, SPEC_ACTIVE, SPEC_MISPLACED } },
};

struct configuration {
	struct loaded_spec current, previous;
	bool paused;
	enum spec_doubt doubt;
	bool hold_is_new;
	struct spec_smp limits; /* that the pipeline was made with */
};

void loaded_spec_clear(struct loaded_spec *loaded)
{
	spec_unref(loaded->spec);
	*loaded = (struct loaded_spec){ 0 };
}

struct loaded_spec loaded_spec_again(const struct loaded_spec *loaded)
{
	struct loaded_spec again = *loaded;

	spec_ref(again.spec);
	again.state = SPEC_CANDIDATE;
	return again;
}

struct configuration *configuration_new(struct loaded_spec current, struct loaded_spec previous, bool paused,
					enum spec_doubt doubt)
{
	return g_memdup2(&(struct configuration){ current, previous, paused, .doubt = doubt },
			 sizeof(struct configuration));
}

void configuration_free(struct configuration *configuration)
{
	if (!configuration)
		return;
	loaded_spec_clear(&configuration->current);
	loaded_spec_clear(&configuration->previous);
	g_free(configuration);
}

const struct loaded_spec *configuration_current(const struct daemon *daemon)
{
	return &daemon->configuration->current;
}

const struct loaded_spec *configuration_previous(const struct daemon *daemon)
{
	return daemon->configuration->previous.spec ? &daemon->configuration->previous : NULL;
}

bool configuration_is_accepted(const struct daemon *daemon)
{
	return states[daemon->configuration->current.state].is_accepted;
}

const struct loaded_spec *configuration_loaded_in_force(const struct daemon *daemon)
{
	const struct loaded_spec *previous = &daemon->configuration->previous;

	if (configuration_is_accepted(daemon))
		return configuration_current(daemon);
	return states[previous->state].is_accepted ? previous : NULL;
}

struct spec *configuration_in_force(const struct daemon *daemon)
{
	const struct loaded_spec *in_force = configuration_loaded_in_force(daemon);

	return in_force ? in_force->spec : NULL;
}

struct commit_mark configuration_commit(const struct daemon *daemon)
{
	const struct loaded_spec *in_force = configuration_loaded_in_force(daemon);

	return in_force && *in_force->commit.id ? in_force->commit : storage_head(daemon)->commit;
}

bool configuration_is_known_good(const struct daemon *daemon)
{
	const struct spec *in_force = configuration_in_force(daemon);

	return in_force && g_str_equal(in_force->digest, current_spec(daemon)->digest);
}

unsigned configuration_priority(const struct daemon *daemon)
{
	const struct loaded_spec *current = configuration_current(daemon);

	if (daemon->config.priority >= 0)
		return (unsigned)daemon->config.priority;
	return current->keeps_priority ? current->priority : current_settings(daemon)->priority;
}

bool configuration_is_paused(const struct daemon *daemon)
{
	return daemon->configuration->paused;
}

bool configuration_is_held(const struct daemon *daemon)
{
	return daemon->configuration->doubt != DOUBT_NONE;
}

enum spec_doubt configuration_doubt(const struct daemon *daemon)
{
	return daemon->configuration->doubt;
}

static bool is_routes_only(const struct configuration *configuration)
{
	return states[configuration->current.state].routes_only || states[configuration->previous.state].routes_only;
}

bool configuration_leaves_partitions(const struct daemon *daemon)
{
	return configuration_is_held(daemon) || is_routes_only(daemon->configuration);
}

/* A candidate that is being judged changes nothing in this, until it is in the log. */
static enum spec_doubt doubt_of_head(const struct daemon *daemon)
{
	const struct spec *in_force = configuration_in_force(daemon);
	const char *digest = storage_head(daemon)->digest;
	bool is_in_log = g_str_equal(digest, current_spec(daemon)->digest) ||
			 (in_force && g_str_equal(digest, in_force->digest));

	if (!is_in_log || alarm_get(daemon, ALARM_LOG) || configuration_is_paused(daemon) ||
	    is_routes_only(daemon->configuration))
		return DOUBT_OF_FABRIC;
	return configuration_doubt(daemon);
}

bool configuration_vouches(const struct daemon *daemon)
{
	return is_master(daemon) && responder_self(daemon->responder).has_reviewed &&
	       doubt_of_head(daemon) == DOUBT_NONE;
}

static void tell_responder(const struct daemon *daemon)
{
	struct self self = responder_self(daemon->responder);

	self.keyring = *current_keys(daemon);
	self.priority = configuration_priority(daemon);
	/* A standby that goes by the digest alone knows nothing of a quarantine, or of delegated partitions. */
	self.withholds = configuration_is_paused(daemon) || configuration_leaves_partitions(daemon) ||
			 !configuration_is_accepted(daemon) || storage_memory(daemon)->quarantine.count ||
			 !delegated_is_empty(storage_memory(daemon)->delegated);
	g_strlcpy(self.digest, current_spec(daemon)->digest, sizeof self.digest);
	self.head = call_key_exists(&self.keyring) ? (struct head_mark){ (uint32_t)storage_head(daemon)->number,
									 revision_print(storage_head(daemon)) }
						   : (struct head_mark){ 0 };
	self.doubt = doubt_of_head(daemon);
	self.managers = (unsigned)storage_memory(daemon)->managers.count;
	responder_set_self(daemon->responder, &self);
}

void configuration_attach(struct daemon *daemon)
{
	struct configuration *configuration = daemon->configuration;
	const struct spec_manager *settings = current_settings(daemon);

	if (!daemon->smp || memcmp(&configuration->limits, &settings->smp, sizeof settings->smp) != 0) {
		if (daemon->smp)
			smp_counters_add(&daemon->counters.smp, daemon->smp);
		smp_pipeline_free(daemon->smp);
		daemon->smp = smp_pipeline_new(daemon->transport, &settings->smp);
		configuration->limits = settings->smp;
	}
	agenda_advance(daemon, TASK_SWEEP, daemon_now(daemon) + settings->sweep_interval_ms);
	agenda_want_view(daemon);
	if (!is_routes_only(configuration))
		alarm_set(daemon, ALARM_REFUSED, NULL);
	tell_responder(daemon);
}

void configuration_set_generated_key(struct daemon *daemon, const struct generated_key *key)
{
	daemon->configuration->current.keyring.generated = daemon->configuration->previous.keyring.generated = *key;
	tell_responder(daemon);
}

static bool store(struct daemon *daemon, const struct loaded_spec *loaded, bool is_accepted, GError **error)
{
	struct stored_spec stored = { .spec = loaded->spec,
				      .applied = loaded->applied,
				      .commit = loaded->commit,
				      .keeps_priority = loaded->keeps_priority,
				      .unproven = !is_accepted,
				      .paused = configuration_is_paused(daemon),
				      .doubt = configuration_doubt(daemon) };

	g_strlcpy(stored.followed, loaded->followed, sizeof stored.followed);
	return storage_save_spec(daemon, &stored, error);
}

bool configuration_store(struct daemon *daemon, GError **error)
{
	const struct loaded_spec *previous = configuration_previous(daemon);
	const struct loaded_spec *kept = previous ? previous : configuration_current(daemon);

	configuration_attach(daemon);
	return store(daemon, kept, states[kept->state].is_accepted, error);
}

void configuration_offer(struct daemon *daemon, struct loaded_spec candidate, bool keep_unjudged)
{
	struct configuration *configuration = daemon->configuration;

	candidate.keyring.generated = configuration->current.keyring.generated;
	if (configuration->previous.spec || (!configuration_is_accepted(daemon) && !keep_unjudged))
		loaded_spec_clear(&configuration->current);
	else
		configuration->previous = configuration->current;
	configuration->current = candidate;
	configuration_attach(daemon);
}

void configuration_replace(struct daemon *daemon, struct loaded_spec accepted)
{
	struct configuration *configuration = daemon->configuration;

	accepted.keyring.generated = configuration->current.keyring.generated;
	accepted.state = SPEC_ACCEPTED;
	loaded_spec_clear(&configuration->current);
	loaded_spec_clear(&configuration->previous);
	configuration->current = accepted;
	alarm_set(daemon, ALARM_FILE, NULL);
	configuration_store(daemon, NULL);
}

void configuration_follow_head(struct daemon *daemon)
{
	struct loaded_spec *in_force = (struct loaded_spec *)configuration_loaded_in_force(daemon);
	const struct revision *head = storage_head(daemon);

	if (in_force && g_str_equal(in_force->spec->digest, head->digest)) {
		in_force->commit = head->commit;
		/* The branch has caught up with an apply or a rollback. */
		if (in_force->applied && daemon->config.branch &&
		    g_str_equal(head->commit.files, head->parts[PART_SPEC])) {
			in_force->applied = false;
			configuration_store(daemon, NULL);
		}
	}
	configuration_attach(daemon);
}

const char *configuration_name_override(const struct daemon *daemon, const struct loaded_spec *loaded)
{
	const struct revision *head = storage_head(daemon);
	struct revision first = { .by = loaded->by };

	if (!loaded->applied)
		return NULL;
	if (g_str_equal(head->digest, loaded->spec->digest))
		revision_log_recall(storage_log(daemon), head->spec_since, &first, NULL);
	if (g_str_equal(first.by.source, "rollback"))
		return "a rollback";
	return g_str_equal(first.by.source, "apply") || !head->number ? "`fabctl apply`" : "the log of revisions";
}

static const char *name_source(const struct daemon *daemon, const struct loaded_spec *loaded)
{
	if (loaded->applied)
		return configuration_name_override(daemon, loaded);
	if (daemon->config.branch)
		return daemon->config.branch->name;
	return daemon->config.file ? daemon->config.file : "the defaults";
}

/* Whether a restart would undo the candidate unless it is stored. The log tells of a spec, but not of the file. */
static bool depends_on_store(const struct daemon *daemon)
{
	const struct loaded_spec *current = configuration_current(daemon), *previous = configuration_previous(daemon);

	if (!previous)
		return false;
	if (!configuration_is_known_good(daemon))
		return !g_str_equal(storage_head(daemon)->digest, current->spec->digest);
	return !g_str_equal(current->followed, previous->followed) &&
	       !g_str_equal(current->followed, current->spec->digest) && current->applied;
}

static bool approve(struct daemon *daemon, enum spec_event event, GError **error)
{
	struct configuration *configuration = daemon->configuration;
	struct loaded_spec *current = &configuration->current;
	bool is_news = !configuration_is_known_good(daemon);
	g_autoptr(GError) cause = NULL;

	if (states[current->state].next[event] == current->state)
		return true;
	if (!configuration_is_accepted(daemon) && !store(daemon, current, true, &cause) && depends_on_store(daemon))
		return error_set(error, "%s", cause->message);
	current->state = states[current->state].next[event];
	loaded_spec_clear(&configuration->previous);
	if (is_news)
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "spec" },
			    "spec %.12s is in force, from %s", current->spec->digest, name_source(daemon, current));
	configuration_attach(daemon);
	return true;
}

bool configuration_accept(struct daemon *daemon, GError **error)
{
	return approve(daemon, ON_ACCEPT, error);
}

bool configuration_activate(struct daemon *daemon, GError **error)
{
	return approve(daemon, ON_ACTIVATE, error);
}

static void log_refusal(struct daemon *daemon, const struct loaded_spec *refused, const char *cause)
{
	journal_add(daemon->journal,
		    (struct event){ LOG_LEVEL_WARNING, "refused",
				    .cause = *refused->by.source ? refused->by.source : NULL },
		    "refused spec %.12s: %s", refused->spec->digest, cause);
}

void configuration_note_bad_file(struct daemon *daemon, const char *cause)
{
	g_autofree char *message = g_strdup_printf("the last good spec (%.12s) stays in force, because: %s",
						   current_spec(daemon)->digest, cause);

	journal_add(daemon->journal, (struct event){ LOG_LEVEL_WARNING, "refused", .cause = "reload" },
		    "refused the file: %s", cause);
	alarm_set(daemon, ALARM_FILE, message);
}

static void go_back(struct daemon *daemon, const char *cause)
{
	struct configuration *configuration = daemon->configuration;
	struct loaded_spec refused = configuration->current;

	configuration->current = configuration->previous;
	configuration->previous = (struct loaded_spec){ 0 };
	/* Whoever follows a branch reports on it. */
	if (!refused.applied && daemon->config.file && !g_str_equal(refused.spec->digest, current_spec(daemon)->digest))
		configuration_note_bad_file(daemon, cause);
	else if (!g_str_equal(refused.by.source, "commit"))
		log_refusal(daemon, &refused, cause);
	loaded_spec_clear(&refused);
}

void configuration_refuse(struct daemon *daemon, const char *cause)
{
	struct loaded_spec *current = &daemon->configuration->current;

	if (configuration_previous(daemon)) {
		go_back(daemon, cause);
	} else {
		g_autofree char *message =
			g_strdup_printf("no spec is in force, and only routes are kept up, because %s: %s",
					daemon->config.file || daemon->config.branch ? "the file was refused"
										     : "the daemon has no file",
					cause);

		if (!alarm_get(daemon, ALARM_REFUSED))
			log_refusal(daemon, current, cause);
		current->state = states[current->state].next[ON_REFUSE];
		alarm_set(daemon, ALARM_REFUSED, message);
	}
	configuration_attach(daemon);
}

bool configuration_pause(struct daemon *daemon, bool paused, GError **error)
{
	const char *word = paused ? "pause" : "resume";

	daemon->configuration->paused = paused;
	journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = word, .cause = "operator" }, "%s",
		    paused ? "drift is reported and left; rerouting goes on" : "enforcing the spec");
	if (is_master(daemon))
		agenda_want_pass(daemon, "%s", word);
	if (configuration_store(daemon, error))
		return true;
	g_prefix_error(error, "the %s is in effect, but will not survive a restart: ", word);
	return false;
}

static void set_doubt(struct daemon *daemon, enum spec_doubt doubt)
{
	if (doubt == configuration_doubt(daemon))
		return;
	daemon->configuration->hold_is_new =
		doubt && (daemon->configuration->hold_is_new || !configuration_is_held(daemon));
	daemon->configuration->doubt = doubt;
	configuration_store(daemon, NULL);
	if (is_master(daemon) && doubt)
		agenda_want_pass(daemon, "a doubt about the spec");
}

void configuration_hold(struct daemon *daemon, enum spec_doubt doubt)
{
	set_doubt(daemon, MAX(doubt, configuration_doubt(daemon)));
}

void configuration_end_hold(struct daemon *daemon)
{
	set_doubt(daemon, DOUBT_NONE);
}

bool configuration_take_new_hold(struct daemon *daemon)
{
	bool is_new = daemon->configuration->hold_is_new;

	daemon->configuration->hold_is_new = false;
	return is_new;
}

static void report_timer(const struct daemon *daemon, struct findings *findings)
{
	const struct revision *head = storage_head(daemon);
	g_autofree char *deadline = date_format_time(head->revert_at_ms * 1000);

	findings_add(findings, (struct finding){ FINDING_STATE, SEVERITY_WARNING, .subject = "daemon" },
		     "the spec of revision %" PRIu64
		     " comes back at %s%s, unless `fabctl confirm` is run on the master",
		     head->revert_to, deadline,
		     configuration_is_held(daemon) ? ", or once the partitions are no longer held" : "");
}

void configuration_report(const struct daemon *daemon, struct findings *findings)
{
	const struct loaded_spec *current = configuration_current(daemon);
	struct finding finding = { .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = "daemon" };

	if (configuration_is_paused(daemon))
		findings_add(findings, finding, "paused: drift is left as it is until `fabctl resume`");
	if (configuration_is_held(daemon) && is_master(daemon))
		findings_add(
			findings, finding,
			"the fabric may have a newer spec than this, so changes of partitions are held back; "
			"apply the newest, or check this one with `fabctl plan` and confirm it with `fabctl resume`");
	if (storage_head(daemon)->revert_at_ms)
		report_timer(daemon, findings);
	if (current->applied && daemon->config.branch && *configuration_commit(daemon).id)
		findings_add(
			findings, finding,
			"the spec in force is not that of %s, and the next commit that changes its files replaces it; "
			"put the change there",
			daemon->config.branch->name);
	if (current->applied && daemon->config.file && !g_str_equal(current->followed, current->spec->digest))
		findings_add(
			findings, finding,
			"the spec in force came from %s, and the next edit of %s replaces it; put the change there",
			name_source(daemon, current), daemon->config.file);
}

#include "controller/manager/daemon/sources.h"

#include "controller/manager/daemon/storage.h"
#include "controller/reconcile/state/keyfile.h"
#include "schema/spec/load.h"

/* How an error with no place in a file begins. Whoever shows ours adds the same. */
#define UNPLACED "fabctl: error: "

bool sources_load_keys(const struct daemon_config *config, struct loaded_spec *loaded, GError **error)
{
	const char *path = config->key_file;

	/* The machine that simulates a fabric should need none of its keys. */
	if (!path && !config->simulated)
		path = loaded->spec->subnet.manager.key_file;
	return keyfile_load(path, config->state_dir, &loaded->keyring, error);
}

bool sources_load_file(const struct daemon_config *config, struct loaded_spec *loaded, GError **error)
{
	g_auto(diags_t) diags = { 0 };
	g_autoptr(GString) report = g_string_new(NULL);

	*loaded = (struct loaded_spec){ .spec = spec_load_file(config->file, &diags) };
	diags_sort(&diags);
	diags_format(&diags, report);
	const char *text = g_strchomp(report->str);

	if (!loaded->spec)
		return error_set(error, "%s", g_str_has_prefix(text, UNPLACED) ? text + strlen(UNPLACED) : text);
	if (*text)
		log_warning("%s", text);
	g_strlcpy(loaded->followed, loaded->spec->digest, sizeof loaded->followed);
	if (sources_load_keys(config, loaded, error))
		return true;
	loaded_spec_clear(loaded);
	return false;
}

bool sources_load_commit(const struct daemon_config *config, const struct commit *commit, struct loaded_spec *loaded,
			 GError **error)
{
	*loaded = (struct loaded_spec){ spec_ref(commit->spec), .commit = commit->mark, .by = commit->by };
	if (sources_load_keys(config, loaded, error))
		return true;
	loaded_spec_clear(loaded);
	return false;
}

/* For a spec from the log. `file` is the daemon's own, or NULL if that does not load. */
static void override_own_source(const struct daemon *daemon, const struct revision *revision, const struct spec *file,
				struct loaded_spec *loaded)
{
	loaded->commit = revision->commit;
	loaded->applied = daemon->config.branch ? !g_str_equal(revision->commit.files, revision->parts[PART_SPEC])
						: !file || !g_str_equal(file->digest, revision->digest);
	if (!file)
		return;
	g_strlcpy(loaded->followed, file->digest, sizeof loaded->followed);
	loaded->keeps_priority = true;
	loaded->priority = file->subnet.manager.priority;
}

bool sources_load_revision(const struct daemon *daemon, const struct revision *revision, struct loaded_spec *loaded,
			   GError **error)
{
	g_auto(diags_t) ignored = { 0 };
	g_autoptr(spec_t) file = daemon->config.file ? spec_load_file(daemon->config.file, &ignored) : NULL;

	*loaded = (struct loaded_spec){ .spec = record_read_spec(storage_log(daemon), revision, error) };
	if (!loaded->spec)
		return false;
	g_strlcpy(loaded->followed, configuration_current(daemon)->followed, sizeof loaded->followed);
	override_own_source(daemon, revision, file, loaded);
	/* The key file that it names may be one that only its own manager has. */
	if (!sources_load_keys(&daemon->config, loaded, NULL) ||
	    (!daemon->config.key_file && !loaded->spec->subnet.manager.key_file && current_settings(daemon)->key_file))
		loaded->keyring = *current_keys(daemon);
	return true;
}

struct loaded_spec sources_reload_keys(const struct daemon *daemon, GError **error)
{
	const struct loaded_spec *previous = configuration_previous(daemon);
	struct loaded_spec again = loaded_spec_again(previous ? previous : configuration_current(daemon));
	struct keyring before = again.keyring;
	g_autoptr(GError) cause = NULL;

	if (!sources_load_keys(&daemon->config, &again, &cause)) {
		log_warning("the keys stay as they are, because: %s", cause->message);
		error_set(error, "%s", cause->message);
		again.keyring = before;
	}
	return again;
}

/* An apply may have named a key file in a checkout that is gone. That is no reason to undo it. */
static bool load_stored_keys(const struct daemon *daemon, struct loaded_spec *stored, const struct loaded_spec *file,
			     GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (sources_load_keys(&daemon->config, stored, &cause))
		return true;
	if (!file->spec)
		return error_set(error, "%s", cause->message);
	log_warning("spec %.12s, which was last in force, gets the keys of %s, because: %s", stored->spec->digest,
		    daemon->config.file, cause->message);
	stored->keyring = file->keyring;
	return true;
}

/* Whether the stored spec is newer than the file. Both are good. */
static bool stored_is_newer(const struct daemon *daemon, const struct loaded_spec *file,
			    const struct loaded_spec *stored)
{
	const struct event event = { .level = LOG_LEVEL_WARNING, .kind = "spec", .cause = "start" };
	bool is_newer = g_str_equal(stored->followed, file->followed);

	if (!stored->applied || g_str_equal(file->spec->digest, stored->spec->digest))
		return false;
	if (is_newer)
		journal_add(daemon->journal, event, "keeping spec %.12s, which was applied after %s was last changed",
			    stored->spec->digest, daemon->config.file);
	else
		journal_add(daemon->journal, event,
			    "%s is new or has been edited, so it replaces spec %.12s, which had overridden it",
			    daemon->config.file, stored->spec->digest);
	return is_newer;
}

static struct loaded_spec unpack_stored(const struct daemon *daemon, const struct stored_spec *record,
					const struct spec *file)
{
	struct loaded_spec stored = { record->spec,
				      .state = record->spec && !record->unproven ? SPEC_ACCEPTED : SPEC_CANDIDATE,
				      .applied = record->applied, .commit = record->commit };

	g_strlcpy(stored.followed, record->followed, sizeof stored.followed);
	if (record->is_from_log)
		override_own_source(daemon, storage_head(daemon), file, &stored);
	if (record->keeps_priority && file) {
		stored.keeps_priority = true;
		stored.priority = file->subnet.manager.priority;
	}
	return stored;
}

/* A branch is asked only where there is nothing else to start from. */
static void load_own_source(const struct daemon *daemon, bool has_stored, struct loaded_spec *own, GError **error)
{
	const struct branch *branch = daemon->config.branch;
	struct commit commit = { 0 };

	if (daemon->config.file && sources_load_file(&daemon->config, own, error))
		own->by = record_authorship("reload", NULL, "At start");
	if (branch && !has_stored && branch->fetch_first(branch->context, &commit, error))
		sources_load_commit(&daemon->config, &commit, own, error);
	spec_unref(commit.spec);
}

bool sources_start(struct daemon *daemon, bool *lost_its_spec, GError **error)
{
	size_t findings = storage_findings(daemon)->list.count;
	g_autoptr(GError) bad_file = NULL;
	g_autoptr(GError) bad_keys = NULL;
	struct loaded_spec file = { 0 };
	struct stored_spec record;

	if (!store_load(daemon->config.state_dir, storage_log(daemon), &record, storage_findings(daemon), error))
		return false;
	load_own_source(daemon, record.spec && !record.unproven, &file, &bad_file);
	struct loaded_spec stored = unpack_stored(daemon, &record, file.spec);

	/* It may have said that the partitions are held. */
	if (record.is_lost && record.spec && storage_memory(daemon)->managers.count)
		record.doubt = DOUBT_OF_FABRIC;
	if (stored.spec && ((file.spec && record.unproven) || !load_stored_keys(daemon, &stored, &file, &bad_keys)))
		loaded_spec_clear(&stored);
	if (stored.spec && (!file.spec || stored_is_newer(daemon, &file, &stored))) {
		loaded_spec_clear(&file);
		daemon->configuration = configuration_new(stored, file, record.paused, record.doubt);
		if (bad_file)
			configuration_note_bad_file(daemon, bad_file->message);
		return true;
	}
	if (!file.spec && (bad_file || bad_keys))
		return error_set(error, "%s", (bad_file ? bad_file : bad_keys)->message);
	bool has_keys = file.spec;

	if (!file.spec) {
		file.spec = spec_default();
		has_keys = sources_load_keys(&daemon->config, &file, error);
	}
	/* Something else may have been applied last, and there is no telling whether the file is newer. */
	bool is_unknown = !stored.spec && !g_str_equal(storage_memory(daemon)->spec_digest, file.spec->digest);
	bool was_damaged = storage_findings(daemon)->list.count > findings;

	*lost_its_spec = is_unknown && !daemon->config.memory;
	daemon->configuration = configuration_new(file, stored, record.paused,
						  is_unknown && was_damaged ? DOUBT_OF_FABRIC : record.doubt);
	return has_keys;
}

struct loaded_spec sources_choose_reload(const struct daemon *daemon, const struct loaded_spec *file, bool *is_changed)
{
	const struct loaded_spec *previous = configuration_previous(daemon);
	const struct loaded_spec *in_force = previous ? previous : configuration_current(daemon);

	*is_changed = !g_str_equal(file->followed, in_force->followed);
	if (*is_changed || !in_force->applied)
		return loaded_spec_again(file);
	struct loaded_spec applied = loaded_spec_again(in_force);

	load_stored_keys(daemon, &applied, file, NULL);
	return applied;
}

#include "controller/manager/daemon/storage.h"

#include <unistd.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/reconcile/state/memory_file.h"
#include "controller/reconcile/state/state.h"

struct storage {
	int lock; /* or -1 */
	struct memory *memory;
	struct revision_log *log;
	struct revision head;
	struct findings findings;
	struct memory_file memory_file;
	struct written_names written_names;
	enum { STORAGE_CURRENT, STORAGE_BEHIND, STORAGE_FOUND_BEHIND } freshness;
};

static bool load(struct storage *storage, const struct daemon_config *config, GError **error)
{
	const char *directory = config->state_dir;
	bool is_read_only = state_is_read_only(directory);

	if (is_read_only ? !state_lock_read_only(directory, &storage->lock, error)
			 : (storage->lock = state_lock(directory, "run", error)) < 0)
		return false;
	if (!state_claim(directory, config->simulated))
		return error_set(error, "%s belongs to a real fabric; give the simulation another --state-dir",
				 directory);
	/* A run on a file system that had turned read-only could not even leave its mark. */
	if (state_is_outdated(directory) || is_read_only)
		storage->freshness = STORAGE_FOUND_BEHIND;
	storage->memory = config->memory && !state_has_memory(directory)
				  ? memory_copy(config->memory)
				  : state_load_memory(directory, &storage->findings, error);
	storage->log = storage->memory ? revision_log_open(directory, true, &storage->findings, error) : NULL;
	if (!storage->log)
		return false;
	storage->head = revision_log_head(storage->log);
	return record_restore(storage->log, &storage->head, storage->memory, error);
}

struct storage *storage_open(const struct daemon_config *config, GError **error)
{
	struct storage *storage = g_new0(struct storage, 1);

	if (load(storage, config, error))
		return storage;
	storage_free(storage);
	return NULL;
}

void storage_free(struct storage *storage)
{
	if (!storage)
		return;
	revision_log_close(storage->log);
	if (storage->lock >= 0)
		close(storage->lock);
	memory_free(storage->memory);
	findings_clear(&storage->findings);
	memory_file_clear(&storage->memory_file);
	roster_unref(storage->written_names.roster);
	g_free(storage);
}

struct memory *storage_memory(const struct daemon *daemon)
{
	return daemon->storage->memory;
}

struct revision_log *storage_log(const struct daemon *daemon)
{
	return daemon->storage->log;
}

const struct revision *storage_head(const struct daemon *daemon)
{
	return &daemon->storage->head;
}

void storage_set_head(struct daemon *daemon, const struct revision *head)
{
	if (head->revert_at_ms != daemon->storage->head.revert_at_ms)
		agenda_set(daemon, TASK_REVERT, NEVER);
	daemon->storage->head = *head;
	agenda_want_view(daemon);
}

struct findings *storage_findings(const struct daemon *daemon)
{
	return &daemon->storage->findings;
}

struct written_names *storage_written_names(const struct daemon *daemon)
{
	return &daemon->storage->written_names;
}

static bool note_save(struct daemon *daemon, enum alarm alarm, const GError *cause, GError **error)
{
	alarm_set(daemon, alarm, cause ? cause->message : NULL);
	if (!cause)
		return true;
	state_mark_outdated(daemon->config.state_dir, true);
	daemon->storage->freshness = MAX(daemon->storage->freshness, STORAGE_BEHIND);
	return error_set(error, "%s", cause->message);
}

bool storage_save_memory(struct daemon *daemon, GError **error)
{
	struct storage *storage = daemon->storage;
	g_autoptr(GError) cause = NULL;

	if (memory_file_update(&storage->memory_file, daemon->config.state_dir, storage->memory, &cause) &&
	    storage->freshness == STORAGE_BEHIND && !alarm_get(daemon, ALARM_STORE) && !alarm_get(daemon, ALARM_LOG)) {
		state_mark_outdated(daemon->config.state_dir, false);
		storage->freshness = STORAGE_CURRENT;
	}
	return note_save(daemon, ALARM_MEMORY, cause, error);
}

bool storage_save_spec(struct daemon *daemon, const struct stored_spec *stored, GError **error)
{
	g_autoptr(GError) cause = NULL;

	store_save(daemon->config.state_dir, stored, storage_head(daemon), &cause);
	return note_save(daemon, ALARM_STORE, cause, error);
}

void storage_note_log(struct daemon *daemon, const GError *cause)
{
	note_save(daemon, ALARM_LOG, cause, NULL);
}

bool storage_is_behind(const struct daemon *daemon)
{
	return daemon->storage->freshness != STORAGE_CURRENT;
}

bool storage_take_doubt(struct daemon *daemon)
{
	if (daemon->storage->freshness != STORAGE_FOUND_BEHIND)
		return false;
	daemon->storage->freshness = STORAGE_BEHIND;
	return true;
}

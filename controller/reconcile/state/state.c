#include "controller/reconcile/state/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "controller/reconcile/state/revision_log.h"
#include "schema/base/file.h"
#include "schema/base/log.h"

enum { MEMORY_SIZE_LIMIT = 1 << 30 };

const char *state_named_directory(const char *given)
{
	const char *from_environment = g_getenv("FABCTL_STATE_DIR");

	return given || !from_environment || !*from_environment ? given : from_environment;
}

char *state_directory(const char *given)
{
	if (state_named_directory(given))
		return g_strdup(state_named_directory(given));
	return geteuid() ? g_build_filename(g_get_user_state_dir(), "fabctl", NULL) : g_strdup("/var/lib/fabctl");
}

/* The note only names the holder, so a full disk does not cost the lock. */
static void sign(int lock, const char *purpose)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *since = g_date_time_format(now, "%F %T");

	if (ftruncate(lock, 0) || dprintf(lock, "`fabctl %s` (process %d, user %s, since %s)\n", purpose, getpid(),
					  g_get_user_name(), since) < 0)
		log_debug("cannot sign the lock: %s", g_strerror(errno));
}

/* Closes it on failure. */
static bool take(int lock, const char *directory, const char *path, GError **error)
{
	if (!flock(lock, LOCK_EX | LOCK_NB))
		return true;
	g_autofree char *holder = file_read_text(path, 4096, NULL);

	close(lock);
	return error_set(error, "%s is locked by %s; wait for it to finish", directory,
			 holder && *holder ? g_strstrip(holder) : "another fabctl");
}

bool state_may_read(const char *directory, GError **error)
{
	return !access(directory, R_OK | X_OK) || errno == ENOENT ||
	       error_set(error, "%s: cannot read this state directory: %s; run this as the daemon's user or as root",
			 directory, g_strerror(errno));
}

bool state_is_read_only(const char *directory)
{
	return (g_mkdir_with_parents(directory, 0700) || access(directory, W_OK)) && errno == EROFS;
}

bool state_lock_read_only(const char *directory, int *lock, GError **error)
{
	g_autofree char *path = g_build_filename(directory, "lock", NULL);

	*lock = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	if (*lock < 0 || take(*lock, directory, path, error))
		return true;
	*lock = -1;
	return false;
}

int state_lock(const char *directory, const char *purpose, GError **error)
{
	g_autofree char *path = g_build_filename(directory, "lock", NULL);
	int lock = g_mkdir_with_parents(directory, 0700) ? -1
							 : open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	if (lock < 0) {
		error_set(error, "%s: cannot use this state directory: %s; name a writable one with --state-dir",
			  directory, g_strerror(errno));
		return -1;
	}
	if (!take(lock, directory, path, error))
		return -1;
	sign(lock, purpose);
	return lock;
}

static bool has_file(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);

	return !access(path, F_OK) || errno != ENOENT;
}

bool state_has_memory(const char *directory)
{
	return has_file(directory, "memory");
}

bool state_is_outdated(const char *directory)
{
	return has_file(directory, "outdated");
}

void state_mark_outdated(const char *directory, bool outdated)
{
	g_autofree char *mark = g_build_filename(directory, "outdated", NULL);

	if (outdated ? mknod(mark, S_IFREG | 0600, 0) : unlink(mark))
		log_debug("%s: %s", mark, g_strerror(errno));
}

bool state_is_simulated(const char *directory)
{
	g_autofree char *mark = g_build_filename(directory, "simulated", NULL);

	return !access(mark, F_OK);
}

/* The mark goes last, so that a crash leaves nothing to pass for real. Keys stay: trying one too many does no harm. */
static void discard_simulation(const char *directory)
{
	static const char *const names[] = {
		"memory",      "spec.json",      REVISION_LOG_NAME, "sa.current", "sa",       "outdated",
		"cables.json", "history.db-wal", "history.db-shm",  "history.db", "simulated"
	};

	log_warning("%s held a simulation's state, which is discarded", directory);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *path = g_build_filename(directory, names[i], NULL);

		unlink(path);
	}
}

bool state_claim(const char *directory, bool simulated)
{
	g_autofree char *mark = g_build_filename(directory, "simulated", NULL);

	if (state_is_simulated(directory) == simulated)
		return true;
	if (!simulated) {
		discard_simulation(directory);
		return true;
	}
	/* A daemon that has only stood by has a spec, and no memory. */
	return !state_has_memory(directory) && !has_file(directory, "spec.json") &&
	       !has_file(directory, REVISION_LOG_NAME) && file_write(mark, "", 0, 0600, NULL);
}

struct memory *state_load_memory(const char *directory, struct findings *findings, GError **error)
{
	g_autofree char *path = g_build_filename(directory, "memory", NULL);
	g_autoptr(GError) cause = NULL;
	bool newer = false;

	if (!state_has_memory(directory))
		return memory_new();
	g_autoptr(GBytes) bytes = file_read(path, MEMORY_SIZE_LIMIT, &cause);
	struct memory *memory = bytes ? memory_decode(bytes, &newer, &cause) : NULL;

	if (memory)
		return memory;
	if (newer) {
		error_set(error, "%s: %s; upgrade fabctl, or use another --state-dir", path, cause->message);
		return NULL;
	}
	findings_add(findings, (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = path },
		     "ignored, and rebuilt from the fabric by the next apply: %s", cause->message);
	return memory_new();
}

bool state_save_memory(const char *directory, const struct memory *memory, GError **error)
{
	g_autofree char *path = g_build_filename(directory, "memory", NULL);
	g_autoptr(GBytes) bytes = memory_encode(memory);
	g_autoptr(GBytes) stored = file_read(path, g_bytes_get_size(bytes), NULL);

	/* Most passes leave it as it was stored before their Sets, and reading is quicker than waiting for the disk. */
	return (stored && g_bytes_equal(stored, bytes)) ||
	       file_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0600, error);
}

#include "controller/manager/daemon/sa_sync.h"

#include <stdatomic.h>
#include <unistd.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/storage.h"
#include "schema/base/file.h"
#include "schema/fabric/place.h"

enum { SAVE_INTERVAL_MS = 2000, REGISTRY_LIMIT = 1 << 30, MARK_LIMIT = 64, REREGISTER_RETRIES = 2 };

struct sa_sync {
	bool is_published;   /* the SA has a fabric to answer from */
	bool has_stood_by;   /* so what an earlier run saved is out of date */
	bool reregister;     /* every host must register again */
	bool groups_changed; /* so they must, in the next pass */
	atomic_uint changes;
	atomic_bool is_saved;
	uint64_t generation;             /* of the records that were saved */
	VEC(struct alias_block) aliases; /* still to be written */
};

struct sa_sync *sa_sync_new(void)
{
	return g_new0(struct sa_sync, 1);
}

void sa_sync_free(struct sa_sync *sa_sync)
{
	vec_free(&sa_sync->aliases);
	g_free(sa_sync);
}

void sa_sync_publish(struct daemon *daemon, struct fabric *frozen, struct target *target)
{
	/* The ports may then hold other keys than the target has. */
	bool is_withheld = configuration_is_paused(daemon) || configuration_leaves_partitions(daemon);

	sa_publish(daemon->sa, frozen, target, current_keys(daemon),
		   is_withheld ? MEMBERSHIP_OBSERVED : MEMBERSHIP_DECLARED);
	daemon->sa_sync->is_published = true;
	daemon->sa_sync->groups_changed |= sa_take_reregister(daemon->sa);
}

bool sa_sync_is_published(const struct daemon *daemon)
{
	return daemon->sa_sync->is_published;
}

enum reregistration sa_sync_begin_pass(struct daemon *daemon)
{
	struct sa_sync *sa_sync = daemon->sa_sync;

	sa_sync->reregister |= sa_sync->groups_changed;
	sa_sync->groups_changed = false;
	return sa_sync->reregister ? REREGISTER_ALL : REREGISTER_NEW;
}

void sa_sync_end_pass(struct daemon *daemon, bool settled)
{
	/* One port that keeps failing must not make every host register over and over. */
	daemon->sa_sync->reregister &= !settled && agenda_failures(daemon) < REREGISTER_RETRIES;
	if (daemon->sa_sync->groups_changed)
		agenda_want_pass(daemon, "a multicast group's settings changed");
}

bool sa_sync_has_aliases(const struct daemon *daemon)
{
	return daemon->sa_sync->aliases.count;
}

static char *records_path(const struct daemon *daemon)
{
	return g_build_filename(daemon->config.state_dir, "sa", NULL);
}

static char *mark_path(const struct daemon *daemon)
{
	return g_build_filename(daemon->config.state_dir, "sa.current", NULL);
}

void sa_sync_invalidate(struct daemon *daemon)
{
	daemon->sa_sync->changes++;
	if (!atomic_exchange(&daemon->sa_sync->is_saved, false))
		return;
	g_autofree char *mark = mark_path(daemon);

	unlink(mark);
}

bool sa_sync_may_replace(const struct daemon *daemon, GError **error)
{
	g_autofree char *path = records_path(daemon);
	g_autoptr(GBytes) bytes = file_read(path, REGISTRY_LIMIT, NULL);

	return !bytes || !sa_saved_is_newer(bytes) ||
	       error_set(error, "%s: a later release of fabctl wrote it; use that release, or remove the file", path);
}

static bool restore_records(struct daemon *daemon)
{
	g_autofree char *path = records_path(daemon);
	g_autoptr(GError) error = NULL;

	if (access(path, F_OK))
		return false;
	g_autoptr(GBytes) bytes = file_read(path, REGISTRY_LIMIT, &error);

	if (bytes && sa_restore(daemon->sa, bytes, &error))
		return true;
	findings_add(storage_findings(daemon),
		     (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = path },
		     "ignored, and hosts were asked to register again: %s", error->message);
	log_warning("%s is ignored: %s", path, error->message);
	return false;
}

/* False if there is no mark. */
static bool restore_trust(struct daemon *daemon)
{
	g_autofree char *path = mark_path(daemon);
	g_autoptr(GBytes) mark = file_read(path, MARK_LIMIT, NULL);
	gsize size = 0;
	const char *data = mark ? g_bytes_get_data(mark, &size) : NULL;
	g_autofree char *text = g_strndup(size ? data : "", size);

	if (mark)
		sa_restore_trust(daemon->sa,
				 *text ? (uint32_t)g_ascii_strtoull(text, NULL, 16) : SA_KEY_PRINT_UNRECORDED);
	return mark;
}

void sa_sync_restore(struct daemon *daemon)
{
	const struct fabric *fabric = model_fabric(daemon);
	unsigned lid = port_get(fabric, fabric->local_port, PI_LID);
	bool still_ours = lid && port_get(fabric, fabric->local_port, PI_SM_LID) == lid;

	/* Back after a fault of our own port. A master in between shows in the hosts' SM LID, which the plan sees. */
	if (daemon->sa_sync->is_published)
		return;
	bool restored = still_ours && !daemon->sa_sync->has_stood_by && restore_records(daemon);

	daemon->sa_sync->reregister =
		!restored || !restore_trust(daemon) || port_get(fabric, fabric->local_port, PI_STATE) == PORT_INIT;
	daemon->sa_sync->is_saved = true;
	daemon->sa_sync->generation = sa_generation(daemon->sa);
	if (daemon->sa_sync->reregister)
		sa_sync_invalidate(daemon);
}

void sa_sync_withdraw(struct daemon *daemon)
{
	sa_withdraw(daemon->sa);
	daemon->sa_sync->is_published = false;
	daemon->sa_sync->has_stood_by = true;
	daemon->sa_sync->is_saved = true;
	daemon->sa_sync->aliases.count = 0;
	sa_sync_invalidate(daemon);
	alarm_set(daemon, ALARM_REGISTRY, NULL);
}

void sa_sync_save(struct daemon *daemon)
{
	unsigned changes = daemon->sa_sync->changes;
	uint64_t generation = sa_generation(daemon->sa);
	bool is_saved = generation == daemon->sa_sync->generation;

	agenda_set(daemon, TASK_SAVE_RECORDS, daemon_now(daemon) + SAVE_INTERVAL_MS);
	if (!daemon->sa_sync->is_published || daemon->sa_sync->reregister || (daemon->sa_sync->is_saved && is_saved))
		return;
	g_autofree char *path = records_path(daemon);
	g_autofree char *mark = mark_path(daemon);
	g_autoptr(GBytes) bytes = sa_save(daemon->sa);
	g_autofree char *print = g_strdup_printf("%08x\n", sa_key_print(daemon->sa));
	g_autoptr(GError) error = NULL;

	if (file_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0600, &error) &&
	    file_write(mark, print, strlen(print), 0600, &error))
		daemon->sa_sync->generation = generation;
	daemon->sa_sync->is_saved = true;
	if (error || changes != daemon->sa_sync->changes)
		sa_sync_invalidate(daemon);
	alarm_set(daemon, ALARM_REGISTRY, error ? error->message : NULL);
}

static void alias_written(const struct smp_request *request, const struct smp_reply *reply)
{
	struct daemon *daemon = request->context;
	struct alias_block *block = &daemon->sa_sync->aliases.items[request->detail];
	g_autofree char *name = model_name(daemon, port_place(model_fabric(daemon), request->subject));
	struct event event = { .level = reply->outcome == SMP_ANSWERED ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
			       .kind = "change",
			       .subject = name,
			       .cause = "alias GUIDs",
			       .ports = event_ports_at(daemon, port_place(model_fabric(daemon), request->subject)),
			       .minor = reply->outcome == SMP_ANSWERED };

	journal_add(daemon->journal, event, "GUIDInfo block %u %s", block->block,
		    reply->outcome == SMP_ANSWERED  ? "written"
		    : reply->outcome == SMP_REFUSED ? "was refused"
						    : "got no answer, and will be tried again");
	if (reply->outcome != SMP_SILENT)
		block->port_guid = 0;
}

void sa_sync_write_aliases(struct daemon *daemon)
{
	struct smp_request request;
	size_t waiting = daemon->sa_sync->aliases.count;
	size_t kept = 0;

	for (struct alias_block block; sa_next_alias_block(daemon->sa, &block);) {
		for (size_t i = 0; i < waiting; i++)
			if (daemon->sa_sync->aliases.items[i].port_guid == block.port_guid &&
			    daemon->sa_sync->aliases.items[i].block == block.block)
				daemon->sa_sync->aliases.items[i].port_guid = 0;
		vec_push(&daemon->sa_sync->aliases, block);
	}
	vec_each(block, &daemon->sa_sync->aliases) {
		uint32_t port = fabric_find_port(model_fabric(daemon), block->port_guid);

		if (port == NONE ||
		    !smp_prepare(&request, model_fabric(daemon), port, UMAD_SM_ATTR_GUID_INFO, block->block)) {
			block->port_guid = 0;
			continue;
		}
		memcpy(request.data, block->data, SMP_DATA_SIZE);
		request.method = UMAD_METHOD_SET;
		request.done = alias_written;
		request.context = daemon;
		request.detail = (uint32_t)(block - daemon->sa_sync->aliases.items);
		smp_submit(daemon->smp, &request);
	}
	smp_drain(daemon->smp, NULL);
	vec_each(block, &daemon->sa_sync->aliases)
		if (block->port_guid)
			daemon->sa_sync->aliases.items[kept++] = *block;
	daemon->sa_sync->aliases.count = kept;
}

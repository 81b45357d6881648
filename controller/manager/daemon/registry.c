/*
 * What hosts have told the SA. It is saved now and then, and a mark beside the file says that nothing has changed
 * since. With the mark, a restart goes unnoticed; without it, hosts are asked to register again. The mark holds a
 * print of the SA key that the records were saved under.
 */
#include <unistd.h>

#include "controller/manager/daemon/core.h"
#include "schema/base/file.h"

enum { SAVE_INTERVAL_MS = 2000, REGISTRY_LIMIT = 1 << 30, MARK_LIMIT = 64 };

static char *records_path(const struct daemon *daemon)
{
	return g_build_filename(daemon->config.state_dir, "sa", NULL);
}

static char *mark_path(const struct daemon *daemon)
{
	return g_build_filename(daemon->config.state_dir, "sa.current", NULL);
}

void registry_invalidate(struct daemon *daemon)
{
	daemon->registry_changes++;
	if (!atomic_exchange(&daemon->registry_current, false))
		return;
	g_autofree char *mark = mark_path(daemon);

	unlink(mark);
}

bool registry_may_replace(const struct daemon *daemon, GError **error)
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
	findings_add(&daemon->state_findings,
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

void registry_restore(struct daemon *daemon)
{
	const struct fabric *fabric = daemon->fabric;
	unsigned lid = port_get(fabric, fabric->local_port, PI_LID);
	bool still_ours = lid && port_get(fabric, fabric->local_port, PI_SM_LID) == lid;

	/* Back after a fault of our own port. A master in between shows in the hosts' SM LID, which the plan sees. */
	if (daemon->sa_published)
		return;
	bool restored = still_ours && !daemon->has_stood_by && restore_records(daemon);

	daemon->reregister =
		!restored || !restore_trust(daemon) || port_get(fabric, fabric->local_port, PI_STATE) == PORT_INIT;
	daemon->registry_current = true;
	daemon->registry_generation = sa_generation(daemon->sa);
	if (daemon->reregister)
		registry_invalidate(daemon);
}

void registry_withdraw(struct daemon *daemon)
{
	sa_withdraw(daemon->sa);
	daemon->sa_published = false;
	daemon->has_stood_by = true;
	daemon->registry_current = true;
	daemon->aliases.count = 0;
	registry_invalidate(daemon);
}

void registry_save(struct daemon *daemon)
{
	unsigned changes = daemon->registry_changes;
	uint64_t generation = sa_generation(daemon->sa);
	bool is_saved = generation == daemon->registry_generation;

	daemon->registry_at = daemon_now(daemon) + SAVE_INTERVAL_MS;
	if (!daemon->sa_published || daemon->reregister || (daemon->registry_current && is_saved))
		return;
	g_autofree char *path = records_path(daemon);
	g_autofree char *mark = mark_path(daemon);
	g_autoptr(GBytes) bytes = sa_save(daemon->sa);
	g_autofree char *print = g_strdup_printf("%08x\n", sa_key_print(daemon->sa));
	g_autoptr(GError) error = NULL;

	if (file_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0600, &error) &&
	    file_write(mark, print, strlen(print), 0600, &error))
		daemon->registry_generation = generation;
	daemon->registry_current = true;
	if (error || changes != daemon->registry_changes)
		registry_invalidate(daemon);
	daemon_alarm(daemon, ALARM_REGISTRY, error ? error->message : NULL);
}

static void alias_written(const struct smp_request *request, const struct smp_reply *reply)
{
	struct daemon *daemon = request->context;
	struct alias_block *block = &daemon->aliases.items[request->detail];
	g_autofree char *name = published_name(daemon, port_place(daemon->fabric, request->subject));
	struct event event = { .level = reply->outcome == SMP_ANSWERED ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
			       .kind = "change",
			       .subject = name,
			       .cause = "alias GUIDs",
			       .minor = reply->outcome == SMP_ANSWERED };

	journal_add(daemon->journal, event, "GUIDInfo block %u %s", block->block,
		    reply->outcome == SMP_ANSWERED  ? "written"
		    : reply->outcome == SMP_REFUSED ? "was refused"
						    : "got no answer, and will be tried again");
	if (reply->outcome != SMP_SILENT)
		block->port_guid = 0;
}

void registry_write_aliases(struct daemon *daemon)
{
	struct smp_request request;
	size_t waiting = daemon->aliases.count;
	size_t kept = 0;

	for (struct alias_block block; sa_next_alias_block(daemon->sa, &block);) {
		for (size_t i = 0; i < waiting; i++)
			if (daemon->aliases.items[i].port_guid == block.port_guid &&
			    daemon->aliases.items[i].block == block.block)
				daemon->aliases.items[i].port_guid = 0;
		vec_push(&daemon->aliases, block);
	}
	vec_each(block, &daemon->aliases) {
		uint32_t port = fabric_find_port(daemon->fabric, block->port_guid);

		if (port == NONE ||
		    !smp_prepare(&request, daemon->fabric, port, UMAD_SM_ATTR_GUID_INFO, block->block)) {
			block->port_guid = 0;
			continue;
		}
		memcpy(request.data, block->data, SMP_DATA_SIZE);
		request.method = UMAD_METHOD_SET;
		request.done = alias_written;
		request.context = daemon;
		request.detail = (uint32_t)(block - daemon->aliases.items);
		smp_submit(daemon->smp, &request);
	}
	smp_drain(daemon->smp, NULL);
	vec_each(block, &daemon->aliases)
		if (block->port_guid)
			daemon->aliases.items[kept++] = *block;
	daemon->aliases.count = kept;
}

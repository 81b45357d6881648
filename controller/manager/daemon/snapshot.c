/* The daemon's fabric, for a command that plans against it. */
#include "schema/fabric/snapshot.h"
#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/changes.h"
#include "controller/manager/daemon/commands.h"
#include "controller/manager/daemon/daemon.h"
#include "controller/manager/daemon/m_key.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/reconciler.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sources.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/watch.h"

static size_t count_m_key_changes(const struct daemon *daemon, const struct loaded_spec *loaded)
{
	const struct fabric *fabric = model_fabric(daemon);
	const struct spec_manager *settings = &loaded->spec->subnet.manager;
	size_t count = 0;

	if (!loaded->keyring.manages_m_key)
		return m_key_count_changes(daemon, loaded->spec);
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_is_endport(fabric, p))
			continue;
		uint64_t key = keyring_m_key(&loaded->keyring, 0, fabric_port(fabric, p)->guid);

		/* A port that does not keep the key in force is reported as that, and is not sent it again. */
		if (fabric_port(fabric, p)->m_key != key)
			count += !current_keys(daemon)->manages_m_key || configuration_is_paused(daemon) ||
				 agenda_failures(daemon) ||
				 key != keyring_m_key(current_keys(daemon), 0, fabric_port(fabric, p)->guid);
		else if (key)
			count += port_get(fabric, p, PI_M_KEY_PROTECTION) != settings->m_key_protection ||
				 port_get(fabric, p, PI_M_KEY_LEASE) != settings->m_key_lease_s;
	}
	return count;
}

/* What it finds is dealt with first, or the plan would show Sets that the daemon is about to send by itself. */
static bool catch_up(struct daemon *daemon, GError **error)
{
	if (!watch_sweep(daemon, error) || !watch_refresh(daemon, error))
		return false;
	if (reconciler_is_due(daemon))
		reconciler_pass(daemon, &(struct pass){ 0 }, NULL);
	return true;
}

/* A master's model needs only a sweep. Anyone else's is out of date, and its loop relies on it, so read another. */
static struct fabric *observe(struct daemon *daemon, unsigned tables, GError **error)
{
	if (is_master(daemon) && !catch_up(daemon, error))
		return NULL;
	if (!is_master(daemon))
		return model_discover_apart(daemon, tables | DISCOVER_MANAGERS, error);
	bool read = model_discover(daemon, model_tables(daemon) | (tables & ~(unsigned)DISCOVER_MANAGERS), error);
	struct fabric *copy = read ? fabric_copy(model_fabric(daemon)) : NULL;

	/* Tables that our own spec does not need would never be read again, so they must not stay known. */
	if (tables & ~model_tables(daemon) & DISCOVER_QOS) {
		vec_each(port, &model_fabric(daemon)->ports)
			port->known &= (uint8_t) ~(KNOWN_SL2VL | KNOWN_VLARB);
		fabric_touch_all(model_fabric(daemon));
	}
	return copy;
}

struct snapshot_command {
	struct command command;
	struct spec *spec; /* or NULL */
	struct fabric *fabric;
	struct memory *memory;
};

static json_t *stuck_to_json(const struct daemon *daemon)
{
	json_t *list = json_array();

	vec_each(stuck, &model_left_out(daemon)->stuck)
		json_array_append_new(list, json_pack("[I, i]", (json_int_t)stuck->guid, stuck->parts));
	return list;
}

static bool run_snapshot(struct daemon *daemon, struct command *command)
{
	struct snapshot_command *snapshot = (struct snapshot_command *)command;
	g_autoptr(spec_t) spec = spec_ref(snapshot->spec ? snapshot->spec : current_spec(daemon));
	struct loaded_spec loaded = { .spec = spec };
	g_autoptr(GError) refusal = NULL;

	if (!sources_load_keys(&daemon->config, &loaded, &command->error) ||
	    !(snapshot->fabric = observe(daemon, plan_tables_needed(spec), &command->error)))
		return true;
	snapshot->memory = memory_copy(storage_memory(daemon));
	command->result =
		json_pack("{s:I, s:s, s:b, s:I, s:b, s:o}", "revision", (json_int_t)snapshot->memory->revision,
			  "digest", current_spec(daemon)->digest, "master", is_master(daemon), "m_key_changes",
			  (json_int_t)(is_master(daemon) ? count_m_key_changes(daemon, &loaded) : 0), "default_sm_key",
			  loaded.keyring.sm_key == KEYRING_DEFAULT.sm_key, "stuck", stuck_to_json(daemon));
	if (!changes_may_be_applied(daemon, spec, &refusal))
		json_object_set_new(command->result, "refusal", json_string(refusal->message));
	return true;
}

json_t *daemon_snapshot(struct daemon *daemon, struct spec *spec, GError **error)
{
	struct snapshot_command snapshot = { .command.run = run_snapshot, .spec = spec };
	json_t *reply = commands_call(daemon, &snapshot.command, error);
	g_autoptr(fabric_t) fabric = snapshot.fabric;
	g_autoptr(memory_t) memory = snapshot.memory;

	if (!reply)
		return NULL;
	g_autoptr(GBytes) bytes = snapshot_encode(fabric, memory, g_get_real_time() / G_USEC_PER_SEC);
	g_autofree char *text = g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));

	json_object_set_new(reply, "snapshot", json_string(text));
	return reply;
}

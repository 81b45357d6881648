/* The daemon's fabric, for a command that plans against it. */
#include "schema/fabric/snapshot.h"
#include "controller/manager/daemon/core.h"

static size_t count_m_key_changes(const struct daemon *daemon, const struct regime *regime)
{
	const struct fabric *fabric = daemon->fabric;
	const struct spec_manager *settings = &regime->spec->subnet.manager;
	size_t count = 0;

	if (!regime->keyring.manages_m_key)
		return m_key_count_changes(daemon, regime->spec);
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_is_endport(fabric, p))
			continue;
		uint64_t key = keyring_m_key(&regime->keyring, 0, fabric_port(fabric, p)->guid);

		/* A port that does not keep the key in force is reported as that, and is not sent it again. */
		if (fabric_port(fabric, p)->m_key != key)
			count += !daemon->regime.keyring.manages_m_key || daemon->paused || daemon->failures ||
				 key != keyring_m_key(&daemon->regime.keyring, 0, fabric_port(fabric, p)->guid);
		else if (key)
			count += port_get(fabric, p, PI_M_KEY_PROTECTION) != settings->m_key_protection ||
				 port_get(fabric, p, PI_M_KEY_LEASE) != settings->m_key_lease_s;
	}
	return count;
}

/* A master's model needs only a sweep. Anyone else's is out of date, and its loop relies on it, so read another. */
static struct fabric *observe(struct daemon *daemon, const struct spec *spec, GError **error)
{
	unsigned tables = plan_tables_needed(spec);

	if (daemon->role == DAEMON_MASTER) {
		bool read =
			watch_sweep(daemon, error) && watch_refresh(daemon, error) &&
			watch_discover(daemon, watch_tables(daemon) | (tables & ~(unsigned)DISCOVER_MANAGERS), error);

		/* Tables that our own spec does not need would never be read again, so they must not stay known. */
		struct fabric *copy = read ? fabric_copy(daemon->fabric) : NULL;

		if (tables & ~watch_tables(daemon) & DISCOVER_QOS)
			vec_each(port, &daemon->fabric->ports)
				port->known &= (uint8_t) ~(KNOWN_SL2VL | KNOWN_VLARB);
		return copy;
	}
	g_autoptr(fabric_t) fabric = fabric_new();
	const struct discover_options options = { tables | DISCOVER_MANAGERS, &daemon->regime.keyring, daemon->memory,
						  &daemon->outcast_places };

	return discover(fabric, daemon->smp, &options, error) ? g_steal_pointer(&fabric) : NULL;
}

json_t *daemon_snapshot(struct daemon *daemon, struct spec *spec, GError **error)
{
	daemon_take_turn(daemon);
	struct regime regime = { .spec = spec ? spec : daemon->regime.spec };
	g_autoptr(fabric_t) fabric =
		regime_load_keys(daemon, &regime, error) ? observe(daemon, regime.spec, error) : NULL;
	g_autoptr(memory_t) memory = memory_copy(daemon->memory);
	bool is_master = daemon->role == DAEMON_MASTER;
	json_auto_t *reply = json_pack("{s:I, s:s, s:b, s:I}", "revision", (json_int_t)memory->revision, "digest",
				       daemon->regime.spec->digest, "master", is_master, "m_key_changes",
				       (json_int_t)(fabric && is_master ? count_m_key_changes(daemon, &regime) : 0));

	json_object_set_new(reply, "default_sm_key", json_boolean(regime.keyring.sm_key == KEYRING_DEFAULT.sm_key));
	daemon_end_turn(daemon);
	if (!fabric)
		return NULL;
	g_autoptr(GBytes) bytes = snapshot_encode(fabric, memory, g_get_real_time() / G_USEC_PER_SEC);
	g_autofree char *text = g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));

	json_object_set_new(reply, "snapshot", json_string(text));
	return json_incref(reply);
}

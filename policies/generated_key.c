#include "policies/generated_key.h"

/* At level 1 a wrong key still reads, so the stock tools work, but it neither writes nor learns the right one. */
enum { PROTECTION = 1, USUAL_LEASE_S = 60 };

bool generated_key_is_wanted(const struct spec *spec, const char *key_file)
{
	return spec->subnet.manager.generate_m_key && !spec->subnet.manager.key_file && !key_file;
}

bool generated_key_is_on_port(const struct generated_key *key, const struct port *port)
{
	uint64_t held = field_get64(port->info, PI_M_KEY);

	return held && ((key->seed && held == m_key_derive(key->seed, port->guid)) ||
			(key->previous_seed && held == m_key_derive(key->previous_seed, port->guid)));
}

bool generated_key_is_on_fabric(const struct generated_key *key, const struct fabric *fabric)
{
	vec_each(node, &fabric->nodes)
		if (node->type == NODE_SWITCH && generated_key_is_on_port(key, fabric_port(fabric, node->first_port)))
			return true;
	return fabric->local_port != NONE && generated_key_is_on_port(key, fabric_port(fabric, fabric->local_port));
}

void generated_key_follow_fabric(struct generated_key *key, const struct spec *spec, const char *key_file,
				 const struct fabric *fabric)
{
	if (!generated_key_is_wanted(spec, key_file))
		key->use = GENERATED_OFF;
	else
		key->use = generated_key_is_on_fabric(key, fabric) ? GENERATED_ON : GENERATED_UNUSED;
}

unsigned generated_key_lease(const struct spec *spec)
{
	return spec->subnet.manager.m_key_lease_s ? spec->subnet.manager.m_key_lease_s : USUAL_LEASE_S;
}

static void set_key(uint8_t *info, uint64_t m_key, unsigned protection, unsigned lease)
{
	field_set(info, PI_M_KEY, m_key);
	field_set(info, PI_M_KEY_PROTECTION, protection);
	field_set(info, PI_M_KEY_LEASE, lease);
}

/* An operator's key that protects a port better stays, even after its file has gone. */
static bool has_stronger_key(const struct generated_key *key, const struct port *port)
{
	return field_get(port->info, PI_M_KEY_PROTECTION) > PROTECTION && field_get64(port->info, PI_M_KEY) &&
	       !generated_key_is_on_port(key, port);
}

void generated_key_want(const struct generated_key *key, const struct spec *spec, const struct port *port,
			uint8_t info[SMP_DATA_SIZE])
{
	if (key->use == GENERATED_ON && !has_stronger_key(key, port))
		set_key(info, m_key_derive(key->seed, port->guid), PROTECTION, generated_key_lease(spec));
	else if (key->use == GENERATED_OFF && generated_key_is_on_port(key, port))
		set_key(info, 0, 0, 0);
}

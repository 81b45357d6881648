#include "schema/state/keyring.h"

#include "schema/wire/field.h"

/* The first 64 bits of HMAC-SHA256(seed, GUID), so that a host that reads its own key learns no other. */
static uint64_t derive(uint64_t seed, uint64_t port_guid)
{
	uint8_t key[8] = { 0 };
	uint8_t message[8] = { 0 };
	uint8_t digest[32];
	gsize size = sizeof digest;

	field_set(key, FIELD(0, 64), seed);
	field_set(message, FIELD(0, 64), port_guid);
	GHmac *hmac = g_hmac_new(G_CHECKSUM_SHA256, key, sizeof key);

	g_hmac_update(hmac, message, sizeof message);
	g_hmac_get_digest(hmac, digest, &size);
	g_hmac_unref(hmac);
	return MAX(field_get64(digest, FIELD(0, 64)), 1);
}

uint64_t keyring_m_key(const struct keyring *keyring, unsigned index, uint64_t port_guid)
{
	const struct m_key *key = &keyring->m_keys[index];

	return key->per_port ? derive(key->value, port_guid) : key->value;
}

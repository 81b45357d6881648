#include "schema/state/keyring.h"

#include "schema/wire/field.h"

/* The first 64 bits of HMAC-SHA256(seed, GUID), so that a host that reads its own key learns no other. */
uint64_t m_key_derive(uint64_t seed, uint64_t port_guid)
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

	return key->per_port ? m_key_derive(key->value, port_guid) : key->value;
}

bool keyring_try(const struct keyring *keyring, unsigned attempt, uint64_t port_guid, uint64_t *key)
{
	const uint64_t seeds[] = { keyring->generated.seed, keyring->generated.previous_seed };

	*key = attempt < keyring->m_key_count ? keyring_m_key(keyring, attempt, port_guid) : 0;
	for (unsigned i = 0, index = keyring->m_key_count; i < G_N_ELEMENTS(seeds); i++)
		if (seeds[i] && attempt == index++)
			*key = m_key_derive(seeds[i], port_guid);
	return *key || attempt < keyring->m_key_count;
}

bool keyring_has(const struct keyring *keyring, uint64_t port_guid, uint64_t key)
{
	uint64_t candidate = 0;

	for (unsigned attempt = 0; key && keyring_try(keyring, attempt, port_guid, &candidate); attempt++)
		if (candidate == key)
			return true;
	return false;
}

/* Half of the key for a GUID that no port has. */
uint32_t generated_key_print(const struct generated_key *key)
{
	return key->seed ? MAX((uint32_t)(m_key_derive(key->seed, UINT64_MAX) >> 32), 1) : 0;
}

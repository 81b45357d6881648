/* Management keys. They are secrets: no output, log, snapshot or plan may hold one. */
#pragma once

#include "schema/base/error.h"

enum { MAX_M_KEYS = 4 };

struct m_key {
	uint64_t value;
	bool per_port; /* each port's key is derived from `value` and its GUID */
};

enum generated_use { GENERATED_UNUSED, GENERATED_ON, GENERATED_OFF };

/* The per-port M_Key that a daemon has made for itself. */
struct generated_key {
	uint64_t seed, previous_seed; /* or 0 */
	enum generated_use use;       /* whether ports stay as they are, get it, or lose it */
};

struct keyring {
	bool manages_m_key; /* false: M_Key, its protection and its lease stay as they are, except for `generated` */
	/* The one to set comes first. The rest are earlier ones, which ports may still hold. */
	struct m_key m_keys[MAX_M_KEYS];
	unsigned m_key_count;
	uint64_t sm_key, sa_key;
	struct generated_key generated;
};

/* For a fabric with no key file: no M_Key, and the SM_Key and SA_Key of 1 that other managers expect. */
#define KEYRING_DEFAULT ((struct keyring){ .sm_key = 1, .sa_key = 1 })

/* What m_keys[index] is for this port. */
uint64_t keyring_m_key(const struct keyring *keyring, unsigned index, uint64_t port_guid);
/* The keys that a port may hold, by `attempt` from 0: m_keys, then the generated ones. False when there are no more. */
bool keyring_try(const struct keyring *keyring, unsigned attempt, uint64_t port_guid, uint64_t *key);
/* Whether it is one of those, and not 0. */
bool keyring_has(const struct keyring *keyring, uint64_t port_guid, uint64_t key);

/* A port's own key. It tells nothing of the seed, or of another port's. */
uint64_t m_key_derive(uint64_t seed, uint64_t port_guid);
/* Lets two managers compare their generated keys without telling them. 0 if there is none. */
uint32_t generated_key_print(const struct generated_key *key);

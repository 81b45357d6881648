/* Management keys. They are secrets: no output, log, snapshot or plan may hold one. */
#pragma once

#include "schema/base/error.h"

enum { MAX_M_KEYS = 4 };

struct m_key {
	uint64_t value;
	bool per_port; /* each port's key is derived from `value` and its GUID */
};

struct keyring {
	bool manages_m_key; /* false: M_Key, its protection and its lease stay as they are */
	/* The one to set comes first. The rest are earlier ones, which ports may still hold. */
	struct m_key m_keys[MAX_M_KEYS];
	unsigned m_key_count;
	uint64_t sm_key, sa_key;
};

/* For a fabric with no key file: no M_Key, and the SM_Key and SA_Key of 1 that other managers expect. */
#define KEYRING_DEFAULT ((struct keyring){ .sm_key = 1, .sa_key = 1 })

/* What m_keys[index] is for this port. */
uint64_t keyring_m_key(const struct keyring *keyring, unsigned index, uint64_t port_guid);

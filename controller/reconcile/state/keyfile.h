/*
 * The key file, and the M_Keys that the state directory remembers. Both are lines of `name = value`, with # comments:
 *
 *   version = 1                     optional
 *   m_key = 0x1f2e3d4c5b6a7988      or "0x... per-port" to derive each port's; 0 removes M_Keys; if absent they stay
 *   previous_m_key = 0x...          the same forms; tried on ports that refuse m_key. Up to three
 *   sm_key = 0x...                  1 if absent
 *   sa_key = 0x...                  1 if absent
 *
 * No error message quotes the file, since any word in it may be a key.
 */
#pragma once

#include "schema/state/keyring.h"

/*
 * Refuses a file that anyone but its owner can use, or that belongs to neither this user nor root. A NULL path gives
 * the default keys. The M_Keys remembered in `state_dir`, unless that is NULL, follow the file's own, and its
 * generated key is loaded, as GENERATED_UNUSED.
 */
bool keyfile_load(const char *path, const char *state_dir, struct keyring *keyring, GError **error);

/* Call before any Set, so that a port never holds a key that is stored nowhere. Writes only if there is news. */
bool keyfile_remember(const char *state_dir, const struct keyring *keyring, GError **error);

/* The generated M_Key is a key file of this name in the state directory, so that a copy is all that a standby needs. */
#define GENERATED_KEY_NAME "m_key"

/* Without that file the seeds are 0. */
bool keyfile_load_generated(const char *state_dir, struct generated_key *key, GError **error);
/* Draws a seed and stores it, with the previous one. Only then does `key` get it. */
bool keyfile_generate(const char *state_dir, struct generated_key *key, GError **error);

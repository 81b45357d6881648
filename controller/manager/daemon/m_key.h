/*
 * The M_Key that the daemon generates: making it, noticing a copy, and keeping it from locking out a trusted manager.
 */
#pragma once

#include "controller/manager/daemon/parts.h"

struct own_key *own_key_new(void);
void own_key_free(struct own_key *key);

/*
 * Follows the key's file, makes the key when that is due, and tells the keyring in force what to do with it. True if
 * the ports must change, for which a master has then asked for a pass.
 */
bool m_key_review(struct daemon *daemon);
/* Tells other managers which key this one has. That depends on its role. */
void m_key_announce(const struct daemon *daemon);
/* Whether the ports hold the key, and this peer does not. */
bool m_key_locks_out(const struct daemon *daemon, const struct peer *peer);
/* Before a handover: takes the key off the ports, if the successor lacks it. */
bool m_key_clear_for(struct daemon *daemon, const struct peer *successor, GError **error);
/* How many ports would get or lose the key, or another lease, if this spec came into force. */
size_t m_key_count_changes(const struct daemon *daemon, const struct spec *spec);
void m_key_report(const struct daemon *daemon, struct findings *findings);

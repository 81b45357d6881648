/* The M_Key that a daemon makes for a fabric with tenants and no key file: which ports get it, and which lose it. */
#pragma once

#include "schema/fabric/fabric.h"
#include "schema/spec/spec.h"
#include "schema/state/keyring.h"

/* `key_file` is the one that overrides the spec's, or NULL. */
bool generated_key_is_wanted(const struct spec *spec, const char *key_file);
/* Whether an endport holds its current or its previous one. */
bool generated_key_is_on_port(const struct generated_key *key, const struct port *port);
/* Whether any switch does, or the local port. */
bool generated_key_is_on_fabric(const struct generated_key *key, const struct fabric *fabric);
/* Sets `use` for a command. Only a daemon knows whether the key would lock a standby out, so it stays on or off. */
void generated_key_follow_fabric(struct generated_key *key, const struct spec *spec, const char *key_file,
				 const struct fabric *fabric);
/* In seconds, and never 0: a manager that lacks the key must get in at last. */
unsigned generated_key_lease(const struct spec *spec);

/* Changes the M_Key, its protection and its lease in an endport's PortInfo, as `key->use` says. */
void generated_key_want(const struct generated_key *key, const struct spec *spec, const struct port *port,
			uint8_t info[SMP_DATA_SIZE]);

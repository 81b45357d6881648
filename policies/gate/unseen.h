/* Hosts that are on the roster and out of sight, and what a spec would give them. */
#pragma once

#include "policies/gate/gate.h"

/*
 * Whether some port is up towards a device that does not answer and is not known to be a host. `among` is NULL, or a
 * bitset that has every port which is not at rest.
 */
bool fabric_hides_switch(const struct scope *scope, const struct roster *roster, const uint64_t *among);
/*
 * Whether a part of the fabric that the roster's keeper could not see has hosts that will keep their keys, since they
 * are silent or the mode leaves them alone. What the other hosts held meanwhile was not held beside those.
 */
bool roster_missed_holders(const struct fabric *fabric, const struct roster *roster, enum gate_mode mode,
			   const uint64_t *among);

/* Whether the entry's port is out of sight, and may be carrying traffic all the same. */
bool entry_is_hidden(const struct fabric *fabric, const struct roster_entry *entry, bool hides_switch);
/* The same, but an incomplete roster is not believed when it says that the port was down. */
bool entry_may_be_hidden(const struct fabric *fabric, const struct roster *roster, const struct roster_entry *entry,
			 bool hides_switch);
/* Whether it was up when last seen, and has gone out of sight together with its switch, as in a split. */
bool entry_is_cut_off(const struct fabric *fabric, const struct roster_entry *entry);

/*
 * The fabric with the hidden hosts put back, and with `absent_too` those that are down. Ports in sight keep their
 * indexes. It is the fabric itself if there is none to add, and else lives in the arena. Not for routing.
 */
const struct fabric *fabric_with_unseen(struct arena *arena, const struct gate_inputs *inputs, bool hides_switch,
					bool absent_too);

/* What a spec would give each port. */
struct projection {
	struct scope scope;
	const uint16_t *const *tables; /* NULL if the ports cannot hold it */
};

/* On the inputs' fabric or one from fabric_with_unseen(), with the names of `roster`. It lives in the arena. */
struct projection project(struct arena *arena, const struct gate_inputs *inputs, const struct spec *spec,
			  const struct fabric *fabric, struct roster *roster);
/*
 * The same with the memory's names, to judge who would hold which key. It has tables even if some host could not hold
 * them, as with two keys for index 0, or one absent host would switch the checks off for all.
 */
struct projection project_keys(struct arena *arena, const struct gate_inputs *inputs, const struct spec *spec,
			       const struct fabric *fabric);
/* The scope alone. */
struct scope project_scope(struct arena *arena, const struct gate_inputs *inputs, const struct spec *spec,
			   const struct fabric *fabric, struct roster *roster);

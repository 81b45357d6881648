/* Each of these gives a new roster, and leaves the old one as it is. */
#pragma once

#include "policies/gate/gate.h"

/* With an operator's word on these hosts. Whoever else had such a name loses it, unless it is in sight and gives it. */
struct roster *roster_accept_names(const struct roster *roster, const struct fabric *fabric,
				   const struct accepted_names *names);

/* With the names that a revision has. Whoever else had one of them loses it. */
struct roster *roster_take_names(const struct roster *roster, const struct roster *names);

/* With what the devices have answered to a plan's Sets. `rest` is its gate's if they have changed no link; else NULL.
 */
struct roster *roster_settle(const struct roster *roster, const struct fabric *fabric, const struct rest *rest);

/*
 * For a standby: with the first names of the hosts that are new. They are only claims until its master disputes no
 * name. `scope` has the names of `roster`.
 */
struct roster *roster_learn_names(const struct roster *roster, const struct scope *scope, bool is_undisputed);

/* Whether some host's P_Keys have been changed since, by a manager other than the one that keeps the roster. */
bool roster_is_overtaken(const struct roster *roster, const struct fabric *fabric, bool spec_enforces);
/* After another manager has run the subnet: with nothing known of the hosts' P_Keys. */
struct roster *roster_forget_keys(const struct roster *roster);
/* The same after another fabctl, which may have accepted other names, or `disputed` some. */
struct roster *roster_inherit(const struct roster *roster, const struct fabric *fabric, bool disputed);

/* For the gate. */
struct facts;

/* With the hosts whose names are only claims made nameless; NULL if there is none. */
struct roster *roster_without_claims(const struct roster *roster, const struct scope *scope);
/* With every endport that is in sight, and the P_Keys that are about to be sent. Those come first, and number *seen. */
struct roster *roster_record(const struct facts *facts, const uint16_t *const *permitted, size_t *seen);

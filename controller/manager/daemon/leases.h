/*
 * M_Key leases. An SMP that a port rejects for its key starts the lease, one with the right key stops it, and if it
 * runs out the port shows its key to anyone.
 */
#pragma once

#include "controller/manager/daemon/parts.h"

struct leases *leases_new(void);
void leases_free(struct leases *leases);

/* For a master: asks the next few ports, so that each hears its key well within a lease, even if its trap was lost. */
bool leases_renew(struct daemon *daemon, GError **error);
/* Whether to log this trap 256. One tool with a wrong key raises one on every port. */
bool leases_may_log_violation(struct daemon *daemon);
/*
 * For one that is about to be master: whether the ports would drop its Sets, so that it must wait. Starts their leases,
 * and sets the time of the next election.
 */
bool leases_delay_takeover(struct daemon *daemon);
void leases_report(const struct daemon *daemon, struct findings *findings);

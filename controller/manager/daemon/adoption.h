/* Taking over what another manager has written into this one's log. */
#pragma once

#include "controller/manager/daemon/parts.h"

/* Brings the spec, the drains, the quarantine and the names in line with the log, if that has moved. False if it
 * cannot. */
bool adoption_follow_log(struct daemon *daemon);
/* For a standby whose master vouches for the log: gives up a spec that only this manager has accepted. */
void adoption_drop_own_spec(struct daemon *daemon);

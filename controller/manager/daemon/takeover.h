/*
 * Whether the daemon may become master of what another manager has set up: see policies/obstacles.h. A refusal raises
 * ALARM_TAKEOVER and clears IsSM, and the daemon then observes.
 */
#pragma once

#include "controller/manager/daemon/parts.h"

/* Before IsSM is set, since a master hands over to a better manager as soon as it sees one. */
bool takeover_is_refused_early(struct daemon *daemon);
/* Of the model, whose cabling has been read. After another fabctl it asks no device anything. */
bool takeover_is_refused(struct daemon *daemon);
/* Whether a refusal stands. A daemon that has only observed so far gets the early check. */
bool takeover_bars_election(struct daemon *daemon);

/* Going back on a change that was not confirmed in time. The deadline is in the log, so any master keeps it. */
#pragma once

#include "controller/manager/daemon/parts.h"

/* For a master. */
void revert_if_due(struct daemon *daemon);

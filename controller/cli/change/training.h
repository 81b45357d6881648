/* A link takes seconds to train once its port has been switched on. */
#pragma once

#include "controller/cli/session.h"

/*
 * Waits until the links of the ports that this plan has just enabled are up, or for long enough to conclude that
 * nothing is plugged in. It updates the session's fabric, so the plan's indexes no longer hold afterwards.
 */
bool await_enabled_links(struct session *session, const struct plan *plan, GError **error);

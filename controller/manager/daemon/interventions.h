/* What the commands that change the memory share. */
#pragma once

#include "controller/manager/daemon/recorder.h"

/* Enforces what the memory has just been given, as a revision. */
bool intervention_carry_out(struct daemon *daemon, const struct pass *pass, GError **error);

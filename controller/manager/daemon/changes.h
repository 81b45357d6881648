/* The commands that give the daemon a spec: from its file, an apply or a commit. daemon.h declares the rest of them. */
#pragma once

#include "controller/manager/daemon/parts.h"

/* A reload that nobody waits for, as by SIGHUP. */
void changes_reload(struct daemon *daemon);
/* Fails if the daemon would refuse an apply of this spec now, whatever its plan. */
bool changes_may_be_applied(const struct daemon *daemon, const struct spec *spec, GError **error);

/* The commands that give the daemon a spec: from its file, an apply or a commit. daemon.h declares the rest of them. */
#pragma once

#include "controller/manager/daemon/parts.h"

/* A reload that nobody waits for, as by SIGHUP. */
void changes_reload(struct daemon *daemon);

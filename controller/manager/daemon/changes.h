/* The commands that change what the daemon enforces. daemon.h declares those that other threads call. */
#pragma once

#include "controller/manager/daemon/parts.h"

/* A reload that nobody waits for, as by SIGHUP. */
void changes_reload(struct daemon *daemon);

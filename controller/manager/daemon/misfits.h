/* A node or link that would fail every pass is set aside as if it were silent, so that it costs only its own ports. */
#pragma once

#include "controller/manager/daemon/exclusions.h"

/* Port 0 stands for its whole node. False if too much depends on that. */
bool misfits_set_aside(struct daemon *daemon, uint32_t port, enum exclusion_cause cause, const char *reason);
/* After a plan has failed. True if that was one node's doing, and the next pass goes without it. */
bool misfits_note(struct daemon *daemon, const GError *cause);
/* Lets the next sweep find those that deserve another try. */
void misfits_review(struct daemon *daemon);

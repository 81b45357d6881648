/* A command that offers the daemon a spec. Files are read by the thread that asks, so that a large one delays no
 * repair. */
#pragma once

#include "controller/manager/daemon/commands.h"
#include "controller/manager/daemon/recorder.h"

struct offer {
	struct command command;
	struct pass pass;
	struct loaded_spec loaded;
	GError *unreadable;
	bool may_wait; /* for the gate, until this manager is master or its port is back */

	/* Private. */
	unsigned plans;                 /* that the background has begun for it */
	uint64_t deadline, sets_before; /* once it has restarted links */
	size_t active_before;
};

void offer_clear(struct offer *offer);

/*
 * Takes over the candidate, and returns as a command does. A master judges it at once; any other role when it plans, or
 * its master has.
 */
bool offer_make(struct daemon *daemon, struct offer *offer, struct loaded_spec candidate, const char *cause);
/* Once it is made, a command only waits for the links that it has restarted. That too returns as a command does. */
bool offer_is_made(const struct offer *offer);
bool offer_await_links(const struct daemon *daemon, struct offer *offer);

/* The result of a command that has sent nothing. */
json_t *offer_describe(const struct daemon *daemon);

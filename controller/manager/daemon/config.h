/* What the daemon is started with, and what comes with a change that it is asked for. */
#pragma once

#include "controller/fabric/mad/transport.h"
#include "policies/gate/gate.h"

struct daemon_config {
	const char *file;     /* the spec to follow; NULL for the stored one, else the default */
	const char *key_file; /* in place of the spec's; or NULL */
	const char *state_dir;
	int priority;                /* in place of the spec's, unless negative */
	bool simulated;              /* so it must keep out of a real fabric's state directory */
	const struct memory *memory; /* to start from if the state directory has none; or NULL */
	/* Called at the start, and again whenever the device has gone. */
	struct transport *(*open)(void *context, GError **error);
	void *context;
};

struct change_options {
	bool rebalance, allow_disruption;
	struct accepted_names names; /* of an apply: those that its operator was shown */
	const char *approved;        /* of an apply: the plan_digest() of what they were shown; or NULL */
};

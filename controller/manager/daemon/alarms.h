/* Standing faults of the daemon's own. Each is logged when it begins and ends, and is a finding meanwhile. */
#pragma once

#include "controller/manager/daemon/parts.h"

enum alarm {
	ALARM_DEVICE,
	ALARM_FILE,
	ALARM_REFUSED,
	ALARM_PLAN,
	ALARM_KEYS,
	ALARM_GENERATED_KEY,
	ALARM_MEMORY,
	ALARM_STORE,
	ALARM_LOG,
	ALARM_ADOPTION,
	ALARM_REVERT,
	ALARM_REGISTRY,
	ALARM_TAKEOVER,
	ALARM_COUNT,
};

struct alarms *alarms_new(void);
void alarms_free(struct alarms *alarms);

/* A NULL message clears it. */
void alarm_set(struct daemon *daemon, enum alarm alarm, const char *message);
/* Its message, or NULL. */
const char *alarm_get(const struct daemon *daemon, enum alarm alarm);
void alarms_report(const struct daemon *daemon, struct findings *findings);

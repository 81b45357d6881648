#include "controller/manager/daemon/alarms.h"

#include "controller/manager/daemon/agenda.h"

struct alarms {
	char *messages[ALARM_COUNT];
};

struct alarms *alarms_new(void)
{
	return g_new0(struct alarms, 1);
}

void alarms_free(struct alarms *alarms)
{
	for (enum alarm alarm = 0; alarm < ALARM_COUNT; alarm++)
		g_free(alarms->messages[alarm]);
	g_free(alarms);
}

void alarm_set(struct daemon *daemon, enum alarm alarm, const char *message)
{
	char **held = &daemon->alarms->messages[alarm];

	if (!g_strcmp0(*held, message))
		return;
	if (message)
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_ERROR, .kind = "alarm" }, "%s",
			    message);
	else
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "alarm-cleared" },
			    "over: %s", *held);
	g_free(*held);
	*held = g_strdup(message);
	agenda_want_view(daemon);
}

const char *alarm_get(const struct daemon *daemon, enum alarm alarm)
{
	return daemon->alarms->messages[alarm];
}

void alarms_report(const struct daemon *daemon, struct findings *findings)
{
	static const enum finding_kind kinds[ALARM_COUNT] = {
		[ALARM_DEVICE] = FINDING_MANAGER,    [ALARM_FILE] = FINDING_STATE,
		[ALARM_PLAN] = FINDING_ROUTING,      [ALARM_KEYS] = FINDING_STATE,
		[ALARM_MEMORY] = FINDING_STATE,      [ALARM_STORE] = FINDING_STATE,
		[ALARM_REGISTRY] = FINDING_STATE,    [ALARM_GENERATED_KEY] = FINDING_STATE,
		[ALARM_REFUSED] = FINDING_GUARDRAIL, [ALARM_LOG] = FINDING_STATE,
		[ALARM_ADOPTION] = FINDING_STATE,    [ALARM_REVERT] = FINDING_STATE,
		[ALARM_TAKEOVER] = FINDING_TAKEOVER,
	};

	for (enum alarm alarm = 0; alarm < ALARM_COUNT; alarm++) {
		g_autofree char *line = g_strdup(alarm_get(daemon, alarm));

		if (line)
			findings_add(findings, (struct finding){ kinds[alarm], SEVERITY_ERROR, .subject = "daemon" },
				     "%s", g_strdelimit(line, "\n", ' '));
	}
}

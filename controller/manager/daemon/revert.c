#include "controller/manager/daemon/revert.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/offer.h"
#include "controller/manager/daemon/sources.h"
#include "controller/manager/daemon/storage.h"

enum { RETRY_MS = 10000 };

/* The operator has asked to return to just this spec, so nothing that they could have waived stops it. */
static bool revert(struct daemon *daemon, GError **error)
{
	const struct revision head = *storage_head(daemon);
	g_autofree char *note =
		g_strdup_printf("Back to revision %" PRIu64 ", since revision %" PRIu64 " was not confirmed",
				head.revert_to, head.spec_since);
	struct offer offer = { .pass = { { .allow_disruption = true, .rollback_to = head.revert_to },
					 authorship_of("rollback", "fabctl", note),
					 .timer = TIMER_END } };
	struct loaded_spec candidate;
	struct revision earlier;

	if (!revision_log_get(storage_log(daemon), head.revert_to, &earlier, error))
		return false;
	earlier.commit = head.commit;
	if (!sources_load_revision(daemon, &earlier, &candidate, error))
		return false;
	candidate.by = offer.pass.by;
	offer_make(daemon, &offer, candidate, "rollback");
	json_decref(offer.command.result);
	if (offer.command.error)
		g_propagate_error(error, offer.command.error);
	return !offer.command.error;
}

void revert_if_due(struct daemon *daemon)
{
	const struct revision *head = storage_head(daemon);
	g_autoptr(GError) error = NULL;

	if (!head->revert_at_ms) {
		alarm_set(daemon, ALARM_REVERT, NULL);
		agenda_set(daemon, TASK_REVERT, NEVER);
		return;
	}
	/* A clock that is behind its maker's must not put it off for longer than it was given. */
	if (agenda_time(daemon, TASK_REVERT) == NEVER)
		agenda_set(daemon, TASK_REVERT,
			   daemon_now(daemon) +
				   (uint64_t)MAX(head->revert_at_ms - MAX(daemon_time(daemon), head->time_ms), 0));
	if (!agenda_is_due(daemon, TASK_REVERT))
		return;
	agenda_set(daemon, TASK_REVERT, daemon_now(daemon) + SOON_MS);
	/* Until a pass has settled that, it may have been confirmed in a revision that this manager lacks. */
	if (!responder_self(daemon->responder).has_reviewed || configuration_is_held(daemon) || revert(daemon, &error))
		return;
	g_autofree char *message =
		g_strdup_printf("a change that was not confirmed cannot be reverted yet: %s", error->message);

	alarm_set(daemon, ALARM_REVERT, message);
	agenda_set(daemon, TASK_REVERT, daemon_now(daemon) + RETRY_MS);
}

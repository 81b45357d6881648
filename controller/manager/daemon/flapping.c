#include "controller/manager/daemon/flapping.h"

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/drains.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/port_events.h"
#include "schema/fabric/place.h"

static void log_warning_of(struct daemon *daemon, const struct exclusion *row)
{
	g_autofree char *name = model_name(daemon, row->key.place);

	journal_add(
		daemon->journal,
		(struct event){ LOG_LEVEL_WARNING, "flapping", name, .ports = event_ports_at(daemon, row->key.place) },
		"%s", row->warning);
}

static void prolong(const struct daemon *daemon, struct exclusion *row)
{
	const struct spec_flapping *settings = &current_settings(daemon)->flapping;

	exclusion_back_off(daemon, row, settings->hold_ms, settings->max_hold_ms);
	row->forget_at = row->retry_at + MAX(settings->window_ms, row->wait_ms);
	row->strikes.count = 0;
}

/* A host has no other way, so its link is never held. The finding lasts until it has been steady for a window. */
static void report_host_link(struct daemon *daemon, struct exclusion *row, const char *host)
{
	bool is_news = !row->warning;

	g_free(row->warning);
	row->warning =
		g_strdup_printf("the link to %s dropped %zu times within %g s; check the cable and the host", host,
				row->strikes.count, (double)current_settings(daemon)->flapping.window_ms / 1000);
	if (is_news)
		log_warning_of(daemon, row);
}

void flapping_note_drop(struct daemon *daemon, struct port_place place, const char *host)
{
	const struct spec_flapping *settings = &current_settings(daemon)->flapping;
	uint64_t now = daemon_now(daemon);
	size_t recent = 0;

	if (!settings->threshold)
		return;
	struct exclusion *row = exclusions_get(daemon, (struct exclusion_key){ place, .cause = BY_FLAPPING });

	if (row->effect) {
		prolong(daemon, row);
		return;
	}
	vec_each(drop, &row->strikes)
		if (now - *drop < settings->window_ms)
			row->strikes.items[recent++] = *drop;
	row->strikes.count = recent;
	vec_push(&row->strikes, now);
	row->forget_at = MAX(row->forget_at, now + settings->window_ms);
	if (host && row->strikes.count >= settings->threshold)
		report_host_link(daemon, row, host);
}

void flapping_drain(struct daemon *daemon)
{
	const struct spec_flapping *settings = &current_settings(daemon)->flapping;

	vec_each(each, exclusions_list(daemon)) {
		struct exclusion *row = *each;
		struct port_place place = row->key.place;
		uint32_t port = fabric_find_place(model_fabric(daemon), place);
		struct hold hold = { place.node_guid, place.port_number, .cause = HOLD_FLAPPING };
		g_autoptr(GError) refusal = NULL;

		if (row->key.cause != BY_FLAPPING || !settings->threshold || row->strikes.count < settings->threshold ||
		    port == NONE || !port_is_isl(model_fabric(daemon), port) || drains_find(daemon, place))
			continue;
		g_snprintf(hold.reason, sizeof hold.reason, "dropped %zu times within %g s", row->strikes.count,
			   (double)settings->window_ms / 1000);
		row->strikes.count = 0;
		g_clear_pointer(&row->warning, g_free);
		if (drains_add(daemon, &hold, &refusal)) {
			prolong(daemon, row);
			continue;
		}
		row->warning = g_strdup_printf("%s, but stays in service: %s", hold.reason, refusal->message);
		log_warning_of(daemon, row);
	}
}

void flapping_expire(struct daemon *daemon)
{
	vec_each(each, exclusions_list(daemon)) {
		struct exclusion *row = *each;

		if (row->warning && daemon_now(daemon) >= row->forget_at)
			agenda_want_pass(daemon, "a link has stopped flapping");
		if (row->key.cause != BY_FLAPPING || !row->effect)
			continue;
		/* An earlier run drained it. */
		if (!row->wait_ms)
			prolong(daemon, row);
		if (daemon_now(daemon) >= row->retry_at)
			drains_release(daemon, row, "it has stopped flapping");
	}
	exclusions_prune(daemon);
}

/* Flap damping: a link that keeps dropping is held out of routing, for twice as long each time. */
#include "controller/manager/daemon/core.h"

static struct flap *find_or_add(struct daemon *daemon, struct port_place place)
{
	vec_each(flap, &daemon->flaps)
		if (flap->place.node_guid == place.node_guid && flap->place.port_number == place.port_number)
			return flap;
	vec_push(&daemon->flaps, (struct flap){ .place = place });
	return vec_last(&daemon->flaps);
}

static void start_hold(struct daemon *daemon, struct flap *flap)
{
	const struct spec_flapping *settings = &daemon_settings(daemon)->flapping;

	flap->hold_ms = MIN(MAX(flap->hold_ms * 2, settings->hold_ms), settings->max_hold_ms);
	flap->release_at = daemon_now(daemon) + flap->hold_ms;
	flap->forget_at = flap->release_at + MAX(settings->window_ms, flap->hold_ms);
	flap->drops.count = 0;
}

void flaps_note_drop(struct daemon *daemon, struct port_place place)
{
	const struct spec_flapping *settings = &daemon_settings(daemon)->flapping;
	uint64_t now = daemon_now(daemon);
	size_t recent = 0;

	if (!settings->threshold)
		return;
	struct flap *flap = find_or_add(daemon, place);

	if (flap->release_at) {
		start_hold(daemon, flap);
		return;
	}
	vec_each(drop, &flap->drops)
		if (now - *drop < settings->window_ms)
			flap->drops.items[recent++] = *drop;
	flap->drops.count = recent;
	vec_push(&flap->drops, now);
	flap->forget_at = MAX(flap->forget_at, now + settings->window_ms);
}

void flaps_hold(struct daemon *daemon)
{
	const struct spec_flapping *settings = &daemon_settings(daemon)->flapping;

	vec_each(flap, &daemon->flaps) {
		uint32_t port = fabric_find_place(daemon->fabric, flap->place);
		struct hold hold = { flap->place.node_guid, flap->place.port_number, .cause = HOLD_FLAPPING };
		g_autoptr(GError) refusal = NULL;

		if (!settings->threshold || flap->drops.count < settings->threshold || port == NONE ||
		    fabric_port(daemon->fabric, port)->peer == NONE || holds_find(daemon, flap->place))
			continue;
		g_snprintf(hold.reason, sizeof hold.reason, "dropped %zu times within %g s", flap->drops.count,
			   (double)settings->window_ms / 1000);
		if (holds_permit(daemon, &hold, &refusal)) {
			holds_add(daemon, &hold);
			start_hold(daemon, flap);
			continue;
		}
		g_autofree char *name = published_name(daemon, flap->place);

		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_WARNING, .kind = "flapping", .subject = name },
			    "%s, but stays in service: %s", hold.reason, refusal->message);
		flap->drops.count = 0;
	}
}

void flaps_expire(struct daemon *daemon)
{
	uint64_t now = daemon_now(daemon);
	size_t kept = 0;

	/* Those that an earlier run made. */
	vec_each(hold, &daemon->memory->holds) {
		struct port_place place = { hold->node_guid, hold->port_number };

		if (hold->cause == HOLD_FLAPPING && !find_or_add(daemon, place)->release_at)
			start_hold(daemon, find_or_add(daemon, place));
	}
	vec_each(flap, &daemon->flaps) {
		struct hold *hold = flap->release_at ? holds_find(daemon, flap->place) : NULL;

		if (!hold || hold->cause != HOLD_FLAPPING) {
			flap->release_at = 0;
		} else if (now >= flap->release_at) {
			holds_remove(daemon, hold, "it has stopped flapping");
			flap->release_at = 0;
		}
		if (flap->release_at || now < flap->forget_at)
			daemon->flaps.items[kept++] = *flap;
		else
			vec_free(&flap->drops);
	}
	daemon->flaps.count = kept;
}

void flaps_report(const struct daemon *daemon, struct findings *findings)
{
	vec_each(hold, &daemon->memory->holds) {
		g_autofree char *name =
			published_name(daemon, (struct port_place){ hold->node_guid, hold->port_number });

		if (hold->cause == HOLD_FLAPPING)
			findings_add(findings,
				     (struct finding){ FINDING_LINK_FLAPPING, SEVERITY_WARNING, name,
						       .node_guid = hold->node_guid, .port_number = hold->port_number },
				     "%s, and is held out of routing until it is steady; check the cable",
				     hold->reason);
	}
}

void flaps_clear(struct daemon *daemon)
{
	vec_each(flap, &daemon->flaps)
		vec_free(&flap->drops);
	vec_free(&daemon->flaps);
}

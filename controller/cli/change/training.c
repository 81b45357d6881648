#include "controller/cli/change/training.h"

#include "schema/base/log.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 1000, PATIENCE_MS = 30000 };

/* Returns how many are still down, and has the next discovery look at them again. */
static size_t forget_those_down(struct fabric *fabric, const GArray *places)
{
	size_t down = 0;

	for (guint i = 0; i < places->len; i++) {
		uint32_t port = fabric_find_place(fabric, g_array_index(places, struct port_place, i));

		if (port != NONE && port_get(fabric, port, PI_STATE) < PORT_INIT) {
			fabric_port(fabric, port)->known = 0;
			down++;
		}
	}
	return down;
}

bool await_enabled_links(struct session *session, const struct plan *plan, GError **error)
{
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct port_place));
	unsigned pause = FIRST_PAUSE_MS;

	vec_each(set, &plan->sets) {
		struct port_place place = port_place(plan->fabric, set->port);

		if (set->stage == STAGE_POWER && field_get(set->data, PI_PHYSICAL_STATE) == PHYSICAL_POLLING)
			g_array_append_val(places, place);
	}
	log_info("Waiting up to %d s for %u link%s to train.", PATIENCE_MS / 1000, places->len,
		 text_plural(places->len));
	for (unsigned waited = 0; waited < PATIENCE_MS && forget_those_down(session->fabric, places);) {
		smp_pause(session->smp, pause);
		waited += pause;
		pause = MIN(pause * 2, LONGEST_PAUSE_MS);
		if (!session_discover(session, 0, error))
			return false;
	}
	return true;
}

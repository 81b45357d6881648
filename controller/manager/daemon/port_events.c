#include "controller/manager/daemon/port_events.h"

#include "controller/manager/daemon/model.h"
#include "controller/observe/archive/archive.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

/* Enough for both ends of every link of a switch. */
enum { MOST_PORTS = 256 };

/* Each is an event's `ports`, for links between switches. */
struct port_events {
	json_t *changed; /* since the last pass began */
	json_t *in_pass; /* before that */
};

struct port_events *port_events_new(void)
{
	struct port_events *events = g_new(struct port_events, 1);

	*events = (struct port_events){ json_array(), json_array() };
	return events;
}

void port_events_free(struct port_events *events)
{
	json_decref(events->changed);
	json_decref(events->in_pass);
	g_free(events);
}

static void add_place(const struct daemon *daemon, json_t *ports, struct port_place place)
{
	g_autofree char *name = model_name(daemon, (struct port_place){ place.node_guid, 0 });

	json_array_append_new(ports, event_port(place, name));
}

static void add_link(const struct daemon *daemon, json_t *ports, const struct fabric *fabric, uint32_t port)
{
	add_place(daemon, ports, port_place(fabric, port));
	if (fabric_port(fabric, port)->peer != NONE)
		add_place(daemon, ports, port_place(fabric, fabric_port(fabric, port)->peer));
}

json_t *event_ports_at(const struct daemon *daemon, struct port_place place)
{
	const struct fabric *const fabrics[] = { model_fabric(daemon), model_before(daemon) };
	json_t *ports = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(fabrics); i++) {
		uint32_t port = fabrics[i] ? fabric_find_place(fabrics[i], place) : NONE;

		if (port != NONE && fabric_port(fabrics[i], port)->peer != NONE) {
			add_link(daemon, ports, fabrics[i], port);
			return ports;
		}
	}
	add_place(daemon, ports, place);
	return ports;
}

static json_t *note_change(struct daemon *daemon, json_t *ports)
{
	if (json_array_size(daemon->port_events->changed) <= MOST_PORTS)
		json_array_extend(daemon->port_events->changed, ports);
	return ports;
}

json_t *event_ports_of_changed_link(struct daemon *daemon, const struct fabric *fabric, uint32_t port)
{
	json_t *ports = json_array();

	add_link(daemon, ports, fabric, port);
	return port_is_isl(fabric, port) ? note_change(daemon, ports) : ports;
}

json_t *event_ports_of_changed_place(struct daemon *daemon, struct port_place place)
{
	return note_change(daemon, event_ports_at(daemon, place));
}

json_t *event_ports_of_plan(const struct daemon *daemon, const struct plan *plan)
{
	json_auto_t *ports = json_array();
	uint32_t last = NONE;

	vec_each(change, &plan->changes) {
		if (change->kind == FINDING_ROUTING || change->port == last)
			continue;
		if (json_array_size(ports) == MOST_PORTS)
			return NULL;
		last = change->port;
		add_place(daemon, ports, port_place(plan->fabric, last));
	}
	/* Routes that move for no link's sake may be anyone's. */
	if (plan->moved_entries && !json_array_size(daemon->port_events->in_pass))
		return NULL;
	json_array_extend(ports, daemon->port_events->in_pass);
	return json_array_size(ports) <= MOST_PORTS ? json_incref(ports) : NULL;
}

void port_events_begin_pass(struct daemon *daemon, bool is_rebalance)
{
	struct port_events *events = daemon->port_events;

	if (!is_rebalance)
		json_array_clear(events->in_pass);
	json_array_extend(events->in_pass, events->changed);
	json_array_clear(events->changed);
}

void port_events_log_reroute(struct daemon *daemon, size_t entries, const char *cause)
{
	json_t *links = daemon->port_events->in_pass;

	if (entries)
		journal_add(daemon->journal,
			    (struct event){ LOG_LEVEL_INFO, "reroute", .cause = cause, .entries = entries,
					    .routine = !json_array_size(links),
					    .ports = json_array_size(links) <= MOST_PORTS ? json_copy(links) : NULL },
			    "%s forwarding entr%s moved", text_count(entries).text, entries == 1 ? "y" : "ies");
}

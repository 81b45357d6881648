/* Fills a state directory with a week of history, for the ports that stdin lists as "GUID NUMBER". */
#include <stdio.h>

#include "controller/observe/archive/archive.h"
#include "controller/observe/explain/reroutes.h"
#include "schema/base/date.h"

enum { HOURS = 7 * 24, DROPS_AN_HOUR = 30, REROUTES_AN_HOUR = 3, ENTRIES_MOVED = 1500, LIDS = 17000 };

typedef VEC(struct port_rises) port_list;

static struct port_place any_place(const port_list *ports)
{
	return ports->items[g_random_int_range(0, (int)ports->count)].place;
}

/* Every port is busy and waits a little, and one in a thousand has an error. */
static bool add_sample(struct archive *archive, port_list *ports, int64_t time, GError **error)
{
	vec_each(port, ports) {
		port->counters[COUNTER_TRANSMIT_DATA] = (uint64_t)g_random_double_range(1e12, 4e12);
		port->counters[COUNTER_TRANSMIT_WAIT] = (uint64_t)g_random_double_range(0, 1e9);
		port->counters[COUNTER_SYMBOL_ERRORS] = !g_random_int_range(0, 1000);
	}
	return archive_add_rises(archive, time, G_TIME_SPAN_HOUR, ports->items, ports->count, error);
}

static bool add_drops(struct archive *archive, const port_list *ports, int64_t time, GError **error)
{
	g_autofree char *when = date_format_time(time);
	json_auto_t *events = json_array();

	for (unsigned i = 0; i < DROPS_AN_HOUR; i++) {
		json_t *event = json_pack("{ss ss ss ss}", "time", when, "level", "info", "event", "link-down",
					  "message", "the link is lost");

		event_add_port(event, any_place(ports), NULL);
		json_array_append_new(events, event);
	}
	return archive_add_events(archive, events, error);
}

static bool add_reroute(struct archive *archive, const port_list *ports, int64_t time, GError **error)
{
	struct reroute reroute = { .moved_count = ENTRIES_MOVED };
	uint16_t lid = 0;

	vec_push(&reroute.lost, (struct lost_link){ .ends = { any_place(ports), any_place(ports) } });
	for (unsigned i = 0; i < ENTRIES_MOVED; i++) {
		struct port_place place = any_place(ports);

		if (i % 3 == 0)
			lid = (uint16_t)g_random_int_range(1, LIDS);
		vec_push(&reroute.moved, (struct moved_entry){ place.node_guid, lid, place.port_number });
	}
	g_autoptr(GBytes) record = reroute_encode(&reroute);

	reroute_clear(&reroute);
	return archive_add_old_routes(archive, time, record, false, error);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(archive_t) archive = argc == 2 ? archive_open_writer(argv[1], &error) : NULL;
	int64_t now = g_get_real_time();
	port_list ports = { 0 };
	char line[64], *rest;

	while (archive && fgets(line, sizeof line, stdin)) {
		uint64_t guid = g_ascii_strtoull(line, &rest, 16);

		vec_push(&ports, (struct port_rises){ .place = { guid, (uint8_t)g_ascii_strtoull(rest, NULL, 10) } });
	}
	bool fine = ports.count;

	g_random_set_seed(1);
	for (int age = HOURS; fine && age >= 0; age--) {
		int64_t time = now - age * G_TIME_SPAN_HOUR;

		fine = add_sample(archive, &ports, time, &error) && add_drops(archive, &ports, time, &error);
		for (unsigned i = 0; fine && i < REROUTES_AN_HOUR; i++)
			fine = add_reroute(archive, &ports, time, &error);
	}
	vec_free(&ports);
	if (!fine)
		fprintf(stderr, "%s\n", error ? error->message : "usage: bench-week STATE_DIR < PORTS");
	return !fine;
}

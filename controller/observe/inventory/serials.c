#include "controller/observe/inventory/serials.h"

#include "schema/base/file.h"
#include "schema/base/json.h"
#include "schema/fabric/place.h"
#include "schema/fabric/vendor_facts.h"

enum { SIZE_LIMIT = 1 << 30 };

struct sighting {
	struct port_place place;
	char serial[NVIDIA_TEXT_SIZE + 1];
};

struct serials {
	VEC(struct sighting) sightings;
	struct idmap by_place;
};

struct serials *serials_new(void)
{
	return g_new0(struct serials, 1);
}

void serials_free(struct serials *serials)
{
	if (!serials)
		return;
	vec_free(&serials->sightings);
	idmap_clear(&serials->by_place);
	g_free(serials);
}

static void note(struct serials *serials, struct port_place place, const char *serial)
{
	uint32_t index = idmap_get(&serials->by_place, port_place_id(place));

	if (!*serial)
		return;
	if (index == NONE) {
		index = (uint32_t)serials->sightings.count;
		idmap_put(&serials->by_place, port_place_id(place), index);
		vec_push(&serials->sightings, (struct sighting){ .place = place });
	}
	g_strlcpy(serials->sightings.items[index].serial, serial, NVIDIA_TEXT_SIZE + 1);
}

struct serials *serials_load(const char *path, GError **error)
{
	g_autoptr(GBytes) bytes = file_read(path, SIZE_LIMIT, error);

	if (!bytes)
		return NULL;
	json_auto_t *inventory = json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL);
	const json_t *cables = json_object_get(inventory, "cables");

	if (!json_is_array(cables)) {
		error_set(error, "%s: not an inventory; write one with `fabctl inventory --format json`", path);
		return NULL;
	}
	struct serials *serials = serials_new();

	for (size_t i = 0; i < json_array_size(cables); i++) {
		const json_t *cable = json_array_get(cables, i);

		note(serials,
		     (struct port_place){ g_ascii_strtoull(json_text_of(cable, "node_guid"), NULL, 16),
					  (uint8_t)json_integer_value(json_object_get(cable, "port")) },
		     json_text_of(cable, "serial"));
	}
	return serials;
}

/* The serial that a port had, if it now has another; else NULL. */
static const char *replaced_serial(const struct serials *serials, const struct fabric *fabric, uint32_t port)
{
	uint32_t index = idmap_get(&serials->by_place, port_place_id(port_place(fabric, port)));
	const struct module module = port_module(fabric, port);

	if (index == NONE || !*module.serial || g_str_equal(module.serial, serials->sightings.items[index].serial))
		return NULL;
	return serials->sightings.items[index].serial;
}

/* The two ends of one cable make one finding, at the switch. */
static bool is_told_by_peer(const struct serials *serials, const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	if (peer == NONE || !replaced_serial(serials, fabric, peer) ||
	    !g_str_equal(port_module(fabric, port).serial, port_module(fabric, peer).serial))
		return false;
	return port_on_switch(fabric, port) == port_on_switch(fabric, peer) ? peer < port
									    : port_on_switch(fabric, peer);
}

/* Where a cable was, on the same node if that can be; or NONE. */
static uint32_t earlier_port(const struct serials *serials, const struct fabric *fabric, uint32_t port,
			     const char *serial)
{
	uint32_t found = NONE;

	vec_each(sighting, &serials->sightings)
		if (g_str_equal(sighting->serial, serial) &&
		    (found == NONE || sighting->place.node_guid == port_node(fabric, port)->guid))
			found = fabric_find_place(fabric, sighting->place);
	return found;
}

static void report(const struct serials *serials, const struct scope *scope, uint32_t port, struct findings *findings)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct module module = port_module(scope->fabric, port);
	uint32_t before = earlier_port(serials, scope->fabric, port, module.serial);
	struct finding finding = port_finding(arena, scope, port, FINDING_CABLE_CHANGED, SEVERITY_WARNING);

	findings_add(findings, finding, "%s had cable %s, and now has %s, which %s", finding.subject,
		     replaced_serial(serials, scope->fabric, port), module.serial,
		     before == NONE ? "is new" : arena_printf(arena, "was in %s", port_name(arena, scope, before)));
}

void serials_update(struct serials *serials, const struct scope *scope, struct findings *findings)
{
	const struct fabric *fabric = scope->fabric;

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (replaced_serial(serials, fabric, p) && !is_told_by_peer(serials, fabric, p))
			report(serials, scope, p, findings);
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		note(serials, port_place(fabric, p), port_module(fabric, p).serial);
}

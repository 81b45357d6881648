#include "controller/fabric/mad/umad_pair.h"

#include <glib.h>

#include "schema/wire/smp.h"

static bool lacks_qp0(const umad_port_t *port)
{
	return be32toh(port->capmask) & CAP_SM_DISABLED;
}

static struct local_port place_of(const umad_port_t *port)
{
	struct local_port place = { .number = port->portnum };

	g_strlcpy(place.device, port->ca_name, sizeof place.device);
	return place;
}

struct search {
	const umad_port_t *chosen;
	struct local_port partner;
	bool found, is_up;
};

static void search_device(struct search *search, const char *name)
{
	umad_ca_t device;

	if (umad_get_ca(name, &device) < 0)
		return;
	for (int number = 0; number <= device.numports && number < UMAD_CA_MAX_PORTS; number++) {
		const umad_port_t *port = device.ports[number];

		if (!port || port->port_guid != search->chosen->port_guid ||
		    lacks_qp0(port) == lacks_qp0(search->chosen))
			continue;
		bool is_up = port->phys_state == PHYSICAL_LINK_UP;

		if (!search->found || (is_up && !search->is_up))
			*search = (struct search){ search->chosen, place_of(port), true, is_up };
	}
	umad_release_ca(&device);
}

struct port_pair port_pair_find(const umad_port_t *chosen)
{
	char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
	struct search search = { .chosen = chosen, .partner = place_of(chosen) };

	for (int i = 0, count = chosen->port_guid ? umad_get_cas_names(names, UMAD_MAX_DEVICES) : 0; i < count; i++)
		if (!g_str_equal(names[i], chosen->ca_name))
			search_device(&search, names[i]);
	return lacks_qp0(chosen) ? (struct port_pair){ search.partner, place_of(chosen), search.found }
				 : (struct port_pair){ place_of(chosen), search.partner, search.found };
}

#include "controller/manager/daemon/compare.h"

#include "schema/fabric/attribute_table.h"
#include "schema/fabric/changes.h"

static bool tables_differ(const struct fabric *before, const struct fabric *after, const struct node *node)
{
	attribute_each_table(table) {
		uint32_t last = node->first_port + (table->scope == ATTRIBUTE_OF_PORT ? node->port_count : 0);

		for (uint32_t p = node->first_port; p <= last; p++)
			if (table_has_changed(table, before, after, p))
				return true;
	}
	return false;
}

bool fabric_differs(const struct fabric *before, const struct fabric *after, uint32_t first, uint32_t end)
{
	if (fabric_settings_differ(before, after) || fabric_pkeys_differ(before, after))
		return true;
	for (uint32_t n = first; n < end && n < after->nodes.count; n++)
		if (node_may_differ(before, after, n) && tables_differ(before, after, fabric_node(after, n)))
			return true;
	return false;
}

/* Each cable is named by one end: a switch's, and of two alike the lower. */
static bool leads_link(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	if (peer == NONE)
		return false;
	if (port_on_switch(fabric, port) != port_on_switch(fabric, peer))
		return port_on_switch(fabric, port);
	uint64_t guid = port_node(fabric, port)->guid;

	return guid != port_node(fabric, peer)->guid ? guid < port_node(fabric, peer)->guid : port < peer;
}

bool fabric_has_link(const struct fabric *fabric, struct port_place one, struct port_place other)
{
	uint32_t port = fabric_find_place(fabric, one);
	uint32_t peer = port == NONE ? NONE : fabric_port(fabric, port)->peer;

	return peer != NONE && port_place_equal(port_place(fabric, peer), other);
}

/* The same port in `other`, if the same cable is in it there; else NONE. */
static uint32_t same_link(const struct fabric *fabric, uint32_t port, const struct fabric *other)
{
	struct port_place near = port_place(fabric, port), far = port_place(fabric, fabric_port(fabric, port)->peer);

	return fabric_has_link(other, near, far) ? fabric_find_place(other, near) : NONE;
}

/* Of a cable that lies wholly beyond what `other` can see, nothing is known. */
static bool touches(const struct fabric *fabric, uint32_t port, const struct fabric *other)
{
	return fabric_find_node(other, port_node(fabric, port)->guid) != NONE ||
	       fabric_find_node(other, port_node(fabric, fabric_port(fabric, port)->peer)->guid) != NONE;
}

/* Indexes seldom move, and then most ports need no look-up. */
static bool same_numbering(const struct fabric *before, const struct fabric *after)
{
	for (uint32_t n = 0; n < before->nodes.count && n < after->nodes.count; n++)
		if (fabric_node(before, n)->guid != fabric_node(after, n)->guid ||
		    fabric_node(before, n)->port_count != fabric_node(after, n)->port_count)
			return false;
	return true;
}

static bool is_untouched(const struct fabric *before, const struct fabric *after, uint32_t port)
{
	return port < before->ports.count && port < after->ports.count &&
	       fabric_port(before, port)->peer == fabric_port(after, port)->peer &&
	       port_get(before, port, PI_STATE) == port_get(after, port, PI_STATE);
}

static void note_if_lost(const struct fabric *before, const struct fabric *after, uint32_t port,
			 struct link_changes *changes)
{
	if (port < before->ports.count && leads_link(before, port) && same_link(before, port, after) == NONE &&
	    touches(before, port, after))
		vec_push(&changes->list, (struct link_change){ LINK_LOST, port });
}

static void note_if_new(const struct fabric *before, const struct fabric *after, uint32_t port,
			struct link_changes *changes)
{
	if (port >= after->ports.count || !leads_link(after, port))
		return;
	uint32_t old = same_link(after, port, before);

	if (old == NONE && touches(after, port, before))
		vec_push(&changes->list, (struct link_change){ LINK_FOUND, port });
	else if (old != NONE && port_get(before, old, PI_STATE) > PORT_INIT &&
		 port_get(after, port, PI_STATE) == PORT_INIT)
		vec_push(&changes->list, (struct link_change){ LINK_RETRAINED, port });
}

void fabric_compare_links(const struct fabric *before, const struct fabric *after, struct link_changes *changes)
{
	bool aligned = before->numbering == after->numbering || same_numbering(before, after);
	VEC(uint32_t) touched = { 0 };

	for (uint32_t n = 0; n < after->nodes.count; n++) {
		if (!node_may_differ(before, after, n))
			continue;
		fabric_each_port(p, fabric_node(after, n))
			if (!aligned || !is_untouched(before, after, p))
				vec_push(&touched, p);
	}
	for (size_t p = after->ports.count; p < before->ports.count; p++)
		vec_push(&touched, (uint32_t)p);
	vec_each(port, &touched)
		note_if_lost(before, after, *port, changes);
	vec_each(port, &touched)
		note_if_new(before, after, *port, changes);
	vec_free(&touched);
}

#include "schema/fabric/changes.h"

/* Compares an attribute, except for the fields listed, up to a 0. */
static bool attribute_differs(const uint8_t *before, const uint8_t *after, const unsigned *incidental)
{
	uint8_t copy[SMP_DATA_SIZE];

	if (!memcmp(before, after, SMP_DATA_SIZE))
		return false;
	memcpy(copy, before, sizeof copy);
	for (; *incidental; incidental++)
		field_set(copy, *incidental, field_get64(after, *incidental));
	return memcmp(copy, after, sizeof copy) != 0;
}

static bool table_differs(const void *before, const void *after, size_t size)
{
	return before != after && (!before || !after || memcmp(before, after, size) != 0);
}

static bool port_pkeys_differ(const struct port *before, const struct port *after)
{
	return before->pkey_count != after->pkey_count ||
	       table_differs(before->pkeys, after->pkeys, sizeof *after->pkeys * after->pkey_count);
}

static bool port_settings_differ(const struct port *before, const struct port *after)
{
	static const unsigned incidental[] = { PI_LOCAL_PORT,       PI_M_KEY_VIOLATIONS,  PI_P_KEY_VIOLATIONS,
					       PI_Q_KEY_VIOLATIONS, PI_CLIENT_REREGISTER, 0 };

	return before->peer != after->peer || before->guid != after->guid || before->fault != after->fault ||
	       attribute_differs(before->info, after->info, incidental);
}

static bool node_settings_differ(const struct node *before, const struct node *after)
{
	static const unsigned incidental[] = { SI_PORT_STATE_CHANGE, 0 };

	return before->guid != after->guid || before->first_port != after->first_port ||
	       !g_str_equal(before->description, after->description) ||
	       attribute_differs(before->switch_info, after->switch_info, incidental);
}

static bool any_port_differs(const struct fabric *before, const struct fabric *after,
			     bool (*differs)(const struct port *before, const struct port *after))
{
	for (uint32_t n = 0; n < after->nodes.count; n++) {
		if (!node_may_differ(before, after, n))
			continue;
		fabric_each_port(p, fabric_node(after, n))
			if (differs(fabric_port(before, p), fabric_port(after, p)))
				return true;
	}
	return false;
}

bool fabric_settings_differ(const struct fabric *before, const struct fabric *after)
{
	if (before->nodes.count != after->nodes.count || before->ports.count != after->ports.count)
		return true;
	for (uint32_t n = 0; n < after->nodes.count; n++)
		if (node_may_differ(before, after, n) &&
		    node_settings_differ(fabric_node(before, n), fabric_node(after, n)))
			return true;
	return any_port_differs(before, after, port_settings_differ);
}

bool fabric_pkeys_differ(const struct fabric *before, const struct fabric *after)
{
	return any_port_differs(before, after, port_pkeys_differ);
}

/* In rising order. */
enum difference { DIFFERENCE_NONE, DIFFERENCE_INCIDENTAL, DIFFERENCE_KEYS, DIFFERENCE_BEYOND_KEYS };

static enum difference compare_port(const struct fabric *frozen, const struct fabric *fabric, uint32_t port)
{
	const struct port *before = fabric_port(frozen, port), *after = fabric_port(fabric, port);

	if (port_settings_differ(before, after) || before->fault_guid != after->fault_guid ||
	    before->m_key != after->m_key || before->pkey_count != after->pkey_count ||
	    !before->pkeys != !after->pkeys ||
	    table_differs(before->sl2vl, after->sl2vl,
			  after->sl2vl ? sizeof *after->sl2vl * port_sl2vl_count(fabric, port) : 0) ||
	    table_differs(before->vlarb, after->vlarb, sizeof *after->vlarb * VLARB_BLOCKS))
		return DIFFERENCE_BEYOND_KEYS;
	if (port_pkeys_differ(before, after))
		return DIFFERENCE_KEYS;
	return before->known != after->known || table_differs(before->info, after->info, SMP_DATA_SIZE)
		       ? DIFFERENCE_INCIDENTAL
		       : DIFFERENCE_NONE;
}

static enum difference compare_node(const struct node *before, const struct node *after)
{
	/* NodeInfo tells by which port it was asked for. */
	static const unsigned incidental[] = { NI_LOCAL_PORT, NI_PORT_GUID, 0 };

	if (node_settings_differ(before, after) || before->via != after->via ||
	    attribute_differs(before->info, after->info, incidental) || before->lft_size != after->lft_size ||
	    table_differs(before->lft, after->lft, after->lft_size))
		return DIFFERENCE_BEYOND_KEYS;
	bool differs = before->known != after->known || table_differs(before->info, after->info, SMP_DATA_SIZE) ||
		       table_differs(before->switch_info, after->switch_info, SMP_DATA_SIZE);

	return differs ? DIFFERENCE_INCIDENTAL : DIFFERENCE_NONE;
}

static bool trees_differ(const struct node *before, const struct node *after)
{
	return before->mft_size != after->mft_size ||
	       table_differs(before->mft, after->mft, sizeof *after->mft * after->mft_size * node_mft_positions(after));
}

static int by_index(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void drop_repeats(struct fabric_changes *changes)
{
	size_t kept = 0;

	vec_sort(&changes->ports, by_index);
	vec_each(port, &changes->ports)
		if (!kept || changes->ports.items[kept - 1] != *port)
			changes->ports.items[kept++] = *port;
	changes->ports.count = kept;
}

void fabric_changes_find(struct fabric_changes *changes, const struct fabric *before, struct fabric *fabric,
			 uint64_t known_until)
{
	if (!before || before->numbering != fabric->numbering) {
		changes->beyond_keys = true;
		return;
	}
	changes->beyond_keys |= before->local_port != fabric->local_port || before->vendor != fabric->vendor;
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		if (!node_may_differ(before, fabric, n))
			continue;
		struct node *node = fabric_node(fabric, n);
		enum difference most = compare_node(fabric_node(before, n), node);

		if (trees_differ(fabric_node(before, n), node)) {
			changes->has_trees = true;
			most = MAX(most, DIFFERENCE_INCIDENTAL);
		}
		for (uint32_t p = node->first_port;
		     most != DIFFERENCE_BEYOND_KEYS && p <= node->first_port + node->port_count; p++) {
			enum difference difference = compare_port(before, fabric, p);

			if (difference == DIFFERENCE_KEYS)
				vec_push(&changes->ports, p);
			most = MAX(most, difference);
		}
		changes->beyond_keys |= most == DIFFERENCE_BEYOND_KEYS;
		if (most == DIFFERENCE_NONE && fabric->stamps.items[n] <= known_until)
			fabric->stamps.items[n] = before->stamps.items[n];
	}
	drop_repeats(changes);
}

void fabric_changes_add(struct fabric_changes *changes, const struct fabric_changes *more)
{
	changes->beyond_keys |= more->beyond_keys;
	changes->has_trees |= more->has_trees;
	vec_each(port, &more->ports)
		vec_push(&changes->ports, *port);
	drop_repeats(changes);
}

void fabric_changes_clear(struct fabric_changes *changes)
{
	vec_free(&changes->ports);
	changes->beyond_keys = changes->has_trees = false;
}

#include "controller/observe/explain/reroutes.h"

#include "controller/observe/explain/crossings.h"
#include "controller/observe/explain/hosts.h"
#include "policies/cabling/description.h"
#include "schema/base/bitset.h"
#include "schema/base/blob.h"
#include "schema/base/text.h"
#include "schema/base/zstd.h"
#include "schema/fabric/place.h"
#include "schema/fabric/routes.h"

/* The loss of a switch among 16,384 hosts moves far fewer. A new engine moves millions. */
enum { MOST_ENTRIES = 250000, LARGEST_RECORD = 16 << 20 };

struct comparison {
	const struct fabric *before;
	const struct scope *after;
	const struct idmap *dropped;
	struct lid_map *lids; /* after; NULL until a table differs */
	uint64_t *seen;       /* by port before: its link has been looked at */
	struct reroute *reroute;
};

/* `port` is of the fabric before, and a route has moved off it. */
static void note_if_lost(struct comparison *comparison, uint32_t port)
{
	const struct fabric *before = comparison->before, *after = comparison->after->fabric;
	uint32_t peer = fabric_port(before, port)->peer;

	if (!port_is_isl(before, port) || bitset_has(comparison->seen, port))
		return;
	bitset_add(comparison->seen, port);
	bitset_add(comparison->seen, peer);
	uint32_t now = fabric_find_place(after, port_place(before, port));
	bool is_held = now != NONE && comparison->after->identity->use[now] != USE_NORMAL;

	if (!is_held && now != NONE && port_passes_traffic(after, now) &&
	    idmap_get(comparison->dropped, port_place_id(port_place(before, port))) == NONE)
		return;
	struct lost_link link = { { port_place(before, port), port_place(before, peer) }, .is_held = is_held };

	for (unsigned end = 0; end < 2; end++) {
		char friendly[SMP_DATA_SIZE + 1];

		g_strlcpy(link.names[end],
			  description_friendly(port_node(before, end ? peer : port)->description, friendly),
			  sizeof link.names[end]);
	}
	vec_push(&comparison->reroute->lost, link);
}

static void compare_tables(struct comparison *comparison, const struct node *old, const struct node *new)
{
	struct reroute *reroute = comparison->reroute;
	unsigned size = MIN(old->lft_size, new->lft_size);

	if (old->lft == new->lft || !size || !memcmp(old->lft, new->lft, size))
		return;
	if (!comparison->lids)
		comparison->lids = lid_map_installed(comparison->after->fabric);
	for (unsigned lid = 1; lid < size && lid <= node_lft_top(old); lid++) {
		uint8_t number = old->lft[lid];

		if (number == new->lft[lid] || number > old->port_count || comparison->lids->owner[lid] == NONE)
			continue;
		note_if_lost(comparison, old->first_port + number);
		if (++reroute->moved_count <= MOST_ENTRIES)
			vec_push(&reroute->moved, (struct moved_entry){ old->guid, (uint16_t)lid, number });
	}
}

void reroute_between(const struct fabric *before, const struct scope *after, const struct idmap *dropped,
		     struct reroute *reroute)
{
	g_autofree uint64_t *seen = g_new0(uint64_t, bitset_words(before->ports.count));
	struct comparison comparison = { before, after, dropped, .seen = seen, .reroute = reroute };

	*reroute = (struct reroute){ 0 };
	vec_each(node, &before->nodes) {
		uint32_t now = node->type == NODE_SWITCH ? fabric_find_node(after->fabric, node->guid) : NONE;

		if (now != NONE)
			compare_tables(&comparison, node, fabric_node(after->fabric, now));
	}
	if (reroute->moved_count > MOST_ENTRIES)
		vec_free(&reroute->moved);
	lid_map_free(comparison.lids);
}

static bool has_other_lanes(const struct fabric *before, uint32_t port, const struct port *now)
{
	const struct port *old = fabric_port(before, port);

	if (field_get(old->info, PI_OPERATIONAL_VLS) != field_get(now->info, PI_OPERATIONAL_VLS))
		return true;
	/* The tables are read only under a spec that manages them. */
	return (now->vlarb &&
		(!old->vlarb || memcmp(old->vlarb, now->vlarb, VLARB_BLOCKS * sizeof *now->vlarb) != 0)) ||
	       (now->sl2vl && (!old->sl2vl || memcmp(old->sl2vl, now->sl2vl, sizeof *now->sl2vl) != 0));
}

static bool has_fewer_partitions(const struct port *old, const struct port *now)
{
	for (unsigned i = 0; old->pkeys && !old->on_switch && i < old->pkey_count; i++) {
		uint16_t pkey = old->pkeys[i] & PKEY_BASE;

		if (pkey && port_membership(now, pkey) < port_membership(old, pkey))
			return true;
	}
	return false;
}

void reroute_add_settings(const struct fabric *before, const struct fabric *after, struct reroute *reroute)
{
	for (uint32_t p = 0; p < before->ports.count; p++) {
		uint32_t q = port_passes_traffic(before, p) ? fabric_find_place(after, port_place(before, p)) : NONE;

		if (q == NONE)
			continue;
		const bool changes[SETTING_CHANGE_COUNT] = {
			[LOWER_MTU] = port_get(after, q, PI_NEIGHBOR_MTU) < port_get(before, p, PI_NEIGHBOR_MTU),
			[OTHER_LANES] = has_other_lanes(before, p, fabric_port(after, q)),
			[FEWER_PARTITIONS] = has_fewer_partitions(fabric_port(before, p), fabric_port(after, q)),
		};

		for (enum setting_change change = 0; change < SETTING_CHANGE_COUNT; change++)
			if (changes[change])
				vec_push(&reroute->changed, (struct changed_port){ port_place(before, p), change });
	}
}

void reroute_clear(struct reroute *reroute)
{
	vec_free(&reroute->changed);
	vec_free(&reroute->lost);
	vec_free(&reroute->moved);
}

static void put_place(GByteArray *blob, struct port_place place)
{
	blob_put(blob, place.node_guid, 8);
	blob_put(blob, place.port_number, 1);
}

static struct port_place get_place(struct blob_reader *reader)
{
	uint64_t guid = blob_get(reader, 8);

	return (struct port_place){ guid, (uint8_t)blob_get(reader, 1) };
}

GBytes *reroute_encode(const struct reroute *reroute)
{
	g_autoptr(GByteArray) blob = g_byte_array_new();
	GString *packed = g_string_new(NULL);

	blob_put(blob, reroute->revision, 8);
	blob_put(blob, reroute->moved_count, 8);
	blob_put(blob, reroute->lost.count, 4);
	vec_each(link, &reroute->lost) {
		for (unsigned end = 0; end < 2; end++) {
			put_place(blob, link->ends[end]);
			g_byte_array_append(blob, (const uint8_t *)link->names[end], SMP_DATA_SIZE);
		}
		blob_put(blob, link->is_held, 1);
	}
	blob_put(blob, reroute->changed.count, 4);
	vec_each(port, &reroute->changed) {
		put_place(blob, port->place);
		blob_put(blob, port->change, 1);
	}
	vec_each(entry, &reroute->moved) {
		blob_put(blob, entry->switch_guid, 8);
		blob_put(blob, entry->lid, 2);
		blob_put(blob, entry->port_number, 1);
	}
	zstd_append(packed, blob->data, blob->len);
	return g_string_free_to_bytes(packed);
}

bool reroute_decode(GBytes *bytes, struct reroute *reroute)
{
	g_autoptr(GBytes) plain =
		zstd_expand_bytes(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), LARGEST_RECORD);
	struct blob_reader reader = { .failed = !plain };

	if (plain)
		reader.next = g_bytes_get_data(plain, &reader.left);
	*reroute = (struct reroute){ .revision = blob_get(&reader, 8) };
	reroute->moved_count = blob_get(&reader, 8);
	for (uint64_t left = blob_get(&reader, 4); left && !reader.failed; left--) {
		struct lost_link link = { 0 };

		for (unsigned end = 0; end < 2; end++) {
			link.ends[end] = get_place(&reader);
			const uint8_t *name = blob_bytes(&reader, SMP_DATA_SIZE);

			if (name)
				memcpy(link.names[end], name, SMP_DATA_SIZE);
			text_make_inert(link.names[end]);
		}
		link.is_held = blob_get(&reader, 1);
		vec_push(&reroute->lost, link);
	}
	for (uint64_t left = blob_get(&reader, 4); left && !reader.failed; left--) {
		struct changed_port port = { .place = get_place(&reader) };

		port.change = (enum setting_change)blob_get(&reader, 1);
		reader.failed |= port.change >= SETTING_CHANGE_COUNT;
		vec_push(&reroute->changed, port);
	}
	while (reader.left && !reader.failed) {
		struct moved_entry entry = { .switch_guid = blob_get(&reader, 8) };

		entry.lid = (uint16_t)blob_get(&reader, 2);
		entry.port_number = (uint8_t)blob_get(&reader, 1);
		vec_push(&reroute->moved, entry);
	}
	return !reader.failed;
}

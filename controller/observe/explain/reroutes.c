#include "controller/observe/explain/reroutes.h"

#include "controller/observe/explain/crossings.h"
#include "schema/base/bitset.h"
#include "schema/base/blob.h"
#include "schema/base/zstd.h"
#include "schema/fabric/place.h"
#include "schema/fabric/routes.h"

/* The loss of a switch among 16,384 hosts moves far fewer. A new engine moves millions. */
enum { MOST_ENTRIES = 250000, LARGEST_RECORD = 16 << 20 };

struct comparison {
	const struct fabric *before;
	const struct scope *after;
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

	if (is_held || now == NONE || !port_passes_traffic(after, now))
		vec_push(&comparison->reroute->lost,
			 (struct lost_link){ { port_place(before, port), port_place(before, peer) }, is_held });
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

bool reroute_between(const struct fabric *before, const struct scope *after, struct reroute *reroute)
{
	g_autofree uint64_t *seen = g_new0(uint64_t, bitset_words(before->ports.count));
	struct comparison comparison = { before, after, .seen = seen, .reroute = reroute };

	*reroute = (struct reroute){ 0 };
	vec_each(node, &before->nodes) {
		uint32_t now = node->type == NODE_SWITCH ? fabric_find_node(after->fabric, node->guid) : NONE;

		if (now != NONE)
			compare_tables(&comparison, node, fabric_node(after->fabric, now));
	}
	if (reroute->moved_count > MOST_ENTRIES)
		vec_free(&reroute->moved);
	lid_map_free(comparison.lids);
	return reroute->moved_count;
}

void reroute_clear(struct reroute *reroute)
{
	vec_free(&reroute->lost);
	vec_free(&reroute->moved);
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
			blob_put(blob, link->ends[end].node_guid, 8);
			blob_put(blob, link->ends[end].port_number, 1);
		}
		blob_put(blob, link->is_held, 1);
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
		struct lost_link link;

		for (unsigned end = 0; end < 2; end++) {
			link.ends[end].node_guid = blob_get(&reader, 8);
			link.ends[end].port_number = (uint8_t)blob_get(&reader, 1);
		}
		link.is_held = blob_get(&reader, 1);
		vec_push(&reroute->lost, link);
	}
	while (reader.left && !reader.failed) {
		struct moved_entry entry = { .switch_guid = blob_get(&reader, 8) };

		entry.lid = (uint16_t)blob_get(&reader, 2);
		entry.port_number = (uint8_t)blob_get(&reader, 1);
		vec_push(&reroute->moved, entry);
	}
	return !reader.failed;
}

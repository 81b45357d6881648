/*
 * Which description each host is known by. Root on a host can change its own at will, so the first real one counts,
 * and any other only once an operator or the file has accepted it.
 */
#include "policies/cabling/description.h"
#include "policies/cabling/internal.h"
#include "schema/fabric/place.h"

/* The hosts that have one name. */
struct bearers {
	const struct roster_entry *accepted; /* one of those whose name is more than a claim */
	unsigned accepted_count, claims;
};

struct review {
	struct arena *arena; /* scratch */
	const struct fabric *fabric;
	const struct roster *roster;
	GHashTable *bearers;   /* by name */
	struct idmap by_cable; /* the named entry that was last on each */
};

bool spec_gives_names_meaning(const struct spec *spec)
{
	return spec->topology.nodes.count || spec->subnet.manager.has_allowed ||
	       (spec->partitions.count && (spec_has_partitions(spec) || !spec->partitions.items[0].implied));
}

static struct bearers *bearers_of(struct review *review, const char *name)
{
	struct bearers *bearers = g_hash_table_lookup(review->bearers, name);

	if (!bearers) {
		bearers = arena_array(review->arena, struct bearers, 1);
		g_hash_table_insert(review->bearers, (char *)name, bearers);
	}
	return bearers;
}

static void index_roster(struct review *review)
{
	vec_each(entry, &review->roster->entries) {
		if (entry->node_type == NODE_SWITCH || entry->name_status != NAME_ACCEPTED)
			continue;
		struct bearers *bearers = bearers_of(review, entry->name);

		if (!bearers->accepted || bearers->accepted->place.node_guid != entry->place.node_guid)
			bearers->accepted_count++;
		bearers->accepted = entry;
		if (entry->cable.node_guid)
			idmap_put(&review->by_cable, port_place_id(entry->cable),
				  (uint32_t)(entry - review->roster->entries.items));
	}
}

/* The named host that was last on one of this node's cables, and has not been seen since. */
static const struct roster_entry *find_predecessor(const struct review *review, const struct node *node)
{
	fabric_each_port(p, node) {
		uint32_t peer = fabric_port(review->fabric, p)->peer;
		uint32_t index =
			peer == NONE ? NONE
				     : idmap_get(&review->by_cable, port_place_id(port_place(review->fabric, peer)));

		if (index != NONE &&
		    fabric_find_node(review->fabric, review->roster->entries.items[index].place.node_guid) == NONE)
			return &review->roster->entries.items[index];
	}
	return NULL;
}

static struct host_name refuse(struct arena *arena, enum name_dispute dispute, const struct roster_entry *rival)
{
	return (struct host_name){
		"", NAME_NONE, dispute, false, rival->place.node_guid, arena_strdup(arena, rival->name)
	};
}

/* For a host that gives a real name, and has none that counts. */
static void judge_claim(struct arena *arena, struct review *review, const struct node *node, struct host_name *name)
{
	const struct roster_entry *entry = roster_find_node(review->roster, node);
	const struct roster_entry *predecessor = find_predecessor(review, node);
	const struct bearers *bearers = bearers_of(review, name->text);

	if (predecessor && g_str_equal(predecessor->name, name->text)) {
		name->status = NAME_ACCEPTED;
		return;
	}
	if (bearers->accepted_count == 1)
		*name = refuse(arena, DISPUTE_TAKEN, bearers->accepted);
	else if (bearers->accepted_count + bearers->claims > 1)
		name->dispute = DISPUTE_SHARED;
	else if (predecessor)
		*name = refuse(arena, DISPUTE_SUCCEEDS, predecessor);
	else if (entry && !entry->name_status)
		name->status = NAME_ACCEPTED;
}

static void judge_claims(struct arena *arena, const struct fabric *fabric, const struct roster *roster,
			 struct host_name *names)
{
	g_autoptr(arena_t) scratch = arena_new();
	g_autoptr(GHashTable) bearers = g_hash_table_new(g_str_hash, g_str_equal);
	struct review review = { scratch, fabric, roster, bearers, { 0 } };

	index_roster(&review);
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (names[n].status == NAME_CLAIMED)
			bearers_of(&review, names[n].text)->claims++;
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (names[n].status == NAME_CLAIMED && !names[n].dispute)
			judge_claim(arena, &review, fabric_node(fabric, n), &names[n]);
	idmap_clear(&review.by_cable);
}

/* As roster_find_node(). The roster is mostly in the order of the nodes, so it first tries the entry at *next. */
static const struct roster_entry *find_entry(const struct roster *roster, const struct node *node, size_t *next)
{
	const struct roster_entry *entry = *next < roster->entries.count ? &roster->entries.items[*next] : NULL;

	if (!entry || !entry->name_status || !port_place_equal(entry->place, (struct port_place){ node->guid, 1 }))
		entry = roster_find_node(roster, node);
	if (entry)
		*next = (size_t)(entry - roster->entries.items) + 1;
	return entry;
}

struct host_name *identity_name_hosts(struct arena *arena, const struct spec *spec, const struct fabric *fabric,
				      const struct roster *roster)
{
	struct host_name *names = arena_array(arena, struct host_name, fabric->nodes.count);
	bool gives_meaning = spec_gives_names_meaning(spec), any_claim = false;
	size_t next = 0;

	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		const struct node *node = fabric_node(fabric, n);
		bool is_judged = roster && node->type != NODE_SWITCH && gives_meaning;
		const struct roster_entry *entry = is_judged ? find_entry(roster, node, &next) : NULL;

		if (entry && entry->name_status) {
			bool differs = !g_str_equal(entry->name, node->description);

			names[n].text = arena_strdup(arena, entry->name);
			names[n].status = entry->name_status;
			names[n].dispute =
				differs && !description_is_factory(node->description) ? DISPUTE_RENAMED : DISPUTE_NONE;
			names[n].may_be_outdated = differs && entry->may_be_renamed;
		} else {
			names[n].text = arena_strdup(arena, node->description);
			names[n].status = description_is_factory(node->description) ? NAME_NONE
					  : is_judged                               ? NAME_CLAIMED
										    : NAME_ACCEPTED;
		}
		any_claim |= names[n].status == NAME_CLAIMED;
	}
	if (any_claim)
		judge_claims(arena, fabric, roster, names);
	return names;
}

void identity_accept_declared_names(struct arena *arena, const struct scope *scope, struct identity *identity)
{
	for (uint32_t n = 0; scope->spec->topology.nodes.count && n < scope->fabric->nodes.count; n++) {
		const char *description = fabric_node(scope->fabric, n)->description;
		struct host_name *name = &identity->host_name[n];
		uint32_t declared = identity->declared[n];

		if (!name->dispute || declared == NONE || identity->distrusted[n] ||
		    identity->basis[n] == BASIS_DESCRIPTION)
			continue;
		const struct spec_node *node = declared_node(scope, declared);
		/* While the file still has a node of the earlier name, this may be that one in the wrong port. */
		bool has_other_place = identity->index->claim[n] != NONE && identity->index->claim[n] != declared;

		if (!has_other_place && g_str_equal(node->description ? node->description : node->name, description)) {
			*name = (struct host_name){ arena_strdup(arena, description), .status = NAME_ACCEPTED };
			identity->index->claim[n] = declared;
		}
	}
}

/* The reroutes that moved the hosts' routes, found by following the tables as they were. */
#include "controller/observe/explain/analysis.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

/* The hosts on one switch. */
struct source {
	uint32_t node;
	unsigned hosts;
};

/* A link that the hosts' routes crossed until it left service. */
struct loss {
	const struct lost_link *link;
	const struct reroute *latest, *oldest;
	unsigned times;
	uint64_t routes; /* at the latest */
};

struct replay {
	const struct analysis *analysis;
	const struct fabric *fabric;
	VEC(struct source) sources;
	struct idmap owners;  /* from each of the hosts' LIDs to its port */
	struct idmap earlier; /* from entry_id() to the port number that the entry had at the time reached */
	VEC(struct loss) losses;
	struct idmap loss_by_id;
};

/* One reroute, as it is being undone. */
struct step {
	const struct reroute *reroute;
	struct idmap changed; /* by entry_id() */
	struct idmap lost;    /* from either end to its index in the reroute */
	uint64_t moved_routes;
	bool crossed_loss;
};

static uint64_t entry_id(uint32_t node, unsigned lid)
{
	return (uint64_t)node << 16 | lid;
}

static void list_hosts(struct replay *replay)
{
	const struct fabric *fabric = replay->fabric;
	struct idmap by_node = { 0 };

	vec_each(port, &replay->analysis->inputs->hosts->ports) {
		uint32_t peer = fabric_port(fabric, *port)->peer;

		if (peer == NONE || !port_on_switch(fabric, peer))
			continue;
		uint32_t node = fabric_port(fabric, peer)->node;

		for (unsigned i = 0; i < 1U << port_get(fabric, *port, PI_LMC); i++)
			idmap_put(&replay->owners, port_get(fabric, *port, PI_LID) + i, *port);
		if (idmap_get(&by_node, node) == NONE) {
			idmap_put(&by_node, node, (uint32_t)replay->sources.count);
			vec_push(&replay->sources, (struct source){ node, 0 });
		}
		replay->sources.items[idmap_get(&by_node, node)].hosts++;
	}
	idmap_clear(&by_node);
}

/* The same from either end. All the links of a switch that is gone are one loss. */
static uint64_t loss_id(const struct fabric *fabric, const struct lost_link *link)
{
	for (const struct port_place *end = link->ends; end < link->ends + 2; end++)
		if (fabric_find_node(fabric, end->node_guid) == NONE)
			return port_place_id((struct port_place){ end->node_guid, 0 });
	return MIN(port_place_id(link->ends[0]), port_place_id(link->ends[1]));
}

static void note_loss(struct replay *replay, struct step *step, const struct lost_link *link, unsigned routes)
{
	uint32_t index = idmap_get(&replay->loss_by_id, loss_id(replay->fabric, link));

	if (index == NONE) {
		index = (uint32_t)replay->losses.count;
		vec_push(&replay->losses, (struct loss){ link, step->reroute, .oldest = NULL });
		idmap_put(&replay->loss_by_id, loss_id(replay->fabric, link), index);
	}
	struct loss *loss = &replay->losses.items[index];

	loss->times += loss->oldest != step->reroute;
	loss->oldest = step->reroute;
	loss->routes += loss->latest == step->reroute ? routes : 0;
	step->crossed_loss = true;
}

static void follow_old_route(struct replay *replay, struct step *step, const struct source *source, unsigned lid)
{
	const struct fabric *fabric = replay->fabric;
	uint32_t node = source->node;
	bool moved = false;

	for (unsigned hops = 0; hops < SMP_MAX_HOPS; hops++) {
		const struct node *at = fabric_node(fabric, node);
		uint32_t number = idmap_get(&replay->earlier, entry_id(node, lid));

		number = number == NONE ? node_forwards(at, lid) : number;
		if (number > at->port_count)
			break;
		uint32_t port = at->first_port + number;
		uint32_t lost = idmap_get(&step->lost, port_place_id(port_place(fabric, port)));

		moved |= idmap_get(&step->changed, entry_id(node, lid)) != NONE;
		if (lost != NONE)
			note_loss(replay, step, &step->reroute->lost.items[lost], source->hosts);
		if (lost != NONE || !port_is_isl(fabric, port))
			break;
		node = fabric_port(fabric, fabric_port(fabric, port)->peer)->node;
	}
	step->moved_routes += moved ? source->hosts : 0;
}

static const char *by_revision(const struct analysis *analysis, const struct reroute *reroute)
{
	vec_each(revision, &analysis->inputs->history->revisions)
		if (revision->number == reroute->revision)
			return arena_printf(analysis->arena, ", with revision %" G_GUINT64_FORMAT " (%s by %s%s%s)",
					    revision->number, revision->by.source, revision->by.author,
					    *revision->by.note ? ": " : "", revision->by.note);
	return "";
}

/* Routes that move with no link lost, as for a rebalance, are none the worse for it. */
static void note_move(const struct analysis *analysis, const struct step *step)
{
	const struct reroute *reroute = step->reroute;
	const char *what = reroute->moved.count < reroute->moved_count
				   ? arena_printf(analysis->arena, "%s table entries changed, too many to tell whose,",
						  text_count(reroute->moved_count).text)
				   : arena_printf(analysis->arena, "%s of these hosts' routes moved",
						  text_count(step->moved_routes).text);

	analysis_add(analysis, (struct cause){ CAUSE_REROUTE, RANK_CONTEXT, (double)reroute->time_ms, NONE, "routes",
					       arena_printf(analysis->arena, "%s at %s%s", what,
							    analysis_time(analysis->arena, reroute->time_ms),
							    by_revision(analysis, reroute)),
					       .time_ms = reroute->time_ms });
}

static void undo(struct replay *replay, const struct reroute *reroute)
{
	struct step step = { .reroute = reroute };
	struct idmap has_lid = { 0 };
	VEC(uint16_t) lids = { 0 };

	for (uint32_t i = 0; i < 2 * reroute->lost.count; i++)
		idmap_put(&step.lost, port_place_id(reroute->lost.items[i / 2].ends[i % 2]), i / 2);
	vec_each(entry, &reroute->moved) {
		uint32_t node = idmap_get(&replay->owners, entry->lid) == NONE
					? NONE
					: fabric_find_node(replay->fabric, entry->switch_guid);

		if (node == NONE)
			continue;
		idmap_put(&replay->earlier, entry_id(node, entry->lid), entry->port_number);
		idmap_put(&step.changed, entry_id(node, entry->lid), 0);
		if (idmap_get(&has_lid, entry->lid) == NONE)
			vec_push(&lids, entry->lid);
		idmap_put(&has_lid, entry->lid, 0);
	}
	vec_each(lid, &lids)
		vec_each(source, &replay->sources)
			follow_old_route(replay, &step, source, *lid);
	if (!step.crossed_loss && !reroute->is_routine &&
	    (step.moved_routes || reroute->moved.count < reroute->moved_count))
		note_move(replay->analysis, &step);
	idmap_clear(&step.changed);
	idmap_clear(&step.lost);
	idmap_clear(&has_lid);
	vec_free(&lids);
}

static const char *loss_remedy(const struct analysis *analysis, uint32_t port)
{
	if (port == NONE)
		return "it is still gone, so other switches carry its traffic; check its power";
	if (analysis->scope->identity->use[port] != USE_NORMAL)
		return "it is still out of service, and `fabctl status` says why; mend it, and put it back";
	return port_passes_traffic(analysis->fabric, port)
		       ? "it is back in service; if it goes again, reseat or replace the cable"
		       : "it is still down, so other links carry its traffic; check the cable and both switches";
}

/* As it is where the routes have come back to the link. */
static bool is_known_to_flap(const struct analysis *analysis, const uint32_t ends[2])
{
	vec_each(cause, &analysis->result->causes)
		if (cause->rank == RANK_FLAPPING && cause->port != NONE &&
		    (cause->port == ends[0] || cause->port == ends[1]))
			return true;
	return false;
}

/* A link may go on dropping after the routes have left it. */
static unsigned count_drops(const struct analysis *analysis, const uint32_t ends[2])
{
	unsigned count = 0;

	vec_each(drop, &analysis->inputs->history->drops)
		count += drop->port == ends[0] || drop->port == ends[1];
	return count;
}

static void report_loss(const struct analysis *analysis, const struct loss *loss)
{
	struct arena *arena = analysis->arena;
	const struct lost_link *link = loss->link;
	const uint32_t ends[2] = { fabric_find_place(analysis->fabric, link->ends[0]),
				   fabric_find_place(analysis->fabric, link->ends[1]) };
	struct cause cause = { CAUSE_REROUTE, RANK_LOST_LINK, (double)loss->routes, NONE,
			       .time_ms = loss->latest->time_ms };
	const char *what = "the switch";
	unsigned drops = MAX(count_drops(analysis, ends), link->is_held ? 0 : loss->times);

	if (is_known_to_flap(analysis, ends))
		return;
	if (ends[0] == NONE || ends[1] == NONE) {
		unsigned gone = ends[0] != NONE;

		cause.subject = arena_printf(arena, "%s (0x%016" G_GINT64_MODIFIER "x)", link->names[gone],
					     link->ends[gone].node_guid);
	} else {
		cause.port = ends[0];
		what = arena_printf(arena, "the link to %s", port_name(arena, analysis->scope, ends[1]));
	}
	if (drops >= FLAPPING_DROPS) {
		cause.kind = CAUSE_FLAPPING;
		cause.rank = RANK_FLAPPING;
		cause.score = drops;
	}
	cause.evidence = arena_printf(arena, "%s %s at %s%s, and %s of these hosts' routes moved off it%s", what,
				      link->is_held ? "was taken out of service" : "went down",

				      analysis_time(arena, loss->latest->time_ms), by_revision(analysis, loss->latest),
				      text_count(loss->routes).text,
				      drops > 1 ? arena_printf(arena, "; it has gone down %u times", drops) : "");
	cause.remedy = loss_remedy(analysis, cause.port);
	analysis_add(analysis, cause);
}

void find_reroutes(const struct analysis *analysis)
{
	const struct explain_history *history = analysis->inputs->history;
	struct replay replay = { .analysis = analysis, .fabric = analysis->fabric };

	list_hosts(&replay);
	for (size_t i = history->reroutes.count; i--;)
		undo(&replay, &history->reroutes.items[i]);
	vec_each(loss, &replay.losses)
		report_loss(analysis, loss);
	vec_free(&replay.sources);
	vec_free(&replay.losses);
	idmap_clear(&replay.owners);
	idmap_clear(&replay.earlier);
	idmap_clear(&replay.loss_by_id);
}

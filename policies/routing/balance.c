#include "policies/routing/balance.h"

#include "policies/routing/fill.h"
#include "policies/routing/recount.h"
#include "policies/routing/refine.h"
#include "policies/routing/trunks.h"
#include "schema/base/parallel.h"

/* Compute's load breaks the ties among storage trunks, at this fraction of its weight. */
enum { BACKGROUND_DIVISOR = 64 };

static const double TOLERANCE = 1.1;

/* Whether the class has a destination; with `lids`, one that is marked at least as `change`. */
static bool class_has(const struct traffic *traffic, const uint8_t *lids, enum lid_change change)
{
	const struct graph *graph = traffic->draft->graph;

	for (uint32_t i = 0; i < graph->destination_count; i++)
		if (traffic_includes(traffic, &graph->destinations[i]) &&
		    (!lids || lids[graph->destinations[i].lid] >= change))
			return true;
	return false;
}

struct eraser {
	struct draft *draft;
	uint8_t *mask; /* by LID: LFT_NO_ROUTE or 0 */
	unsigned first, end;
};

static void erase_row(void *context, size_t row, unsigned worker G_GNUC_UNUSED)
{
	const struct eraser eraser = *(struct eraser *)context;

	if (!graph_routes(eraser.draft->graph, (uint32_t)row))
		return;
	uint8_t *table = routes_edit(eraser.draft->routes, (uint32_t)row);

	for (size_t lid = eraser.first; lid < eraser.end; lid++)
		table[lid] |= eraser.mask[lid];
}

/* Removes the routes of every destination, or of those marked as arrived. */
static void erase(struct draft *draft, const uint8_t *lids)
{
	g_autofree uint8_t *mask = g_malloc0(draft->stride);
	struct eraser eraser = { draft, mask, draft->stride, 0 };

	for (unsigned lid = 0; lid < draft->stride; lid++)
		if (draft->graph->destination_of[lid] != NONE && (!lids || lids[lid] == LID_ARRIVED)) {
			mask[lid] = LFT_NO_ROUTE;
			eraser.first = MIN(eraser.first, lid);
			eraser.end = lid + 1;
		}
	parallel_each(draft->graph->size, (size_t)draft->graph->size * draft->stride / 4, erase_row, &eraser);
}

void balance_afresh(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	struct traffic traffic;

	traffic_init(&traffic, draft);
	erase(draft, NULL);
	do {
		for (uint32_t link = 0; link < graph->link_count; link++)
			traffic.load[link] =
				traffic.class.kind == DESTINATION_STORAGE ? traffic.load[link] / BACKGROUND_DIVISOR : 0;
		if (draft->tiers && class_has(&traffic, NULL, LID_UNTOUCHED))
			trunks_plant(&traffic, NULL);
	} while (traffic_next_class(graph, &traffic.class));
	fill_all(draft);
	traffic.class = (struct traffic_class){ 0 };
	do {
		if (!class_has(&traffic, NULL, LID_UNTOUCHED) || !traffic_count(&traffic, NULL).links)
			continue;
		refine_all(&traffic);
		traffic_note(&traffic);
	} while (traffic_next_class(graph, &traffic.class));
}

/* Gives the hosts that have arrived their trunks, around the load of all the others. */
static void plant_arrivals(struct traffic *traffic, const uint8_t *lids)
{
	do {
		if (class_has(traffic, lids, LID_ARRIVED)) {
			traffic_count(traffic, lids);
			trunks_plant(traffic, lids);
		}
	} while (traffic_next_class(traffic->draft->graph, &traffic->class));
	traffic->class = (struct traffic_class){ 0 };
}

/* How many sound entries a repair may move: half as many as died, while the total stays under three times that. */
static size_t allowance_for(const struct damage *damage)
{
	size_t ceiling = damage->dead * 14 / 5;

	return ceiling > damage->cleared ? MIN(ceiling - damage->cleared, damage->dead / 2) : 0;
}

void balance_mend(struct draft *draft, const struct damage *damage, bool relieve)
{
	size_t allowance = relieve ? allowance_for(damage) : 0;
	struct traffic traffic;
	bool arrivals = memchr(damage->lids, LID_ARRIVED, draft->stride);

	draft->tally = NULL;
	traffic_init(&traffic, draft);
	if (damage->cleared)
		fill_few(draft);
	if (draft->tiers && arrivals) {
		erase(draft, damage->lids);
		plant_arrivals(&traffic, damage->lids);
		fill_few(draft);
	}
	do {
		bool counted = recount_traffic(&traffic), mended = class_has(&traffic, damage->lids, LID_MENDED);

		if (mended && !counted)
			traffic_count(&traffic, NULL);
		if (mended)
			refine_repair(&traffic, damage->lids, &allowance);
		if (mended || counted)
			traffic_note(&traffic);
	} while (traffic_next_class(draft->graph, &traffic.class));
}

bool balance_rivals(struct draft *draft, struct draft *standard)
{
	struct traffic ours, theirs;

	traffic_init(&ours, draft);
	traffic_init(&theirs, standard);
	do {
		theirs.class = ours.class;
		struct traffic_figures a = traffic_count(&ours, NULL), b = traffic_count(&theirs, NULL);

		if (a.busiest > TOLERANCE * b.busiest || (double)a.links > TOLERANCE * (double)b.links)
			return false;
	} while (traffic_next_class(draft->graph, &ours.class));
	return true;
}

/* Finds what differs, and whether the order of writing it can matter. Mostly it cannot, and one phase does. */
#include "policies/verify/phases.h"
#include "policies/verify/walk.h"
#include "schema/base/text.h"

struct survey {
	const struct scope *scope;
	const struct tables *installed, *intended;
	struct network *network;
	bool *live; /* by row: has a link that carries packets */
	bool any_live;
	/* Sets of blocks, at [block * rows + row]: all to write, and those in which an entry that packets may use
	 * differs. */
	uint64_t *to_write, *in_effect;
	bool any_in_effect;
	uint64_t *changed;      /* the LIDs with an entry that differs at a live switch */
	entry_list differences; /* those entries, unless the patience has run out */
	int64_t patience;
	/*
	 * Unless this is set, each entry that changes drops its packets now. Then every state on the way is a part of
	 * the intended routes, which are sound, and no path that works is touched.
	 */
	bool diverts;
	bool unverified_links; /* a link that is to be disabled still carries packets, which no verdict has covered */
};

static void find_live_switches(struct survey *survey)
{
	for (uint32_t row = 0; row < survey->network->rows; row++)
		fabric_each_port(port, network_switch(survey->network, row)) {
			bool doomed = survey->scope->identity->use[port] == USE_DISABLED;

			if ((doomed || !survey->live[row]) && link_carries(survey->scope, port, VIEW_CHANGING)) {
				survey->live[row] = survey->any_live = true;
				survey->unverified_links |= doomed;
			}
		}
}

static void compare_entry(struct survey *survey, uint32_t row, unsigned lid, unsigned top)
{
	const struct network *network = survey->network;

	bitset_add(survey->changed, lid);
	if ((survey->patience -= network->width) >= 0)
		vec_push(&survey->differences, (struct entry){ (uint16_t)row, (uint16_t)lid });
	if (lid > top)
		return;
	uint32_t channel = network_channel(network, row, routes_table(survey->installed->routes, row)[lid]);

	bitset_add(survey->in_effect, lid / LFT_BLOCK_SIZE * network->rows + row);
	survey->any_in_effect = true;
	survey->diverts |= network->next[channel] != NO_ROW || channel == network->exit[lid];
}

static void compare_table(struct survey *survey, uint32_t row)
{
	const struct routes *intended = survey->intended->routes;
	unsigned top = node_lft_top(network_switch(survey->network, row)), rows = survey->network->rows;

	table_each_difference(lid, routes_table(survey->installed->routes, row), routes_table(intended, row),
			      intended->stride) {
		bitset_add(survey->to_write, lid / LFT_BLOCK_SIZE * rows + row);
		if (survey->live[row])
			compare_entry(survey, row, lid, top);
		else
			lid |= LFT_BLOCK_SIZE - 1;
	}
	for (unsigned lid = top + 1; lid <= intended->top; lid = (lid | (LFT_BLOCK_SIZE - 1)) + 1)
		bitset_add(survey->to_write, lid / LFT_BLOCK_SIZE * rows + row);
}

/* Multicast tables are written after the routes, so the installed trees meet the intended routes. */
static bool trees_change(const struct survey *survey)
{
	const struct multicast_routes *old = survey->installed->multicast, *new = survey->intended->multicast;

	if (!old || !new || old->mlid_count > new->mlid_count)
		return old && old->mlid_count;
	for (uint32_t row = 0; old->mlid_count && row < survey->network->rows; row++) {
		unsigned positions = node_mft_positions(network_switch(survey->network, row));

		for (unsigned i = 0; i < old->mlid_count * positions; i++)
			for (unsigned gone = old->mft[row][i] & ~new->mft[row][i]; gone; gone &= gone - 1) {
				unsigned port = i % positions * MFT_POSITION_PORTS + (unsigned)__builtin_ctz(gone);

				if (survey->network->next[network_channel(survey->network, row, port)] != NO_ROW)
					return true;
			}
	}
	return false;
}

/* Installed routes that have one lane say nothing of lanes, since those cannot be read back. */
static const struct routes *lanes_in_force(const struct survey *survey)
{
	const struct routes *old = survey->installed->routes;

	return old->lanes.vl_count > 1 && lanes_in_range(survey->network, old) ? old : survey->intended->routes;
}

static bool lanes_change(const struct survey *survey)
{
	const struct routes *old = lanes_in_force(survey), *new = survey->intended->routes;

	if (old == new)
		return false;
	if (old->lanes.sl_count != new->lanes.sl_count || !old->lanes.vl != !new->lanes.vl)
		return true;
	for (uint32_t row = 0; row < survey->network->rows; row++) {
		size_t ports = network_switch(survey->network, row)->port_count + 1U;

		if (!survey->live[row])
			continue;
		if (old->lanes.vl &&
		    memcmp(old->lanes.vl[row], new->lanes.vl[row], ports * ports * old->lanes.sl_count) != 0)
			return true;
		for (unsigned lid = 1; lid <= new->top; lid++)
			if (routes_path_sl(old, row, lid) != routes_path_sl(new, row, lid) &&
			    survey->network->exit[lid] != NONE && routes_table(old, row)[lid] != LFT_NO_ROUTE)
				return true;
	}
	return false;
}

/* What no order of writes can mend, or NULL. */
static const char *unavoidable_disruption(struct arena *arena, const struct survey *survey)
{
	const struct lid_map *old = survey->installed->lids, *new = survey->intended->lids;
	uint32_t example = NONE;
	size_t moved = 0;

	for (uint32_t port = 0; old && port < survey->scope->fabric->ports.count; port++) {
		if (!old->base[port] || old->base[port] == new->base[port])
			continue;
		uint32_t exit = network_exit(survey->network, port);

		if (exit != NONE && survey->live[exit / survey->network->width] && !moved++)
			example = port;
	}
	if (moved)
		return arena_printf(
			arena, "the LID of %s%s changes, and cannot be reached until the routes are written",
			port_name(arena, survey->scope, example),
			moved > 1 ? arena_printf(arena, " (and of %s more)", text_count(moved - 1).text) : "");
	if (lanes_change(survey))
		return "the routes move to other lanes, and connections that keep their old SL can deadlock until they "
		       "ask for their paths again";
	return NULL;
}

/* Lists the links between switches that are yet to come up, and lets the network use them. */
static void bring_up_links(struct arena *arena, const struct survey *survey, struct transition *transition)
{
	const struct fabric *fabric = survey->scope->fabric;
	VEC(uint32_t) links = { 0 };

	for (uint32_t row = 0; row < survey->network->rows; row++)
		for (unsigned number = 1, last = network_switch(survey->network, row)->port_count; number <= last;
		     number++) {
			uint32_t channel = row * survey->network->width + number;

			if (survey->network->next[channel] != NO_ROW || survey->network->sender[channel])
				continue;
			uint32_t port = network_port(survey->network, channel);

			if (!link_is_permitted(survey->scope, port) ||
			    !port_on_switch(fabric, fabric_port(fabric, port)->peer))
				continue;
			network_connect(survey->network, port);
			vec_push(&links, port);
		}
	transition->links = arena_adopt(arena, links.items, g_free);
	transition->link_count = links.count;
}

enum selection {
	ALL_BLOCKS,
	COLD_BLOCKS, /* of switches that are not live */
	IDLE_BLOCKS, /* of live switches, with changes only above the top */
};

/* Adds some blocks to the next phase. False if there are none. */
static bool write_blocks(struct schedule *schedule, const struct survey *survey, enum selection selection)
{
	uint32_t rows = survey->network->rows;
	size_t before = schedule->writes.count;

	bitset_each(at, survey->to_write, schedule->intended->stride / LFT_BLOCK_SIZE * rows)
		if (selection == ALL_BLOCKS ||
		    (survey->live[at % rows] ? selection == IDLE_BLOCKS && !bitset_has(survey->in_effect, at)
					     : selection == COLD_BLOCKS))
			schedule_write(schedule, at % rows, at / rows, schedule->phases);
	return schedule->writes.count > before;
}

static int by_phase(const void *a, const void *b)
{
	const struct lft_write *x = a, *y = b;

	if (x->phase != y->phase)
		return COMPARE(x->phase, y->phase);
	return x->block != y->block ? COMPARE(x->block, y->block) : COMPARE(x->row, y->row);
}

static struct survey survey_change(struct arena *arena, const struct scope *scope, const struct tables *installed,
				   const struct tables *intended)
{
	const struct routes *routes = intended->routes;
	size_t block_words = bitset_words((size_t)routes->switch_count * routes->stride / LFT_BLOCK_SIZE);
	struct survey survey = {
		.scope = scope,
		.installed = installed,
		.intended = intended,
		/* Ports get their LIDs before switches get their routes. */
		.network = network_new(arena, scope, intended, VIEW_CHANGING),
		.live = arena_array(arena, bool, routes->switch_count),
		.to_write = arena_array(arena, uint64_t, block_words),
		.in_effect = arena_array(arena, uint64_t, block_words),
		.changed = arena_array(arena, uint64_t, bitset_words(MAX(routes->stride, intended->lids->top))),
	};

	find_live_switches(&survey);
	survey.patience = network_patience(survey.network);
	for (uint32_t row = 0; row < routes->switch_count; row++)
		compare_table(&survey, row);
	return survey;
}

/* Whether the proof speaks of the links and lanes that are in use during the change. */
static bool proof_applies(const struct survey *survey, const struct proof *proof)
{
	const struct network *network = survey->network;

	return proof && survey->patience >= 0 && lanes_in_force(survey) == survey->intended->routes &&
	       !memcmp(proof->network->next, network->next, network->channels * sizeof *network->next);
}

static const char *describe_disruption(const struct schedule *schedule)
{
	if (!schedule->paused_pairs)
		return schedule->disruption;
	const char *pause = arena_printf(
		schedule->arena, "traffic pauses for %s pair%s of ports while their routes are withdrawn and rewritten",
		text_count(schedule->paused_pairs).text, text_plural(schedule->paused_pairs));

	return schedule->disruption ? arena_printf(schedule->arena, "%s; %s", schedule->disruption, pause)
				    : arena_printf(schedule->arena, "%s, to avoid a credit loop", pause);
}

static struct transition order_writes(struct arena *arena, const struct survey *survey, const struct proof *proof)
{
	struct transition transition = { 0 };
	struct schedule schedule = {
		.arena = arena,
		.network = survey->network,
		.installed = survey->installed,
		.intended = survey->intended->routes,
		.lanes = lanes_in_force(survey),
		.live = survey->live,
		.changed = survey->changed,
		.in_effect = survey->in_effect,
		.differences = &survey->differences,
		.intended_trees = survey->intended->multicast,
		.trees = survey->installed->multicast,
		.trees_change = survey->any_in_effect && trees_change(survey),
		.disruption = survey->any_live ? unavoidable_disruption(arena, survey) : NULL,
	};

	if (survey->any_in_effect && (survey->diverts || survey->unverified_links || schedule.trees_change)) {
		bring_up_links(arena, survey, &transition);
		schedule.phases = schedule.links_phase = write_blocks(&schedule, survey, COLD_BLOCKS);
		write_blocks(&schedule, survey, IDLE_BLOCKS);
		schedule.proof = proof_applies(survey, proof) ? proof : NULL;
		schedule_phases(&schedule);
		vec_sort(&schedule.writes, by_phase);
	} else {
		schedule.phases = write_blocks(&schedule, survey, ALL_BLOCKS);
	}
	transition.writes = arena_adopt(arena, schedule.writes.items, g_free);
	transition.count = schedule.writes.count;
	transition.phases = schedule.phases;
	transition.links_phase = schedule.links_phase;
	transition.paused_pairs = schedule.paused_pairs;
	transition.pruned_trees = schedule.trees == survey->installed->multicast ? NULL : schedule.trees;
	transition.disruption = describe_disruption(&schedule);
	return transition;
}

/* Most events touch no route, which takes no look at the cables to see. */
static bool is_in_place(const struct scope *scope, const struct tables *installed, const struct tables *intended)
{
	const struct routes *old = installed->routes, *new = intended->routes;

	for (uint32_t row = 0; row < new->switch_count; row++)
		if (routes_table(old, row) != routes_table(new, row) ||
		    node_lft_top(fabric_node(scope->fabric, new->switches[row])) < new->top)
			return false;
	for (uint32_t port = 0; installed->lids && port < scope->fabric->ports.count; port++)
		if (installed->lids->base[port] && installed->lids->base[port] != intended->lids->base[port])
			return false;
	return old->lanes.vl_count == 1;
}

struct transition transition_plan(struct arena *arena, const struct scope *scope, const struct tables *installed,
				  const struct tables *intended, const struct proof *proof)
{
	if (is_in_place(scope, installed, intended))
		return (struct transition){ 0 };
	g_autoptr(arena_t) scratch = arena_new();
	struct survey survey = survey_change(scratch, scope, installed, intended);
	struct transition transition = order_writes(arena, &survey, proof);

	vec_free(&survey.differences);
	return transition;
}

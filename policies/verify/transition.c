/* Finds what differs, and whether the order of writing it can matter. Mostly it cannot, and one phase does. */
#include "policies/verify/phases.h"
#include "policies/verify/proof.h"
#include "policies/verify/walk.h"
#include "schema/base/text.h"

enum block_state {
	BLOCK_SAME,
	BLOCK_IDLE, /* to be written, but no packet will notice: its switch is cold, or its changes above the top */
	BLOCK_IN_EFFECT, /* an entry that packets may use now differs */
};

struct survey {
	const struct scope *scope;
	const struct tables *installed, *intended;
	struct network *network;
	bool *live; /* by row: has a link that carries packets */
	bool any_live;
	uint8_t *blocks;   /* enum block_state, at [block * rows + row] */
	uint64_t *changed; /* the LIDs with an entry that differs at a live switch */
	size_t differing;  /* blocks in effect */
	/*
	 * Unless this is set, each entry that changes drops its packets now. Then every state on the way is a part of
	 * the intended routes, which are sound, and no path that works is touched.
	 */
	bool diverts;
	bool unverified_links; /* a link that is to be disabled still carries packets, which no verdict has covered */
	bool needs_order;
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

static enum block_state compare_block(struct survey *survey, uint32_t row, unsigned first, unsigned top)
{
	const struct network *network = survey->network;
	const uint8_t *old = routes_table(survey->installed->routes, row);
	const uint8_t *new = routes_table(survey->intended->routes, row);
	enum block_state state = BLOCK_IDLE;

	if (!memcmp(old + first, new + first, LFT_BLOCK_SIZE))
		return top < MIN(first + LFT_BLOCK_SIZE - 1, survey->intended->routes->top) ? BLOCK_IDLE : BLOCK_SAME;
	for (unsigned lid = first; survey->live[row] && lid < first + LFT_BLOCK_SIZE; lid++) {
		if (old[lid] == new[lid])
			continue;
		bitset_add(survey->changed, lid);
		if (lid > top)
			continue;
		uint32_t channel = network_channel(network, row, old[lid]);

		state = BLOCK_IN_EFFECT;
		survey->diverts |= network->next[channel] != NO_ROW || channel == network->exit[lid];
	}
	return state;
}

static void compare_tables(struct survey *survey)
{
	uint32_t rows = survey->network->rows;

	for (uint32_t row = 0; row < rows; row++) {
		unsigned top = node_lft_top(network_switch(survey->network, row));

		for (unsigned first = 0; first < survey->intended->routes->stride; first += LFT_BLOCK_SIZE) {
			enum block_state state = compare_block(survey, row, first, top);

			survey->blocks[(size_t)first / LFT_BLOCK_SIZE * rows + row] = (uint8_t)state;
			survey->differing += state == BLOCK_IN_EFFECT;
		}
	}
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
		fabric_each_port(port, network_switch(survey->network, row)) {
			uint32_t number = port - network_switch(survey->network, row)->first_port;
			uint32_t channel = network_channel(survey->network, row, number);

			if (survey->network->next[channel] != NO_ROW || survey->network->sender[channel] ||
			    !link_is_permitted(survey->scope, port) ||
			    !port_on_switch(fabric, fabric_port(fabric, port)->peer))
				continue;
			network_connect(survey->network, port);
			vec_push(&links, port);
		}
	transition->links = arena_adopt(arena, links.items, g_free);
	transition->link_count = links.count;
}

/* Adds to the next phase the blocks, up to a state, of the live switches or of the others or of both. */
static size_t write_blocks(struct schedule *schedule, const struct survey *survey, enum block_state most, bool live,
			   bool cold)
{
	uint32_t rows = survey->network->rows;
	size_t before = schedule->writes.count;

	for (unsigned block = 0; block < schedule->intended->stride / LFT_BLOCK_SIZE; block++)
		for (uint32_t row = 0; row < rows; row++) {
			enum block_state state = survey->blocks[(size_t)block * rows + row];

			if (state != BLOCK_SAME && state <= most && (survey->live[row] ? live : cold))
				vec_push(&schedule->writes,
					 (struct lft_write){ row, (uint16_t)block, (uint16_t)schedule->phases,
							     routes_table(schedule->intended, row) +
								     block * LFT_BLOCK_SIZE });
		}
	return schedule->writes.count - before;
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
	struct survey survey = {
		.scope = scope,
		.installed = installed,
		.intended = intended,
		/* Ports get their LIDs before switches get their routes. */
		.network = network_new(arena, scope, intended, VIEW_CHANGING),
		.live = arena_array(arena, bool, routes->switch_count),
		.blocks = arena_array(arena, uint8_t, (size_t)routes->switch_count * routes->stride / LFT_BLOCK_SIZE),
		.changed = arena_array(arena, uint64_t, bitset_words(MAX(routes->stride, intended->lids->top))),
	};

	find_live_switches(&survey);
	compare_tables(&survey);
	survey.needs_order = survey.differing && (survey.diverts || survey.unverified_links || trees_change(&survey));
	return survey;
}

static struct transition order_writes(struct arena *arena, const struct survey *survey, struct turns *steady)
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
		.steady = steady,
		.disruption = survey->any_live ? unavoidable_disruption(arena, survey) : NULL,
	};

	if (survey->needs_order) {
		bring_up_links(arena, survey, &transition);
		schedule.phases = transition.links_phase = write_blocks(&schedule, survey, BLOCK_IDLE, false, true) > 0;
		write_blocks(&schedule, survey, BLOCK_IDLE, true, false);
		schedule_phases(&schedule);
		vec_sort(&schedule.writes, by_phase);
	} else {
		schedule.phases = write_blocks(&schedule, survey, BLOCK_IN_EFFECT, true, true) > 0;
	}
	transition.writes = arena_adopt(arena, schedule.writes.items, g_free);
	transition.count = schedule.writes.count;
	transition.phases = schedule.phases;
	transition.disruption = schedule.disruption;
	return transition;
}

struct transition transition_plan(struct arena *arena, const struct scope *scope, const struct tables *installed,
				  const struct tables *intended)
{
	g_autoptr(arena_t) scratch = arena_new();
	struct survey survey = survey_change(scratch, scope, installed, intended);

	return order_writes(arena, &survey, NULL);
}

bool transition_prove(struct arena *arena, const struct scope *scope, const struct tables *installed,
		      const struct tables *intended, struct verdict *verdict, struct findings *findings,
		      struct transition *transition)
{
	g_autoptr(arena_t) scratch = arena_new();
	struct survey survey = survey_change(scratch, scope, installed, intended);
	/* The verdict then covers the same links and lanes, and at least the same senders. */
	bool shares = survey.needs_order && !survey.unverified_links && lanes_in_force(&survey) == intended->routes;
	g_autoptr(turns_t) steady = shares ? turns_new(survey.network, intended->routes->lanes.vl_count) : NULL;
	struct proof proof = { verdict, findings, shares ? survey.changed : NULL, steady };

	if (!proof_make(scope, intended, TABLES_INTENDED, &proof))
		return false;
	*transition = order_writes(arena, &survey, steady);
	return true;
}

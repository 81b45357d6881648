#include "policies/fit.h"

#include "policies/misfit.h"
#include "policies/verify/flow.h"
#include "policies/verify/mixture.h"
#include "policies/verify/proof.h"
#include "policies/verify/trees.h"

/* The entries for one LID. `goal` has the ways that are wanted, and `now` those that have been admitted. */
struct claim {
	struct column column;
	bool for_host;
};

struct fitter {
	struct arena *arena;
	const struct target *target;
	const struct network *network;
	const struct routes *installed;
	struct routes *routes;
	VEC(struct claim) claims;
	uint32_t *hops, *queue; /* by row */
	bool *is_lost;          /* by row: it may take another way */
};

static bool is_stuck(const struct fitter *fitter, uint32_t row, unsigned parts)
{
	return row != NO_ROW && target_is_stuck(fitter->target, fitter->routes->switches[row], parts);
}

static uint32_t next_row(const struct fitter *fitter, uint32_t row, unsigned entry)
{
	return fitter->network->next[network_channel(fitter->network, row, entry)];
}

/* Whether an entry hands packets to the LID's owner; or for a hidden one, to a silent device. */
static bool delivers(const struct fitter *fitter, uint32_t row, unsigned entry, unsigned lid, bool hidden)
{
	const struct node *node = network_switch(fitter->network, row);

	if (!hidden)
		return network_channel(fitter->network, row, entry) == fitter->network->exit[lid];
	return entry <= node->port_count && port_hides_device(fitter->network->scope->fabric, node->first_port + entry);
}

/* Sets `hops`, or NONE, outwards from where the LID is delivered. A lost switch takes the first way that it is offered.
 */
static void spread(struct fitter *fitter, struct column *column, bool hidden)
{
	const struct network *network = fitter->network;
	uint32_t *hops = fitter->hops, tail = 0;

	for (uint32_t row = 0; row < network->rows; row++) {
		hops[row] = delivers(fitter, row, column->goal[row], column->lid, hidden) ? 0 : NONE;
		if (!hops[row])
			fitter->queue[tail++] = row;
	}
	for (uint32_t head = 0; head < tail; head++) {
		uint32_t row = fitter->queue[head];

		if (hops[row] && is_stuck(fitter, row, STUCK_LANES))
			continue;
		for (uint32_t channel = row * network->width; channel < (row + 1) * network->width; channel++) {
			uint32_t far = network->next[channel];
			uint8_t back = network->arrival[channel];

			if (far == NO_ROW)
				continue;
			if (fitter->is_lost[far] &&
			    (hops[far] == NONE ||
			     (hops[far] == hops[row] + 1 && back == routes_table(fitter->installed, far)[column->lid])))
				column->goal[far] = back;
			if (hops[far] == NONE && column->goal[far] == back)
				hops[fitter->queue[tail++] = far] = hops[row] + 1;
		}
	}
}

/* Whether a switch sends a LID's packets to a stuck one that passes them on. */
static bool crosses_stuck_switch(const struct fitter *fitter, const uint8_t *entries, uint32_t row)
{
	uint32_t next = next_row(fitter, row, entries[row]);

	return is_stuck(fitter, next, STUCK_ANY) && next_row(fitter, next, entries[next]) != NO_ROW;
}

/* Finds a LID's ways, and takes those that need admission out of the routes. `hidden` is its owner, or NULL. */
static void add_claim(struct fitter *fitter, unsigned lid, const struct hidden_endport *hidden)
{
	uint32_t rows = fitter->network->rows;
	uint8_t *now = arena_array(fitter->arena, uint8_t, rows * 2), *goal = now + rows;
	struct column column = { .lid = lid, .now = now, .goal = goal, .intended = goal };

	for (uint32_t row = 0; row < rows; row++) {
		now[row] = goal[row] = routes_table(hidden ? fitter->installed : fitter->routes, row)[lid];
		fitter->is_lost[row] = false;
	}
	spread(fitter, &column, hidden);
	for (uint32_t row = 0; row < rows; row++)
		fitter->is_lost[row] = fitter->hops[row] == NONE && !is_stuck(fitter, row, STUCK_ROUTES);
	if (!hidden || hidden->is_adjacent)
		spread(fitter, &column, hidden);
	for (uint32_t row = 0; row < rows; row++)
		if (!is_stuck(fitter, row, STUCK_ROUTES) &&
		    (hidden || now[row] != goal[row] || crosses_stuck_switch(fitter, goal, row)))
			now[row] = LFT_NO_ROUTE;
	for (uint32_t row = 0; row < rows; row++) {
		if (fitter->hops[row] == NONE)
			goal[row] = now[row];
		routes_set(fitter->routes, row, lid, now[row]);
	}
	vec_push(&fitter->claims, (struct claim){ column, hidden ? hidden->lids.switch_port != 0
								 : network_owner(fitter->network, lid) &
									   (SENDER_HOST | SENDER_MANAGER) });
}

/* Adds to a set the LIDs that other switches send to a stuck one, and that it does not deliver. */
static void find_transit(const struct fitter *fitter, uint32_t row, uint64_t *lids)
{
	const struct network *network = fitter->network;

	for (uint32_t channel = row * network->width; channel < (row + 1) * network->width; channel++) {
		uint32_t far = network->next[channel];

		for (unsigned lid = 1; far != NO_ROW && lid <= fitter->routes->top; lid++)
			if (routes_table(fitter->routes, far)[lid] == network->arrival[channel] &&
			    !delivers(fitter, row, routes_table(fitter->routes, row)[lid], lid, false))
				bitset_add(lids, lid);
	}
}

static void add_claims(struct fitter *fitter)
{
	struct routes *routes = fitter->routes;
	uint64_t *transit = arena_array(fitter->arena, uint64_t, bitset_words(routes->stride));

	for (uint32_t row = 0; row < routes->switch_count; row++)
		if (is_stuck(fitter, row, STUCK_ROUTES))
			memcpy(routes_edit(routes, row), routes_table(fitter->installed, row), routes->stride);
	for (uint32_t row = 0; row < routes->switch_count; row++)
		if (is_stuck(fitter, row, STUCK_ANY))
			find_transit(fitter, row, transit);
	vec_each(endport, &fitter->target->hidden)
		for (unsigned lid = endport->lids.lid; lid <= MIN(hidden_last_lid(endport), routes->top); lid++) {
			bitset_remove(transit, lid);
			add_claim(fitter, lid, endport);
		}
	bitset_each(lid, transit, routes->stride)
		add_claim(fitter, lid, NULL);
}

/*
 * Keeps room for any multicast, so that the routes do not depend on who has joined: one group goes along the spanning
 * tree as far as the stuck switches, and another comes from those.
 */
static void reserve_tree_turns(const struct fitter *fitter, struct turns *turns)
{
	const struct network *network = fitter->network;
	const struct routes *routes = fitter->routes;
	g_autoptr(multicast_routes_t) trees = multicast_routes_new(network->scope->fabric, routes, 2);

	for (uint32_t channel = 0; channel < network->channels; channel++) {
		uint32_t row = channel / network->width, port = channel % network->width, far = network->next[channel];

		if (far == NO_ROW)
			continue;
		bool on_tree = routes->tree_port[row] == port || routes->tree_port[far] == network->arrival[channel];
		uint16_t *inwards = &trees->mft[row][port / MFT_POSITION_PORTS],
			 bit = (uint16_t)(1U << port % MFT_POSITION_PORTS);

		if (on_tree && !is_stuck(fitter, row, STUCK_ANY))
			*inwards |= bit;
		if ((on_tree || is_stuck(fitter, row, STUCK_TREES)) && !is_stuck(fitter, far, STUCK_ANY))
			inwards[node_mft_positions(network_switch(network, row))] |= bit;
	}
	trees_check(turns, &(struct tables){ .routes = routes, .multicast = trees });
}

/* Of a claim's entries, admits those that the switches hold already, or else the rest. */
static void admit(struct fitter *fitter, struct mixer *mixer, struct mixture *mixture, struct column *column,
		  bool only_installed)
{
	column_find_upstream(fitter->arena, mixer, column);
	mixture_start(mixer, mixture, column);
	for (uint32_t row = 0; row < fitter->network->rows; row++) {
		if (column->now[row] == column->goal[row] ||
		    (only_installed && column->goal[row] != routes_table(fitter->installed, row)[column->lid]))
			continue;
		bool safe = mixture_admit(mixer, mixture, row);

		mixer_settle(mixer, safe);
		if (safe)
			routes_set(fitter->routes, row, column->lid, column->goal[row]);
	}
	for (uint32_t row = 0; row < fitter->network->rows; row++)
		column->now[row] = routes_table(fitter->routes, row)[column->lid];
}

/* False if there is a loop even without them. */
static bool admit_claims(struct fitter *fitter)
{
	g_autoptr(flow_t) flow = flow_run(fitter->network, fitter->routes, FLOW_FULL, NULL);
	struct mixer *mixer = mixer_new(fitter->arena, fitter->network, fitter->routes);
	struct mixture *mixture = mixture_new(fitter->arena, mixer);

	reserve_tree_turns(fitter, flow->turns);
	g_autoptr(turn_order_t) order = mixer->order = turn_order_new(flow->turns, NULL);

	mixer->turns = flow->turns;
	mixer->may_cut_off = true;
	for (unsigned turn = 0; order && turn < 4; turn++)
		vec_each(claim, &fitter->claims)
			if (claim->for_host == (turn < 2))
				admit(fitter, mixer, mixture, &claim->column, turn % 2 == 0);
	return order;
}

static bool fit_routes(const struct target *target, const struct scope *scope, const struct routes *installed)
{
	g_autoptr(arena_t) arena = arena_new();
	struct routes *routes = target->routing->routes;
	struct fitter fitter = {
		.arena = arena,
		.target = target,
		.network = network_new(arena, scope, &(struct tables){ .lids = target->lids, .routes = routes },
				       VIEW_INTENDED),
		.installed = installed,
		.routes = routes,
		.hops = arena_array(arena, uint32_t, routes->switch_count),
		.queue = arena_array(arena, uint32_t, routes->switch_count),
		.is_lost = arena_array(arena, bool, routes->switch_count),
	};

	add_claims(&fitter);
	bool fits = admit_claims(&fitter);

	vec_free(&fitter.claims);
	routes_share_equal(routes, installed);
	return fits;
}

/* The verifier has the last word. False if it finds a loop. */
static bool judge(struct target *target, const struct scope *scope, const struct multicast_demand *demand,
		  struct findings *findings)
{
	const struct tables tables = { target->lids, target->routing->routes, target->multicast, demand, NULL };
	struct route_quality *quality = &target->quality;
	g_auto(findings_t) faults = { 0 };

	quality->known = true;
	quality->sound = verify_tables(scope, &tables, TABLES_INTENDED, &quality->verdict, &faults);
	vec_each(fault, &faults.list)
		if (fault->kind == FINDING_ROUTE_UNREACHABLE)
			findings_add(findings, *fault, "%s", fault->message);
	return !quality->verdict.forwarding_loop && !quality->verdict.credit_loop;
}

uint32_t home_switch(const struct fabric *fabric)
{
	const struct port *local = fabric_port(fabric, fabric->local_port);

	return local->on_switch ? local->node : fabric_port(fabric, local->peer)->node;
}

/* The stuck switch whose table is furthest from the engine's, other than the manager's own; or NONE. */
static uint32_t worst_misfit(const struct target *target, const struct fabric *fabric, const struct routes *ideal,
			     const struct routes *installed)
{
	uint32_t home = home_switch(fabric), worst = NONE;
	unsigned most = 0;

	for (uint32_t row = 0; row < ideal->switch_count; row++) {
		uint32_t node = ideal->switches[row];
		unsigned differences = 1;

		if (!target_is_stuck(target, node, STUCK_ANY) || target_is_stuck(target, node, STUCK_ISOLATED) ||
		    node == home)
			continue;
		table_each_difference(lid, routes_table(ideal, row), routes_table(installed, row), ideal->stride)
			differences++;
		if (differences > most) {
			most = differences;
			worst = node;
		}
	}
	return worst;
}

bool fit_tables(struct target *target, const struct target_inputs *inputs, const struct routes *installed,
		struct findings *findings, GError **error)
{
	const struct scope scope = { target->spec, inputs->fabric, target->identity };
	g_autoptr(routes_t) ideal = routes_share(target->routing->routes);
	bool fits = fit_routes(target, &scope, installed);

	/* It speaks of the engine's own tables. */
	g_clear_pointer(&target->proof, proof_free);
	routing_remember_amendments(target->routing, ideal);
	if (fits && target->stuck && inputs->multicast) {
		multicast_routes_free(target->multicast);
		fits = (target->multicast = fit_trees(target, &scope, inputs->multicast, NULL));
	}
	if (fits && judge(target, &scope, inputs->multicast, findings))
		return true;
	uint32_t misfit = worst_misfit(target, inputs->fabric, ideal, installed);

	error_set(error, "no routes were found that are free of loops beside the tables of the switches that take no "
			 "new ones; restart those switches, or switch them off");
	return misfit != NONE && error_set_misfit(error, misfit);
}

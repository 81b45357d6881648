#include "policies/verify/trees.h"

enum { PORT_SET_WORDS = 4, PORT_SET_SIZE = PORT_SET_WORDS * 64 };

/* One switch's part in the group at hand. */
struct branch {
	uint64_t out[PORT_SET_WORDS], in[PORT_SET_WORDS]; /* the ports that it sends by, and that switches send to */
	uint32_t leader;                                  /* towards the representative of its component */
	bool listed;
	bool sends, hears; /* to and from the group's first receiver */
};

struct group {
	struct turns *turns;
	const struct network *network;
	const struct tables *tables;
	unsigned index;
	struct branch *branches; /* by row; zero unless listed */
	VEC(uint32_t) rows;      /* those listed */
	uint32_t *queue;
	struct tree_faults faults;
};

static struct branch *branch_at(struct group *group, uint32_t row)
{
	struct branch *branch = &group->branches[row];

	if (!branch->listed) {
		branch->listed = true;
		branch->leader = row;
		vec_push(&group->rows, row);
	}
	return branch;
}

static void load_group(struct group *group, unsigned index)
{
	const struct network *network = group->network;
	const struct multicast_routes *multicast = group->tables->multicast;

	vec_each(row, &group->rows)
		group->branches[*row] = (struct branch){ 0 };
	group->rows.count = 0;
	group->index = index;
	for (uint32_t row = 0; index < multicast->mlid_count && row < network->rows; row++) {
		unsigned positions = node_mft_positions(network_switch(network, row));
		const uint16_t *masks = multicast->mft[row] + (size_t)index * positions;

		for (unsigned position = 0; position < positions; position++)
			for (unsigned mask = masks[position]; mask; mask &= mask - 1) {
				unsigned port = position * MFT_POSITION_PORTS + (unsigned)__builtin_ctz(mask);
				uint32_t channel = network_channel(network, row, port);

				bitset_add(branch_at(group, row)->out, port);
				if (network->next[channel] != NO_ROW)
					bitset_add(branch_at(group, network->next[channel])->in,
						   network->arrival[channel]);
			}
	}
}

static uint32_t leader_of(struct branch *branches, uint32_t row)
{
	while (branches[row].leader != row)
		row = branches[row].leader = branches[branches[row].leader].leader;
	return row;
}

/* A channel whose link closes a cycle, whichever way each link is used; or NONE. */
static uint32_t closing_channel(struct group *group)
{
	const struct network *network = group->network;

	vec_each(row, &group->rows)
		bitset_each(port, group->branches[*row].out, PORT_SET_SIZE) {
			uint32_t channel = network_channel(network, *row, port), far = network->next[channel];

			if (far == NO_ROW)
				continue;
			/* A link that is used both ways counts once. */
			if (bitset_has(group->branches[*row].in, port) && network_reverse(network, channel) < channel)
				continue;
			uint32_t ours = leader_of(group->branches, *row), theirs = leader_of(group->branches, far);

			if (ours == theirs)
				return channel;
			group->branches[ours].leader = theirs;
		}
	return NONE;
}

/* The set of lanes on which the group's packets, which have lane SL 0, leave by a channel. */
static unsigned lanes_leaving(const struct group *group, uint32_t channel)
{
	const struct network *network = group->network;
	const struct routes *routes = group->tables->routes;
	uint32_t row = channel / network->width, out = channel % network->width;
	unsigned port_count = network_switch(network, row)->port_count, lanes = 0;

	if (!routes->lanes.vl)
		return 1;
	for (unsigned in = 0; in <= port_count; in++)
		if (in != out && (network->sender[channel - out + in] || bitset_has(group->branches[row].in, in)))
			lanes |= 1U << routes_vl(routes, row, port_count, in, out, 0);
	return lanes;
}

static void add_turns(struct group *group, uint32_t row)
{
	const struct network *network = group->network;
	struct turns *turns = group->turns;
	unsigned port_count = network_switch(network, row)->port_count;

	bitset_each(in, group->branches[row].in, PORT_SET_SIZE) {
		uint32_t feeder = network_reverse(network, network_channel(network, row, in));
		unsigned lanes = lanes_leaving(group, feeder);

		bitset_each(out, group->branches[row].out, PORT_SET_SIZE) {
			if (out == in || network->next[network_channel(network, row, out)] == NO_ROW)
				continue;
			unsigned turn =
				out * turns->lanes + routes_vl(group->tables->routes, row, port_count, in, out, 0);

			for (unsigned lane = 0; lane < turns->lanes; lane++)
				if (lanes >> lane & 1)
					bitset_add(turns_from(turns, feeder * turns->lanes + lane), turn);
		}
	}
}

/* Marks the switches that hear from `root`, or those that send to it. */
static void flood(struct group *group, uint32_t root, bool outwards)
{
	uint32_t tail = 0;

	group->queue[tail++] = root;
	*(outwards ? &branch_at(group, root)->hears : &branch_at(group, root)->sends) = true;
	for (uint32_t head = 0; head < tail; head++) {
		const struct branch *branch = &group->branches[group->queue[head]];

		bitset_each(port, outwards ? branch->out : branch->in, PORT_SET_SIZE) {
			uint32_t far = group->network->next[network_channel(group->network, group->queue[head], port)];

			if (far == NO_ROW)
				continue;
			bool *marked = outwards ? &group->branches[far].hears : &group->branches[far].sends;

			if (!*marked)
				group->queue[tail++] = far;
			*marked = true;
		}
	}
}

/* The member's endport; NONE if it is absent or takes no part. */
static uint32_t member_port(const struct network *network, const struct multicast_member *member)
{
	uint32_t port = fabric_find_port(network->scope->fabric, member->port_guid);

	return port != NONE && network_exit(network, port) != NONE ? port : NONE;
}

static bool delivers(const struct group *group, uint32_t channel)
{
	const struct branch *branch = &group->branches[channel / group->network->width];

	return branch->hears && bitset_has(branch->out, channel % group->network->width);
}

/* In a tree, every member reaches every receiver if all reach one receiver, and that one reaches the others. */
static void check_members(struct group *group, const struct multicast_membership *membership)
{
	const struct network *network = group->network;
	uint32_t first = NONE;

	for (size_t i = 0; i < membership->member_count && first == NONE; i++)
		if (membership->members[i].receives)
			first = member_port(network, &membership->members[i]);
	if (first == NONE)
		return;
	uint32_t root = network_exit(network, first);

	flood(group, root / network->width, true);
	flood(group, root / network->width, false);
	for (size_t i = 0; i < membership->member_count; i++) {
		uint32_t port = member_port(network, &membership->members[i]);

		if (port == NONE || port == first)
			continue;
		uint32_t channel = network_exit(network, port);

		if (group->branches[channel / network->width].sends && delivers(group, root) &&
		    (!membership->members[i].receives || delivers(group, channel)))
			continue;
		if (!group->faults.incomplete_groups++) {
			group->faults.incomplete_mlid = membership->mlid;
			group->faults.member = port;
			group->faults.other_member = first;
		}
		return;
	}
}

static void check_tree(struct group *group)
{
	uint32_t closing = closing_channel(group);

	if (closing != NONE && !group->faults.cyclic_groups++) {
		group->faults.cyclic_mlid = (uint16_t)(LID_MULTICAST_BASE + group->index);
		group->faults.closing_port = network_port(group->network, closing);
	}
	vec_each(row, &group->rows)
		add_turns(group, *row);
}

struct tree_faults trees_check(struct turns *turns, const struct tables *tables)
{
	if (!tables->multicast)
		return (struct tree_faults){ 0 };
	unsigned mlids = tables->multicast->mlid_count;
	g_autofree struct branch *branches = g_new0(struct branch, turns->network->rows);
	g_autofree uint32_t *queue = g_new(uint32_t, turns->network->rows);
	g_autofree bool *checked = g_new0(bool, mlids);
	struct group group = {
		.turns = turns, .network = turns->network, .tables = tables, .branches = branches, .queue = queue
	};

	for (size_t i = 0; tables->demand && i < tables->demand->group_count; i++) {
		load_group(&group, (unsigned)tables->demand->groups[i].mlid - LID_MULTICAST_BASE);
		if (group.index < mlids) {
			check_tree(&group);
			checked[group.index] = true;
		}
		check_members(&group, &tables->demand->groups[i]);
	}
	for (unsigned index = 0; index < mlids; index++)
		if (!checked[index]) {
			load_group(&group, index);
			check_tree(&group);
		}
	vec_free(&group.rows);
	return group.faults;
}

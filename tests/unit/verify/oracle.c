#include "tests/unit/verify/oracle.h"

struct oracle {
	const struct rig *rig;
	const struct routes *tables[2];
	struct opinion opinion;
	uint32_t lanes, vertices;
	GArray **depends; /* by port * lanes + lane */
	uint64_t *load;   /* by port */
	bool *on_path;    /* by node */
	/* The packet at hand. */
	unsigned lid, sl, hops;
	bool between_hosts;
};

static bool is_active(const struct fabric *fabric, uint32_t port)
{
	return fabric_port(fabric, port)->peer != NONE && port_get(fabric, port, PI_STATE) == PORT_ACTIVE;
}

static bool takes_part(const struct rig *rig, uint32_t port)
{
	return port != NONE && rig->lids->base[port] &&
	       (port_on_switch(rig->fabric, port) || is_active(rig->fabric, port));
}

static bool is_host(const struct rig *rig, uint32_t port)
{
	return takes_part(rig, port) && !port_on_switch(rig->fabric, port) &&
	       !node_is_aggregation(rig->fabric, fabric_port(rig->fabric, port)->node);
}

static void depend(struct oracle *oracle, uint32_t from, uint32_t to)
{
	if (!oracle->depends[from])
		oracle->depends[from] = g_array_new(false, false, sizeof to);
	for (guint i = 0; i < oracle->depends[from]->len; i++)
		if (g_array_index(oracle->depends[from], uint32_t, i) == to)
			return;
	g_array_append_val(oracle->depends[from], to);
}

/* A packet enters a switch by port `in`, while holding the vertex `held`. True if it must arrive. */
static bool follow(struct oracle *oracle, uint32_t in, uint32_t held)
{
	const struct fabric *fabric = oracle->rig->fabric;
	const struct port *entrance = fabric_port(fabric, in);
	const struct node *node = fabric_node(fabric, entrance->node);
	uint32_t row = oracle->tables[0]->row[entrance->node], owner = oracle->rig->lids->owner[oracle->lid];
	unsigned entries[] = { routes_table(oracle->tables[0], row)[oracle->lid],
			       routes_table(oracle->tables[1], row)[oracle->lid] };
	bool looped = oracle->on_path[entrance->node], arrives = !looped;

	oracle->opinion.forwarding_loop |= looped;
	oracle->on_path[entrance->node] = true;
	for (unsigned i = 0; i < 1U + (entries[0] != entries[1]); i++) {
		uint32_t out = node->first_port + entries[i];

		if (entries[i] > node->port_count || (entries[i] && !is_active(fabric, out))) {
			arrives = false;
			continue;
		}
		uint32_t far = entries[i] ? fabric_port(fabric, out)->peer : out;

		if (!entries[i] || !port_on_switch(fabric, far)) {
			arrives &= far == owner;
			continue;
		}
		uint32_t vertex = out * oracle->lanes + routes_vl(oracle->tables[1], row, node->port_count,
								  entrance->number, entries[i], oracle->sl);

		if (held != NONE)
			depend(oracle, held, vertex);
		oracle->load[out] += oracle->between_hosts;
		oracle->hops++;
		if (!looped)
			arrives &= follow(oracle, far, vertex);
	}
	oracle->on_path[entrance->node] = looped;
	return arrives;
}

static void send_packet(struct oracle *oracle, uint32_t from, unsigned lid)
{
	const struct rig *rig = oracle->rig;
	uint32_t to = rig->lids->owner[lid], manager = rig->fabric->local_port;
	uint32_t in = port_on_switch(rig->fabric, from) ? from : fabric_port(rig->fabric, from)->peer;

	if (to == from ||
	    !(is_host(rig, from) || (takes_part(rig, to) && (is_host(rig, to) || from == manager || to == manager))))
		return;
	oracle->lid = lid;
	oracle->sl = routes_path_sl(oracle->tables[1], oracle->tables[1]->row[fabric_port(rig->fabric, in)->node], lid);
	oracle->hops = 0;
	oracle->between_hosts = is_host(rig, from) && is_host(rig, to);
	if (follow(oracle, in, NONE)) {
		g_hash_table_add(oracle->opinion.delivered, GSIZE_TO_POINTER((size_t)from << 16 | lid));
		oracle->opinion.host_pairs += oracle->between_hosts;
		oracle->opinion.hops += oracle->between_hosts ? oracle->hops : 0;
	} else if (takes_part(rig, to)) {
		++*(oracle->between_hosts ? &oracle->opinion.lost_host_pairs : &oracle->opinion.lost_service_pairs);
	}
}

static bool reaches_cycle(const struct oracle *oracle, uint32_t vertex, uint8_t *colour)
{
	if (colour[vertex] || !oracle->depends[vertex])
		return colour[vertex] == 1;
	colour[vertex] = 1;
	for (guint i = 0; i < oracle->depends[vertex]->len; i++)
		if (reaches_cycle(oracle, g_array_index(oracle->depends[vertex], uint32_t, i), colour))
			return true;
	colour[vertex] = 2;
	return false;
}

struct opinion oracle_judge(const struct rig *rig, const struct routes *first, const struct routes *second)
{
	g_autoptr(arena_t) arena = arena_new();
	size_t ports = rig->fabric->ports.count;
	struct oracle oracle = { .rig = rig, .tables = { first, second }, .lanes = second->lanes.vl_count };
	uint8_t *colour = arena_array(arena, uint8_t, ports * oracle.lanes);

	oracle.vertices = ports * oracle.lanes;
	oracle.depends = arena_array(arena, GArray *, oracle.vertices);
	oracle.load = arena_array(arena, uint64_t, ports);
	oracle.on_path = arena_array(arena, bool, rig->fabric->nodes.count);
	oracle.opinion.delivered = g_hash_table_new(NULL, NULL);
	for (uint32_t from = 0; from < ports; from++)
		for (unsigned lid = 1; takes_part(rig, from) && lid < first->stride; lid++)
			send_packet(&oracle, from, lid);
	for (uint32_t port = 0; port < ports; port++)
		oracle.opinion.busiest_link_load = MAX(oracle.opinion.busiest_link_load, oracle.load[port]);
	oracle.opinion.credit_loop = oracle.opinion.forwarding_loop;
	for (uint32_t vertex = 0; vertex < oracle.vertices && !oracle.opinion.credit_loop; vertex++)
		oracle.opinion.credit_loop = reaches_cycle(&oracle, vertex, colour);
	for (uint32_t vertex = 0; vertex < oracle.vertices; vertex++)
		if (oracle.depends[vertex])
			g_array_unref(oracle.depends[vertex]);
	return oracle.opinion;
}

void opinion_clear(struct opinion *opinion)
{
	g_clear_pointer(&opinion->delivered, g_hash_table_unref);
}

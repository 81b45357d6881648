/* Probing: a NodeInfo sent out of a port tells who is at the other end. */
#include "controller/fabric/discover/sweep.h"
#include "schema/fabric/place.h"

enum { MAX_STRIKES = 3, MAX_SILENCES = 2, MAX_RECHECKS = 3, MAX_PROBES = 24 };

static void settle(struct sweep *sweep, uint32_t port, enum port_fault fault, uint64_t fault_guid)
{
	struct port *near = fabric_port(sweep->fabric, port);

	near->fault = (uint8_t)fault;
	near->fault_guid = fault_guid;
	near->known |= KNOWN_PEER;
	sweep->ports.items[port].probed = true;
}

static void reject(struct sweep *sweep, uint32_t port, enum port_fault fault, uint64_t guid)
{
	sweep_unlink(sweep, port);
	settle(sweep, port, fault, guid);
}

static bool is_plausible(const uint8_t *info, bool local)
{
	unsigned type = field_get(info, NI_TYPE);
	unsigned ports = field_get(info, NI_PORT_COUNT);
	unsigned arrival = field_get(info, NI_LOCAL_PORT);

	return type >= NODE_ADAPTER && type <= NODE_ROUTER && ports >= 1 && ports <= MAX_PORT_NUMBER &&
	       arrival <= ports && (arrival || (local && type == NODE_SWITCH)) && field_get64(info, NI_NODE_GUID) &&
	       field_get64(info, NI_PORT_GUID);
}

static bool same_shape(const struct node *node, const uint8_t *info)
{
	return node->type == field_get(info, NI_TYPE) && node->port_count == field_get(info, NI_PORT_COUNT);
}

static uint32_t arrival_port(const struct fabric *fabric, uint32_t node, const uint8_t *info)
{
	return fabric_node(fabric, node)->first_port + field_get(info, NI_LOCAL_PORT);
}

/* Finds or adds the node that answered, and returns the port that the probe arrived by. */
static uint32_t admit(struct sweep *sweep, const uint8_t *info, uint64_t m_key)
{
	struct fabric *fabric = sweep->fabric;
	uint64_t guid = field_get64(info, NI_NODE_GUID);
	uint32_t node = fabric_find_node(fabric, guid);

	if (node == NONE || !same_shape(fabric_node(fabric, node), info)) {
		idmap_put(&fabric->node_by_guid, guid, NONE);
		node = fabric_add_node(fabric, guid, field_get(info, NI_TYPE), field_get(info, NI_PORT_COUNT));
		sweep_cover_new_nodes(sweep);
	}
	uint32_t port = arrival_port(fabric, node, info);
	uint32_t endport = port_endport(fabric, port);

	sweep_revisit(sweep, port);
	memcpy(fabric_node(fabric, node)->info, info, SMP_DATA_SIZE);
	idmap_put(&fabric->port_by_guid, field_get64(info, NI_PORT_GUID), NONE);
	fabric_set_port_guid(fabric, endport, field_get64(info, NI_PORT_GUID));
	if (!(fabric_port(fabric, endport)->known & KNOWN_PORT_INFO) || sweep->nodes.items[node].suspect)
		fabric_port(fabric, endport)->m_key = m_key;
	return port;
}

/* Has a cable looked at again from both ends. */
static void doubt_link(struct sweep *sweep, uint32_t port)
{
	uint32_t peer = fabric_port(sweep->fabric, port)->peer;

	sweep_doubt(sweep, port, KNOWN_PORT_INFO | KNOWN_PEER);
	if (peer != NONE)
		sweep_doubt(sweep, peer, KNOWN_PORT_INFO | KNOWN_PEER);
}

/* Doubts every cable of a node. Returns whether it has any. */
static bool doubt_node(struct sweep *sweep, uint32_t node)
{
	bool cabled = false;

	fabric_each_port(p, fabric_node(sweep->fabric, node)) {
		if (fabric_port(sweep->fabric, p)->peer != NONE) {
			doubt_link(sweep, p);
			cabled = true;
		}
	}
	return cabled;
}

/*
 * The GUID in this answer that the model has somewhere else, or 0. That is either a second device with one GUID, or a
 * cable that has moved; the old place is marked to be looked at again, which tells them apart.
 */
static uint64_t find_clash(struct sweep *sweep, uint32_t near, const uint8_t *info)
{
	const struct fabric *fabric = sweep->fabric;
	uint64_t node_guid = field_get64(info, NI_NODE_GUID);
	uint64_t port_guid = field_get64(info, NI_PORT_GUID);
	uint32_t node = fabric_find_node(fabric, node_guid);
	uint32_t holder = fabric_find_port(fabric, port_guid);

	if (node != NONE && !same_shape(fabric_node(fabric, node), info))
		return doubt_node(sweep, node) ? node_guid : 0;
	if (node != NONE) {
		uint32_t far = arrival_port(fabric, node, info);
		uint32_t peer = fabric_port(fabric, far)->peer;
		bool is_down = sweep->ports.items[far].fresh && port_get(fabric, far, PI_STATE) == PORT_DOWN;

		if (far == near || (peer != NONE && peer != near) || (is_down && port_on_switch(fabric, far))) {
			doubt_link(sweep, far);
			return node_guid;
		}
	}
	/* The planes of one adapter's port share its GUID. */
	if (holder == NONE || fabric_port(fabric, holder)->node == node || !port_is_endport(fabric, holder))
		return 0;
	return doubt_node(sweep, fabric_port(fabric, holder)->node) ? port_guid : 0;
}

/* Of two adapters with one GUID, the one that a manager has already brought up stays. */
static bool evict_newcomer(struct sweep *sweep, uint32_t near, const uint8_t *info)
{
	struct fabric *fabric = sweep->fabric;
	uint32_t holder = fabric_find_port(fabric, field_get64(info, NI_PORT_GUID));

	if (holder == NONE || holder == fabric->local_port || fabric_port(fabric, holder)->peer == NONE)
		return false;
	uint32_t rival = fabric_port(fabric, holder)->peer;

	if (port_get(fabric, near, PI_STATE) != PORT_ACTIVE || port_get(fabric, rival, PI_STATE) == PORT_ACTIVE)
		return false;
	sweep_unlink(sweep, rival);
	discover_forget_node(fabric, fabric_port(fabric, holder)->node);
	return true;
}

/* A link in Init has been trained anew: whatever is at its far end may have restarted. */
static void distrust_far_end(struct sweep *sweep, uint32_t far)
{
	struct fabric *fabric = sweep->fabric;
	uint32_t endport = port_endport(fabric, far);

	if (!sweep->ports.items[endport].fresh) {
		port_node(fabric, far)->known &= (uint8_t) ~(KNOWN_DESCRIPTION | KNOWN_SWITCH_INFO);
		fabric_port(fabric, endport)->known &= (uint8_t)~KNOWN_PORT_INFO;
	}
	if (!sweep->ports.items[far].fresh)
		fabric_port(fabric, far)->known &= KNOWN_PEER;
}

static void take_link(struct sweep *sweep, uint32_t near, const uint8_t *info, uint64_t m_key)
{
	struct fabric *fabric = sweep->fabric;
	size_t nodes_before = fabric->nodes.count;
	uint32_t far = admit(sweep, info, m_key);
	bool is_new = fabric_port(fabric, near)->peer != far;

	if (is_new)
		fabric_link(fabric, near, far);
	sweep->relinked |= is_new;
	sweep->paths_stale |= is_new && (port_on_switch(fabric, far) || far == fabric->local_port);
	if (is_new && !sweep->ports.items[near].fresh)
		fabric_port(fabric, near)->known = 0;
	settle(sweep, near, FAULT_NONE, 0);
	/* Every other link between switches is probed from both ends, which is what exposes a cloned switch. */
	if (fabric->nodes.count > nodes_before || (!port_on_switch(fabric, far) && far != fabric->local_port))
		settle(sweep, far, FAULT_NONE, 0);
	else if (is_new)
		fabric_port(fabric, far)->known &= (uint8_t)~KNOWN_PEER;
	if (is_new || port_get(fabric, near, PI_STATE) == PORT_INIT)
		distrust_far_end(sweep, far);
}

static bool is_unwanted(const struct sweep *sweep, uint32_t near, const uint8_t *info)
{
	uint64_t far_guid = field_get64(info, NI_NODE_GUID);
	const uint64_t places[] = {
		port_place_id((struct port_place){ far_guid, 0 }),
		port_place_id((struct port_place){ far_guid, (uint8_t)field_get(info, NI_LOCAL_PORT) }),
		port_place_id(port_place(sweep->fabric, near)),
	};

	for (size_t i = 0; sweep->options->unwanted && i < G_N_ELEMENTS(places); i++)
		if (idmap_get(sweep->options->unwanted, places[i]) != NONE)
			return true;
	return false;
}

static void take_answer(struct sweep *sweep, uint32_t near, const uint8_t *info, uint64_t m_key)
{
	struct fabric *fabric = sweep->fabric;
	uint64_t guid = field_get64(info, NI_NODE_GUID);
	uint32_t node = fabric_find_node(fabric, guid);

	if (is_unwanted(sweep, near, info)) {
		reject(sweep, near, FAULT_NONSENSE, guid);
		return;
	}
	if (node != NONE && sweep->nodes.items[node].fault) {
		reject(sweep, near, sweep->nodes.items[node].fault, guid);
		return;
	}
	if (node == NONE || !same_shape(fabric_node(fabric, node), info) ||
	    fabric_port(fabric, near)->peer != arrival_port(fabric, node, info))
		sweep_unlink(sweep, near);
	uint64_t clash = find_clash(sweep, near, info);

	if (!clash || (sweep->ports.items[near].rechecks && evict_newcomer(sweep, near, info)))
		take_link(sweep, near, info, m_key);
	else
		reject(sweep, near, FAULT_DUPLICATE, clash);
	if (clash && !sweep->ports.items[near].rechecks)
		vec_push(&sweep->clashes, near);
}

/* Nobody can look at those cables again, so where they last led is no proof that a GUID is in two places. */
static void forget_cables_out_of_reach(struct sweep *sweep)
{
	vec_each(node, &sweep->fabric->nodes) {
		if (node->type != NODE_SWITCH || sweep_can_reach(sweep, node->first_port))
			continue;
		fabric_each_port(p, node) {
			sweep_unlink(sweep, p);
			sweep_doubt(sweep, p, UINT8_MAX);
		}
	}
}

void links_recheck_clashes(struct sweep *sweep)
{
	if (sweep->clashes.count)
		forget_cables_out_of_reach(sweep);
	vec_each(port, &sweep->clashes) {
		struct port_notes *notes = &sweep->ports.items[*port];

		if (fabric_port(sweep->fabric, *port)->fault == FAULT_DUPLICATE && notes->rechecks < MAX_RECHECKS) {
			notes->rechecks++;
			sweep_doubt(sweep, *port, KNOWN_PEER);
			sweep->busy = true;
		}
	}
}

/* The near end has just answered, so a far node that failed before has only itself to blame. */
static void judge_suspect(struct sweep *sweep, uint32_t node)
{
	struct node_notes *notes = &sweep->nodes.items[node];

	if (notes->suspect && ++notes->strikes >= MAX_STRIKES)
		sweep_give_up(sweep, node, FAULT_SILENT);
	notes->suspect = false;
}

/* The port GUID that is probably behind a port, from which its M_Key may be derived. */
static uint64_t expected_guid(struct sweep *sweep, uint32_t near)
{
	const struct fabric *fabric = sweep->fabric;
	const struct memory *memory = sweep->options->memory;
	const struct port *port = fabric_port(fabric, near);

	if (port->peer != NONE)
		return fabric_port(fabric, port_endport(fabric, port->peer))->guid;
	if (!memory)
		return 0;
	if (!sweep->neighbours.count)
		vec_each(neighbour, &memory->neighbours)
			idmap_put(&sweep->neighbours, port_place_id(neighbour->place),
				  (uint32_t)(neighbour - memory->neighbours.items));
	uint32_t known = idmap_get(&sweep->neighbours, port_place_id(port_place(fabric, near)));

	return known == NONE ? 0 : memory->neighbours.items[known].port_guid;
}

static bool try_next_key(struct sweep *sweep, const struct smp_request *request, uint64_t port_guid)
{
	struct smp_request again = *request;

	if (!sweep_m_key(sweep, port_guid, ++again.detail, &again.m_key))
		return false;
	sweep_submit(sweep, &again, request->done);
	return true;
}

static void probed(const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = request->context;
	struct fabric *fabric = sweep->fabric;
	uint32_t near = request->subject;
	uint32_t peer = fabric_port(fabric, near)->peer;
	uint32_t far_node = peer == NONE ? NONE : fabric_port(fabric, peer)->node;

	if (sweep->nodes.items[fabric_port(fabric, near)->node].fault)
		return;
	if (reply->outcome == SMP_SILENT && try_next_key(sweep, request, expected_guid(sweep, near)))
		return;
	if (reply->outcome == SMP_ANSWERED && is_plausible(reply->data, false))
		take_answer(sweep, near, reply->data, request->m_key);
	else if (reply->outcome != SMP_SILENT)
		reject(sweep, near, FAULT_NONSENSE, 0);
	else if (++sweep->ports.items[near].silences < MAX_SILENCES)
		fabric_port(fabric, near)->known &= (uint8_t)~KNOWN_PORT_INFO; /* the link may just have gone down */
	else
		reject(sweep, near, FAULT_SILENT,
		       peer == NONE ? fabric_port(fabric, near)->fault_guid : fabric_node(fabric, far_node)->guid);
	if (far_node != NONE && fabric_port(fabric, near)->known & KNOWN_PEER)
		judge_suspect(sweep, far_node);
}

static struct smp_request probe_request(struct sweep *sweep, uint64_t port_guid)
{
	struct smp_request request = { .method = UMAD_METHOD_GET,
				       .attribute = UMAD_SM_ATTR_NODE_INFO,
				       .probing = true };

	sweep_m_key(sweep, port_guid, 0, &request.m_key);
	return request;
}

void links_probe(struct sweep *sweep, uint32_t port)
{
	struct smp_request request = probe_request(sweep, expected_guid(sweep, port));

	sweep->busy = true;
	if (!sweep_check_way(sweep, port))
		return;

	request.queue = fabric_port(sweep->fabric, port)->node;
	request.subject = port;
	/* A device that gives another answer every time would keep us here for ever. */
	if (++sweep->ports.items[port].probes > MAX_PROBES) {
		sweep->ports.items[port].probes = MAX_PROBES;
		reject(sweep, port, FAULT_NONSENSE, 0);
	} else if (fabric_path_through(sweep->fabric, port, &request.path)) {
		sweep_submit(sweep, &request, probed);
	} else {
		settle(sweep, port, fabric_port(sweep->fabric, port)->peer == NONE ? FAULT_TOO_FAR : FAULT_NONE, 0);
	}
}

static uint64_t local_guid(const struct sweep *sweep)
{
	return smp_transport(sweep->smp)->port_guid;
}

static void probed_local(const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = request->context;

	if (reply->outcome == SMP_ANSWERED && is_plausible(reply->data, true)) {
		uint32_t port = admit(sweep, reply->data, request->m_key);

		sweep->fabric->local_port = port_endport(sweep->fabric, port);
	} else if (!try_next_key(sweep, request, local_guid(sweep))) {
		sweep->local_failed = true;
	}
}

void links_probe_local(struct sweep *sweep)
{
	struct smp_request request = probe_request(sweep, local_guid(sweep));

	sweep_submit(sweep, &request, probed_local);
}

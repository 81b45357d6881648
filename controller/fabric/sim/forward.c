/* Carries a message across the fabric, by its directed route or by the switches' tables. */
#include "controller/fabric/sim/internal.h"

/* Longer than any route without a loop. */
enum { MAX_SWITCHES_CROSSED = 1024 };

static uint32_t numbered_exit(const struct sim *sim, uint32_t at, unsigned number)
{
	const struct node *node = port_node(sim->fabric, at);

	return number && number <= node->port_count && sim_link_is_up(sim, node->first_port + number)
		       ? node->first_port + number
		       : NONE;
}

static void follow_directed_route(struct sim *sim, struct message *message)
{
	uint8_t *data = message->data;
	unsigned hops = field_get(data, SMP_HOP_COUNT) - message->skipped_hops;
	bool returning = field_get(data, SMP_RETURNING);
	/* Routes that are partly LID-routed are not carried. */
	bool alive = field_get(data, SMP_DR_SLID) == LID_PERMISSIVE && field_get(data, SMP_DR_DLID) == LID_PERMISSIVE &&
		     (!hops || message->address.lid == LID_PERMISSIVE);

	message->address = (struct mad_address){ .lid = LID_PERMISSIVE };
	field_set(data, SMP_HOP_POINTER, returning ? 0 : hops + 1);
	for (unsigned hop = 1; alive && hop <= hops; hop++) {
		uint32_t exit = numbered_exit(
			sim, message->port,
			data[returning ? SMP_RETURN_PATH_OFFSET + hops + 1 - hop : SMP_PATH_OFFSET + hop]);

		alive = exit != NONE &&
			(hop == 1 || (port_on_switch(sim->fabric, exit) && !sim_node_of(sim, exit)->silent));
		if (!alive)
			break;
		message->port = fabric_port(sim->fabric, exit)->peer;
		if (message->port == NONE && hop == hops && !returning) {
			agent_imitate_fault(sim, message, exit);
			return;
		}
		alive = message->port != NONE;
		if (alive && !returning)
			data[SMP_RETURN_PATH_OFFSET + hop] = fabric_port(sim->fabric, message->port)->number;
	}
	if (alive)
		agent_receive(sim, message);
	else
		g_free(message);
}

static bool owns_lid(const struct fabric *fabric, uint32_t endport, unsigned lid)
{
	unsigned lmc = port_get(fabric, endport, PI_LMC);

	return lid && lid <= LID_UNICAST_MAX && lid >> lmc == port_get(fabric, endport, PI_LID) >> lmc;
}

/* The index of a key that admits `pkey`, or NONE. Two limited members do not match, unless `any_membership`. */
static uint32_t matching_pkey(const struct port *port, unsigned pkey, bool any_membership)
{
	for (uint32_t i = 0; pkey & PKEY_BASE && i < port->pkey_count; i++)
		if (!((port->pkeys[i] ^ pkey) & PKEY_BASE) && (any_membership || (port->pkeys[i] | pkey) & PKEY_FULL))
			return i;
	return NONE;
}

/* A packet outside VL15, which needs active links and obeys partitions. */
struct traffic {
	unsigned pkey, sl;
};

static bool is_filtered(struct sim *sim, uint32_t port, unsigned direction, unsigned pkey)
{
	const struct port *gate = fabric_port(sim->fabric, port);
	bool inbound = direction == PI_ENFORCE_INBOUND;

	if (!port_on_switch(sim->fabric, port) || !field_get(gate->info, direction))
		return false;
	uint32_t index = matching_pkey(gate, pkey, inbound);

	/* Coming in, a limited member may not pose as a full one. */
	if (inbound && pkey & PKEY_FULL)
		index = matching_pkey(gate, pkey & PKEY_BASE, false);
	if (index == NONE)
		performance_count(sim, port,
				  inbound ? COUNTER_RECEIVE_CONSTRAINT_ERRORS : COUNTER_TRANSMIT_CONSTRAINT_ERRORS);
	return index == NONE;
}

static bool carries(struct sim *sim, uint32_t entry, uint32_t exit, const struct traffic *traffic)
{
	const struct port *out = fabric_port(sim->fabric, exit);
	unsigned in = port_on_switch(sim->fabric, exit) ? fabric_port(sim->fabric, entry)->number : 0;

	if (field_get(out->info, PI_STATE) != PORT_ACTIVE || port_get(sim->fabric, out->peer, PI_STATE) < PORT_ARMED)
		return false;
	if (out->sl2vl && field_get(out->sl2vl[in], sl2vl_entry(traffic->sl % SL_COUNT)) == VL_DROP)
		return false;
	return !is_filtered(sim, exit, PI_ENFORCE_OUTBOUND, traffic->pkey) &&
	       !is_filtered(sim, out->peer, PI_ENFORCE_INBOUND, traffic->pkey);
}

/* The port by which a packet for `lid` reaches its owner, or NONE. `traffic` is NULL for an SMP. */
static uint32_t follow_tables(struct sim *sim, uint32_t source, unsigned lid, const struct traffic *traffic)
{
	const struct fabric *fabric = sim->fabric;
	uint32_t at = source;

	if (owns_lid(fabric, source, lid))
		return source;
	for (unsigned hop = 0; hop < MAX_SWITCHES_CROSSED; hop++) {
		bool on_switch = port_on_switch(fabric, at);
		unsigned number =
			on_switch ? node_forwards(port_node(fabric, at), lid) : fabric_port(fabric, at)->number;

		if (on_switch ? number == 0 : hop > 0)
			return owns_lid(fabric, port_endport(fabric, at), lid) ? at : NONE;
		uint32_t exit = numbered_exit(sim, at, number);

		if (exit == NONE || fabric_port(fabric, exit)->peer == NONE)
			return NONE;
		if (traffic ? !carries(sim, at, exit, traffic) : hop && sim_node_of(sim, at)->silent)
			return NONE;
		at = fabric_port(fabric, exit)->peer;
	}
	return NONE;
}

static bool admit_traffic(struct sim *sim, uint32_t endport, unsigned pkey, struct mad_address *from)
{
	struct port *receiver = fabric_port(sim->fabric, endport);
	uint32_t index = matching_pkey(receiver, pkey, false);

	from->qpn = 1;
	from->pkey_index = (uint16_t)index;
	if (index == NONE)
		field_set(receiver->info, PI_P_KEY_VIOLATIONS,
			  MIN(field_get(receiver->info, PI_P_KEY_VIOLATIONS) + 1, UINT16_MAX));
	return index != NONE;
}

static void follow_lid_route(struct sim *sim, struct message *message)
{
	const struct fabric *fabric = sim->fabric;
	const struct port *source = fabric_port(fabric, message->port);
	struct mad_address *address = &message->address;
	bool is_smp = message_is_smp(message);
	struct traffic traffic = { address->pkey_index < source->pkey_count ? source->pkeys[address->pkey_index] : 0,
				   address->sl };
	unsigned lid = address->lid;
	uint32_t arrival =
		is_smp == !address->qpn ? follow_tables(sim, message->port, lid, is_smp ? NULL : &traffic) : NONE;

	if (arrival == NONE || (!is_smp && !admit_traffic(sim, port_endport(fabric, arrival), traffic.pkey, address))) {
		g_free(message);
		return;
	}
	address->lid = (uint16_t)(field_get(source->info, PI_LID) |
				  (address->path_bits & ((1U << field_get(source->info, PI_LMC)) - 1)));
	address->path_bits = (uint8_t)(lid & ((1U << port_get(fabric, port_endport(fabric, arrival), PI_LMC)) - 1));
	if (address->has_grh) {
		field_set(address->gid, FIELD(0, 64), field_get64(source->info, PI_GID_PREFIX));
		field_set(address->gid, FIELD(64, 64), source->guid);
	}
	message->port = arrival;
	agent_receive(sim, message);
}

void forward_now(struct sim *sim, struct message *message)
{
	if (sim_node_of(sim, message->port)->off)
		g_free(message);
	else if (message_is_directed(message))
		follow_directed_route(sim, message);
	else
		follow_lid_route(sim, message);
}

void forward_send(struct sim *sim, struct message *message)
{
	unsigned most = MIN(sim->faults.max_delay_ms, INT32_MAX - 1);

	if (sim_chance(sim, field_get(message->data, MAD_METHOD) == UMAD_METHOD_TRAP ? sim->faults.trap_loss
										     : sim->faults.loss))
		g_free(message);
	else if (most)
		clock_schedule(sim, (uint64_t)g_rand_int_range(sim->rand, 0, (int)most + 1),
			       (struct event){ .kind = EVENT_DEPARTURE, .message = message });
	else
		forward_now(sim, message);
}

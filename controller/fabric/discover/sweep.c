#include "controller/fabric/discover/sweep.h"

#include "controller/fabric/mad/attributes.h"

void sweep_cover_new_nodes(struct sweep *sweep)
{
	vec_reserve(&sweep->ports, sweep->fabric->ports.count);
	vec_reserve(&sweep->nodes, sweep->fabric->nodes.count);
	for (size_t p = sweep->ports.count, end = sweep->fabric->ports.count; p < end; p++)
		sweep->ports.items[p] = (struct port_notes){ 0 };
	for (size_t n = sweep->nodes.count, end = sweep->fabric->nodes.count; n < end; n++)
		sweep->nodes.items[n] = (struct node_notes){ 0 };
	sweep->ports.count = sweep->fabric->ports.count;
	sweep->nodes.count = sweep->fabric->nodes.count;
}

void sweep_revisit(struct sweep *sweep, uint32_t port)
{
	uint32_t node = fabric_port(sweep->fabric, port)->node;

	fabric_touch(sweep->fabric, node);
	if (!sweep->nodes.items[node].listed)
		vec_push(&sweep->pending, node);
	sweep->nodes.items[node].listed = true;
}

void sweep_doubt(struct sweep *sweep, uint32_t port, unsigned parts)
{
	fabric_port(sweep->fabric, port)->known &= (uint8_t)~parts;
	sweep_revisit(sweep, port);
}

void sweep_submit(struct sweep *sweep, struct smp_request *request, smp_callback *done)
{
	request->done = done;
	request->context = sweep;
	sweep->busy = true;
	smp_submit(sweep->smp, request);
}

static bool is_local(const struct fabric *fabric, uint32_t port)
{
	return port_endport(fabric, port) == fabric->local_port;
}

/* The neighbour's port by which we reach this one, or NONE. */
static uint32_t way_in(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) ? port_node(fabric, port)->via : fabric_port(fabric, port)->peer;
}

bool sweep_can_reach(const struct sweep *sweep, uint32_t port)
{
	const struct fabric *fabric = sweep->fabric;
	uint32_t near = way_in(fabric, port);

	if (is_local(fabric, port))
		return true;
	if (near == NONE || fabric_port(fabric, near)->peer == NONE || !(fabric_port(fabric, near)->known & KNOWN_PEER))
		return false;
	return is_local(fabric, near) || (port_on_switch(fabric, near) && port_node(fabric, near)->via != NONE);
}

bool sweep_check_way(struct sweep *sweep, uint32_t port)
{
	bool checked = true;

	while (!is_local(sweep->fabric, port)) {
		port = way_in(sweep->fabric, port);
		if (port == NONE)
			return false;
		struct port *near = fabric_port(sweep->fabric, port);

		if (near->peer == NONE)
			return false;
		if (!sweep->ports.items[port].probed)
			sweep_doubt(sweep, port, KNOWN_PEER);
		checked = checked && near->known & KNOWN_PEER;
	}
	return checked;
}

void sweep_get(struct sweep *sweep, uint32_t port, unsigned attribute, uint32_t modifier, smp_callback *done)
{
	struct smp_request request;

	if (sweep_check_way(sweep, port) && smp_prepare(&request, sweep->fabric, port, attribute, modifier)) {
		sweep_submit(sweep, &request, done);
		return;
	}
	attribute_forget(sweep->fabric, port, attribute);
	sweep->busy = true;
}

bool sweep_answered(struct sweep *sweep, const struct smp_request *request, const struct smp_reply *reply)
{
	struct fabric *fabric = sweep->fabric;
	uint32_t port = request->subject;
	uint32_t near = way_in(fabric, port);

	if (reply->outcome == SMP_ANSWERED)
		return true;
	attribute_forget(fabric, port, request->attribute);
	if (is_local(fabric, port)) {
		sweep->local_failed = true;
	} else if (reply->outcome == SMP_REFUSED) {
		sweep_give_up(sweep, fabric_port(fabric, port)->node, FAULT_NONSENSE);
	} else if (near != NONE) {
		/* The fault may lie anywhere on the route, so work back along it. */
		sweep->nodes.items[fabric_port(fabric, port)->node].suspect = true;
		sweep_doubt(sweep, near, KNOWN_PORT_INFO | KNOWN_PEER);
	}
	return false;
}

void sweep_unlink(struct sweep *sweep, uint32_t port)
{
	uint32_t peer = fabric_port(sweep->fabric, port)->peer;

	if (peer == NONE)
		return;
	fabric_unlink(sweep->fabric, port);
	sweep->relinked = true;
	sweep->paths_stale |=
		port_node(sweep->fabric, port)->via == peer || port_node(sweep->fabric, peer)->via == port;
	sweep_doubt(sweep, peer, UINT8_MAX);
	fabric_port(sweep->fabric, port)->known &= KNOWN_PORT_INFO | KNOWN_PEER;
}

void sweep_give_up(struct sweep *sweep, uint32_t node, enum port_fault fault)
{
	struct fabric *fabric = sweep->fabric;

	sweep->nodes.items[node].fault = (uint8_t)fault;
	fabric_each_port(p, fabric_node(fabric, node)) {
		uint32_t peer = fabric_port(fabric, p)->peer;

		if (peer == NONE || p == fabric->local_port)
			continue;
		fabric_unlink(fabric, p);
		fabric_port(fabric, peer)->fault = (uint8_t)fault;
		fabric_port(fabric, peer)->fault_guid = fabric_node(fabric, node)->guid;
		/* Read it again: if the link has gone down meanwhile, that is all there is to report. */
		fabric_port(fabric, peer)->known = KNOWN_PEER;
		sweep->ports.items[peer].probed = sweep->relinked = sweep->paths_stale = true;
		sweep_revisit(sweep, peer);
	}
}

bool sweep_m_key(const struct sweep *sweep, uint64_t port_guid, unsigned attempt, uint64_t *key)
{
	return keyring_try(sweep->options->keyring, attempt, port_guid, key) || !attempt;
}

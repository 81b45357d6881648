/*
 * A daemon among devices that answer nonsense. The first byte picks how it starts; the rest is a series of steps.
 * Whatever one device says, the hosts that do not depend on it must be Active in the end.
 */
#include <endian.h>

#include "tests/unit/daemon/site.h"

enum action { LIE, LIE_ANEW_EACH_TIME, RECANT, WAIT, REPLUG, RESTART, SILENCE, SEND, ACTION_COUNT };
enum { STARTS_WARM = 1, HAS_TENANTS = 2, MAX_STEPS = 24, SETTLE_MS = 12000 };

struct step {
	uint8_t action, node;
	uint8_t attribute; /* to lie about, or to send */
	uint8_t at, value; /* a byte of its data; the one beyond is the status */
};

struct tampered {
	struct transport transport; /* first, so that one converts to the other */
	struct transport *honest;
	struct site *site;
	struct step lies[MAX_STEPS];
	unsigned lie_count;
	bool has_unasked;
	struct umad_smp unasked, received;
};

static const char tenants[] = "subnet: {lmc: 1}\n"
			      "partitions:\n"
			      "  - {name: default, ipoib: true, full: [self], limited: [all]}\n"
			      "  - {name: red, pkey: 0x10, ipoib: true, class: b, full: [hosts]}\n"
			      "qos: {vls: 2, classes: [{name: a, sl: 0, vl: 0}, {name: b, sl: 1, vl: 1}]}";

/* The node at the end of a directed route. */
static uint32_t responder(const struct fabric *devices, const struct umad_smp *smp)
{
	uint32_t node = fabric_port(devices, devices->local_port)->node;

	for (unsigned hop = 1; hop <= smp->hop_cnt; hop++) {
		uint32_t peer =
			fabric_port(devices, fabric_node(devices, node)->first_port + smp->initial_path[hop])->peer;

		if (peer == NONE)
			return NONE;
		node = fabric_port(devices, peer)->node;
	}
	return node;
}

static void falsify(struct tampered *wire, struct umad_smp *smp)
{
	uint32_t node = responder(wire->site->lab->devices, smp);

	for (struct step *lie = wire->lies; lie < wire->lies + wire->lie_count; lie++) {
		if (lie->node != node || lie->attribute != be16toh(smp->attr_id))
			continue;
		if (lie->at < SMP_DATA_SIZE)
			smp->data[lie->at] = lie->value;
		else
			smp->status |= htobe16(lie->value);
		lie->value += lie->action == LIE_ANEW_EACH_TIME;
	}
}

static enum transport_event tampered_receive(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					     GError **error)
{
	struct tampered *wire = (struct tampered *)transport;

	if (wire->has_unasked) {
		wire->has_unasked = false;
		*packet =
			(struct mad_packet){ .address.lid = 2, .data = (uint8_t *)&wire->unasked, .length = MAD_SIZE };
		return TRANSPORT_PACKET;
	}
	enum transport_event event = wire->honest->ops->receive(wire->honest, packet, wait_ms, error);

	if (event == TRANSPORT_PACKET && !packet->timed_out &&
	    field_get(packet->data, MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
		packet->data = memcpy(&wire->received, packet->data, MAD_SIZE);
		falsify(wire, &wire->received);
	}
	return event;
}

static bool tampered_send(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms,
			  GError **error)
{
	struct transport *honest = ((struct tampered *)transport)->honest;

	return honest->ops->send(honest, packet, timeout_ms, error);
}

static uint64_t tampered_now(struct transport *transport)
{
	struct transport *honest = ((struct tampered *)transport)->honest;

	return honest->ops->now(honest);
}

static bool tampered_serve(struct transport *transport, bool serving, GError **error)
{
	struct transport *honest = ((struct tampered *)transport)->honest;

	return honest->ops->serve(honest, serving, error);
}

static void tampered_close(struct transport *transport)
{
	transport_close(((struct tampered *)transport)->honest);
}

static struct transport *open_tampered(void *context, GError **error G_GNUC_UNUSED)
{
	static const struct transport_ops ops = { .send = tampered_send,
						  .receive = tampered_receive,
						  .now = tampered_now,
						  .serve = tampered_serve,
						  .close = tampered_close };
	struct tampered *wire = context;

	wire->honest = sim_attach(wire->site->lab->sim, NONE);
	wire->transport = *wire->honest;
	wire->transport.ops = &ops;
	return &wire->transport;
}

/* A trap or a request, whose data is the input that follows. */
static void send_unasked(struct tampered *wire, const struct step *step, const uint8_t *data, size_t size)
{
	wire->unasked = (struct umad_smp){ .base_version = UMAD_BASE_VERSION,
					   .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
					   .class_version = 1,
					   .method = step->at & ~UMAD_METHOD_RESP_MASK,
					   .attr_id = htobe16(step->attribute),
					   .attr_mod = htobe32(step->value) };
	memcpy(wire->unasked.data, data, MIN(size, SMP_DATA_SIZE));
	wire->has_unasked = true;
	site_run(wire->site, 1);
}

static void take_step(struct tampered *wire, const struct step *step, const uint8_t *rest, size_t rest_size)
{
	struct lab *lab = wire->site->lab;
	const struct node *node = fabric_node(lab->devices, step->node);
	uint32_t port = node->first_port + 1 + step->at % node->port_count;
	uint32_t peer = fabric_port(lab->devices, port)->peer;

	if (step->action == LIE || step->action == LIE_ANEW_EACH_TIME) {
		wire->lies[wire->lie_count++] = *step;
	} else if (step->action == RECANT) {
		wire->lie_count = 0;
	} else if (step->action == WAIT) {
		site_run(wire->site, 20 * step->value);
	} else if (step->action == REPLUG && peer != NONE) {
		sim_unplug(lab->sim, port);
		site_run(wire->site, step->value);
		sim_plug(lab->sim, port, peer);
	} else if (step->action == RESTART) {
		sim_power(lab->sim, step->node, false);
		site_run(wire->site, step->value);
		sim_power(lab->sim, step->node, true);
	} else if (step->action == SILENCE) {
		sim_silence(lab->sim, step->node, step->value & 1);
	} else if (step->action == SEND) {
		send_unasked(wire, step, rest, rest_size);
	}
}

static bool depends_on(const struct fabric *devices, uint32_t port, uint32_t node)
{
	const struct port *host = fabric_port(devices, port);

	return host->node == node || fabric_port(devices, host->peer)->node == node;
}

static bool is_active_host(const struct fabric *devices, uint32_t port)
{
	return port_is_endport(devices, port) && !port_on_switch(devices, port) &&
	       port_get(devices, port, PI_STATE) == PORT_ACTIVE;
}

/* A switch that working hosts hang on is never set aside, and may hold up the rest. */
static bool is_dispensable(const struct fabric *devices, uint32_t node)
{
	fabric_each_port(p, fabric_node(devices, node))
		if (fabric_port(devices, p)->peer != NONE && is_active_host(devices, fabric_port(devices, p)->peer))
			return false;
	return !depends_on(devices, devices->local_port, node);
}

/* The manager's neighbour is cabled anew, which takes a whole pass to undo. */
static void expect_others_unharmed(struct site *site, uint32_t culprit)
{
	const struct fabric *devices = site->lab->devices;
	uint32_t neighbour = topology_port(devices, "node0002 mlx5_0", 1);
	uint32_t leaf_port = fabric_port(devices, neighbour)->peer;

	sim_unplug(site->lab->sim, neighbour);
	sim_plug(site->lab->sim, neighbour, leaf_port);
	site_run(site, SETTLE_MS);
	for (uint32_t port = 0; port < devices->ports.count; port++)
		if (port_is_endport(devices, port) && !port_on_switch(devices, port))
			g_assert(depends_on(devices, port, culprit) || is_active_host(devices, port));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	struct site *site = site_new(topology_two_level(2, 2, 2), data[0] & HAS_TENANTS ? tenants : "");
	struct tampered wire = { .site = site };
	const struct daemon_config config = { .file = site->file,
					      .state_dir = site->state_dir,
					      .priority = -1,
					      .open = open_tampered,
					      .context = &wire };
	unsigned culprits = 0; /* a bit for each node that a step names */
	struct step step;

	site->daemon = daemon_new(&config, NULL);
	if (data[0] & STARTS_WARM)
		site_run(site, 100);
	for (size_t at = 1; at + sizeof step <= size && at < MAX_STEPS * sizeof step; at += sizeof step) {
		memcpy(&step, data + at, sizeof step);
		step.action %= ACTION_COUNT;
		step.node %= site->lab->devices->nodes.count;
		culprits |= 1U << step.node;
		take_step(&wire, &step, data + at + sizeof step, size - at - sizeof step);
	}
	site_run(site, 1000);
	/* A file that has never fitted the fabric changes nothing. */
	bool is_refused = !(data[0] & STARTS_WARM) && site_says(site, "fabric.yaml:");
	uint32_t culprit = (uint32_t)g_bit_nth_lsf(culprits, -1);

	if (culprits && culprits == 1U << culprit && !is_refused && is_dispensable(site->lab->devices, culprit))
		expect_others_unharmed(site, culprit);
	site_free(site);
	return 0;
}

/* Libraries that stand in for the kernel hook open(), not open64(). No file here is large. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include "controller/fabric/mad/umad.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <poll.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "controller/fabric/mad/umad_pair.h"
#include "schema/wire/nvidia.h"

enum { RMPP_RETRIES = 3, RMPP_VERSION = 1, METHODS = 128, LONG_BITS = 8 * sizeof(long) };
enum { QUIET_MS = 50, LONGEST_DRAIN_MS = 1000 };
enum agent { AGENT_DIRECTED, AGENT_LID_ROUTED, AGENT_PERFORMANCE, AGENT_NVIDIA, AGENT_SA, AGENT_COUNT };

struct umad_transport {
	struct transport base;
	struct port_pair pair;
	int smi, gsi; /* open ports: the same one, unless the pair is split */
	bool gsi_has_turn;
	atomic_int agents[AGENT_COUNT]; /* -1 until registered */
	atomic_int awaited;             /* requests of ours that have had neither an answer nor a timeout */
	bool owns_methods[AGENT_COUNT];
	int issm;
	void *inbox;
	int inbox_size;
};

static struct umad_transport *from_base(struct transport *transport)
{
	return (struct umad_transport *)transport;
}

static int port_for(const struct umad_transport *umad, unsigned class)
{
	return class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || class == UMAD_CLASS_SUBN_LID_ROUTED ? umad->smi : umad->gsi;
}

static int agent_for(struct umad_transport *umad, unsigned class)
{
	switch (class) {
	case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
		return umad->agents[AGENT_DIRECTED];
	case UMAD_CLASS_SUBN_LID_ROUTED:
		return umad->agents[AGENT_LID_ROUTED];
	case UMAD_CLASS_PERF_MGMT:
		return umad->agents[AGENT_PERFORMANCE];
	case CLASS_NVIDIA:
		return umad->agents[AGENT_NVIDIA];
	case UMAD_CLASS_SUBN_ADM:
		return umad->agents[AGENT_SA];
	default:
		return -1;
	}
}

static void write_address(void *buffer, const struct mad_address *address)
{
	ib_mad_addr_t *wire = umad_get_mad_addr(buffer);

	umad_set_addr(buffer, address->lid, (int)address->qpn, address->sl, address->qpn ? (int)UMAD_QKEY : 0);
	umad_set_pkey(buffer, address->pkey_index);
	wire->path_bits = address->path_bits;
	if (!address->has_grh)
		return;
	wire->grh_present = 1;
	wire->gid_index = address->gid_index;
	wire->hop_limit = address->hop_limit;
	wire->traffic_class = address->traffic_class;
	wire->flow_label = htobe32(address->flow_label);
	memcpy(wire->gid, address->gid, sizeof address->gid);
}

static struct mad_address read_address(void *buffer)
{
	const ib_mad_addr_t *wire = umad_get_mad_addr(buffer);
	struct mad_address address = { .lid = be16toh(wire->lid),
				       .qpn = be32toh(wire->qpn),
				       .sl = wire->sl,
				       .path_bits = wire->path_bits,
				       .pkey_index = (uint16_t)umad_get_pkey(buffer),
				       .has_grh = wire->grh_present,
				       .gid_index = wire->gid_index,
				       .hop_limit = wire->hop_limit,
				       .traffic_class = wire->traffic_class,
				       .flow_label = be32toh(wire->flow_label) };

	memcpy(address.gid, wire->gid, sizeof address.gid);
	return address;
}

static bool send_packet(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms,
			GError **error)
{
	struct umad_transport *umad = from_base(transport);
	alignas(struct ib_user_mad) uint8_t small[sizeof(struct ib_user_mad) + MAD_SIZE] = { 0 };
	g_autofree void *large = packet->length > MAD_SIZE ? g_malloc0(umad_size() + packet->length) : NULL;
	void *buffer = large ? large : small;
	unsigned class = field_get(packet->data, MAD_CLASS);
	int agent = agent_for(umad, class);
	bool is_response = field_get(packet->data, MAD_METHOD) & UMAD_METHOD_RESP_MASK;
	bool segmented = timeout_ms && is_response;

	if (agent < 0)
		return error_set(error, "%s: cannot send management class 0x%02x from this port", transport->name,
				 class);
	memcpy(umad_get_mad(buffer), packet->data, packet->length);
	write_address(buffer, &packet->address);
	if (umad_send(port_for(umad, class), agent, buffer, (int)packet->length, (int)timeout_ms,
		      segmented ? RMPP_RETRIES : 0) == 0) {
		umad->awaited += timeout_ms && !is_response;
		return true;
	}
	/* A query that was resent while its first answer is still going out: that answer serves both. */
	if (segmented && errno == EINVAL)
		return true;
	return error_set(error, "%s: cannot send: %s; check the adapter with `fabctl doctor`", transport->name,
			 g_strerror(errno));
}

/* As umad_poll(), and sets *port to the one that has a packet. Where both have, they take turns. */
static int await_packet(struct umad_transport *umad, unsigned wait_ms, int *port)
{
	*port = umad->smi;
	if (!umad->pair.is_split)
		return umad_poll(umad->smi, (int)wait_ms);
	struct pollfd both[] = { { umad_get_fd(umad->smi), .events = POLLIN },
				 { umad_get_fd(umad->gsi), .events = POLLIN } };
	int ready = poll(both, G_N_ELEMENTS(both), (int)wait_ms);

	if (ready <= 0)
		return ready ? -EIO : -ETIMEDOUT;
	if (both[1].revents && (!both[0].revents || umad->gsi_has_turn))
		*port = umad->gsi;
	umad->gsi_has_turn = *port == umad->smi;
	return 0;
}

static enum transport_event receive_packet(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					   GError **error)
{
	struct umad_transport *umad = from_base(transport);
	int length = umad->inbox_size;
	int port = -1;

	errno = 0;
	int status = await_packet(umad, wait_ms, &port);

	if (status == -ETIMEDOUT || (status < 0 && errno == EINTR))
		return TRANSPORT_IDLE;
	while (status >= 0 && (status = umad_recv(port, umad->inbox, &length, 0)) == -ENOSPC &&
	       length > umad->inbox_size) {
		umad->inbox = g_realloc(umad->inbox, umad_size() + (size_t)length);
		umad->inbox_size = length;
		status = 0;
	}
	if (status == -EAGAIN || status == -EINTR || (status >= 0 && length < MAD_HEADER_SIZE))
		return TRANSPORT_IDLE;
	if (status < 0) {
		error_set(error, "%s: cannot receive: %s; the adapter may have been reset or removed", transport->name,
			  g_strerror(-status));
		return TRANSPORT_BROKEN;
	}
	uint8_t *data = umad_get_mad(umad->inbox);

	if (length < MAD_SIZE)
		memset(data + length, 0, (size_t)(MAD_SIZE - length));
	*packet = (struct mad_packet){ read_address(umad->inbox), data, (size_t)length, umad_status(umad->inbox) != 0 };
	/* A segmented answer of ours comes back too if it is not acknowledged. */
	umad->awaited -= packet->timed_out != !!(field_get(data, MAD_METHOD) & UMAD_METHOD_RESP_MASK);
	return TRANSPORT_PACKET;
}

static uint64_t monotonic_ms(struct transport *transport G_GNUC_UNUSED)
{
	return (uint64_t)g_get_monotonic_time() / 1000;
}

/* `methods` ends with 0. An agent with none gets only the answers to its own requests. */
static bool register_agent(struct umad_transport *umad, enum agent agent, int class, const uint8_t *methods)
{
	long mask[METHODS / LONG_BITS] = { 0 };
	bool is_sa = agent == AGENT_SA;

	for (const uint8_t *method = methods; method && *method; method++)
		mask[*method / LONG_BITS] |= (long)(1UL << *method % LONG_BITS);
	int id = umad_register(port_for(umad, class), class, is_sa ? UMAD_SA_CLASS_VERSION : 1,
			       is_sa ? RMPP_VERSION : 0, methods ? mask : NULL);

	if (id >= 0)
		umad->agents[agent] = id;
	return id >= 0;
}

/* What an earlier, failed attempt has claimed would be refused to us as it is to anybody. */
static bool claim(struct umad_transport *umad, enum agent agent, int class, const uint8_t *methods)
{
	umad->owns_methods[agent] = umad->owns_methods[agent] || register_agent(umad, agent, class, methods);
	return umad->owns_methods[agent];
}

static bool claim_methods(struct umad_transport *umad)
{
	static const uint8_t smp[] = { UMAD_METHOD_GET, UMAD_METHOD_SET, UMAD_METHOD_TRAP, UMAD_METHOD_TRAP_REPRESS,
				       0 };
	static const uint8_t sa[] = { UMAD_METHOD_GET,          UMAD_METHOD_SET,       UMAD_SA_METHOD_GET_TABLE,
				      UMAD_SA_METHOD_GET_MULTI, UMAD_SA_METHOD_DELETE, 0 };

	return claim(umad, AGENT_SA, UMAD_CLASS_SUBN_ADM, sa) &&
	       claim(umad, AGENT_LID_ROUTED, UMAD_CLASS_SUBN_LID_ROUTED, smp) &&
	       claim(umad, AGENT_DIRECTED, UMAD_CLASS_SUBN_DIRECTED_ROUTE, smp);
}

/* The methods stay ours until the port is closed, since requests in flight belong to their agents. */
static bool serve(struct transport *transport, bool serving, GError **error)
{
	struct umad_transport *umad = from_base(transport);
	char path[256];

	if (!serving && umad->issm >= 0) {
		close(umad->issm);
		umad->issm = -1;
	}
	if (!serving || umad->issm >= 0)
		return true;
	if (!claim_methods(umad))
		return error_set(error,
				 "%s: another subnet manager has this port; stop it, or pick a port with -C and -P",
				 transport->name);
	if (umad_get_issm_path(umad->pair.smi.device, umad->pair.smi.number, path, sizeof path) < 0)
		return error_set(error,
				 "%s: it has no issm device, so it cannot host a subnet manager; pick a physical "
				 "port with -C and -P",
				 transport->name);
	umad->issm = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (umad->issm < 0)
		return error_set(error, "%s: %s", path,
				 errno == EAGAIN ? "another subnet manager holds it; stop that one first"
						 : "cannot open it; run as root, or give this user access to it");
	return true;
}

/*
 * What stands in for the kernel may not survive a packet for a closed port. So late answers are waited for; and
 * requests, which only a manager gets, until they pause.
 */
static void drain(struct transport *transport)
{
	const struct umad_transport *umad = from_base(transport);
	uint64_t end = monotonic_ms(transport) + LONGEST_DRAIN_MS;
	enum transport_event event = TRANSPORT_PACKET;
	struct mad_packet ignored;

	while (event != TRANSPORT_BROKEN && monotonic_ms(transport) < end &&
	       (umad->awaited > 0 || (umad->owns_methods[AGENT_SA] && event == TRANSPORT_PACKET)))
		event = receive_packet(transport, &ignored, QUIET_MS, NULL);
}

static void close_transport(struct transport *transport)
{
	struct umad_transport *umad = from_base(transport);

	serve(transport, false, NULL);
	drain(transport);
	if (umad->smi >= 0)
		umad_close_port(umad->smi);
	if (umad->gsi >= 0 && umad->pair.is_split)
		umad_close_port(umad->gsi);
	g_free(umad->inbox);
	g_free(umad);
}

static bool find_port(struct umad_transport *umad, const char *device, unsigned number, GError **error)
{
	umad_port_t port;

	if (umad_init() < 0 || umad_get_port(device, (int)number, &port) < 0) {
		if (device || number)
			return error_set(error, "no InfiniBand port matches -C and -P; `ibstat` lists the ports");
		return error_set(error,
				 "found no InfiniBand port; `fabctl doctor` says why, and --sim FILE needs none");
	}
	bool is_ethernet = g_str_equal(port.link_layer, "Ethernet");

	umad->pair = port_pair_find(&port);
	umad->base.port_guid = be64toh(port.port_guid);
	g_snprintf(umad->base.name, sizeof umad->base.name, "%s port %d", port.ca_name, port.portnum);
	umad_release_port(&port);
	if (is_ethernet)
		return error_set(
			error, "%s runs Ethernet, which has no subnet manager; pick an InfiniBand port with -C and -P",
			umad->base.name);
	return true;
}

char *umad_port_name(const char *device, unsigned port)
{
	struct umad_transport umad = { 0 };

	return find_port(&umad, device, port, NULL) ? g_strdup(umad.base.name) : NULL;
}

static bool open_port(struct umad_transport *umad, GError **error)
{
	umad->smi = umad_open_port(umad->pair.smi.device, umad->pair.smi.number);
	umad->gsi = umad->pair.is_split ? umad_open_port(umad->pair.gsi.device, umad->pair.gsi.number) : umad->smi;
	if (umad->smi < 0 || umad->gsi < 0)
		return error_set(error,
				 "%s: cannot open its umad device; load ib_umad, and run as root or give this user "
				 "access to /dev/infiniband/umad*",
				 umad->base.name);
	if (!register_agent(umad, AGENT_DIRECTED, UMAD_CLASS_SUBN_DIRECTED_ROUTE, NULL) ||
	    !register_agent(umad, AGENT_LID_ROUTED, UMAD_CLASS_SUBN_LID_ROUTED, NULL))
		return error_set(error,
				 "%s cannot send subnet management packets, as is usual for a virtual function; "
				 "pick a physical port with -C and -P",
				 umad->base.name);
	/* A management-only device has no QP1; only counters, cables and questions to another manager's SA need it. */
	register_agent(umad, AGENT_PERFORMANCE, UMAD_CLASS_PERF_MGMT, NULL);
	register_agent(umad, AGENT_NVIDIA, CLASS_NVIDIA, NULL);
	register_agent(umad, AGENT_SA, UMAD_CLASS_SUBN_ADM, NULL);
	/* The header's size is known only once a port is open. */
	umad->inbox_size = MAD_SIZE;
	umad->inbox = g_malloc0(umad_size() + MAD_SIZE);
	return true;
}

struct transport *umad_transport_open(const char *device, unsigned port, GError **error)
{
	static const struct transport_ops ops = { send_packet, receive_packet, monotonic_ms, serve, close_transport };
	struct umad_transport *umad = g_new0(struct umad_transport, 1);

	umad->base.ops = &ops;
	umad->smi = umad->gsi = umad->issm = -1;
	for (enum agent agent = 0; agent < AGENT_COUNT; agent++)
		umad->agents[agent] = -1;
	if (find_port(umad, device, port, error) && open_port(umad, error))
		return &umad->base;
	close_transport(&umad->base);
	return NULL;
}

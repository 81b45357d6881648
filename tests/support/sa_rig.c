#include "tests/support/sa_rig.h"

#include <arpa/inet.h>

#include "policies/ports.h"
#include "tests/support/specs.h"
#include "tests/support/topologies.h"

static bool record_packet(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms,
			  G_GNUC_UNUSED GError **error)
{
	struct sent *sent = g_malloc(sizeof *sent + packet->length);

	*sent = (struct sent){ packet->address, timeout_ms, packet->length };
	memcpy(sent->data, packet->data, packet->length);
	g_async_queue_push(((struct rig *)transport)->outbox, sent);
	return true;
}

static uint64_t tell_time(struct transport *transport)
{
	return ((struct rig *)transport)->now;
}

static void count_change(void *context)
{
	g_atomic_int_inc(&((struct rig *)context)->changes);
}

void rig_restart(struct rig *rig)
{
	sa_free(rig->sa);
	rig->sa = sa_new(&rig->transport, &(struct sa_hooks){ count_change, rig });
}

struct rig *rig_new(struct fabric *fabric, const char *yaml)
{
	static const struct transport_ops ops = { .send = record_packet, .now = tell_time };
	struct rig *rig = g_new0(struct rig, 1);

	rig->transport.ops = &ops;
	rig->outbox = g_async_queue_new_full(g_free);
	rig->now = 5000;
	rig->fabric = fabric;
	rig->keyring = KEYRING_DEFAULT;
	rig_restart(rig);
	rig_publish(rig, yaml);
	return rig;
}

void rig_free(struct rig *rig)
{
	sa_free(rig->sa);
	target_unref(rig->target);
	spec_unref(rig->spec);
	fabric_unref(rig->fabric);
	g_async_queue_unref(rig->outbox);
	g_free(rig->last);
	g_free(rig);
}

void rig_publish_unapplied(struct rig *rig, const char *yaml)
{
	g_autoptr(memory_t) memory = memory_new();
	g_auto(findings_t) findings = { 0 };
	g_autoptr(GError) error = NULL;

	if (yaml)
		spec_replace(&rig->spec, yaml);
	struct target_inputs inputs = {
		.spec = rig->spec, .fabric = rig->fabric, .memory = memory, .keyring = &rig->keyring
	};

	target_unref(rig->target);
	g_auto(observed_routes_t) observed = { 0 };

	rig->target = target_compute(&inputs, TARGET_WHOLE, &observed, &findings, &error);
	if (!rig->target)
		g_error("%s", error->message);
	sa_publish(rig->sa, fabric_copy(rig->fabric), rig->target, &rig->keyring, rig->membership);
}

void rig_publish(struct rig *rig, const char *yaml)
{
	rig_publish_unapplied(rig, yaml);
	for (uint32_t index = 0; index < rig->fabric->ports.count; index++) {
		struct port *port = fabric_port(rig->fabric, index);
		uint8_t wanted[SMP_DATA_SIZE];

		port_wanted(rig->target, rig->fabric, index, wanted);
		memcpy(port->info, wanted, sizeof port->info);
		if (rig->target->pkeys[index])
			memmove(port->pkeys, rig->target->pkeys[index], port->pkey_count * sizeof *port->pkeys);
	}
	sa_publish(rig->sa, fabric_copy(rig->fabric), rig->target, &rig->keyring, rig->membership);
}

uint32_t rig_port(const struct rig *rig, unsigned host)
{
	char name[32];

	g_snprintf(name, sizeof name, "node%04u mlx5_0", host);
	return topology_port(rig->fabric, name, 1);
}

uint16_t rig_lid(const struct rig *rig, unsigned host)
{
	return rig->target->lids->base[rig_port(rig, host)];
}

uint64_t rig_guid(const struct rig *rig, unsigned host)
{
	return fabric_port(rig->fabric, rig_port(rig, host))->guid;
}

void rig_gid(const struct rig *rig, unsigned host, uint8_t *gid)
{
	gid_set(gid, rig->spec->subnet.prefix, rig_guid(rig, host));
}

void query_encode(const struct query *query, uint64_t tid, uint8_t mad[MAD_SIZE])
{
	struct umad_sa_packet packet = {
		.mad_hdr = { UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, (uint8_t)query->method,
			     .tid = htobe64(tid), .attr_id = htobe16(query->attribute),
			     .attr_mod = htobe32(query->modifier) },
		.comp_mask = htobe64(query->components),
	};

	memcpy(packet.sm_key, &(uint64_t){ htobe64(query->key) }, sizeof packet.sm_key);
	memcpy(packet.data, query->record, sizeof packet.data);
	memcpy(mad, &packet, MAD_SIZE);
}

struct query rig_join(const struct rig *rig, unsigned host, const char *mgid, unsigned pkey, uint64_t components)
{
	struct query query = { UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, .components = components };
	struct umad_sa_mcmember_record record = {
		.qkey = htobe32(0x0b1b),
		.mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, 4),
		.rate = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, 3),
		.pkey = htobe16(pkey),
		.scope_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER,
	};

	if (inet_pton(AF_INET6, mgid, record.mgid) != 1)
		g_error("%s is no GID", mgid);
	rig_gid(rig, host, record.portgid);
	memcpy(query.record, &record, sizeof record);
	return query;
}

void rig_deliver(struct rig *rig, unsigned host, const uint8_t *mad, size_t length)
{
	sa_receive(rig->sa, &(struct mad_packet){ { .lid = rig_lid(rig, host), .qpn = 1 }, mad, length, false });
}

void rig_send(struct rig *rig, unsigned host, const struct query *query)
{
	uint8_t mad[MAD_SIZE];

	query_encode(query, ++rig->tid, mad);
	rig_deliver(rig, host, mad, sizeof mad);
}

const struct sent *rig_next(struct rig *rig)
{
	g_free(rig->last);
	rig->last = g_async_queue_try_pop(rig->outbox);
	return rig->last;
}

unsigned rig_wait(struct rig *rig)
{
	g_free(rig->last);
	rig->last = g_async_queue_timeout_pop(rig->outbox, 60 * G_USEC_PER_SEC);
	if (!rig->last)
		g_error("the SA did not answer");
	return field_get(rig->last->data, MAD_STATUS);
}

unsigned rig_ask(struct rig *rig, unsigned host, const struct query *query)
{
	rig_send(rig, host, query);
	return rig_wait(rig);
}

size_t rig_count(const struct rig *rig)
{
	size_t size = field_get(rig->last->data, SA_RECORD_WORDS) * 8;

	return size ? (rig->last->length - SA_HEADER_SIZE) / size : 0;
}

const uint8_t *rig_record(const struct rig *rig, size_t index)
{
	g_assert(index < rig_count(rig));
	return rig->last->data + SA_HEADER_SIZE + index * field_get(rig->last->data, SA_RECORD_WORDS) * 8;
}

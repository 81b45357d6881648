/* What the SA's tests share. */
#pragma once

#include "tests/support/sa_rig.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

/* Hosts 2 to 4 are red, 4 as a limited member; 5 and 6 are blue; 7 and 8 have only the manager to talk to. */
#define TENANTS                                                                                                   \
	"partitions:\n"                                                                                           \
	"  - {name: red, pkey: 0x10, ipoib: true, full: ['node000[2-3] mlx5_0'], limited: ['node0004 mlx5_0']}\n" \
	"  - {name: blue, pkey: 0x20, ipoib: true, full: ['node000[5-6] mlx5_0']}\n"
#define BROADCAST "ff12:401b:ffff::ffff:ffff"
#define RED_BROADCAST "ff12:401b:8010::ffff:ffff"

/* Four leaves of two hosts, and two spines. */
static inline struct rig *small_rig(const char *yaml)
{
	return rig_new(topology_two_level(4, 2, 2), yaml);
}

/* How many records a GetTable gives. */
static inline size_t table_size(struct rig *rig, unsigned host, unsigned attribute, uint64_t key)
{
	assert_int_equal(rig_ask(rig, host, &(struct query){ UMAD_SA_METHOD_GET_TABLE, attribute, .key = key }), 0);
	return rig_count(rig);
}

/* Of the first record of the latest answer. */
static inline uint64_t answered(const struct rig *rig, unsigned field)
{
	return field_get64(rig_record(rig, 0), field);
}

static inline unsigned join(struct rig *rig, unsigned host, const char *mgid, unsigned pkey, uint64_t components)
{
	struct query query = rig_join(rig, host, mgid, pkey, components);

	return rig_ask(rig, host, &query);
}

static inline struct query service_query(const struct rig *rig, unsigned host, uint64_t id, unsigned pkey,
					 uint32_t lease)
{
	struct query query = { UMAD_METHOD_SET, UMAD_SA_ATTR_SERVICE_REC, .components = 0x77 };

	field_set(query.record, SR_ID, id);
	rig_gid(rig, host, query.record + SR_GID_AT);
	field_set(query.record, SR_PKEY, pkey);
	field_set(query.record, SR_LEASE, lease);
	memset(query.record + SR_KEY_AT, 0x5e, SR_KEY_SIZE);
	g_strlcpy((char *)query.record + SR_NAME_AT, "lustre", SMP_DATA_SIZE);
	return query;
}

/* Entry `index` of the host's first block of GUIDs. */
static inline struct query alias_query(const struct rig *rig, unsigned host, unsigned index, uint64_t alias)
{
	struct query query = { UMAD_METHOD_SET, UMAD_SA_ATTR_GUID_INFO_REC, .components = 3 | COMPONENT(4 + index) };

	field_set(query.record, RECORD_LID, rig_lid(rig, host));
	field_set(query.record + SA_TABLE_AT, guid_entry(index), alias);
	return query;
}

/* Takes a host out of the fabric. A fault says that it has fallen silent instead. */
static inline void remove_host(struct rig *rig, unsigned host, enum port_fault fault)
{
	g_autofree bool *doomed = g_new0(bool, rig->fabric->nodes.count);
	const struct port *port = fabric_port(rig->fabric, rig_port(rig, host));
	struct port *facing = fabric_port(rig->fabric, port->peer);

	fabric_unlink(rig->fabric, port->peer);
	facing->fault = fault;
	doomed[port->node] = true;
	fabric_remove_nodes(rig->fabric, doomed);
	rig_publish(rig, NULL);
}

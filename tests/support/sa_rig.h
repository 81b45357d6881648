/* An SA on a fabric that is as its spec wants it, with a transport that records and a clock that the test moves. */
#pragma once

#include "controller/manager/sa/sa.h"
#include "schema/wire/sa.h"

/* A MAD that the SA sent. */
struct sent {
	struct mad_address address;
	unsigned timeout_ms;
	size_t length;
	uint8_t data[];
};

struct rig {
	struct transport transport;
	GAsyncQueue *outbox;
	struct sent *last; /* the latest that rig_ask() or rig_next() took */
	uint64_t now, tid;
	int changes; /* calls of the hook; atomic */

	struct sa *sa;
	struct fabric *fabric; /* edit it, and publish again */
	struct spec *spec;
	struct target *target;
	struct keyring keyring;
	enum membership_source membership;
};

struct query {
	unsigned method, attribute, modifier;
	uint64_t components, key;
	uint8_t record[UMAD_LEN_SA_DATA];
};

/* Takes over the fabric. `yaml` is what follows "version: 1". */
struct rig *rig_new(struct fabric *fabric, const char *yaml);
void rig_free(struct rig *rig);
typedef struct rig rig_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rig_t, rig_free)

/* Gives the SA the fabric as it is, with a target for `yaml`, or for the same spec if that is NULL. */
void rig_publish_unapplied(struct rig *rig, const char *yaml);
/* The same, and then again with the ports and P_Keys as the target has them. */
void rig_publish(struct rig *rig, const char *yaml);
/* Replaces the SA with one that knows nothing and has no view. */
void rig_restart(struct rig *rig);

/* Hosts go by number: 1 is "node0001 mlx5_0", where the manager runs. */
uint32_t rig_port(const struct rig *rig, unsigned host);
uint16_t rig_lid(const struct rig *rig, unsigned host);
uint64_t rig_guid(const struct rig *rig, unsigned host);
void rig_gid(const struct rig *rig, unsigned host, uint8_t *gid);

void query_encode(const struct query *query, uint64_t tid, uint8_t mad[MAD_SIZE]);
/* A join of the group with this MGID, by the host's own GID. */
struct query rig_join(const struct rig *rig, unsigned host, const char *mgid, unsigned pkey, uint64_t components);

void rig_deliver(struct rig *rig, unsigned host, const uint8_t *mad, size_t length);
void rig_send(struct rig *rig, unsigned host, const struct query *query);
/* The next MAD that the SA has sent, or NULL. */
const struct sent *rig_next(struct rig *rig);
/* Waits for the next MAD, and returns its status: UMAD_SA_STATUS_* shifted left by 8, or UMAD_STATUS_*. */
unsigned rig_wait(struct rig *rig);
unsigned rig_ask(struct rig *rig, unsigned host, const struct query *query);
/* Of the latest MAD taken. */
size_t rig_count(const struct rig *rig);
const uint8_t *rig_record(const struct rig *rig, size_t index);

#define SA_STATUS(name) (UMAD_SA_STATUS_##name << 8)
/* The component masks that Linux sends. */
enum { JOIN_BROADCAST = 0x10083, JOIN_IPOIB = 0x173f7, JOIN_RDMA_CM = 0x130c7, LEAVE = 0x10003 };

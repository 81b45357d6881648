/* What hosts have registered: groups, services, subscriptions and alias GUIDs. All of it is under one lock. */
#pragma once

#include "controller/manager/sa/request.h"
#include "controller/manager/sa/sa.h"

enum {
	MLID_COUNT = LID_PERMISSIVE - LID_MULTICAST_BASE,
	MAX_PORT_GUIDS = 256,
	NOTICE_BACKLOG = 8192,
	JOIN_FULL = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER,
};

struct member {
	uint64_t guid;      /* the port's own, or an alias */
	uint64_t port_guid; /* the port's own */
	uint8_t state;      /* JoinState */
};

struct group {
	uint8_t record[MEMBER_RECORD_SIZE]; /* with no PortGID or JoinState */
	bool declared;                      /* by the spec, so it lasts without members */
	size_t full_members;
	VEC(struct member) members;
	struct idmap member_by_guid;
};

struct service {
	uint8_t record[SERVICE_RECORD_SIZE];
	uint64_t port_guid;
	uint64_t expires; /* UINT64_MAX: never */
};

struct alias_table {
	uint64_t port_guid;
	uint64_t guids[MAX_PORT_GUIDS]; /* entry 0 is not used */
	uint32_t unwritten;             /* a bit for each block */
};

struct subscription {
	uint64_t port_guid;
	uint8_t inform[INFORM_INFO_SIZE];
	struct mad_address address;
	bool trusted;
	uint8_t response_time; /* kept out of `inform`, which identifies it */
	/* One Report is under way at a time. */
	uint64_t next_notice;
	uint64_t deadline;
	uint32_t tid;
	unsigned attempts; /* 0: none is under way */
};

struct notice {
	uint8_t data[NOTICE_SIZE];
	/* The port or group that it is about. */
	uint8_t gid[GID_SIZE];
	uint16_t lid;
	uint16_t *keys;
	unsigned key_count;
};

/* How much each port holds of one kind of thing. */
struct quota {
	struct idmap held;
	size_t total;
};

struct registry {
	GMutex lock;
	uint64_t generation;
	bool tables_changed; /* multicast or GUID tables should follow */
	bool wants_reregister;

	GTree *groups; /* by MGID */
	uint32_t mlid_users[MLID_COUNT];
	unsigned first_free_mlid;    /* none below it is free */
	struct idmap solicited_mlid; /* by partition and scope: the MLID that its solicited-node groups share */
	struct quota memberships;
	struct idmap complaints; /* by port: each reason for refusing a join clears a bit once it is logged */
	unsigned complaint_count;
	uint64_t complaints_since;

	GTree *services; /* by ID, GID and P_Key */
	uint64_t next_expiry;
	struct quota service_quota;

	GPtrArray *alias_tables;
	struct idmap table_by_port, table_by_alias;
	VEC(uint32_t) unwritten_tables;
	bool aliases_dropped; /* what they had registered is yet to go */

	GTree *subscriptions;
	uint32_t key_print; /* of the SA key that the trusted ones gave */
	GHashTable *subscription_by_tid;
	struct quota subscription_quota;
	struct notice *notices; /* a ring of NOTICE_BACKLOG */
	uint64_t notice_count, reports;
	uint32_t last_tid;
};

/* From one view to the next. `before` is NULL for the first. */
struct turnover {
	struct registry *registry;
	const struct view *before, *after;
};

/* Visits each value of a GTree, which may be removed meanwhile only by tree_remove_if(). */
#define tree_each(node, tree) for (GTreeNode *node = g_tree_node_first(tree); node; node = g_tree_node_next(node))
/* Calls drop() on each value that `doomed` picks, after the walk, so that it may change the tree. */
void tree_remove_if(GTree *tree, bool (*doomed)(void *value, const void *context), const void *context,
		    void (*drop)(void *value, const void *context));

/* registry.c. Only registry_new() and registry_free() are called without the lock. */
struct registry *registry_new(void);
void registry_free(struct registry *registry);
void registry_reset(struct registry *registry);
void registry_follow(const struct turnover *turnover);
/* Whether what a port registered still stands: it has neither left nor restarted its link. */
bool turnover_keeps(const struct turnover *turnover, uint64_t port_guid);
/* Whether it has also kept this partition, and this GUID of its own. */
bool turnover_keeps_member(const struct turnover *turnover, uint64_t port_guid, uint64_t guid, unsigned pkey);
/* A limit of 0 is none. */
bool quota_allows(const struct quota *quota, uint64_t port_guid, unsigned limit);
void quota_add(struct quota *quota, uint64_t port_guid, int change);
/* The endport with this GUID or alias, or NONE. */
uint32_t registry_find_port(const struct registry *registry, const struct view *view, uint64_t guid);
/* Whether a GID names the requester's own port, under whatever prefix. */
bool request_owns(const struct request *request, const uint8_t *gid);

/* groups.c */
GTree *groups_new(void);
struct group *group_find(const struct registry *registry, const uint8_t *mgid);
/* An MLID for a new group with this record, or 0 if the switches hold no more. */
unsigned group_choose_mlid(struct registry *registry, const struct view *view, const uint8_t *record);
/* The record has its MLID. Subscribers are told unless `view` is NULL. */
struct group *group_add(struct registry *registry, const struct view *view, const uint8_t *record);
/*
 * While partitions are held back, hosts may be in one that the spec lacks. If this is such a partition's broadcast
 * MGID, fills in a record with the default settings and no MLID.
 */
bool group_improvise_broadcast(const struct view *view, const uint8_t *mgid, uint8_t *record);
/* The JoinState of a GUID: 0 if it is no member. */
unsigned group_state(const struct group *group, uint64_t guid);
/* Adds, changes or, with state 0, removes. */
void group_set_member(struct registry *registry, struct group *group, struct member member);
void group_drop_if_unused(struct registry *registry, const struct view *view, struct group *group);
void groups_follow(const struct turnover *turnover);
const struct multicast_demand *groups_demand(const struct registry *registry, struct arena *arena);
bool mgid_is_ipoib(const uint8_t *mgid);

/* services.c */
GTree *services_new(void);
/* Adds or replaces. The lease counts from `now`. */
void service_put(struct registry *registry, const uint8_t *record, uint64_t port_guid, uint64_t now);
/* The record, with what is left of its lease. */
void service_describe(const struct service *service, uint64_t now, uint8_t *record);
void services_expire(struct registry *registry, uint64_t now);
void services_follow(const struct turnover *turnover);

/* aliases.c */
/* The GUID of the port that has this alias, or 0. */
uint64_t alias_owner(const struct registry *registry, uint64_t alias);
/* An alias of 0 clears the entry. */
void alias_put(struct registry *registry, uint64_t port_guid, unsigned index, uint64_t alias);
bool aliases_next_block(struct registry *registry, struct alias_block *block);
void aliases_follow(const struct turnover *turnover);

/* subscriptions.c */
GTree *subscriptions_new(void);
void subscription_put(struct registry *registry, const struct subscription *subscription);
void subscriptions_follow(const struct turnover *turnover);

/* reports.c */
/* Trap 64 or 65 for a GUID of a port of `view`. */
void notice_port(struct registry *registry, const struct view *view, unsigned trap, uint32_t port, uint64_t guid);
/* Trap 66 or 67. */
void notice_group(struct registry *registry, const struct view *view, unsigned trap, const struct group *group);
void notice_forward(struct registry *registry, const struct view *view, unsigned lid, const uint8_t *data);
bool trap_is_secret(unsigned number);
/* Starts and repeats Reports, a bounded number at a time. */
void reports_send(struct registry *registry, const struct view *view, struct transport *transport);
void reports_acknowledge(struct registry *registry, const struct view *view, struct transport *transport,
			 const struct mad_packet *response);

/* store.c. Encoding gives the bytes before compression. */
GByteArray *registry_encode(const struct registry *registry, uint64_t now);
bool registry_is_newer(GBytes *bytes);
bool registry_decode(struct registry *registry, GBytes *bytes, uint64_t now, GError **error);

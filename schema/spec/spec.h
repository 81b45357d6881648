/*
 * fabric.yaml once it has been checked: includes merged, ranges expanded, names resolved, defaults filled in, and
 * values in real units. Immutable, and safe to share between threads. docs/fabric-yaml.md describes each key.
 */
#pragma once

#include "schema/base/arena.h"
#include "schema/base/diag.h"
#include "schema/base/idmap.h"
#include "schema/wire/smp.h"
#include "schema/wire/units.h"

/* A fixed list. vec_each() walks it. */
#define LIST(type)            \
	struct {              \
		type *items;  \
		size_t count; \
	}

enum selector_kind {
	SELECT_ALL,
	SELECT_HOSTS,
	SELECT_SWITCHES,
	SELECT_ROUTERS,
	SELECT_SELF,
	SELECT_GUID,
	SELECT_NAMES,
	SELECT_PATTERN,
	SELECT_AT,
	SELECT_GROUP,
};

struct selector {
	enum selector_kind kind;
	const char *text; /* as written */
	struct position at;
	uint64_t guid;                 /* SELECT_GUID: a port GUID */
	LIST(const char *) names;      /* SELECT_NAMES; for SELECT_AT, the switches */
	LIST(uint8_t) ports;           /* SELECT_AT; for SELECT_NAMES with ":PORTS", else empty for every port */
	const struct pattern *pattern; /* SELECT_PATTERN; see pattern.h */
	uint32_t group;                /* SELECT_GROUP: an index in spec.groups. Groups never form a cycle */
};

struct selectors {
	struct selector *items;
	size_t count;
};

struct spec_group {
	const char *name;
	struct selectors members;
	struct position at;
};

/* subnet.manager.smp */
struct spec_smp {
	unsigned window, window_per_node, timeout_ms, retries;
};

/* subnet.manager.flapping: a link that drops `threshold` times within `window_ms` is held out of routing. */
struct spec_flapping {
	unsigned threshold; /* 0: never */
	unsigned max_links;
	uint64_t window_ms, hold_ms, max_hold_ms;
};

/* subnet.manager.sa: the limits are for each requester. With no requests_per_second, each gets a fair share. */
struct spec_sa {
	unsigned requests_per_second, max_groups, max_services, max_subscriptions;
	bool consolidate_ipv6;
};

enum manager_mode { MODE_ENFORCE, MODE_OBSERVE };

struct spec_manager {
	unsigned priority;
	enum manager_mode mode;
	uint64_t sweep_interval_ms, rescan_interval_ms, failover_ms, foreign_failover_ms;
	bool has_allowed;
	struct selectors allowed;
	const char *key_file; /* an absolute path, or NULL */
	const char *key_file_as_written;
	bool generate_m_key; /* on a fabric with tenants, if there is no key file */
	bool force_takeover;
	unsigned m_key_protection, m_key_lease_s;
	struct spec_smp smp;
	struct spec_flapping flapping;
	struct spec_sa sa;
	struct position at;
};

struct spec_pinned_lid {
	uint64_t port_guid;
	uint16_t lid;
	struct position at;
};

struct spec_subnet {
	uint64_t prefix;
	unsigned lmc;
	unsigned mtu; /* bytes: the most that any link uses */
	/* Each is n in 4.096 us * 2^n. The file gives a duration, which is rounded to the nearest. */
	unsigned timeout, switch_lifetime, queue_lifetime, host_queue_lifetime;
	bool enforce_partitions;
	LIST(struct spec_pinned_lid) lids;
	struct spec_manager manager;
	struct position at, lmc_at;
};

/* Switches: leaf, spine, core, from the bottom up. Hosts: the rest. */
enum role { ROLE_NONE, ROLE_LEAF, ROLE_SPINE, ROLE_CORE, ROLE_COMPUTE, ROLE_STORAGE, ROLE_SERVICE };

struct spec_node {
	const char *name;        /* unique */
	const char *description; /* what the device calls itself, where that is not `name`; else NULL */
	enum node_type type;     /* from the list it is in: switches, hosts or routers */
	uint64_t guid;           /* a node GUID or one of its port GUIDs, or 0 */
	enum role role;
	struct position at;
};

struct spec_port {
	uint32_t node;  /* an index in topology.nodes */
	uint8_t number; /* 0, in an exception only: the whole node */
};

/* For maps and for sorting: by node, then by number. */
static inline uint64_t spec_port_key(struct spec_port port)
{
	return (uint64_t)port.node << 8 | port.number;
}

/* One cable. No port is in two. */
struct spec_link {
	struct spec_port ends[2];
	struct link_rate rate; /* the link's own, else topology.link */
	struct position at;
};

enum exception_state { EXCEPTION_DRAINED, EXCEPTION_DISABLED, EXCEPTION_ABSENT };

/* One for each port or node named. The node need not be declared: it may go by its description or "0x<GUID>". */
struct spec_exception {
	const char *node;
	uint8_t port_number; /* 0: the whole node */
	enum exception_state state;
	const char *reason; /* "" if the file gives none */
	uint32_t until;     /* the last day on which it holds, as YYYYMMDD; 0 for ever */
	struct position at;
};

/* The first entry that fits a device says what it should run. */
struct spec_firmware {
	LIST(const char *) versions; /* each as node_firmware() writes it */
	const char *psid;            /* or NULL for any */
	struct selectors nodes;      /* empty: all */
	struct position at;
};

enum unexpected_policy { UNEXPECTED_REPORT, UNEXPECTED_IGNORE, UNEXPECTED_ISOLATE };

/* Cabling is managed only if `links` has any; else `nodes` just names devices and gives them roles. */
struct spec_topology {
	enum unexpected_policy unexpected;
	struct link_rate rate;
	LIST(struct spec_node) nodes;
	LIST(struct spec_link) links;
	LIST(struct spec_exception) exceptions;
	LIST(struct spec_firmware) firmware;
	GHashTable *node_by_name; /* for spec_find_node() */
	struct position at;
};

/* The parameters of a multicast group. */
struct spec_group_settings {
	unsigned mtu;       /* bytes */
	uint32_t rate_mbps; /* has a rate code */
	uint32_t q_key, flow_label;
	uint8_t sl, scope, traffic_class;
};

struct spec_multicast_group {
	uint8_t mgid[16];
	struct spec_group_settings settings; /* its own, else its partition's */
	struct position at;
};

enum membership { MEMBER_NONE, MEMBER_LIMITED, MEMBER_FULL };

struct id_range {
	uint64_t first, last;
};

static inline bool id_range_has(struct id_range range, uint64_t id)
{
	return range.first <= id && id <= range.last;
}

/* The bounds within which a client makes partitions of its own. */
struct spec_delegation {
	const char *name;
	LIST(struct id_range) pkeys; /* apart from the file's partitions, and from other delegations' */
	struct selectors ports;
	bool exclusive, virtual_functions;
	uint32_t max_partitions, max_members;
	uint16_t sls; /* a mask; 0 if the file lists none */
	unsigned max_mtu;
	uint32_t max_rate_mbps;
	struct position at;
};

struct spec_partition {
	const char *name;
	uint16_t pkey; /* 1 to 0x7fff, unique */
	bool ipoib;
	bool index0;                         /* of every member */
	struct selectors index0_ports;       /* else, of the members among these */
	bool exclusive;                      /* no port of a host or router may be in two such */
	bool implied;                        /* the default partition, where the file has none */
	uint32_t qos_class;                  /* an index in qos.classes, or NONE */
	struct spec_group_settings settings; /* of its IPoIB group; `sl` also of its paths, and the class's if any */
	struct selectors full, limited;
	struct selectors full_except; /* taken out of `full`; they may still be in `limited` */
	LIST(struct spec_multicast_group) multicast;
	const struct spec_delegation *delegation; /* whose `ports` limit its members; NULL for one of the file */
	struct position at;
};

struct spec_class {
	const char *name;
	uint8_t sl, vl, weight;
	bool high_priority;
	struct position at;
};

struct vlarb_entry {
	uint8_t vl, weight;
};

/* qos.tables.{host, switch, switch_port0, router} */
enum port_type { PORT_TYPE_HOST, PORT_TYPE_SWITCH, PORT_TYPE_SWITCH_PORT0, PORT_TYPE_ROUTER, PORT_TYPE_COUNT };

/* Raw tables, over those of qos.tables.default. Each that is given replaces what the classes compile to. */
struct spec_qos_tables {
	bool has_sl2vl, has_vlarb_high, has_vlarb_low, has_high_limit;
	uint8_t sl2vl[SL_COUNT];
	LIST(struct vlarb_entry) vlarb_high;
	LIST(struct vlarb_entry) vlarb_low;
	uint8_t high_limit;
	struct position at;
};

/* Shapes path records. The first rule that matches wins; an empty list matches anything. */
struct spec_qos_rule {
	LIST(uint16_t) pkeys; /* the key `partitions`, by name or P_Key */
	struct selectors source, destination;
	LIST(struct id_range) service_ids;
	LIST(struct id_range) qos_classes;
	LIST(struct id_range) query_pkeys; /* never together with `pkeys` */
	uint8_t sl;                        /* from `class` or `sl` */
	unsigned mtu;                      /* a cap in bytes, or 0 */
	uint32_t rate_mbps;                /* a cap, or 0 */
	struct position at;
};

struct spec_qos {
	unsigned vls; /* 1, 2, 4, 8 or 15. 0 if not given: as many as both ends of each link offer */
	bool managed; /* there are classes or tables */
	uint8_t high_limit;
	LIST(struct spec_class) classes;
	struct spec_qos_tables tables[PORT_TYPE_COUNT];
	LIST(struct spec_qos_rule) rules;
	struct position at;
};

enum engine {
	ENGINE_AUTO,
	ENGINE_FAT_TREE,
	ENGINE_UP_DOWN,
	ENGINE_MIN_HOP,
	ENGINE_LAYERED,
	ENGINE_TORUS,
	ENGINE_DRAGONFLY
};
enum rebalance { REBALANCE_AUTO, REBALANCE_MANUAL };
enum routed_traffic { TRAFFIC_UNIFORM, TRAFFIC_PARTITIONS };

struct spec_routing {
	enum engine engine;
	enum rebalance rebalance;
	enum routed_traffic traffic;
	unsigned vls; /* the most lanes that routing may take in each class; 0: whatever qos.vls leaves */
	struct position at;
};

/* guardrails.never and guardrails.always: {from: [...], to: [...], reason: ...} */
struct spec_reach_rule {
	struct selectors from, to;
	const char *reason; /* or NULL */
	struct position at;
};

/* guardrails.protected: a partition, by name, that no apply may take members from without --allow-disruption. */
struct spec_protected {
	uint32_t partition;
	struct position at;
};

struct spec_guardrails {
	LIST(struct spec_reach_rule) never;
	LIST(struct spec_reach_rule) always;
	LIST(struct spec_protected) protected_partitions;
	uint32_t max_disrupted_ports; /* NONE: no cap */
	struct position at;
};

/* In the file, these are in lower case without the prefix: symbol_errors. */
enum counter {
	COUNTER_SYMBOL_ERRORS,
	COUNTER_LINK_RECOVERIES,
	COUNTER_LINK_DOWNS,
	COUNTER_RECEIVE_ERRORS,
	COUNTER_REMOTE_PHYSICAL_ERRORS,
	COUNTER_RELAY_ERRORS,
	COUNTER_TRANSMIT_DISCARDS,
	COUNTER_TRANSMIT_CONSTRAINT_ERRORS,
	COUNTER_RECEIVE_CONSTRAINT_ERRORS,
	COUNTER_LINK_INTEGRITY_ERRORS,
	COUNTER_BUFFER_OVERRUNS,
	COUNTER_VL15_DROPS,
	COUNTER_TRANSMIT_WAIT,
	COUNTER_COUNT,
};

enum health_action { HEALTH_REPORT, HEALTH_DRAIN, HEALTH_DISABLE };

/* health.thresholds: [{counter, total, per_hour}]. A limit of 0 is not checked. */
struct spec_threshold {
	enum counter counter;
	uint64_t total, per_hour;
	struct position at;
};

/* Bit error rates are held as whole numbers of this unit. */
#define BER_UNIT 1e-18

/* health.limits. A limit of 0 is not checked. */
struct spec_limits {
	uint64_t raw_ber, effective_ber, symbol_ber;
	unsigned cable_temperature, chip_temperature; /* degrees Celsius */
};

struct spec_health {
	bool configured;          /* the file has the section; else the daemon clears no count of errors */
	uint64_t interval_ms;     /* between the daemon's polls; 0 for none */
	uint64_t history_ms;      /* how long events and counters are kept */
	uint64_t return_after_ms; /* the clean spell that ends a drain; 0 for never */
	enum health_action action;
	unsigned max_links;                     /* how many the action may take out of service */
	LIST(struct spec_threshold) thresholds; /* empty: the built-in ones */
	struct spec_limits limits;
	struct position at;
};

/* The `directory` of a file from a repository, which has no place on this machine. */
#define NO_DIRECTORY "/dev/null"

/* A file that the spec was read from. The first is the one named; the rest are its includes. */
struct spec_source {
	const char *path;
	const char *text;
	const char *directory; /* absolute: where its relative paths start */
};

/* An entry of `include` that limits its files. */
struct spec_include {
	const char *path;  /* as written */
	unsigned sections; /* a bit for each that `only` lists, by section_keywords */
	bool exclusive;
	struct position at;
};

/* Where the file sets a member of struct spec. */
struct spec_place {
	size_t offset, size;
	struct position at;
};

struct spec {
	struct arena *arena;
	/* SHA-256 in hex of what the files say: the same wherever they lie and however they are saved or spelt. */
	char digest[65];
	char settings_digest[65]; /* likewise, of `topology`, `subnet`, `routing`, `health`, and `qos` without its rules
				   */
	LIST(struct spec_source) sources;
	LIST(struct spec_include) limited_includes; /* no part of either digest */
	LIST(struct spec_place) places;
	/* Where this has delegated partitions too: the spec of the files alone, with which it shares all else. */
	struct spec *declared;

	struct spec_subnet subnet;
	struct spec_topology topology;
	LIST(struct spec_group) groups;
	LIST(struct spec_partition) partitions; /* the default partition is always here, and first */
	struct idmap partition_by_pkey;         /* for spec_find_partition() */
	LIST(struct spec_delegation) delegations;
	struct spec_qos qos;
	struct spec_routing routing;
	struct spec_guardrails guardrails;
	struct spec_health health;
};

struct spec *spec_ref(struct spec *spec);
void spec_unref(struct spec *spec);
typedef struct spec spec_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(spec_t, spec_unref)

/* An index in topology.nodes, or NONE. */
uint32_t spec_find_node(const struct spec *spec, const char *name);
/* The partition with these low 15 bits, or NULL. */
const struct spec_partition *spec_find_partition(const struct spec *spec, uint16_t pkey);
/* Whether it has, or lets clients make, a partition other than the default one. */
bool spec_has_partitions(const struct spec *spec);
/* Or NULL. */
const struct spec_delegation *spec_find_delegation(const struct spec *spec, const char *name);
/* The file's, or the built-in one if the file has none at all. Both limits are 0 for a counter that is not checked. */
struct spec_threshold spec_threshold_of(const struct spec *spec, enum counter counter);
bool delegation_has_pkey(const struct spec_delegation *delegation, uint16_t pkey);
bool delegation_name_is_valid(const char *name);

/* The file's keywords. */
const char *role_name(enum role role);
const char *engine_name(enum engine engine);
const char *exception_state_name(enum exception_state state);
const char *counter_name(enum counter counter);
const char *port_type_name(enum port_type type);

/* The links whose counters show trouble, judged by the file's thresholds and ranked. */
#pragma once

#include <jansson.h>

#include "controller/observe/health/history.h"
#include "controller/observe/health/signal.h"
#include "controller/observe/health/waiting.h"
#include "schema/state/memory.h"

enum health_basis {
	JUDGE_TOTALS,
	JUDGE_SAMPLE,   /* the rise within `sample_ms`, scaled to an hour */
	JUDGE_LAST_HOUR /* totals, and the rise within the last hour as it was counted */
};

struct health_inputs {
	const struct scope *scope;
	const struct reading *readings; /* the latest, which are in the history already */
	const struct counter_history *history;
	enum health_basis basis;
	uint64_t sample_ms;
	struct earlier_survey earlier; /* the scope's fabric holds the latest, of TOPIC_HEALTH, if any */
	const uint64_t *ports;         /* a bitset with both ends of the links to judge, or NULL for all */
};

struct counter_health {
	uint64_t total, per_hour;
	bool saturated, passed;
};

struct port_health {
	uint32_t port; /* in the fabric that was judged */
	uint64_t node_guid;
	uint8_t number;
	const char *name, *label; /* the label may be NULL */
	bool answered;
	struct counter_health counters[COUNTER_COUNT];
	struct port_signal signal;
	char serial[NVIDIA_TEXT_SIZE + 1]; /* of its cable, or "" */
};

struct link_health {
	struct port_health ends[2]; /* the worse first */
	double score;               /* the highest share of a limit that a counter has reached */
	bool passed;
	bool by_error_rate;   /* no counter has passed its threshold, but a bit error rate has its limit */
	const char *evidence; /* of the worst counter: "symbol_errors 312 in the last hour, limit 100" */
	struct position at;   /* of its threshold */
	bool out_of_service;
};

struct congested_port {
	struct port_place place;
	const char *name, *peer;
	struct waiting waiting; /* within the sample, if there is one; else since its counters were cleared */
	bool is_of_last_poll;   /* or since the daemon's poll before, if it is congested by that */
};

/* Immutable once made. It keeps no pointer into the fabric or the spec. */
struct health {
	struct arena *arena;
	enum health_basis basis;
	uint64_t sample_ms;
	VEC(struct link_health) links;        /* those with any error, the worst first */
	size_t passed_links;                  /* which come first */
	VEC(struct congested_port) congested; /* the longest wait first */
	VEC(struct port_place) waits_unknown; /* ports with a saturated counter that may hide congestion */
	size_t ports_read, ports_silent;
	size_t rates_unknown;           /* counters with an hourly limit that are saturated */
	size_t fast_ports, rated_ports; /* cabled at HDR or above; of those, with a bit error rate */
	size_t temperatures_read;
	struct findings heat;
	VEC(const char *) silent;          /* the devices with ports that gave no counters */
	VEC(struct port_place) unread;     /* those ports */
	uint64_t sums[PORT_COUNTER_COUNT]; /* as in the history */
};

struct health *health_judge(const struct health_inputs *inputs);
struct health *health_ref(struct health *health);
void health_unref(struct health *health);
typedef struct health health_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(health_t, health_unref)

/* A mask of the counters that have a limit. */
uint32_t health_watched(const struct spec *spec);

#define HEALTH_OUT_OF_SERVICE "it is out of service; reseat or replace the cable"

/* Adds the finding for a link that has passed a threshold. `sequel` says what was done about it, or is NULL. */
void health_add_finding(struct findings *findings, const struct link_health *link, const char *sequel);
/* Adds warnings for what could not be judged: ports that gave no counters, and counters that have no rate. */
void health_note_gaps(struct findings *findings, const struct health *health);

/* These show every link that has passed a threshold, others up to a total of `limit`, and as many congested ports. */
void health_render_text(const struct health *health, size_t limit, bool colour, GString *out);
json_t *health_to_json(const struct health *health, size_t limit);
/* The counters of a port that are not 0: "symbol_errors 312, link_downs 2". */
void health_describe_port(const struct health *health, const struct port_health *port, GString *out);

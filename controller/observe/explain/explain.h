/*
 * Why some hosts are slow: the causes on the links that their routes cross, ranked. It is a function of its inputs,
 * with no I/O and no clock. Call host_list_select(), crossings_find(), and then explain().
 */
#pragma once

#include "controller/observe/archive/archive.h"
#include "controller/observe/explain/crossings.h"
#include "controller/observe/explain/hosts.h"
#include "controller/observe/explain/reroutes.h"
#include "controller/observe/health/health.h"
#include "schema/state/revision.h"

struct link_drop {
	uint32_t port; /* either end */
	int64_t time_ms;
};

/* How much the counters have risen from some time until now. */
struct counted_period {
	int64_t begins_ms;
	int64_t unobserved_ms;               /* in which nobody polled, as on a standby */
	uint64_t (*rises)[ARCHIVE_COUNTERS]; /* by port, for those that are crossed */
};

/* What the daemon has recorded since some time. Times are Unix times. */
struct explain_history {
	int64_t since_ms, now_ms;
	/* Each lies within the one before. */
	LIST(struct counted_period) periods;
	LIST(struct link_drop) drops;  /* the oldest first */
	LIST(struct reroute) reroutes; /* likewise */
	LIST(struct revision) revisions;
	const char *problem; /* why some of it could not be read, or NULL */
};

struct explain_inputs {
	const struct scope *scope; /* its fabric has the forwarding tables and the P_Keys */
	const struct host_list *hosts;
	const struct crossings *crossings;
	const struct health *health;           /* the latest reading, of those links at least; or NULL */
	const struct explain_history *history; /* or NULL */
	const struct jobs *jobs;               /* that are running, or NULL */
	bool history_has_stopped;              /* the daemon cannot store it, so it lacks the latest */
};

/* Scripts rely on the names of these kinds: add, but never rename. */
enum cause_kind {
	CAUSE_MISSING,
	CAUSE_UNREACHABLE,
	CAUSE_FLAPPING,
	CAUSE_ERRORS,
	CAUSE_DEGRADED,
	CAUSE_COLLISION,
	CAUSE_CONGESTION,
	CAUSE_REROUTE,
	CAUSE_REVISION,
	CAUSE_UNKNOWN, /* what could not be judged */
};

/* A fault comes before the waiting that it causes elsewhere. */
enum cause_rank {
	RANK_CUT_OFF,
	RANK_FLAPPING,
	RANK_MANY_ERRORS,
	RANK_DEGRADED,
	RANK_FEW_ERRORS,
	RANK_COLLISION,
	RANK_CONGESTION,
	RANK_REVISION,
	RANK_LOST_LINK,
	RANK_UNEVEN,  /* a collision that the routes foretell, and no counter shows */
	RANK_CONTEXT, /* worth knowing, and no cause */
};

struct cause {
	enum cause_kind kind;
	enum cause_rank rank;
	double score;  /* within a rank, the higher comes first */
	uint32_t port; /* the end of a link at which it shows, or NONE */
	const char *subject, *evidence;
	const char *remedy;             /* NULL for context */
	int64_t time_ms;                /* when it last happened, or 0 */
	LIST(const char *) shared_with; /* "partition acme" */
	const uint64_t *counters[2];    /* by `enum counter`, at `port` and at its peer; or NULL */
};

/* Traffic has one, and a cable has none. */
static inline bool cause_has_direction(const struct cause *cause)
{
	return cause->kind == CAUSE_CONGESTION || cause->kind == CAUSE_COLLISION;
}

const char *cause_kind_name(enum cause_kind kind);

/* It lives in an arena, and borrows what the inputs point to. */
struct explanation {
	struct explain_inputs inputs;
	VEC(struct cause) causes; /* the worst first, and then the context */
	size_t cause_count;       /* without the context */
	bool counts_totals;       /* no history covers the whole time, so counts of unknown age were judged too */
	bool incomplete;          /* something that may hide a cause could not be read */
};

const struct explanation *explain(struct arena *arena, const struct explain_inputs *inputs);

/* What `fabctl explain --format json` prints: `findings[]`, `context[]`, and if `with_links` every link crossed. */
json_t *explanation_to_json(const struct explanation *explanation, bool with_links);
/* From that JSON. It shows up to `limit` findings, and as much context. */
void explanation_render_text(const json_t *json, size_t limit, bool colour, GString *out);

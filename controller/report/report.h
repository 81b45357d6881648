/*
 * The outcome of a command, in a form that every output format renders and a saved plan stores. It owns its strings,
 * all inert, and keeps no pointer into a plan or a fabric.
 */
#pragma once

#include "controller/reconcile/plan/plan.h"
#include "controller/report/style.h"
#include "policies/guardrails/impact.h"

enum report_kind { REPORT_VALIDATE, REPORT_PLAN, REPORT_APPLY, REPORT_AUDIT };

enum change_origin {
	ORIGIN_UNKNOWN, /* there is no earlier file to compare with */
	ORIGIN_FILE,    /* the file asks for something new */
	ORIGIN_DRIFT,   /* the earlier file asked for it too: the fabric has strayed */
};

struct reported_change {
	struct change change;
	enum change_origin origin;
	const char *key; /* of fabric.yaml, if this is a change of a setting and not of a port; else NULL */
};

struct census {
	size_t hosts, switches, routers, links;
};

struct route_figures {
	bool known, sound;
	uint64_t unreachable_pairs, busiest_load;
	const char *busiest_link; /* or NULL */
	double bandwidth, mean_hops;
	unsigned max_hops;
};

enum route_moment { ROUTES_BEFORE, ROUTES_AFTER, ROUTES_REBALANCED, ROUTE_MOMENTS };

struct reported_ring {
	const char *name; /* a partition's, or "job:" and a job's */
	size_t servers;
	double bandwidth[ROUTE_MOMENTS]; /* NAN where it is not known */
	LIST(const char *) sharers;
};

struct reported_delegation {
	const char *name;
	struct delegated_count count;
};

struct report {
	struct arena *arena;
	enum report_kind kind;
	int64_t made; /* Unix time */
	const char *file, *digest;
	struct census census;
	bool cabling_only; /* an audit that could judge nothing else */
	size_t sets;       /* needed, or sent */
	uint64_t revision; /* that an apply has left in force; or 0 */
	size_t failed_sets, disrupted_ports;
	const char *headline; /* what the changes come to, in whole sentences; or NULL */
	VEC(struct reported_change) changes;
	LIST(struct reported_delegation) delegations; /* of a plan that has not been saved: as it leaves them */
	VEC(const char *) risks; /* what a reviewer must not miss, each a sentence without its full stop */
	struct findings findings;
	struct impact impact;               /* without protected_losses */
	const char *engine, *engine_reason; /* NULL in an audit */
	struct route_figures routes[ROUTE_MOMENTS];
	LIST(struct reported_ring) rings;
	const struct what_if *what_if; /* borrowed: the answer to --without; or NULL */
	const char *refusal;           /* why an apply would be refused, or why it stopped; or NULL */
	struct findings refusals;      /* every reason for which an apply would be refused. `refusal` is the first */
	struct findings objections;    /* what --allow-disruption would lift, for formats that show no `refusal` */
};

struct report *report_new(enum report_kind kind, const char *file, const char *digest);
void report_free(struct report *report);
typedef struct report report_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(report_t, report_free)

/* An inert copy that lives as long as the report. NULL stays NULL. */
const char *report_keep(struct report *report, const char *text);
void report_add_change(struct report *report, const struct change *change, enum change_origin origin);
G_GNUC_PRINTF(2, 3) void report_add_risk(struct report *report, const char *format, ...);

/* `base` is the plan that the earlier file gives for the same fabric, or NULL. */
struct report *report_of_plan(const struct plan *plan, const struct plan *base);
struct report *report_of_audit(const struct plan *plan, bool in_full);
/* The audit of a dump or a declaration, named `source`, of which nothing but the cabling is known. */
struct report *report_of_cabling(const struct plan *plan, const char *source);
struct report *report_of_diags(const char *file, const struct diags *diags);

struct census census_take(const struct fabric *fabric);

struct change_counts {
	size_t add, modify, remove, disruptive, drift;
};
struct change_counts report_count_changes(const struct report *report);

static inline bool report_has_work(const struct report *report)
{
	return report->sets || report->changes.count;
}

const char *report_kind_name(enum report_kind kind);
/* The name of a finding's kind. What `validate` finds is about the file, and has one kind of its own. */
const char *report_finding_kind(const struct report *report, const struct finding *finding);

/* Appends the report to `out`. */
void report_render(const struct report *report, const struct report_style *style, GString *out);

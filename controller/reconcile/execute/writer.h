/* Sending one Set, and making sure of what it did. */
#pragma once

#include "controller/reconcile/execute/apply.h"
#include "controller/reconcile/plan/unkept.h"

enum { MAX_FAILURES_REPORTED = 20 };

struct writer {
	const struct plan *plan;
	struct fabric *fabric;
	struct smp_pipeline *smp;
	const struct apply_options *options;
	struct apply_result *result;
	uint64_t *failed_ports;      /* a bitset, which also has those with a Set that was skipped */
	uint64_t *unconfirmed_ports; /* a bitset: the answer may have been lost to the restart of their link */
	unsigned failed_parts;       /* enum stuck_part */
	uint32_t reported[MAX_FAILURES_REPORTED]; /* the ports that have a finding */
	unsigned reported_count;
	size_t done;
	VEC(struct unkept_fields) unkept;
	struct unkept_tally tally;
};

/* Its outcome is known after the next smp_drain(). */
void writer_send(struct writer *writer, const struct set *set, bool read_back);
/* Whether it restarts the link that its answer has to cross. Then silence is no failure. */
bool set_restarts_own_way(const struct fabric *fabric, const struct set *set);
/* Judges such a Set by its port's PortInfo, which must have been read since the link came back. */
void writer_confirm(struct writer *writer, const struct set *set);
/* Counts and reports a failure, and marks what the Set was about as unknown. */
void writer_fail(struct writer *writer, const struct set *set, const char *what_happened);

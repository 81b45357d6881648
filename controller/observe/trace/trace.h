/* The way between two endports as the switches forward now, and whether the two may talk. */
#pragma once

#include <jansson.h>

#include "controller/fabric/mad/pipeline.h"
#include "controller/observe/explain/explain.h"
#include "policies/target.h"

/* One cable, by the port that a packet leaves by. */
struct hop {
	uint32_t port;
	uint32_t vl; /* NONE if unknown */
};

struct way {
	uint32_t from, to;
	unsigned sl;
	struct hop hops[SMP_MAX_HOPS + 1];
	unsigned hop_count;
	const char *fault; /* why packets do not arrive, or NULL */
};

/* A partition that either port is in, by the file or in the fabric. */
struct shared_partition {
	uint16_t pkey;
	const struct spec_partition *declared; /* or NULL */
	enum membership held[2], granted[2];
	const struct selector *grounds[2]; /* of what is granted; NULL where no line of the file says so */
	const char *blocked;               /* why the fabric drops it though both hold it, or NULL */
};

struct permission {
	struct shared_partition *partitions;
	size_t partition_count;
	const struct shared_partition *carrier;   /* the one that traffic can use now, or NULL */
	const struct shared_partition *allowance; /* one in which the file lets them talk, or NULL */
	const struct spec_reach_rule *forbidden;  /* a guardrail that keeps them apart, or NULL */
};

struct trace {
	const struct scope *scope;
	bool has_file;
	uint32_t ends[2];
	struct permission permission;
	struct way ways[2];
	const struct explanation *explanation; /* of its two ends, by which bad hops are marked; or NULL */
};

static inline bool memberships_talk(const enum membership ends[2])
{
	return ends[0] != MEMBER_NONE && ends[1] != MEMBER_NONE && (ends[0] == MEMBER_FULL || ends[1] == MEMBER_FULL);
}

static inline bool trace_connects(const struct trace *trace)
{
	return trace->permission.carrier && !trace->ways[0].fault && !trace->ways[1].fault;
}

/* Needs the P_Key tables. Fails only on a runaway pattern. The result lives in the arena. */
bool trace_permission(struct arena *arena, struct trace *trace, GError **error);
/* The SL of the partition that carries the traffic, on its lane in `target`, which may be NULL. */
unsigned trace_default_sl(const struct trace *trace, const struct target *target);
/* Follows the forwarding tables both ways, and reads the SL-to-VL map of each hop. */
bool trace_ways(struct arena *arena, struct trace *trace, unsigned sl, struct smp_pipeline *smp, GError **error);

void trace_render_text(const struct trace *trace, GString *out);
json_t *trace_to_json(const struct trace *trace);

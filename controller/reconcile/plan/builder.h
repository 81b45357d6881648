/* A plan in the making, shared by the parts that each compare one kind of attribute. */
#pragma once

#include "controller/reconcile/plan/unkept.h"
#include "policies/verify/transition.h"

struct builder {
	struct plan *plan;
	const struct plan_inputs *inputs;
	struct scope scope;
	const struct shortcut *shortcut; /* or NULL */
	struct unkept_reader known_unkept;
	struct unkept_tally unkept;
	uint64_t *disrupted; /* a bitset of ports */
	uint64_t *isls;      /* a bitset of the ports that must be Active before the routes change */
};

static inline struct tables plan_intended_tables(const struct builder *builder)
{
	const struct target *target = builder->plan->target;

	return (struct tables){ target->lids, target->routing->routes, target->multicast,
				builder->inputs->target.multicast, builder->plan->observed.wiring };
}

/* `data` must last as long as the plan. */
void builder_set(struct builder *builder, struct set set);
/* A copy of one attribute, in the plan's arena. */
uint8_t *builder_data(struct builder *builder, const uint8_t *data);
/* Fills in the subject. */
void builder_change(struct builder *builder, struct change change);
#define builder_text(builder, ...) arena_printf((builder)->plan->arena, __VA_ARGS__)
/* Whether hosts may be using the port, so that what they would notice counts as disruption. */
bool builder_in_service(const struct builder *builder, uint32_t port);
/* Puts the Sets, the changes and the findings in order. */
void builder_finish(struct builder *builder);

/* The names that the plan accepts. They need no Set. */
void diff_names(struct builder *builder);
void diff_pkeys(struct builder *builder);
/* For a first takeover of switches that may be routing adaptively. */
void rewrite_doubtful_tables(struct builder *builder);
/* Before diff_ports(), since it chooses the ISLs. */
void diff_routes(struct builder *builder, const struct transition *way);
void diff_ports(struct builder *builder);
void diff_qos(struct builder *builder);
/* Whether the switches map SLs to VLs as the intended routes need. */
bool lanes_are_mapped(const struct builder *builder);
/* Cuts branches off the installed trees before any route changes. diff_multicast() must follow. */
void prune_multicast(struct builder *builder, const struct multicast_routes *pruned);
void diff_multicast(struct builder *builder, const struct multicast_routes *multicast);

/* Changes that are alike, gathered so that a large fabric reads like a small one. */
#pragma once

#include "controller/reconcile/plan/plan.h"

/* A reviewer needs to know exactly who joins or leaves a partition, but not exactly who gets a LID. */
enum { SUBJECTS_WIDTH = 90, MEMBERS_WIDTH = 600 };

/* Each group is a GPtrArray of const struct change *. Groups are in order of first appearance. */
struct change_groups {
	GPtrArray *list;
	GHashTable *by_likeness;
};

struct change_groups change_groups_new(void);
/* Borrows the change. */
void change_groups_add(struct change_groups *groups, const struct change *change);
void change_groups_clear(struct change_groups *groups);
typedef struct change_groups change_groups_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(change_groups_t, change_groups_clear)

/* A set of names as ranges, cut short if long: "gpu[001-064] mlx5_[0-7], stor01 and 12 more". */
const char *subjects_fold(struct arena *arena, GHashTable *subjects, size_t width);
/* The same, for a group's subjects. */
const char *change_group_subjects(struct arena *arena, const GPtrArray *group, size_t width);

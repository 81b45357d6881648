/* A clone of one branch, kept by the git program. Nothing in it is executed. For one thread at a time. */
#pragma once

#include <stdatomic.h>

#include "controller/manager/daemon/config.h"
#include "controller/manager/daemon/view.h"

struct git_options {
	const char *url;
	const char *branch;          /* NULL for the repository's default one */
	const char *path;            /* of the spec, within the repository */
	const char *allowed_signers; /* or NULL */
	uint64_t interval_ms;
};

/* Borrows its arguments, and touches nothing yet. The clone is a cache in the state directory, made anew by each run.
 */
struct repository *repository_new(const struct git_options *options, const char *state_dir,
				  const atomic_bool *cancelled);
void repository_free(struct repository *repository);
/* "BRANCH of URL", with no credentials. */
const char *repository_name(const struct repository *repository);

/* Errors follow "because". */
bool repository_fetch(struct repository *repository, char tip[HASH_SIZE], GError **error);
/*
 * Checks the commits from `base` to the tip, or with no base the tip alone, and fills in all of `commit` but its spec
 * and its files.
 */
enum branch_problem repository_check(struct repository *repository, const char *base, const char *tip,
				     struct commit *commit, GError **error);
/* Fills in the rest. */
enum branch_problem repository_load(struct repository *repository, struct commit *commit, GError **error);

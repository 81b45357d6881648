/* Following a branch: fetches it on a thread of its own, and gives the daemon each new tip that passes the checks. */
#pragma once

#include "controller/manager/daemon/daemon.h"
#include "controller/manager/git/repository.h"

/* Borrows its arguments. Fails on options that can never work. */
struct follower *follower_new(const struct git_options *options, const char *state_dir, GError **error);
void follower_free(struct follower *follower);
typedef struct follower follower_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(follower_t, follower_free)

/* For the daemon's config. */
const struct branch *follower_branch(const struct follower *follower);
/* Before anything can ask the daemon to reload. */
void follower_start(struct follower *follower, struct daemon *daemon);
/* Fetches now. */
void follower_wake(struct follower *follower);
/* Once the daemon has been stopped, and before it is freed. */
void follower_stop(struct follower *follower);

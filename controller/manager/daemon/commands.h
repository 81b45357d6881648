/* The queue by which other threads have the loop act for them. */
#pragma once

#include "controller/manager/daemon/parts.h"

struct command {
	/* Runs on the loop's thread. Returns false to be run again later; else it has set `result` or `error`. */
	bool (*run)(struct daemon *daemon, struct command *command);
	json_t *result;
	GError *error;
	bool loop_runs; /* between its runs. Set by the queue, like the next */
	bool is_done;
};

struct commands *commands_new(void);
void commands_free(struct commands *commands);

/*
 * Any thread: waits for the command, and gives its result. The thread that made the daemon stands in for the loop,
 * until commands_hand_over().
 */
json_t *commands_call(struct daemon *daemon, struct command *command, GError **error);
/* The same for a command that has no result. */
bool commands_call_for_success(struct daemon *daemon, struct command *command, GError **error);
void commands_hand_over(struct daemon *daemon);
bool commands_are_waiting(const struct daemon *daemon);
/* Runs each command that waits, once. Returns whether any has finished. */
bool commands_serve(struct daemon *daemon);
/* After the loop has ended: fails those that wait, and all later ones. */
void commands_close(struct daemon *daemon);

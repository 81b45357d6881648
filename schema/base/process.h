/* Running another program to its end. Any thread may. */
#pragma once

#include <stdatomic.h>

#include "schema/base/error.h"

struct process {
	const char *const *arguments;   /* the first is looked for in $PATH. They end with NULL */
	const char *const *environment; /* changes to this one's: "NAME=value", or "NAME" to unset it; or NULL */
	const char *input;              /* or NULL */
	unsigned timeout_s;
	const atomic_bool *cancelled; /* or NULL */

	/* Filled in by process_run(). */
	int status;
	char *output, *errors;
};

/*
 * Fails if the program cannot be started, is killed, or is ended here with all that it has started, since its time is
 * up, it is cancelled, or SIGTERM or SIGINT is pending. It inherits no descriptor and no blocked signal.
 */
bool process_run(struct process *process, GError **error);
void process_clear(struct process *process);
typedef struct process process_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(process_t, process_clear)

/* A command's dealings with the person who runs it: the question, the progress line, and Ctrl-C. */
#pragma once

#include "controller/reconcile/execute/apply.h"

/* Asks on stderr, and reads the answer from stdin. Fails unless it is yes. */
bool terminal_confirm(GError **error);

/* Until terminal_end_apply(), SIGINT and SIGTERM stop the apply once the Sets in flight are done. */
struct apply_options terminal_begin_apply(void);
/* Returns whether a signal came. */
bool terminal_end_apply(void);

/* The progress line of `plan --without any`, until it is cleared. */
void terminal_show_failures(size_t done, size_t total);
void terminal_clear_progress(void);

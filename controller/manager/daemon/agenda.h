/* What the loop is to do next, and when. Modules ask for work here, and never do each other's. */
#pragma once

#include "controller/manager/daemon/parts.h"

#define NEVER UINT64_MAX

enum { SOON_MS = 1000 };

enum task {
	TASK_RETRY, /* of a pass, or of an election */
	TASK_POLL,  /* of the other managers */
	TASK_SWEEP,
	TASK_RESCAN,
	TASK_MULTICAST,
	TASK_REBALANCE, /* an optional one */
	TASK_PUBLISH,   /* of the model, to the SA and to views */
	TASK_BASIS,     /* for the next plan, where the last pass has left none that holds */
	TASK_SAVE_RECORDS,
	TASK_RELOAD,
	TASK_ADOPT,  /* of what another manager has written into the log */
	TASK_REVERT, /* of a change that was not confirmed; NEVER until a master has worked it out */
	TASK_COUNT,
};

struct agenda *agenda_new(void);
void agenda_free(struct agenda *agenda);

/* Times are by daemon_now(). */
void agenda_set(struct daemon *daemon, enum task task, uint64_t time);
/* The same, unless the task is due earlier already. */
void agenda_advance(struct daemon *daemon, enum task task, uint64_t time);
uint64_t agenda_time(const struct daemon *daemon, enum task task);
bool agenda_is_due(const struct daemon *daemon, enum task task);
/* Whether it is due within SOON_MS. */
bool agenda_is_soon(const struct daemon *daemon, enum task task);
/*
 * When to wake up for these tasks, which are a bit each. Call it once after each step. A task that step after step has
 * left due stays so, but wakes the loop only after a pause, so that it cannot make it spin.
 */
uint64_t agenda_next_wake(struct daemon *daemon, unsigned tasks);

/* Asks for a pass of the driver. The first cause stands. */
void agenda_want_pass(struct daemon *daemon, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Why a pass is wanted, or NULL if none is. */
const char *agenda_cause(const struct daemon *daemon);
/* No pass is wanted any more, nor a retry. */
void agenda_end_pass(struct daemon *daemon);

/* Sets the retry, for twice as long after each failure in a row. */
void agenda_note_failure(struct daemon *daemon);
void agenda_forget_failures(struct daemon *daemon);
unsigned agenda_failures(const struct daemon *daemon);

/* Something that views show has changed. */
void agenda_want_view(struct daemon *daemon);
bool agenda_take_view(struct daemon *daemon);

/*
 * One slow plan at a time, made on copies by another thread, so that the loop goes on repairing meanwhile. The plan is
 * good only if nothing has happened since the copies were taken.
 */
#pragma once

#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/driver/driver.h"

enum background_state {
	BACKGROUND_FREE, /* it has nothing for this owner, and may be started */
	BACKGROUND_BUSY,
	BACKGROUND_READY,
	BACKGROUND_FAILED, /* no plan could be made; it is free again */
};

struct background *background_new(void);
/* Waits for the thread. */
void background_free(struct background *background);
/* Until this is called, plans are made at once on the caller's thread. */
void background_use_threads(struct daemon *daemon);

/* `owner` tells apart those who ask. A plan that is out of date is dropped, and so is another's that is done. */
enum background_state background_poll(struct daemon *daemon, const void *owner);
/* For a request on the model. Wakes the loop when it is done. */
void background_start(struct daemon *daemon, const void *owner, const struct request *request);
/* The plan, if it is ready and good for this request too; else NULL. The model then has the plan's fabric. */
struct plan *background_take(struct daemon *daemon, const struct request *request);

/* Answers the listener's questions on a thread of its own, so that a long one holds up no /healthz or /metrics. */
#pragma once

#include <microhttpd.h>

#include "controller/manager/http/pages.h"

struct worker;

/* It must last until its connection has been resumed. */
struct errand {
	struct MHD_Connection *connection;
	struct page_request request;
	struct page page;
};

struct worker *worker_start(struct pages *pages);
/* Suspends the connection, and resumes it once the page is there. Once it has been stopped, it returns false. */
bool worker_take(struct worker *worker, struct errand *errand);
/* Leaves no connection suspended, as the server needs before it stops. */
void worker_stop(struct worker *worker);
void worker_free(struct worker *worker);

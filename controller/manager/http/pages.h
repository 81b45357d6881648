/* What the listener serves. For one thread, but question_answer() may have another. */
#pragma once

#include "controller/manager/http/api_counters.h"
#include "controller/manager/monitor/monitor.h"

#define NO_COUNTERS "no counters have been read; only a master or an observer reads them\n"

struct page {
	unsigned status;
	const char *type;
	GBytes *body;        /* a reference */
	const char *version; /* an entity tag that lasts until the next call, or NULL */
};

/* All but the path are of the query, and may be NULL. */
struct page_request {
	const char *path;
	const char *since, *node, *port, *hosts;
};

struct pages {
	const char *state_dir;
	struct daemon *daemon;
	struct monitor *monitor;
	const struct api_counters *api;
	/* The map is made when asked for, and kept until what it was made from changes. */
	struct daemon_view *view;
	struct health *health;
	GBytes *map_json, *map_html;
	char *version;
	int64_t fresh_until;
	/* When the daemon's loop was last seen to have moved. */
	unsigned pulse;
	int64_t pulse_seen;
	/* When the time that questions have taken will be within their share again. For their thread. */
	int64_t answers_paid_at;
};

struct page pages_get(struct pages *pages, const char *path);
struct page page_of_text(unsigned status, const char *text);
/* Takes over the value. `layout` is JSON_COMPACT or a JSON_INDENT(). */
struct page page_of_json(json_t *json, size_t layout);
void pages_clear(struct pages *pages);

/* In Prometheus's text format. `health` may be NULL. The number of series does not grow with the fabric. */
void metrics_render(const struct daemon_view *view, const struct health *health, const struct monitor_counters *polls,
		    const struct api_counters *api, GString *out);

/* What the page asks besides the fabric itself. A daemon answers when it is asked, and a report in advance. */
#pragma once

#include "controller/observe/archive/archive.h"
#include "controller/observe/explain/explain.h"

/*
 * {events, more}: the latest since a time in microseconds, the oldest first, and whether there were earlier ones.
 * `place` may be NULL for all. Port 0 is the whole node.
 */
json_t *map_timeline(struct archive *archive, int64_t since, const struct port_place *place, GError **error);
/* {points}: each {from, to, seconds, rises}, with the seconds that were observed and the counters that rose. */
json_t *map_counters(struct archive *archive, int64_t since, struct port_place place, GError **error);
/* As `fabctl explain --format json` prints it, but with `crossed`, a [node_guid, port] for each link, for `links`. */
json_t *map_explanation(const struct explanation *explanation);

/* Adds what a report's page may ask of the history, if there is any: the timeline, and these ports' counters. */
bool map_store_history(json_t *answers, struct archive *archive, const struct port_place *places, size_t count,
		       GError **error);

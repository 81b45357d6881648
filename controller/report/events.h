/* The daemon's events, for people. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Appends a line for each of the last `limit` of an array of the log's objects. */
void events_render(const json_t *events, size_t limit, const char *indent, GString *out);

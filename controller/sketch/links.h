/* The `links` of a sketch. */
#pragma once

#include "controller/sketch/sketch.h"

/* The rate that most of the cables have. */
struct link_rate sketch_usual_rate(const struct sketch *sketch);
/* Appends "width: 4x, speed: ndr", or as much of it as differs from `usual`, with `lead` before it. */
void sketch_format_rate(GString *out, const char *lead, struct link_rate rate, struct link_rate usual);
/* `nodes` is the sketch's nodes in the order of the file: switches first, from the bottom tier up. */
void sketch_format_links(const struct sketch *sketch, const struct sketch_node *const *nodes, GString *out);

static inline unsigned rate_key(struct link_rate rate)
{
	return (unsigned)rate.speed << 4 | rate.lanes;
}

enum { RATE_KEYS = (SPEED_XDR + 1) << 4 };

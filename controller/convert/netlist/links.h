/* The `links` of a netlist. */
#pragma once

#include "controller/convert/netlist/netlist.h"

/* The rate that most of the cables have. */
struct link_rate netlist_usual_rate(const struct netlist *netlist);
/* Appends "width: 4x, speed: ndr", or as much of it as differs from `usual`, with `lead` before it. */
void netlist_format_rate(GString *out, const char *lead, struct link_rate rate, struct link_rate usual);
/* `nodes` is the netlist's nodes in the order of the file: switches first, from the bottom tier up. */
void netlist_format_links(const struct netlist *netlist, const struct netlist_node *const *nodes, GString *out);

static inline unsigned rate_key(struct link_rate rate)
{
	return (unsigned)rate.speed << 4 | rate.lanes;
}

enum { RATE_KEYS = (SPEED_XDR + 1) << 4 };

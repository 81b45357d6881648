/* The fabric as the engines see it: switches, the links that routes may use, and where each LID is delivered. */
#pragma once

#include "policies/routing/routing.h"

enum { PORT_NUMBERS = 256 };

/* One direction of a cable between two different switches. */
struct link {
	uint16_t from, to; /* rows */
	uint32_t back;     /* the other direction */
	uint32_t mbps;     /* never 0 */
	uint8_t port;      /* on `from` */
	uint8_t far_port;
};

/* Hosts of one kind are balanced among themselves. Routers count as hosts. */
enum destination_kind {
	DESTINATION_COMPUTE,
	DESTINATION_STORAGE, /* and service hosts */
	DESTINATION_SWITCH,  /* port 0, or an aggregation node */
};

/* One LID. */
struct destination {
	uint32_t row;     /* the switch that delivers it */
	uint32_t endport; /* NONE for a host that is away: its routes are kept ready for its return */
	uint16_t lid;
	uint8_t port; /* that delivers it */
	uint8_t kind; /* enum destination_kind */
	uint8_t lmc;
	uint8_t offset; /* from the port's first LID */
};

struct vertex {
	uint64_t guid;
	enum role role;
	/*
	 * 0 in the main part of the fabric. A part that only drained links lead to, such as a drained switch, has a
	 * higher number, and a link to a lower one; those are the only drained links in the graph. No route may climb
	 * to a higher stage and come back. NONE where no usable link leads: such a switch has no links or destinations.
	 */
	uint32_t stage;
	uint32_t hosts, places; /* host ports that are here now; and with those that are away */
	uint32_t first_link, end_link;
	uint32_t first_destination, end_destination;
	uint8_t port_count;
};

/* Its order depends only on GUIDs and port numbers. */
struct graph {
	struct arena *arena;
	uint32_t size, link_count, destination_count, hosts;
	uint32_t stride;                   /* of the tables */
	struct vertex *switches;           /* by the rows of `struct routes` */
	struct link *links;                /* by `from`, then `to`, then port */
	uint32_t (*link_at)[PORT_NUMBERS]; /* by row and port number: the link, or NONE */
	struct destination *destinations;  /* by row, then port, then LID */
	uint32_t *destination_of;          /* by LID, over the whole stride: an index in `destinations`, or NONE */
	/* With the stages, these decide the links. */
	const struct wiring *wiring;
	const uint8_t *use;
};

#define graph_each_link(link, graph, row) \
	for (uint32_t link = (graph)->switches[row].first_link; link < (graph)->switches[row].end_link; link++)

#define graph_each_destination(destination, graph, row)                                                                \
	for (const struct destination *destination = (graph)->destinations + (graph)->switches[row].first_destination; \
	     destination < (graph)->destinations + (graph)->switches[row].end_destination; destination++)

/* True for all but the first of the links between two switches. */
static inline bool link_is_parallel(const struct graph *graph, uint32_t link)
{
	const struct link *links = graph->links;

	return link && links[link - 1].from == links[link].from && links[link - 1].to == links[link].to;
}

static inline bool link_is_drained(const struct graph *graph, uint32_t link)
{
	return graph->switches[graph->links[link].from].stage != graph->switches[graph->links[link].to].stage;
}

static inline bool graph_routes(const struct graph *graph, uint32_t row)
{
	return graph->switches[row].stage != NONE;
}

/*
 * Reports the drains that cannot be honoured, and the switches that cannot be routed. If the graph would equal
 * `earlier`, which may be NULL, returns a reference to that.
 */
struct graph *graph_build(const struct routing_request *request, struct graph *earlier, struct findings *findings);
struct graph *graph_ref(const struct graph *graph);
void graph_unref(struct graph *graph);
typedef struct graph graph_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(graph_t, graph_unref)

/* Hops from one switch to each, or NONE. */
void graph_distances(const struct graph *graph, uint32_t from, uint32_t *distance);

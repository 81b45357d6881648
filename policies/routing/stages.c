#include "policies/routing/stages.h"

/* The switches that ordinary links join. It goes by its lowest row. */
struct part {
	uint32_t hosts, switches;
	uint32_t stage;
	uint32_t entrance; /* a drained port that leads here from a part that has its stage, or NONE */
};

struct survey {
	struct arena *arena;
	const struct routing_request *request;
	const struct wiring *wiring;
	uint32_t size;
	uint32_t *part_of; /* by row */
	struct part *parts;
	VEC(uint32_t) drained; /* ports between switches */
};

static const struct node *switch_at(const struct survey *survey, uint32_t row)
{
	return fabric_node(survey->request->scope->fabric, survey->request->installed->switches[row]);
}

static bool faces_host(const struct survey *survey, const struct node *node, uint32_t port)
{
	const struct scope *scope = survey->request->scope;
	uint32_t peer = survey->wiring->peer[port];

	return peer != NONE && survey->wiring->switch_ports[peer].row == NO_ROW &&
	       scope->identity->use[port] <= USE_DRAINED &&
	       !switch_faces_aggregation(scope->fabric, node, port - node->first_port);
}

static void flood_part(struct survey *survey, uint32_t first, uint32_t *queue)
{
	const struct routing_request *request = survey->request;
	struct part *part = &survey->parts[first];

	*part = (struct part){ .switches = 1, .stage = NONE, .entrance = NONE };
	survey->part_of[first] = queue[0] = first;
	for (uint32_t head = 0; head < part->switches; head++) {
		const struct node *node = switch_at(survey, queue[head]);

		fabric_each_port(port, node) {
			const struct switch_port *far = stages_far_end(request->scope, survey->wiring, port);

			if (!far) {
				part->hosts += faces_host(survey, node, port);
			} else if (request->scope->identity->use[port] == USE_DRAINED) {
				vec_push(&survey->drained, port);
			} else if (survey->part_of[far->row] == NONE) {
				survey->part_of[far->row] = first;
				queue[part->switches++] = far->row;
			}
		}
	}
}

static struct part *part_at(const struct survey *survey, uint32_t port)
{
	uint32_t node = fabric_port(survey->request->scope->fabric, port)->node;

	return &survey->parts[survey->part_of[survey->request->installed->row[node]]];
}

static bool outweighs(const struct part *a, const struct part *b)
{
	if (a->hosts != b->hosts)
		return a->hosts > b->hosts;
	return a->switches != b->switches ? a->switches > b->switches : a < b;
}

/* Numbers the parts outwards from `part`. Those with hosts come first, so that they need not cross the others. */
static struct part *number_from(struct survey *survey, struct part *part)
{
	const struct fabric *fabric = survey->request->scope->fabric;
	struct part *heaviest = part;

	for (uint32_t row = 0; row < survey->size; row++)
		survey->parts[row].stage = NONE;
	for (uint32_t stage = 0; part; stage++) {
		part->stage = stage;
		if (outweighs(part, heaviest))
			heaviest = part;
		part = NULL;
		vec_each(port, &survey->drained) {
			struct part *far = part_at(survey, fabric_port(fabric, *port)->peer);

			if (part_at(survey, *port)->stage != NONE && far->stage == NONE &&
			    (!part || outweighs(far, part))) {
				part = far;
				part->entrance = *port;
			}
		}
	}
	return heaviest;
}

/* The switch that the manager is in or is cabled to, or NONE. */
static uint32_t home_row(const struct routing_request *request)
{
	const struct fabric *fabric = request->scope->fabric;
	uint32_t port = fabric->local_port;

	if (port != NONE && !port_on_switch(fabric, port))
		port = fabric_port(fabric, port)->peer;
	return port == NONE ? NONE : request->installed->row[fabric_port(fabric, port)->node];
}

static void report_switch(const struct survey *survey, uint32_t row, struct findings *findings)
{
	const struct scope *scope = survey->request->scope;
	const struct node *node = switch_at(survey, row);
	const struct part *part = &survey->parts[survey->part_of[row]];
	unsigned drained_hosts = 0;
	uint32_t last = NONE;

	if (part->stage == NONE) {
		if (part == &survey->parts[row])
			findings_add(
				findings,
				port_finding(survey->arena, scope, node->first_port, FINDING_ROUTING, SEVERITY_WARNING),
				"not routed: only isolated or disabled links lead to this part of the fabric "
				"(switches: %u, hosts: %u)",
				part->switches, part->hosts);
		return;
	}
	if (!part->stage && !memchr(scope->identity->use + node->first_port, USE_DRAINED, node->port_count + 1U))
		return;
	fabric_each_port(port, node)
		if (scope->identity->use[port] == USE_DRAINED && faces_host(survey, node, port)) {
			drained_hosts++;
			last = port;
		}
	if (drained_hosts)
		findings_add(findings,
			     port_finding(survey->arena, scope, drained_hosts == 1 ? last : node->first_port,
					  FINDING_ROUTING, SEVERITY_WARNING),
			     "drained, but still routed, since %u host port%s would be cut off; disable it to do that",
			     drained_hosts, drained_hosts == 1 ? "" : "s");
	else if (part == &survey->parts[row] && part->stage && part->hosts)
		findings_add(findings,
			     port_finding(survey->arena, scope, part->entrance, FINDING_ROUTING, SEVERITY_WARNING),
			     "drained, but still routed, since no other way leads to %s (hosts: %u); disable it to cut "
			     "them off",
			     port_name(survey->arena, scope, node->first_port), part->hosts);
}

const uint32_t *stages_assign(struct arena *arena, const struct routing_request *request, const struct wiring *wiring,
			      struct findings *findings)
{
	uint32_t size = request->installed->switch_count, home = home_row(request);
	uint32_t *stages = arena_array(arena, uint32_t, size + 1);
	g_autofree uint32_t *queue = g_new(uint32_t, size + 1);
	struct survey survey = {
		.arena = arena,
		.request = request,
		.wiring = wiring,
		.size = size,
		.part_of = memset(arena_array(arena, uint32_t, size + 1), 0xff, size * sizeof(uint32_t)),
		.parts = arena_array(arena, struct part, size + 1),
	};

	for (uint32_t row = 0; row < size; row++)
		if (survey.part_of[row] == NONE)
			flood_part(&survey, row, queue);
	/* The manager's part decides what is routed; the largest of what it reaches is the main one. */
	if (home != NONE)
		number_from(&survey, number_from(&survey, &survey.parts[survey.part_of[home]]));
	for (uint32_t row = 0; row < size; row++) {
		stages[row] = survey.parts[survey.part_of[row]].stage;
		report_switch(&survey, row, findings);
	}
	vec_free(&survey.drained);
	return stages;
}

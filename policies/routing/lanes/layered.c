/* Any graph: balanced shortest paths, each pair of switches in a layer where they fit, and detours where none does. */
#include "policies/routing/lanes/lanes.h"

static uint8_t *recall_layers(const struct routing_job *job, const struct record *past)
{
	size_t size = job->graph->size;
	uint8_t *layers = arena_alloc(job->arena, size, size);

	for (uint32_t a = 0; a < size; a++)
		for (uint32_t b = 0; b < size; b++)
			if (a != b && graph_routes(job->graph, a) && graph_routes(job->graph, b))
				layers[a * size + b] =
					(uint8_t)(past ? record_sl(past, past->of[a], past->of[b]) : NO_SL);
	return layers;
}

static bool route(struct routing_job *job, GError **error G_GNUC_UNUSED)
{
	const struct record *past = record_recall(job);
	unsigned layers = MIN(job->request->max_sls, job->request->max_vls);
	struct scheme scheme = { .graph = job->graph, .sl_count = layers, .vl_count = layers };

	if (layers > 1)
		scheme.pair_sl = recall_layers(job, past && past->pair_sls && past->sl_count == layers ? past : NULL);
	lanes_route(job, &scheme, past);
	return true;
}

const struct routing_engine layered_engine = { ENGINE_LAYERED, true, NULL, route, 1 };

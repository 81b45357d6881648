#include "policies/routing/history.h"

#include "policies/routing/digest.h"

enum { SWITCH_RECORD_SIZE = 34, DISPLACED_RECORD_SIZE = 4 };

static void decode_switch(struct arena *arena, struct blob_reader *reader, struct switch_history *record)
{
	record->guid = blob_get(reader, 8);
	record->before = (uint32_t)blob_get(reader, 4);
	record->after = (uint32_t)blob_get(reader, 4);
	record->cabling = (uint32_t)blob_get(reader, 4);
	record->exits = (uint32_t)blob_get(reader, 4);
	record->approaches = (uint32_t)blob_get(reader, 4);
	record->level = (uint8_t)blob_get(reader, 1);
	record->port_count = (uint8_t)blob_get(reader, 1);
	record->rates = blob_bytes(reader, record->port_count);
	record->displaced_count = blob_get(reader, 4);
	reader->failed |= record->displaced_count > reader->left / DISPLACED_RECORD_SIZE;
	if (reader->failed || !record->displaced_count)
		return;
	record->displaced = arena_array(arena, struct displaced, record->displaced_count);
	for (size_t i = 0; i < record->displaced_count; i++) {
		struct displaced *entry = &record->displaced[i];

		entry->lid = (uint16_t)blob_get(reader, 2);
		entry->home = (uint8_t)blob_get(reader, 1);
		entry->blocked = blob_get(reader, 1);
		reader->failed |= i && entry->lid <= entry[-1].lid;
	}
}

struct history *history_decode(struct arena *arena, struct blob_reader reader)
{
	struct history *history = arena_array(arena, struct history, 1);

	history->tree = blob_get(&reader, 1);
	history->inexact = blob_get(&reader, 1);
	history->root = blob_get(&reader, 8);
	history->inputs = blob_get(&reader, 8);
	history->lmc = (uint8_t)blob_get(&reader, 1);
	history->storage_size = blob_get(&reader, 2);
	history->storage = blob_bytes(&reader, history->storage_size);
	history->tree_port_count = blob_get(&reader, 4);
	history->tree_ports = blob_bytes(&reader, history->tree_port_count);
	history->count = blob_get(&reader, 4);
	if (reader.failed || history->count > reader.left / SWITCH_RECORD_SIZE)
		return NULL;
	history->switches = arena_array(arena, struct switch_history, history->count + 1);
	for (size_t i = 0; i < history->count && !reader.failed; i++) {
		decode_switch(arena, &reader, &history->switches[i]);
		reader.failed |= i && history->switches[i].guid <= history->switches[i - 1].guid;
	}
	return reader.failed || reader.left ? NULL : history;
}

void history_encode(const struct history *history, GByteArray *blob)
{
	blob_put(blob, history->tree, 1);
	blob_put(blob, history->inexact, 1);
	blob_put(blob, history->root, 8);
	blob_put(blob, history->inputs, 8);
	blob_put(blob, history->lmc, 1);
	blob_put(blob, history->storage_size, 2);
	g_byte_array_append(blob, history->storage, (unsigned)history->storage_size);
	blob_put(blob, history->tree_port_count, 4);
	g_byte_array_append(blob, history->tree_ports, (unsigned)history->tree_port_count);
	blob_put(blob, history->count, 4);
	for (size_t i = 0; i < history->count; i++) {
		const struct switch_history *record = &history->switches[i];

		blob_put(blob, record->guid, 8);
		blob_put(blob, record->before, 4);
		blob_put(blob, record->after, 4);
		blob_put(blob, record->cabling, 4);
		blob_put(blob, record->exits, 4);
		blob_put(blob, record->approaches, 4);
		blob_put(blob, record->level, 1);
		blob_put(blob, record->port_count, 1);
		g_byte_array_append(blob, record->rates, record->port_count);
		blob_put(blob, record->displaced_count, 4);
		for (size_t k = 0; k < record->displaced_count; k++) {
			const struct displaced *entry = &record->displaced[k];

			blob_put(blob, entry->lid | (uint32_t)entry->home << 16 | (uint32_t)entry->blocked << 24, 4);
		}
	}
}

static uint64_t digest_inputs(const struct routing_job *job)
{
	const struct graph *graph = job->graph;
	uint64_t digest = blob_mix(1, job->request->scope->spec->routing.rebalance);

	for (const struct vertex *vertex = graph->switches; vertex < graph->switches + graph->size; vertex++)
		digest = blob_mix(blob_mix(digest, vertex->guid), (uint64_t)vertex->stage << 8 | vertex->role);
	for (const struct link *link = graph->links; link < graph->links + graph->link_count; link++)
		digest = blob_mix(blob_mix(digest, (uint64_t)link->from << 32 | link->back),
				  (uint64_t)link->mbps << 8 | link->port);
	/* Not whether a host is present: its routes are the same either way. */
	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];

		digest = blob_mix(digest, (uint64_t)destination->row << 32 | (uint64_t)destination->lid << 16 |
						  (uint64_t)destination->port << 8 |
						  (destination->kind == DESTINATION_SWITCH));
	}
	return digest;
}

/* A floating-point number with three bits of fraction, which tells all InfiniBand rates apart that matter. */
static uint8_t rate_rank(uint32_t mbps)
{
	unsigned exponent = g_bit_storage(mbps | 8) - 4;

	return (uint8_t)(exponent * 8 + (mbps >> exponent & 7) + 1);
}

/* A drained link counts as away, so that undraining is a return or a gain. */
static struct present_links survey_links(struct arena *arena, const struct graph *graph, uint32_t row)
{
	uint8_t *rates = arena_array(arena, uint8_t, graph->switches[row].port_count);
	const struct link *end = graph->links + graph->switches[row].end_link;
	const uint32_t stage = graph->switches[row].stage;
	uint64_t digest = 0;

	for (const struct link *link = graph->links + graph->switches[row].first_link; link < end; link++)
		if (graph->switches[link->to].stage == stage) {
			rates[link->port - 1] = rate_rank(link->mbps);
			digest += blob_mix(blob_mix(1, graph->switches[link->to].guid), link->port);
		}
	return (struct present_links){ rates, (uint32_t)digest, true };
}

static void compare_links(struct comparison *comparison, uint32_t row, unsigned port_count)
{
	const struct switch_history *record = comparison->of[row];
	struct present_links *links = &comparison->links[row];
	unsigned known_count = record ? record->port_count : 0;
	bool same = record && known_count == port_count && !memcmp(record->rates, links->rates, port_count);

	for (unsigned i = 0; !same && i < MAX(port_count, known_count); i++) {
		unsigned rate = i < port_count ? links->rates[i] : 0, known = i < known_count ? record->rates[i] : 0;

		comparison->gained |= rate > known;
		comparison->slowed |= rate && rate < known;
		links->whole &= rate || !known;
	}
	comparison->gained |= record && links->whole && record->cabling != links->cabling;
	comparison->whole &= links->whole;
}

static bool was_storage(const struct history *history, unsigned lid)
{
	return history && lid / 8 < history->storage_size && history->storage[lid / 8] >> lid % 8 & 1;
}

static uint8_t *find_recast(const struct routing_job *job, const struct history *history)
{
	uint8_t *recast = NULL;

	for (uint32_t i = 0; history && i < job->graph->destination_count; i++) {
		const struct destination *destination = &job->graph->destinations[i];

		if (destination->endport == NONE || destination->kind == DESTINATION_SWITCH ||
		    (destination->kind == DESTINATION_STORAGE) == was_storage(history, destination->lid))
			continue;
		if (!recast)
			recast = arena_array(job->arena, uint8_t, job->request->installed->stride);
		recast[destination->lid] = true;
	}
	return recast;
}

struct comparison history_compare(const struct routing_job *job, const struct history *history)
{
	const struct graph *graph = job->graph;
	const struct routing_memo *memo = job->earlier;
	struct comparison comparison = {
		.inputs = digest_inputs(job),
		.links = arena_array(job->arena, struct present_links, graph->size),
		.of = arena_array(job->arena, struct switch_history *, graph->size),
		.foreign = arena_array(job->arena, bool, graph->size),
		.recast = find_recast(job, history),
		.settled = true,
		.whole = true,
	};
	size_t next = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		comparison.links[row] = survey_links(job->arena, graph, row);
	if (history)
		comparison.sums = digest_sums(job->arena, job->request->installed, memo ? memo->routes : NULL,
					      memo ? memo->sums : NULL);
	for (uint32_t row = 0; history && row < graph->size; row++) {
		while (next < history->count && history->switches[next].guid < graph->switches[row].guid)
			next++;
		if (next < history->count && history->switches[next].guid == graph->switches[row].guid)
			comparison.of[row] = &history->switches[next];
		if (!graph_routes(graph, row))
			continue;
		const struct switch_history *record = comparison.of[row];
		uint32_t digest = digest_of_sum(comparison.sums[row]);

		comparison.settled &= record && record->after == digest;
		comparison.foreign[row] = !record || (record->after != digest && record->before != digest);
		comparison.foreign_count += comparison.foreign[row];
		compare_links(&comparison, row, graph->switches[row].port_count);
	}
	return comparison;
}

/* Adds to a record the links that `past` knows, and that are away. */
static void keep_absent_links(struct arena *arena, const struct switch_history *past, struct switch_history *record)
{
	uint8_t *rates = arena_copy(arena, record->rates, record->port_count);

	for (unsigned i = 0; i < record->port_count; i++)
		rates[i] = rates[i] ? rates[i] : past->rates[i];
	record->rates = rates;
	record->cabling = past->cabling;
}

static struct switch_history record_switch(const struct draft *draft, uint32_t row, uint32_t digest,
					   const struct comparison *comparison, bool has_past)
{
	struct switch_history record = {
		.guid = draft->graph->switches[row].guid,
		.before = digest,
		.after = digest,
		.cabling = comparison->links[row].cabling,
		.rates = comparison->links[row].rates,
		.exits = draft->exits ? draft->exits[row] : 0,
		.approaches = draft->approaches ? draft->approaches[row] : 0,
		.level = draft->levels ? draft->levels[row] : 0,
		.port_count = draft->graph->switches[row].port_count,
	};

	/* Nothing says which entries of a foreign table await a link, so its return must count as a gain. */
	if (!has_past || comparison->foreign[row])
		return record;
	record.before = digest_of_sum(comparison->sums[row]);
	if (!comparison->links[row].whole && comparison->of[row]->port_count == record.port_count)
		keep_absent_links(draft->job->arena, comparison->of[row], &record);
	return record;
}

/* A host that is away keeps its kind. */
static void record_storage(const struct draft *draft, const struct history *past, struct history *history)
{
	uint8_t *storage = arena_array(draft->job->arena, uint8_t, draft->stride / 8);

	history->storage = storage;
	for (unsigned lid = 0; lid < draft->stride; lid++) {
		uint32_t index = draft->graph->destination_of[lid];
		const struct destination *destination = index == NONE ? NULL : &draft->graph->destinations[index];

		if (destination && destination->endport != NONE ? destination->kind == DESTINATION_STORAGE
								: was_storage(past, lid)) {
			storage[lid / 8] |= (uint8_t)(1U << lid % 8);
			history->storage_size = lid / 8 + 1;
		}
	}
}

/* Nobody checks a switch's table, or the entries for its LIDs, while it is away. */
static struct switch_history while_away(struct switch_history record)
{
	record.exits = record.approaches = 0;
	return record;
}

struct history *history_record(const struct draft *draft, const struct history *past,
			       const struct comparison *comparison, const struct switch_history *displaced)
{
	const struct graph *graph = draft->graph;
	struct history *history = arena_array(draft->job->arena, struct history, 1);
	size_t past_count = past ? past->count : 0, next = 0;

	history->sums = digest_sums(draft->job->arena, draft->routes, draft->installed, past ? comparison->sums : NULL);
	history->tree = draft->tiers != NULL;
	history->root = graph->switches[draft->order.root].guid;
	history->inputs = comparison->inputs;
	history->lmc = (uint8_t)draft->job->request->scope->spec->subnet.lmc;
	record_storage(draft, past, history);
	history->switches = arena_array(draft->job->arena, struct switch_history, graph->size + past_count);
	for (uint32_t row = 0; row < graph->size; row++) {
		if (!graph_routes(graph, row))
			continue;
		for (; next < past_count && past->switches[next].guid <= graph->switches[row].guid; next++)
			if (past->switches[next].guid < graph->switches[row].guid)
				history->switches[history->count++] = while_away(past->switches[next]);
		struct switch_history *record = &history->switches[history->count++];

		*record = record_switch(draft, row, digest_of_sum(history->sums[row]), comparison, past);
		if (displaced) {
			record->displaced = displaced[row].displaced;
			record->displaced_count = displaced[row].displaced_count;
		}
	}
	while (next < past_count)
		history->switches[history->count++] = while_away(past->switches[next++]);
	return history;
}

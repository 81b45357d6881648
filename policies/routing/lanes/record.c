#include "policies/routing/lanes/record.h"

enum { SWITCH_RECORD_SIZE = 19, OVERRIDE_SIZE = 11, LANE_TABLE_SIZE = PORT_KINDS * PORT_KINDS * SL_COUNT };
enum { INHERITED = 0x80 };                  /* stored with the count of SLs */
enum { BOTH_WAYS = 1, WITH_OVERRIDES = 2 }; /* of inherited lanes */

static size_t triangle(size_t side)
{
	return side ? side * (side - 1) / 2 : 0;
}

static void recall_grid(struct blob_reader *reader, struct grid *grid)
{
	uint64_t cells = 1;

	grid->dimensions = (uint8_t)blob_get(reader, 1);
	reader->failed |= grid->dimensions > MAX_DIMENSIONS;
	for (unsigned i = 0; !reader->failed && i < grid->dimensions; i++) {
		grid->size[i] = (uint16_t)blob_get(reader, 2);
		grid->wraps[i] = blob_get(reader, 1);
		cells *= grid->size[i];
		reader->failed |= grid->size[i] < 2 || cells > UINT16_MAX;
	}
}

static bool all_below(const uint8_t *bytes, size_t count, unsigned limit)
{
	for (size_t i = 0; bytes && i < count; i++)
		if (bytes[i] >= limit)
			return false;
	return bytes;
}

static void recall_switch(struct blob_reader *reader, struct switch_record *record)
{
	record->guid = blob_get(reader, 8);
	record->digest = (uint32_t)blob_get(reader, 4);
	record->position = (uint32_t)blob_get(reader, 4);
	record->tree_port = (uint8_t)blob_get(reader, 1);
	record->port_count = (uint8_t)blob_get(reader, 1);
	record->kinds = blob_bytes(reader, record->port_count + 1U);
	reader->failed |= !all_below(record->kinds, record->port_count + 1U, PORT_KINDS);
}

static struct overrides recall_overrides(struct blob_reader *reader, struct arena *arena)
{
	uint32_t count = (uint32_t)blob_get(reader, 4);

	reader->failed |= count > reader->left / OVERRIDE_SIZE;
	if (reader->failed)
		return (struct overrides){ 0 };
	struct override *list = arena_array(arena, struct override, count + 1);

	for (struct override *override = list; override < list + count; override++) {
		override->guid = blob_get(reader, 8);
		override->in = (uint8_t)blob_get(reader, 1);
		override->out = (uint8_t)blob_get(reader, 1);
		override->lane = (uint8_t)blob_get(reader, 1);
	}
	return (struct overrides){ list, count };
}

static void recall_inherited(struct blob_reader *reader, struct arena *arena, struct inherited_record *inherited)
{
	uint64_t flags = blob_get(reader, 1);

	inherited->both_ways = flags & BOTH_WAYS;
	inherited->lane = blob_bytes(reader, LANE_TABLE_SIZE);
	inherited->path_sls = arena_adopt(arena, path_sls_recall(reader), (GDestroyNotify)path_sls_free);
	if (flags & WITH_OVERRIDES)
		inherited->overrides = recall_overrides(reader, arena);
}

const struct record *record_recall(const struct routing_job *job)
{
	const struct graph *graph = job->graph;
	struct blob_reader reader = job->recalled;
	struct record *record = arena_array(job->arena, struct record, 1);
	uint8_t sls = (uint8_t)blob_get(&reader, 1);

	record->sl_count = sls & (uint8_t)~INHERITED;
	record->vl_count = (uint8_t)blob_get(&reader, 1);
	record->links = (uint32_t)blob_get(&reader, 4);
	record->most_links = (uint32_t)blob_get(&reader, 4);
	record->cabling = (uint32_t)blob_get(&reader, 4);
	recall_grid(&reader, &record->grid);
	record->count = (uint32_t)blob_get(&reader, 4);
	if (reader.failed || record->count > reader.left / SWITCH_RECORD_SIZE)
		return NULL;
	record->switches = arena_array(job->arena, struct switch_record, record->count + 1);
	for (uint32_t i = 0; i < record->count; i++)
		recall_switch(&reader, &record->switches[i]);
	if (sls & INHERITED) {
		recall_inherited(&reader, job->arena, &record->inherited);
	} else if (record->sl_count > 1) {
		record->pair_sls = blob_bytes(&reader, triangle(record->count));
		for (size_t i = 0; record->pair_sls && i < triangle(record->count); i++)
			reader.failed |= record->pair_sls[i] >= record->sl_count && record->pair_sls[i] != NO_SL;
	}
	if (reader.failed || reader.left)
		return NULL;
	record->of = arena_array(job->arena, const struct switch_record *, graph->size);
	for (uint32_t row = 0; row < graph->size; row++)
		record->of[row] = graph_routes(graph, row) ? record_find(record, graph->switches[row].guid) : NULL;
	return record;
}

static void store_inherited(const struct inherited_record *inherited, GByteArray *blob)
{
	const struct overrides *overrides = &inherited->overrides;

	blob_put(blob, (inherited->both_ways ? BOTH_WAYS : 0) | (overrides->count ? WITH_OVERRIDES : 0), 1);
	g_byte_array_append(blob, inherited->lane, LANE_TABLE_SIZE);
	path_sls_store(inherited->path_sls, blob);
	if (overrides->count)
		blob_put(blob, overrides->count, 4);
	for (uint32_t i = 0; i < overrides->count; i++) {
		blob_put(blob, overrides->list[i].guid, 8);
		blob_put(blob, overrides->list[i].in, 1);
		blob_put(blob, overrides->list[i].out, 1);
		blob_put(blob, overrides->list[i].lane, 1);
	}
}

void record_store(const struct record *record, GByteArray *blob)
{
	blob_put(blob, record->sl_count | (record->inherited.path_sls ? INHERITED : 0), 1);
	blob_put(blob, record->vl_count, 1);
	blob_put(blob, record->links, 4);
	blob_put(blob, record->most_links, 4);
	blob_put(blob, record->cabling, 4);
	blob_put(blob, record->grid.dimensions, 1);
	for (unsigned i = 0; i < record->grid.dimensions; i++) {
		blob_put(blob, record->grid.size[i], 2);
		blob_put(blob, record->grid.wraps[i], 1);
	}
	blob_put(blob, record->count, 4);
	for (const struct switch_record *one = record->switches; one < record->switches + record->count; one++) {
		blob_put(blob, one->guid, 8);
		blob_put(blob, one->digest, 4);
		blob_put(blob, one->position, 4);
		blob_put(blob, one->tree_port, 1);
		blob_put(blob, one->port_count, 1);
		g_byte_array_append(blob, one->kinds, one->port_count + 1U);
	}
	if (record->pair_sls)
		g_byte_array_append(blob, record->pair_sls, (unsigned)triangle(record->count));
	if (record->inherited.path_sls)
		store_inherited(&record->inherited, blob);
}

static int by_guid(const void *guid, const void *record)
{
	return COMPARE(*(const uint64_t *)guid, ((const struct switch_record *)record)->guid);
}

const struct switch_record *record_find(const struct record *record, uint64_t guid)
{
	return bsearch(&guid, record->switches, record->count, sizeof *record->switches, by_guid);
}

unsigned record_sl(const struct record *record, const struct switch_record *a, const struct switch_record *b)
{
	if (!a || !b)
		return NO_SL;
	size_t first = (size_t)(a - record->switches), second = (size_t)(b - record->switches);

	if (!record->pair_sls || first == second)
		return 0;
	return record->pair_sls[triangle(MAX(first, second)) + MIN(first, second)];
}

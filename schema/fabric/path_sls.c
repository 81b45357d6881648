#include "schema/fabric/path_sls.h"

#include <string.h>

#include "schema/wire/smp.h"

enum { MOST_BYTES = 1 << 28 };

struct path_sls *path_sls_new(unsigned top, unsigned sources)
{
	if (top > LID_UNICAST_MAX || (uint64_t)sources * (top + 1) > MOST_BYTES)
		return NULL;
	struct arena *arena = arena_new();
	struct path_sls *sls = arena_array(arena, struct path_sls, 1);

	*sls = (struct path_sls){ arena, top, arena_array(arena, uint8_t *, top + 1) };
	return sls;
}

void path_sls_free(struct path_sls *sls)
{
	if (sls)
		arena_free(sls->arena);
}

void path_sls_set(struct path_sls *sls, unsigned source, unsigned destination, unsigned sl)
{
	if (!sls->from[source])
		sls->from[source] = memset(arena_array(sls->arena, uint8_t, sls->top + 1), NO_SL, sls->top + 1);
	sls->from[source][destination] = (uint8_t)sl;
}

/* By source LID: the lowest one that has the very same row. Release with g_free(). */
static uint16_t *first_sharers(const struct path_sls *sls)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	uint16_t *first = g_new0(uint16_t, sls->top + 1);

	for (unsigned lid = 1; lid <= sls->top; lid++) {
		const uint16_t *earlier = g_hash_table_lookup(seen, sls->from[lid]);

		if (!sls->from[lid])
			continue;
		first[lid] = earlier ? *earlier : (uint16_t)lid;
		g_hash_table_insert(seen, sls->from[lid], &first[lid]);
	}
	return first;
}

struct path_sls *path_sls_compact(const struct path_sls *sls)
{
	g_autoptr(GHashTable) rows =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	g_autofree uint16_t *first = first_sharers(sls);
	struct path_sls *copy = path_sls_new(sls->top, 0);

	for (unsigned lid = 1; lid <= sls->top; lid++) {
		if (first[lid] != lid) {
			copy->from[lid] = copy->from[first[lid]];
			continue;
		}
		GBytes *row = g_bytes_new_static(sls->from[lid], sls->top + 1);
		uint8_t *equal = g_hash_table_lookup(rows, row);

		copy->from[lid] = equal ? equal : arena_copy(copy->arena, sls->from[lid], sls->top + 1);
		g_hash_table_insert(rows, row, copy->from[lid]);
	}
	return copy;
}

struct path_sls *path_sls_extend(const struct path_sls *sls, unsigned top, const uint16_t *like)
{
	g_autofree uint16_t *first = first_sharers(sls);
	g_autofree uint8_t **made = g_new0(uint8_t *, sls->top + 1);
	struct path_sls *copy = path_sls_new(top, 0);

	for (unsigned source = 1; source <= top; source++) {
		unsigned model = like[source] <= sls->top ? first[like[source]] : 0;

		if (!model && like[source])
			continue;
		if (!made[model]) {
			made[model] = arena_array(copy->arena, uint8_t, top + 1);
			for (unsigned lid = 1; lid <= top; lid++)
				if (path_sls_get(sls, model, like[lid]) != NO_SL)
					made[model][lid] = sls->from[model][like[lid]];
		}
		copy->from[source] = made[model];
	}
	return copy;
}

unsigned path_sls_span(const struct path_sls *sls)
{
	g_autofree uint16_t *first = first_sharers(sls);
	uint8_t span = 0;

	for (unsigned source = 1; source <= sls->top; source++)
		for (unsigned lid = 0; first[source] == source && lid <= sls->top; lid++)
			span = MAX(span, (uint8_t)(sls->from[source][lid] + 1));
	return span;
}

void path_sls_store(const struct path_sls *sls, GByteArray *blob)
{
	g_autofree uint16_t *first = first_sharers(sls);

	blob_put(blob, sls->top, 2);
	for (unsigned lid = 1; lid <= sls->top; lid++) {
		blob_put(blob, first[lid], 2);
		if (first[lid] == lid)
			g_byte_array_append(blob, sls->from[lid], sls->top + 1);
	}
}

struct path_sls *path_sls_recall(struct blob_reader *reader)
{
	g_autoptr(path_sls_t) sls = path_sls_new((unsigned)blob_get(reader, 2), 0);

	reader->failed |= !sls;
	for (unsigned lid = 1; sls && !reader->failed && lid <= sls->top; lid++) {
		uint64_t first = blob_get(reader, 2);
		const uint8_t *row = first == lid ? blob_bytes(reader, sls->top + 1) : NULL;

		reader->failed |= first > lid;
		if (!reader->failed)
			sls->from[lid] = row ? arena_copy(sls->arena, row, sls->top + 1) : sls->from[first];
	}
	return reader->failed ? NULL : g_steal_pointer(&sls);
}

#include "schema/base/idmap.h"

#include <glib.h>
#include <stdbool.h>

struct idmap_slot {
	uint64_t id;
	uint32_t index;
	bool used;
};

static struct idmap_slot *slot_for(const struct idmap *map, uint64_t id)
{
	size_t at = (size_t)((id ^ id >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (map->capacity - 1);

	while (map->slots[at].used && map->slots[at].id != id)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

uint32_t idmap_get(const struct idmap *map, uint64_t id)
{
	const struct idmap_slot *slot = map->capacity ? slot_for(map, id) : NULL;

	return slot && slot->used ? slot->index : NONE;
}

/* Drops removed entries as it goes, so that a map with constant turnover stays small. */
static void rehash(struct idmap *map, size_t least)
{
	struct idmap fresh = { .capacity = 16 };

	for (size_t i = 0; i < map->capacity; i++)
		fresh.count += map->slots[i].used && map->slots[i].index != NONE;
	while (fresh.capacity < MAX(fresh.count * 3, least))
		fresh.capacity *= 2;
	fresh.slots = g_new0(struct idmap_slot, fresh.capacity);
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].used && map->slots[i].index != NONE)
			*slot_for(&fresh, map->slots[i].id) = map->slots[i];
	g_free(map->slots);
	*map = fresh;
}

void idmap_put(struct idmap *map, uint64_t id, uint32_t index)
{
	if (map->count * 2 >= map->capacity)
		rehash(map, 0);
	struct idmap_slot *slot = slot_for(map, id);

	map->count += !slot->used;
	*slot = (struct idmap_slot){ id, index, true };
}

void idmap_reserve(struct idmap *map, size_t count)
{
	if (count * 2 > map->capacity)
		rehash(map, count * 2);
}

struct idmap idmap_copy(const struct idmap *map)
{
	return (struct idmap){ g_memdup2(map->slots, map->capacity * sizeof *map->slots), map->count, map->capacity };
}

void idmap_clear(struct idmap *map)
{
	g_free(map->slots);
	*map = (struct idmap){ 0 };
}

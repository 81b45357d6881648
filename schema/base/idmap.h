/*
 * A map from 64-bit identifiers, such as GUIDs, to array indexes. A zeroed one is empty.
 * GHashTable would need a heap cell for each 64-bit key.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* No such index: used for nodes, ports and every other array. */
#define NONE UINT32_MAX

struct idmap {
	struct idmap_slot *slots;
	size_t count, capacity;
};

/* NONE if the identifier is absent. */
uint32_t idmap_get(const struct idmap *map, uint64_t id);
/* Adds or replaces. Storing NONE removes. */
void idmap_put(struct idmap *map, uint64_t id, uint32_t index);
/* Makes room for so many in all. */
void idmap_reserve(struct idmap *map, size_t count);
struct idmap idmap_copy(const struct idmap *map);
void idmap_clear(struct idmap *map);

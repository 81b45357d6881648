/* A server is the adapters whose names share a first word. */
#pragma once

#include "policies/cabling/identity.h"

typedef VEC(uint32_t) port_list;

/*
 * How much of an adapter's name is that of its server: all of it, if it is the name from the factory. The "@GUID" of a
 * description that repeats is no part of it.
 */
size_t server_name_length(const char *adapter);
/* Maps each server's name to a GArray of its ports, isolated ones too. It lives as long as the arena. */
GHashTable *servers_index(struct arena *arena, const struct scope *scope);
/* Sorts ports by their nodes' names, with numbers in them by value, and then by their own numbers. */
void ports_sort_by_name(const struct scope *scope, uint32_t *ports, size_t count);

/*
 * Appends the hosts' ports that the selectors choose, each once. A name may also be a server's, as in a Slurm host
 * list. Names and GUIDs keep the order given; what a pattern, a group or a keyword selects goes by name. Adds the
 * text of each name or selector that chooses no host to `missing`.
 */
bool servers_select(const struct scope *scope, const struct selectors *selectors, port_list *ports, GPtrArray *missing,
		    GError **error);

#include "policies/cabling/select.h"

#include "policies/cabling/internal.h"
#include "policies/cabling/ngrams.h"
#include "policies/misfit.h"
#include "schema/base/bitset.h"
#include "schema/spec/pattern.h"

/* The results of patterns are kept until they hold so many entries for each node. */
enum { REMEMBERED_PER_NODE = 32 };

struct node_list {
	uint32_t *items;
	size_t count;
};

/* A text by which a pattern may select a node. */
struct label {
	uint32_t node;
	const char *name; /* of the node; NULL if the text is the name of the declared node whose place it has taken */
};

/* Each part is filled when it is first needed. */
struct select_cache {
	struct arena *arena;
	const struct scope *scope;
	struct node_list kinds[SELECT_ROUTERS + 1]; /* by keyword */
	uint32_t *first_usurper; /* by declared node: 1 + a distrusted host that is cabled in its place, or 0 */
	uint32_t *next_usurper;  /* by node, likewise */
	struct label *labels;    /* in the order of the nodes */
	const char **texts;      /* by label */
	struct ngrams *ngrams;
	GHashTable *results[2]; /* by `suspects`: a pattern -> its node_list */
	struct node_list found; /* the latest result, with room for every node */
	size_t remembered;
};

struct selection {
	struct select_cache *cache;
	const struct scope *scope;
	select_visitor *visit;
	void *context;
	struct findings *findings;
	const struct selector *chooser; /* the one in the caller's list that is being resolved */
	bool suspects;
	size_t matches;
	struct idmap groups_walked; /* to whether each matched anything, so that each is walked once */
};

static void offer(struct selection *s, uint32_t port)
{
	if (port == NONE || !port_is_endport(s->scope->fabric, port) || s->scope->identity->use[port] == USE_ISOLATED)
		return;
	s->matches++;
	s->visit(s->context, port, s->chooser);
}

static void offer_node(struct selection *s, uint32_t n)
{
	const struct node *node = fabric_node(s->scope->fabric, n);
	unsigned last = node->type == NODE_SWITCH ? 0 : node->port_count;

	for (unsigned number = 0; number <= last; number++)
		offer(s, node->first_port + number);
}

static bool is_of_kind(const struct fabric *fabric, uint32_t node, enum selector_kind kind)
{
	switch (fabric_node(fabric, node)->type) {
	case NODE_SWITCH:
		return kind == SELECT_SWITCHES;
	case NODE_ROUTER:
		return kind == SELECT_ROUTERS;
	default:
		return kind == SELECT_HOSTS && !node_is_aggregation(fabric, node);
	}
}

static void select_kind(struct selection *s, enum selector_kind kind)
{
	const struct fabric *fabric = s->scope->fabric;
	struct node_list *nodes = &s->cache->kinds[kind];

	if (!nodes->items) {
		nodes->items = arena_array(s->cache->arena, uint32_t, fabric->nodes.count);
		for (uint32_t n = 0; n < fabric->nodes.count; n++)
			if (kind == SELECT_ALL || is_of_kind(fabric, n, kind))
				nodes->items[nodes->count++] = n;
	}
	vec_each(node, nodes)
		offer_node(s, *node);
}

static void offer_named(struct selection *s, const struct selector *selector, uint32_t n)
{
	const struct fabric *fabric = s->scope->fabric;
	const struct identity *identity = s->scope->identity;
	const struct node *node = fabric_node(fabric, n);
	bool at = selector->kind == SELECT_AT;

	if (at && node->type != NODE_SWITCH)
		return;
	if (identity->distrusted[n] && !s->suspects && !(at && identity->basis[n] == BASIS_POSITION))
		return;
	if (!selector->ports.count && !at)
		offer_node(s, n);
	vec_each(number, &selector->ports) {
		uint32_t port = node->first_port + *number;

		if (*number <= node->port_count)
			offer(s, at ? fabric_port(fabric, port)->peer : port);
	}
}

static void warn(const struct selection *s, const struct selector *selector, const char *problem)
{
	if (s->findings)
		findings_add(s->findings,
			     (struct finding){ .kind = FINDING_SELECTOR,
					       .severity = SEVERITY_WARNING,
					       .subject = selector->text,
					       .at = selector->at },
			     "%s %s", selector->text, problem);
}

/* Returns how many nodes go by the name. */
static unsigned select_name(struct selection *s, const struct selector *selector, const char *name)
{
	const struct identity *identity = s->scope->identity;
	uint32_t declared = spec_find_node(s->scope->spec, name);
	uint32_t node = declared == NONE ? node_with_guid_name(s->scope, name) : identity->found[declared];
	unsigned count = 0;

	if (node != NONE)
		offer_named(s, selector, node);
	if (node != NONE || declared != NONE)
		return node != NONE;
	for (node = index_find_alias(identity->index, name); node != NONE; node = identity->index->next_alike[node]) {
		size_t before = s->matches;

		if (identity->declared[node] == NONE)
			offer_named(s, selector, node);
		count += s->matches > before;
	}
	return count;
}

static void select_names(struct selection *s, const struct selector *selector)
{
	bool warned = false;

	vec_each(name, &selector->names) {
		unsigned count = select_name(s, selector, *name);

		if (count > 1 && !warned) {
			g_autofree char *problem = g_strdup_printf("selects %u nodes that all describe themselves as "
								   "`%s`; declare the right one with its GUID",
								   count, *name);

			warn(s, selector, problem);
			warned = true;
		}
	}
}

/* The declared node in whose place a distrusted host is cabled, or NONE. */
static uint32_t usurped_seat(const struct scope *scope, uint32_t n)
{
	bool doubtful = scope->identity->distrusted[n] && fabric_node(scope->fabric, n)->type != NODE_SWITCH;

	return doubtful ? identity_seat(scope, n) : NONE;
}

static void index_labels(struct select_cache *cache)
{
	const struct scope *scope = cache->scope;
	const struct identity *identity = scope->identity;
	size_t nodes = scope->fabric->nodes.count;
	size_t count = 0;

	cache->labels = arena_array(cache->arena, struct label, 3 * nodes);
	cache->texts = arena_array(cache->arena, const char *, 3 * nodes);
	for (uint32_t n = 0; n < nodes; n++) {
		bool declared = identity->declared[n] != NONE;
		const char *name = declared ? identity->name[n] : identity->index->alias[n];
		const char *description = identity->host_name[n].text;
		uint32_t seat = usurped_seat(scope, n);

		cache->labels[count] = (struct label){ n, name };
		cache->texts[count++] = name;
		if (!declared && strcmp(name, description) != 0) {
			cache->labels[count] = (struct label){ n, name };
			cache->texts[count++] = description;
		}
		if (seat != NONE) {
			cache->labels[count] = (struct label){ n, NULL };
			cache->texts[count++] = declared_node(scope, seat)->name;
		}
	}
	cache->ngrams = ngrams_new(cache->arena, cache->texts, count);
	cache->found.items = arena_array(cache->arena, uint32_t, nodes);
	for (unsigned i = 0; i < G_N_ELEMENTS(cache->results); i++)
		cache->results[i] =
			arena_adopt(cache->arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

static bool contains_all(const char *text, const char *const *parts)
{
	while (*parts && strstr(text, *parts))
		parts++;
	return !*parts;
}

/* Fills cache->found. */
static bool search_labels(struct selection *s, const struct selector *selector, GError **error)
{
	struct select_cache *cache = s->cache;
	struct node_list *found = &cache->found;
	const char *const *literals = pattern_literals(selector->pattern);
	size_t count = 0;
	const uint32_t *candidates = ngrams_narrow(cache->ngrams, literals, &count);

	found->count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct label *label = &cache->labels[candidates[i]];
		const char *text = cache->texts[candidates[i]];

		if (!contains_all(text, literals) || (s->scope->identity->distrusted[label->node] && !s->suspects) ||
		    (found->count && *vec_last(found) == label->node))
			continue;
		enum pattern_result result = pattern_match(selector->pattern, text);

		if (result == PATTERN_RUNAWAY && label->name) {
			error_set_at(error, selector->at, "the pattern %s takes too long on `%s`; simplify it",
				     selector->text, label->name);
			return error_set_misfit(error, label->node);
		}
		if (result != PATTERN_NO_MATCH)
			found->items[found->count++] = label->node;
	}
	return true;
}

static void remember_found(struct select_cache *cache, GHashTable *results, const struct pattern *pattern)
{
	struct node_list copy = cache->found;

	if (cache->remembered > REMEMBERED_PER_NODE * cache->scope->fabric->nodes.count)
		return;
	cache->remembered += copy.count;
	copy.items = arena_copy(cache->arena, copy.items, copy.count * sizeof *copy.items);
	g_hash_table_insert(results, (void *)pattern, arena_copy(cache->arena, &copy, sizeof copy));
}

static bool select_pattern(struct selection *s, const struct selector *selector, GError **error)
{
	struct select_cache *cache = s->cache;

	if (!cache->ngrams)
		index_labels(cache);
	const struct node_list *nodes = g_hash_table_lookup(cache->results[s->suspects], selector->pattern);

	if (!nodes) {
		if (!search_labels(s, selector, error))
			return false;
		remember_found(cache, cache->results[s->suspects], selector->pattern);
		nodes = &cache->found;
	}
	vec_each(node, nodes)
		offer_node(s, *node);
	return true;
}

static void index_usurpers(struct select_cache *cache)
{
	const struct scope *scope = cache->scope;

	cache->first_usurper = arena_array(cache->arena, uint32_t, scope->spec->topology.nodes.count);
	cache->next_usurper = arena_array(cache->arena, uint32_t, scope->fabric->nodes.count);
	for (uint32_t n = 0; n < scope->fabric->nodes.count; n++) {
		uint32_t seat = usurped_seat(scope, n);

		if (seat != NONE) {
			cache->next_usurper[n] = cache->first_usurper[seat];
			cache->first_usurper[seat] = n + 1;
		}
	}
}

/* The distrusted hosts that are cabled where one of the selector's names belongs. */
static void select_usurpers(struct selection *s, const struct selector *selector)
{
	if (!s->cache->first_usurper)
		index_usurpers(s->cache);
	vec_each(name, &selector->names) {
		uint32_t seat = spec_find_node(s->scope->spec, *name);

		if (seat == NONE)
			continue;
		for (uint32_t n = s->cache->first_usurper[seat]; n; n = s->cache->next_usurper[n - 1])
			offer_named(s, selector, n - 1);
	}
}

static void warn_unmatched(const struct selection *s, const struct selector *selector)
{
	const struct fabric *fabric = s->scope->fabric;
	uint32_t node = selector->kind == SELECT_GUID ? fabric_find_node(fabric, selector->guid) : NONE;

	if (node != NONE && fabric_find_port(fabric, selector->guid) == NONE) {
		g_autofree char *problem =
			g_strdup_printf("matches no port: it is the node GUID of %s; give one of its port GUIDs",
					s->scope->identity->name[node]);

		warn(s, selector, problem);
	} else {
		warn(s, selector, "matches no port");
	}
}

static void offer_planes(struct selection *s, uint32_t port)
{
	const struct fabric *fabric = s->scope->fabric;

	if (port == NONE || !fabric->has_planes) {
		offer(s, port);
		return;
	}
	fabric_each_port(p, port_node(fabric, port))
		if (fabric_port(fabric, p)->guid == fabric_port(fabric, port)->guid)
			offer(s, p);
}

static bool select_one(struct selection *s, const struct selector *selector, GError **error);

static bool select_group(struct selection *s, uint32_t group, GError **error)
{
	size_t before = s->matches;
	uint32_t matched = idmap_get(&s->groups_walked, group);

	if (matched != NONE) {
		s->matches += matched;
		return true;
	}
	vec_each(member, &s->scope->spec->groups.items[group].members)
		if (!select_one(s, member, error))
			return false;
	idmap_put(&s->groups_walked, group, s->matches > before);
	return true;
}

static bool select_one(struct selection *s, const struct selector *selector, GError **error)
{
	const struct fabric *fabric = s->scope->fabric;
	size_t before = s->matches;

	switch (selector->kind) {
	case SELECT_GROUP:
		/* Its members speak for themselves. */
		return select_group(s, selector->group, error);
	case SELECT_SELF:
		offer_planes(s, fabric->local_port);
		break;
	case SELECT_GUID:
		offer_planes(s, fabric_find_port(fabric, selector->guid));
		break;
	case SELECT_NAMES:
	case SELECT_AT:
		select_names(s, selector);
		break;
	case SELECT_PATTERN:
		if (!select_pattern(s, selector, error))
			return false;
		break;
	default:
		select_kind(s, selector->kind);
	}
	if (s->suspects && selector->kind == SELECT_NAMES)
		select_usurpers(s, selector);
	if (s->matches == before)
		warn_unmatched(s, selector);
	return true;
}

static bool select_list(struct selection selection, const struct selectors *selectors, GError **error)
{
	bool fine = true;

	for (size_t i = 0; fine && i < selectors->count; i++) {
		selection.chooser = &selectors->items[i];
		fine = select_one(&selection, selection.chooser, error);
	}
	idmap_clear(&selection.groups_walked);
	return fine;
}

struct select_cache *select_cache_new(struct arena *arena, const struct scope *scope)
{
	return arena_copy(arena, &(struct select_cache){ .arena = arena, .scope = scope }, sizeof(struct select_cache));
}

bool select_cached(struct select_cache *cache, const struct selectors *selectors, select_visitor *visit, void *context,
		   struct findings *findings, GError **error)
{
	return select_list((struct selection){ cache, cache->scope, visit, context, findings, .suspects = false },
			   selectors, error);
}

bool select_cached_suspect(struct select_cache *cache, const struct selectors *selectors, select_visitor *visit,
			   void *context, struct findings *findings, GError **error)
{
	return select_list((struct selection){ cache, cache->scope, visit, context, findings, .suspects = true },
			   selectors, error);
}

bool select_each(const struct scope *scope, const struct selectors *selectors, select_visitor *visit, void *context,
		 struct findings *findings, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	struct select_cache cache = { .arena = arena, .scope = scope };

	return select_cached(&cache, selectors, visit, context, findings, error);
}

bool select_each_suspect(const struct scope *scope, const struct selectors *selectors, select_visitor *visit,
			 void *context, struct findings *findings, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	struct select_cache cache = { .arena = arena, .scope = scope };

	return select_cached_suspect(&cache, selectors, visit, context, findings, error);
}

static void add_to_set(void *ports, uint32_t port, G_GNUC_UNUSED const struct selector *selector)
{
	bitset_add(ports, port);
}

bool select_ports(const struct scope *scope, const struct selectors *selectors, uint64_t *ports,
		  struct findings *findings, GError **error)
{
	return select_each(scope, selectors, add_to_set, ports, findings, error);
}

#include "policies/traffic/rings.h"

#include "policies/cabling/description.h"
#include "policies/cabling/select.h"
#include "policies/tenants.h"
#include "schema/state/jobs.h"

enum { MOST_NAMINGS = 8 }; /* ways in which one ring's servers call their adapters */

/* One port's place in a ring. */
struct rank {
	const char *name; /* of its node */
	uint32_t port, server;
	uint32_t rail; /* the ports that have the same form a circle */
	uint16_t server_length;
	uint8_t number;
};

static int compare_adapters(const struct rank *a, const struct rank *b)
{
	int order = strverscmp(a->name + a->server_length, b->name + b->server_length);

	return order ? order : COMPARE(a->number, b->number);
}

static int by_server(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return a->server != b->server ? COMPARE(a->server, b->server) : compare_adapters(a, b);
}

static int by_rail(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return a->rail != b->rail ? COMPARE(a->rail, b->rail) : COMPARE(a->server, b->server);
}

/* Returns how many servers there are. */
static uint32_t number_servers(struct rank *ranks, size_t count)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (struct rank *rank = ranks; rank < ranks + count; rank++) {
		char *server = g_strndup(rank->name, rank->server_length);
		guint known = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, server));

		rank->server = known ? known - 1 : g_hash_table_size(numbers);
		g_hash_table_insert(numbers, server, GUINT_TO_POINTER(rank->server + 1));
	}
	return g_hash_table_size(numbers);
}

static size_t count_siblings(const struct rank *first, const struct rank *end)
{
	const struct rank *next = first;

	while (next < end && next->server == first->server)
		next++;
	return (size_t)(next - first);
}

/* Gives each adapter the rail of its namesake in a full server. False if one has none there. */
static bool take_rails_of(struct rank *server, size_t count, const struct rank *full, size_t rails)
{
	size_t matched = 0;

	for (uint32_t rail = 0; rail < rails && matched < count; rail++)
		if (!compare_adapters(&server[matched], &full[rail]))
			server[matched++].rail = rail;
	return matched == count;
}

/* Adapters take the rails in turn. A server that lacks some goes by the names in a full one, so no other shifts. */
static void assign_rails(struct rank *ranks, size_t count)
{
	const struct rank *models[MOST_NAMINGS];
	size_t rails = 0, model_count = 0;

	qsort(ranks, count, sizeof *ranks, by_server);
	for (size_t at = 0, size; at < count; at += size) {
		size = count_siblings(ranks + at, ranks + count);
		model_count = size > rails ? 0 : model_count;
		rails = MAX(rails, size);
		bool is_model = size == rails && model_count < MOST_NAMINGS;

		for (size_t i = 0; is_model && i < model_count; i++)
			is_model = !take_rails_of(ranks + at, size, models[i], rails);
		if (is_model)
			models[model_count++] = ranks + at;
	}
	for (size_t at = 0, size; at < count; at += size) {
		bool is_matched = false;

		size = count_siblings(ranks + at, ranks + count);
		for (size_t i = 0; size < rails && i < model_count && !is_matched; i++)
			is_matched = take_rails_of(ranks + at, size, models[i], rails);
		for (uint32_t i = 0; !is_matched && i < size; i++)
			ranks[at + i].rail = i;
	}
}

struct ring ring_among(struct arena *arena, const struct scope *scope, const uint32_t *ports, size_t count)
{
	g_autofree struct rank *ranks = g_new0(struct rank, count + 1);
	struct ring ring = { .ports = { arena_copy(arena, ports, count * sizeof *ports), count },
			     .flows.items = arena_array(arena, struct ring_flow, count) };

	for (size_t i = 0; i < count; i++) {
		const struct port *port = fabric_port(scope->fabric, ports[i]);
		const char *name = scope->identity->name[port->node];

		ranks[i] = (struct rank){ name, ports[i], .server_length = (uint16_t)server_name_length(name),
					  .number = port->number };
	}
	ring.servers = number_servers(ranks, count);
	assign_rails(ranks, count);
	qsort(ranks, count, sizeof *ranks, by_rail);
	for (size_t i = 0, first = 0; i < count; i++) {
		bool is_last = i + 1 == count || ranks[i + 1].rail != ranks[i].rail;
		size_t next = is_last ? first : i + 1;

		if (next != i)
			ring.flows.items[ring.flows.count++] =
				(struct ring_flow){ .from = ranks[i].port, .to = ranks[next].port };
		if (is_last)
			first = i + 1;
	}
	return ring;
}

static bool is_working_host(const struct scope *scope, uint32_t port)
{
	return port != NONE && port_is_host(scope->fabric, port) && scope->identity->use[port] <= USE_DRAINED &&
	       !port_is_quarantined(scope, port);
}

size_t job_ports(struct arena *arena, const struct scope *scope, const struct job *job, uint32_t **ports)
{
	size_t count = 0;

	*ports = arena_array(arena, uint32_t, job->port_guids.count);
	vec_each(guid, &job->port_guids) {
		uint32_t port = fabric_find_port(scope->fabric, *guid);

		if (is_working_host(scope, port))
			(*ports)[count++] = port;
	}
	return count;
}

struct finder {
	struct arena *arena;
	const struct scope *scope;
	VEC(struct ring) rings;
	bool *in_job, *in_partition; /* by port */
	uint32_t *seen;              /* by port: the last `turn` that selected it */
	uint32_t turn;
	port_list members;
};

/* Leaves to the jobs found so far the ports that they have. */
static void yield_ports(struct finder *finder, struct ring *ring)
{
	size_t ports = 0, flows = 0;

	vec_each(port, &ring->ports)
		if (!finder->in_job[*port])
			ring->ports.items[ports++] = *port;
	bool is_idle = !ring->is_job && ports < ring->ports.count;

	vec_each(flow, &ring->flows)
		if (!finder->in_job[flow->to])
			ring->flows.items[flows++] =
				(struct ring_flow){ flow->from, flow->to, is_idle || finder->in_job[flow->from] };
	ring->ports.count = is_idle ? 0 : ports;
	ring->flows.count = flows;
}

static void add_job(struct finder *finder, const struct job *job)
{
	uint32_t *ports = NULL;
	size_t count = job_ports(finder->arena, finder->scope, job, &ports), kept = 0;

	finder->turn++;
	for (size_t i = 0; i < count; i++) {
		if (finder->seen[ports[i]] != finder->turn)
			ports[kept++] = ports[i];
		finder->seen[ports[i]] = finder->turn;
	}
	struct ring ring = ring_among(finder->arena, finder->scope, ports, kept);

	ring.name = arena_strdup(finder->arena, job->name);
	ring.is_job = true;
	ring.moves_others = job->moves_others;
	yield_ports(finder, &ring);
	vec_each(port, &ring.ports)
		finder->in_job[*port] = true;
	if (ring.flows.count)
		vec_push(&finder->rings, ring);
}

static void pass_over(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct finder *finder = context;

	finder->seen[port] = finder->turn;
}

/* Not `self`, or the rings would change with the master. */
static void add_member(void *context, uint32_t port, const struct selector *selector)
{
	struct finder *finder = context;
	uint32_t node = fabric_port(finder->scope->fabric, port)->node;
	enum role role = finder->scope->identity->role[node];

	if (finder->seen[port] == finder->turn || selector->kind == SELECT_SELF || role == ROLE_STORAGE ||
	    role == ROLE_SERVICE || !is_working_host(finder->scope, port) ||
	    description_is_factory(finder->scope->identity->name[node]))
		return;
	finder->seen[port] = finder->turn;
	vec_push(&finder->members, port);
}

/* A partition's part of `members`. */
struct member_range {
	const struct spec_partition *partition;
	size_t first, count;
};

static int by_size(const void *left, const void *right)
{
	const struct member_range *a = left, *b = right;

	return a->count != b->count ? COMPARE(a->count, b->count) : COMPARE(a->partition->pkey, b->partition->pkey);
}

static void add_partition(struct finder *finder, const struct member_range *range)
{
	uint32_t *ports = finder->members.items + range->first;
	size_t count = 0;

	for (size_t i = 0; i < range->count; i++)
		if (!finder->in_partition[ports[i]]) {
			finder->in_partition[ports[i]] = true;
			ports[count++] = ports[i];
		}
	ports_sort_by_name(finder->scope, ports, count);
	struct ring ring = ring_among(finder->arena, finder->scope, ports, count);

	ring.name = arena_strdup(finder->arena, range->partition->name);
	yield_ports(finder, &ring);
	if (ring.flows.count)
		vec_push(&finder->rings, ring);
}

static bool add_partitions(struct finder *finder, struct arena *scratch, GError **error)
{
	const struct spec *spec = finder->scope->spec;
	struct select_cache *cache = select_cache_new(scratch, finder->scope);
	struct member_range *ranges = arena_array(scratch, struct member_range, spec->partitions.count + 1);
	size_t count = 0;

	vec_each(partition, &spec->partitions) {
		size_t first = finder->members.count;

		if (partition->pkey == PKEY_DEFAULT)
			continue;
		finder->turn++;
		if (!select_cached_suspect(cache, &partition->full_except, pass_over, finder, NULL, error) ||
		    !select_cached(cache, &partition->full, add_member, finder, NULL, error))
			return false;
		if (finder->members.count > first)
			ranges[count++] = (struct member_range){ partition, first, finder->members.count - first };
	}
	qsort(ranges, count, sizeof *ranges, by_size);
	for (size_t i = 0; i < count; i++)
		add_partition(finder, &ranges[i]);
	return true;
}

static gint largest_first(gconstpointer left, gconstpointer right, gpointer context)
{
	const struct ring *a = left, *b = right;

	if (a->flows.count != b->flows.count)
		return COMPARE(b->flows.count, a->flows.count);
	return COMPARE(fabric_port(context, a->flows.items[0].to)->guid,
		       fabric_port(context, b->flows.items[0].to)->guid);
}

struct rings *rings_find(struct arena *arena, const struct scope *scope, const struct jobs *jobs, GError **error)
{
	g_autoptr(arena_t) scratch = arena_new();
	size_t ports = scope->fabric->ports.count;
	struct finder finder = { arena, scope, .in_job = arena_array(scratch, bool, ports),
				 .in_partition = arena_array(scratch, bool, ports),
				 .seen = arena_array(scratch, uint32_t, ports) };
	struct rings *rings = arena_array(arena, struct rings, 1);

	for (size_t i = jobs ? jobs->list.count : 0; i--;)
		add_job(&finder, &jobs->list.items[i]);
	bool is_found = add_partitions(&finder, scratch, error);

	vec_free(&finder.members);
	rings->list.items = arena_adopt(arena, finder.rings.items, g_free);
	rings->list.count = finder.rings.count;
	g_qsort_with_data(rings->list.items, (gint)rings->list.count, sizeof(struct ring), largest_first,
			  (void *)scope->fabric);
	return is_found ? rings : NULL;
}

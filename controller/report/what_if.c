/* Names what failures do, and ranks them. */
#include <math.h>

#include "controller/report/rings.h"
#include "controller/report/what_if.h"
#include "policies/cabling/summary.h"
#include "policies/partitions.h"
#include "schema/base/text.h"

struct naming {
	struct what_if *what_if;
	struct arena *arena; /* the what-if's */
	const struct baseline *baseline;
	struct scope scope;
	struct idmap partition_by_pkey;
	size_t *members; /* by partition */
};

static const char *name_of(const struct naming *naming, uint32_t port)
{
	return port == NONE ? NULL : port_name(naming->arena, &naming->scope, port);
}

static int by_name(const void *a, const void *b)
{
	return text_compare_natural(*(const char *const *)a, *(const char *const *)b);
}

static name_list names_of(const struct naming *naming, const uint32_t *ports, size_t count)
{
	name_list names = { arena_array(naming->arena, const char *, count), count };

	for (size_t i = 0; i < count; i++)
		names.items[i] = name_of(naming, ports[i]);
	vec_sort(&names, by_name);
	return names;
}

/* The P_Key table that a port has once the plan is applied. It may be NULL. */
static const uint16_t *keys_of(const struct naming *naming, uint32_t port)
{
	const uint16_t *managed = naming->baseline->plan->target->pkeys[port];

	return managed ? managed : fabric_port(naming->scope.fabric, port)->pkeys;
}

/* Adds 1 to the count of each of the spec's partitions that the port is in. */
static void count_memberships(const struct naming *naming, uint32_t port, size_t *counts)
{
	const uint16_t *keys = keys_of(naming, port);

	for (unsigned i = 0; keys && i < fabric_port(naming->scope.fabric, port)->pkey_count; i++) {
		uint16_t pkey = keys[i] & PKEY_BASE;
		uint32_t partition = pkey ? idmap_get(&naming->partition_by_pkey, pkey) : NONE;

		if (partition != NONE && !pkeys_find(keys, i, pkey))
			counts[partition]++;
	}
}

static void add_partitions(const struct naming *naming, const struct failure *failure,
			   struct reported_failure *reported)
{
	const struct spec *spec = naming->scope.spec;
	g_autofree size_t *lost = g_new0(size_t, spec->partitions.count + 1);
	g_autofree uint32_t *ports = g_new(uint32_t, failure->hosts.count + 1);
	VEC(struct partition_loss) losses = { 0 };

	vec_each(host, &failure->hosts)
		count_memberships(naming, *host, lost);
	for (size_t i = 0; i < spec->partitions.count; i++) {
		const struct spec_partition *partition = &spec->partitions.items[i];
		size_t count = 0;

		if (!lost[i])
			continue;
		vec_each(host, &failure->hosts)
			if (keys_of(naming, *host) &&
			    pkeys_find(keys_of(naming, *host), fabric_port(naming->scope.fabric, *host)->pkey_count,
				       partition->pkey))
				ports[count++] = *host;
		vec_push(&losses, (struct partition_loss){ report_keep(naming->what_if->store, partition->name),
							   naming->members[i], names_of(naming, ports, count) });
	}
	reported->partitions.items = arena_adopt(naming->arena, losses.items, g_free);
	reported->partitions.count = losses.count;
}

static struct reported_failure report_failure(const struct naming *naming, const struct failure *failure)
{
	bool is_rerouted = failure->has_rest && !failure->unroutable;
	struct reported_failure reported = {
		.hosts = names_of(naming, failure->hosts.items, failure->hosts.count),
		.switches = names_of(naming, failure->switches.items, failure->switches.count),
		.own_hosts = failure->own_hosts,
		.loses_manager = failure->loses_manager,
		.standby = name_of(naming, failure->standby),
		.pairs_waiting = failure->pairs_waiting,
		.engine = is_rerouted ? engine_name(failure->engine) : NULL,
		.moves_path_sls = failure->moves_path_sls,
		.switches_rewritten = failure->switches_rewritten,
		.routes_rewritten = failure->routes_rewritten,
		.bandwidth = is_rerouted ? failure->bandwidth : NAN,
	};

	reported.warnings.items = arena_array(naming->arena, const char *, failure->warnings.list.count);
	vec_each(warning, &failure->warnings.list)
		reported.warnings.items[reported.warnings.count++] =
			report_keep(naming->what_if->store,
				    arena_printf(naming->arena, "%s: %s", warning->subject, warning->message));
	if (failure->unroutable) {
		char *lines = arena_strdup(naming->arena, failure->unroutable);

		text_make_inert_lines(lines);
		reported.unroutable = lines;
	}
	add_partitions(naming, failure, &reported);
	return reported;
}

/* The caller clears partition_by_pkey. */
static struct naming begin(const struct baseline *baseline, size_t failures)
{
	const struct plan *plan = baseline->plan;
	struct what_if *what_if = g_new0(struct what_if, 1);

	what_if->store = report_new(REPORT_PLAN, "", "");
	struct naming naming = { what_if, what_if->store->arena, baseline, .scope = plan_scope(plan) };

	what_if->manager = name_of(&naming, baseline->manager);
	what_if->engine = engine_name(plan->target->routing->engine);
	what_if->bandwidth = plan->after.bandwidth;
	what_if->failures.items = arena_array(naming.arena, struct reported_failure, failures);
	naming.members = arena_array(naming.arena, size_t, naming.scope.spec->partitions.count);
	for (uint32_t i = 0; i < naming.scope.spec->partitions.count; i++)
		idmap_put(&naming.partition_by_pkey, naming.scope.spec->partitions.items[i].pkey, i);
	for (uint32_t p = 0; p < plan->fabric->ports.count; p++) {
		if (!baseline_is_host(baseline, p))
			continue;
		what_if->host_ports++;
		count_memberships(&naming, p, naming.members);
	}
	return naming;
}

/* The two plans are for different fabrics, so rings are matched by name. */
static void add_rings(struct report *store, const struct plan *before, const struct plan *after)
{
	g_autoptr(report_t) earlier = report_new(REPORT_PLAN, "", "");

	rings_add_to_report(earlier, before);
	rings_add_to_report(store, after);
	vec_each(ring, &store->rings)
		vec_each(same, &earlier->rings)
			if (g_str_equal(same->name, ring->name))
				ring->bandwidth[ROUTES_BEFORE] = same->bandwidth[ROUTES_AFTER];
}

static void add_details(struct what_if *what_if, const struct plan *before, const struct plan *after)
{
	const struct scope scope = plan_scope(after);
	uint32_t busiest = after->after.verdict.busiest_link;

	what_if->busiest_load[ROUTES_BEFORE] = before->after.verdict.busiest_link_load;
	what_if->busiest_load[ROUTES_AFTER] = after->after.verdict.busiest_link_load;
	what_if->busiest_link = busiest == NONE ? NULL : port_name(what_if->store->arena, &scope, busiest);
	what_if->engine_reason = report_keep(what_if->store, after->target->routing->reason);
	add_rings(what_if->store, before, after);
}

struct what_if *what_if_of_named(const struct baseline *baseline, const struct failure *failure)
{
	struct naming naming = begin(baseline, 1);
	struct what_if *what_if = naming.what_if;
	struct reported_failure *reported = &what_if->failures.items[what_if->failures.count++];
	const name_list places = names_of(&naming, failure->places.items, failure->places.count);

	*reported = report_failure(&naming, failure);
	reported->name = names_summary(naming.arena, places.items, places.count);
	if (failure->plan)
		add_details(what_if, baseline->plan, failure->plan);
	idmap_clear(&naming.partition_by_pkey);
	return what_if;
}

long share_permille(double share)
{
	return isnan(share) ? 0 : lround(share * 1000);
}

int failures_compare(const struct reported_failure *a, const struct reported_failure *b)
{
	const int orders[] = {
		COMPARE(a->kind, b->kind),
		COMPARE(b->unroutable != NULL, a->unroutable != NULL),
		COMPARE(b->hosts.count - b->own_hosts, a->hosts.count - a->own_hosts),
		COMPARE(b->loses_manager, a->loses_manager),
		COMPARE(b->hosts.count, a->hosts.count),
		COMPARE(b->moves_path_sls, a->moves_path_sls),
		COMPARE(b->warnings.count > 0, a->warnings.count > 0),
		COMPARE(share_permille(a->bandwidth), share_permille(b->bandwidth)),
		g_strcmp0(a->engine, b->engine),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
		if (orders[i])
			return orders[i];
	return 0;
}

static int worst_first(const void *left, const void *right)
{
	const struct reported_failure *a = left, *b = right;
	int order = failures_compare(a, b);

	if (!order)
		order = COMPARE(b->pairs_waiting, a->pairs_waiting);
	return order ? order : text_compare_natural(a->name, b->name);
}

/* A cable goes by the end whose name comes first. */
static struct reported_failure report_single_failure(const struct naming *naming, const struct failure *failure)
{
	struct reported_failure reported = report_failure(naming, failure);
	const uint32_t ends[] = { *failure->places.items,
				  fabric_port(naming->scope.fabric, *failure->places.items)->peer };
	bool is_cable = ends[1] != NONE;
	const name_list names = names_of(naming, ends, is_cable ? 2 : 1);

	reported.name = names.items[0];
	reported.far_end = is_cable ? names.items[1] : NULL;
	if (is_cable)
		reported.kind = FAILURE_OF_CABLE;
	else
		reported.kind = failure->own_hosts ? FAILURE_OF_SWITCH_WITH_HOSTS : FAILURE_OF_BARE_SWITCH;
	return reported;
}

struct what_if *what_if_of_each(const struct baseline *baseline, const failure_list *failures,
				const char *const *already_down)
{
	struct naming naming = begin(baseline, failures->count);
	struct what_if *what_if = naming.what_if;
	g_autofree char *down = already_down ? g_strjoinv(", ", (char **)already_down) : NULL;

	what_if->tries_each = true;
	what_if->already_down = report_keep(what_if->store, down);
	vec_each(failure, failures)
		what_if->failures.items[what_if->failures.count++] = report_single_failure(&naming, failure);
	vec_sort(&what_if->failures, worst_first);
	idmap_clear(&naming.partition_by_pkey);
	return what_if;
}

void what_if_free(struct what_if *what_if)
{
	if (!what_if)
		return;
	report_free(what_if->store);
	g_free(what_if);
}

/* Links that are slower or narrower than the file says, or than the links that do the same work. */
#include "controller/observe/explain/analysis.h"
#include "policies/cabling/cable_index.h"
#include "policies/traffic/servers.h"

typedef VEC(struct link_rate) rate_list;

struct expectation {
	struct link_rate rate;
	const char *source;
};

static int by_bandwidth(const void *a, const void *b)
{
	return COMPARE(link_rate_mbps(*(const struct link_rate *)a), link_rate_mbps(*(const struct link_rate *)b));
}

/* What more than half of the others reach. The list is sorted, and has the link's own rate too, `own` times. */
static struct link_rate usual_rate(const rate_list *rates, size_t own)
{
	return rates->count > own ? rates->items[own + (rates->count - own - 1) / 2] : (struct link_rate){ 0 };
}

/* Among the links of the same kind, on the switches at this one's ends. */
static struct link_rate rate_of_neighbours(const struct fabric *fabric, const uint32_t ends[2],
					   const struct link_rate *rate_by_port)
{
	rate_list rates = { 0 };
	size_t own = 0;
	bool is_isl = port_is_isl(fabric, ends[0]), any_faster = false;

	for (unsigned end = 0; end < 2; end++) {
		if (!port_on_switch(fabric, ends[end]))
			continue;
		own++;
		fabric_each_port(p, port_node(fabric, ends[end])) {
			if (!(is_isl ? port_is_isl : port_faces_endport)(fabric, p))
				continue;
			vec_push(&rates, rate_by_port[p]);
			any_faster |= rate_by_port[p].lanes > rate_by_port[ends[0]].lanes ||
				      rate_by_port[p].speed > rate_by_port[ends[0]].speed;
		}
	}
	if (any_faster)
		vec_sort(&rates, by_bandwidth);
	struct link_rate usual = any_faster ? usual_rate(&rates, own) : (struct link_rate){ 0 };

	vec_free(&rates);
	return usual;
}

/* Whether both ends could run at that rate, if it were enabled. */
static bool ends_can_reach(const struct fabric *fabric, const uint32_t ends[2], struct link_rate rate)
{
	static const unsigned fields[] = { PI_WIDTH_ENABLED, PI_SPEED_ENABLED, PI_SPEED_EXT_ENABLED,
					   PI_SPEED_EXT2_ENABLED };

	for (unsigned end = 0; end < 2; end++) {
		uint8_t info[SMP_DATA_SIZE];

		memcpy(info, fabric_port(fabric, ends[end])->info, sizeof info);
		for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
			field_set(info, fields[i], (1U << field_bits(fields[i])) - 1);
		struct link_rate best =
			link_rate_supported(info, fabric_port(fabric, port_endport(fabric, ends[end]))->info);

		if (best.lanes < rate.lanes || best.speed < rate.speed)
			return false;
	}
	return true;
}

/* "mlx5_0" of "gpu001 mlx5_0". A server's adapters for storage may well be slower than those of its GPUs. */
static const char *adapter_of(const struct analysis *analysis, uint32_t port)
{
	const char *name = analysis->scope->identity->name[fabric_port(analysis->fabric, port)->node];

	return name + server_name_length(name);
}

static void free_rates(void *rates)
{
	vec_free((rate_list *)rates);
	g_free(rates);
}

static void sort_rates(void *adapter G_GNUC_UNUSED, void *rates, void *context G_GNUC_UNUSED)
{
	vec_sort((rate_list *)rates, by_bandwidth);
}

/* The sorted rates of the hosts, by adapter_of(). */
static GHashTable *rates_of_hosts(const struct analysis *analysis, const struct link_rate *rate_by_port)
{
	GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_rates);

	vec_each(port, &analysis->inputs->hosts->ports) {
		rate_list *rates = g_hash_table_lookup(table, adapter_of(analysis, *port));

		if (!rates)
			g_hash_table_insert(table, (char *)adapter_of(analysis, *port), rates = g_new0(rate_list, 1));
		vec_push(rates, rate_by_port[*port]);
	}
	g_hash_table_foreach(table, sort_rates, NULL);
	return table;
}

/* The file may give just the width, or just the speed. */
static struct link_rate declared_rate(const struct analysis *analysis, const struct cable_index *cables, uint32_t port,
				      struct link_rate actual)
{
	const struct port *at = fabric_port(analysis->fabric, port);
	const struct spec_topology *topology = &analysis->scope->spec->topology;
	uint32_t end = cable_index_end(cables, analysis->scope->identity->declared[at->node], at->number);
	struct link_rate rate = end == NONE ? topology->rate : topology->links.items[end / 2].rate;

	if (!rate.lanes && !rate.speed)
		return rate;
	if (!rate.speed || (rate.speed == SPEED_FDR10 && port_may_be_fdr10(analysis->fabric, port)))
		rate.speed = actual.speed;
	return (struct link_rate){ rate.lanes ? rate.lanes : actual.lanes, rate.speed };
}

static bool is_slower(struct link_rate rate, struct link_rate than)
{
	return link_rate_mbps(rate) && link_rate_mbps(rate) < link_rate_mbps(than);
}

static void report(const struct analysis *analysis, const uint32_t ends[2], struct link_rate rate,
		   struct expectation expected)
{
	const struct fabric *fabric = analysis->fabric;
	const char *remedy = "reseat or replace the cable";

	if (!ends_can_reach(fabric, ends, expected.rate))
		remedy = "one of its ends supports no more, so run the job on hosts and switches that are alike";
	analysis_add(analysis, (struct cause){ CAUSE_DEGRADED, RANK_DEGRADED,
					       (double)link_rate_mbps(expected.rate) / link_rate_mbps(rate), ends[0],
					       .evidence = arena_printf(
						       analysis->arena,
						       "the link runs at %s, %g Gb/s, not at the %s, %g Gb/s, of %s",
						       link_rate_text(rate).text, link_rate_mbps(rate) / 1000.0,
						       link_rate_text(expected.rate).text,
						       link_rate_mbps(expected.rate) / 1000.0, expected.source),
					       .remedy = remedy });
}

void find_slow_links(const struct analysis *analysis)
{
	const struct fabric *fabric = analysis->fabric;
	const struct cable_index cables = cable_index_build(analysis->arena, &analysis->scope->spec->topology);
	g_autofree struct link_rate *rates = g_new0(struct link_rate, fabric->ports.count);

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (fabric_port(fabric, p)->peer != NONE)
			rates[p] = port_exact_rate(fabric, p);
	g_autoptr(GHashTable) of_hosts = rates_of_hosts(analysis, rates);

	vec_each(link, &analysis->inputs->crossings->links) {
		uint32_t first = port_on_switch(fabric, *link) ? *link : fabric_port(fabric, *link)->peer;
		const uint32_t ends[2] = { first, fabric_port(fabric, first)->peer };
		bool is_isl = port_is_isl(fabric, first);
		const rate_list *alike = is_isl ? NULL : g_hash_table_lookup(of_hosts, adapter_of(analysis, ends[1]));
		struct link_rate rate = rates[first], declared = declared_rate(analysis, &cables, first, rate);
		struct link_rate nearby =
			declared.lanes ? (struct link_rate){ 0 } : rate_of_neighbours(fabric, ends, rates);

		if (is_slower(rate, declared))
			report(analysis, ends, rate, (struct expectation){ declared, "the file" });
		else if (alike && is_slower(rate, usual_rate(alike, 1)))
			report(analysis, ends, rate, (struct expectation){ usual_rate(alike, 1), "the other hosts" });
		else if (is_slower(rate, nearby) && (is_isl || ends_can_reach(fabric, ends, nearby)))
			report(analysis, ends, rate, (struct expectation){ nearby, "the links beside it" });
	}
}

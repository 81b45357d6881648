#include "tests/support/clusters.h"

#include "policies/cabling/description.h"
#include "policies/tenants.h"

void cluster_name_servers(struct fabric *fabric)
{
	unsigned count = 0;

	vec_each(node, &fabric->nodes)
		if (node->type == NODE_ADAPTER) {
			g_snprintf(node->description, sizeof node->description, "gpu%04u mlx5_%u",
				   count / ADAPTERS_PER_SERVER + 1, count % ADAPTERS_PER_SERVER);
			count++;
		}
}

static gint by_description(gconstpointer left, gconstpointer right, gpointer fabric)
{
	return strverscmp(port_node(fabric, *(const uint32_t *)left)->description,
			  port_node(fabric, *(const uint32_t *)right)->description);
}

static bool same_server(const struct fabric *fabric, uint32_t a, uint32_t b)
{
	const char *name = port_node(fabric, a)->description;

	return !strncmp(name, port_node(fabric, b)->description, strcspn(name, " ") + 1);
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

struct jobs *cluster_deal_jobs(const struct fabric *fabric, GRand *rand, double fill)
{
	VEC(uint32_t) ports = { 0 }, servers = { 0 }; /* those by where they start in `ports` */
	struct jobs *jobs = NULL;
	size_t adapters = 1;

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (port_is_host(fabric, port) && !description_is_factory(port_node(fabric, port)->description))
			vec_push(&ports, port);
	g_qsort_with_data(ports.items, (gint)ports.count, sizeof *ports.items, by_description, (void *)fabric);
	for (uint32_t first = 0, end = 0; first < ports.count; first = end) {
		while (end < ports.count && same_server(fabric, ports.items[first], ports.items[end]))
			end++;
		if (end - first > adapters) {
			adapters = end - first;
			servers.count = 0;
		}
		if (end - first == adapters)
			vec_push(&servers, first);
	}
	for (size_t i = servers.count; i > 1; i--) {
		uint32_t *other = &servers.items[g_rand_int_range(rand, 0, (int)i)], server = *other;

		*other = servers.items[i - 1];
		servers.items[i - 1] = server;
	}
	for (size_t at = 0, end = (size_t)((double)servers.count * fill), size; at + 4 <= end; at += size) {
		g_autoptr(jobs_t) before = jobs;
		struct job job = { 0 };

		size = (size_t)4 << g_rand_int_range(rand, 0, 4);
		size = MIN(size, end - at);
		qsort(servers.items + at, size, sizeof *servers.items, by_value);
		for (size_t rank = 0; rank < size * adapters; rank++)
			vec_push(&job.port_guids,
				 fabric_port(fabric, ports.items[servers.items[at + rank / adapters] + rank % adapters])
					 ->guid);
		g_snprintf(job.name, sizeof job.name, "job%zu", before ? before->list.count + 1 : 1);
		jobs = jobs_with(before, &job);
		vec_free(&job.port_guids);
	}
	vec_free(&ports);
	vec_free(&servers);
	return jobs;
}

struct judge {
	const struct fabric *fabric;
	const struct lid_map *lids;
	const struct routes *routes;
	unsigned *load; /* by port */
};

/* Adds to the links between switches on the way, and returns the load of the busiest. */
static unsigned cross(const struct judge *judge, uint64_t from, uint64_t to, unsigned amount)
{
	const struct fabric *fabric = judge->fabric;
	uint32_t target = fabric_find_port(fabric, to), at = fabric_port(fabric, fabric_find_port(fabric, from))->peer;
	unsigned busiest = 1;

	for (;;) {
		uint32_t node = fabric_port(fabric, at)->node;
		uint32_t out = fabric_node(fabric, node)->first_port +
			       routes_table(judge->routes, judge->routes->row[node])[judge->lids->base[target]];

		at = fabric_port(fabric, out)->peer;
		if (at == target)
			return busiest;
		judge->load[out] += amount;
		busiest = MAX(busiest, judge->load[out]);
	}
}

typedef size_t partner_of(size_t server, size_t count);

static size_t next_server(size_t server, size_t count)
{
	return (server + 1) % count;
}

static size_t previous_server(size_t server, size_t count)
{
	return (server + count - 1) % count;
}

static size_t parent_server(size_t server, size_t count G_GNUC_UNUSED)
{
	return server ? (server - 1) / 2 : 0;
}

static unsigned run_job(const struct judge *judge, const struct job *job, partner_of *partner, unsigned amount)
{
	const struct fabric *fabric = judge->fabric;
	unsigned busiest = 1;
	size_t adapters = 1;

	while (adapters < job->port_guids.count &&
	       same_server(fabric, fabric_find_port(fabric, job->port_guids.items[0]),
			   fabric_find_port(fabric, job->port_guids.items[adapters])))
		adapters++;
	for (size_t rank = 0; rank < job->port_guids.count; rank++) {
		size_t server = partner(rank / adapters, job->port_guids.count / adapters);
		unsigned load = cross(judge, job->port_guids.items[rank],
				      job->port_guids.items[server * adapters + rank % adapters], amount);

		busiest = MAX(busiest, load);
	}
	return busiest;
}

static double mean_bandwidth(const struct judge *judge, const struct jobs *jobs, partner_of *partner, double *each)
{
	double sum = 0, adapters = 0;

	vec_each(job, &jobs->list)
		run_job(judge, job, partner, 1);
	vec_each(job, &jobs->list) {
		double share = 1.0 / run_job(judge, job, partner, 0);

		if (each)
			*each++ = share;
		sum += share * (double)job->port_guids.count;
		adapters += (double)job->port_guids.count;
	}
	memset(judge->load, 0, judge->fabric->ports.count * sizeof *judge->load);
	return sum / adapters;
}

struct job_figures cluster_judge(const struct fabric *fabric, const struct lid_map *lids, const struct routes *routes,
				 const struct jobs *jobs, double *each)
{
	g_autofree unsigned *load = g_new0(unsigned, fabric->ports.count);
	const struct judge judge = { fabric, lids, routes, load };
	struct job_figures figures = { .ring = mean_bandwidth(&judge, jobs, next_server, each) };

	figures.backward_ring = mean_bandwidth(&judge, jobs, previous_server, NULL);
	figures.tree = mean_bandwidth(&judge, jobs, parent_server, NULL);
	vec_each(job, &jobs->list)
		vec_each(from, &job->port_guids)
			vec_each(to, &job->port_guids) {
				unsigned busiest = cross(&judge, *from, *to, 1);

				figures.max_load = MAX(figures.max_load, busiest);
			}
	return figures;
}

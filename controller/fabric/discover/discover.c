#include "controller/fabric/discover/sweep.h"
#include "schema/base/parallel.h"

/* Far more than the 63 hops of a directed route need, even if every one of them has to be checked again. */
enum { MAX_ROUNDS = 4096, MAX_LOCAL_FAILURES = 3 };
enum { NANOSECONDS_PER_PORT = 20 };

static bool is_cut_off(const struct sweep *sweep, uint32_t node)
{
	fabric_each_port(p, fabric_node(sweep->fabric, node))
		if (port_is_endport(sweep->fabric, p) && sweep_can_reach(sweep, p))
			return false;
	return true;
}

static void prune(struct sweep *sweep)
{
	struct fabric *fabric = sweep->fabric;
	g_autofree bool *doomed = g_new0(bool, fabric->nodes.count);
	bool any = false;

	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		any |= doomed[n] = is_cut_off(sweep, n);
	if (any)
		fabric_remove_nodes(fabric, doomed);
}

static bool local_link_is_down(const struct fabric *fabric)
{
	uint32_t local = fabric->local_port;

	return local != NONE && !port_on_switch(fabric, local) && fabric_port(fabric, local)->known & KNOWN_PORT_INFO &&
	       port_get(fabric, local, PI_STATE) <= PORT_DOWN;
}

static bool has_unknowns(const struct sweep *sweep, uint32_t index)
{
	const struct node *node = fabric_node(sweep->fabric, index);

	return nodes_unknown(sweep, node) || tables_unknown(sweep, node);
}

/* What one switch's multicast table holds decides how much is read of the others'. */
static bool may_have_unknowns(const struct sweep *sweep, uint32_t node)
{
	return !sweep->options->known_until || sweep->fabric->stamps.items[node] > sweep->options->known_until ||
	       sweep->mft_blocks > 1;
}

struct scan {
	const struct sweep *sweep;
	bool *unknown; /* by node */
};

static void scan_node(void *context, size_t node, unsigned worker G_GNUC_UNUSED)
{
	const struct scan *scan = context;

	scan->unknown[node] =
		may_have_unknowns(scan->sweep, (uint32_t)node) && has_unknowns(scan->sweep, (uint32_t)node);
}

/* Those that a trap has marked, say, whose Gets need not wait for a look at every port. */
static void list_marked_nodes(struct sweep *sweep)
{
	for (uint32_t n = 0; n < sweep->fabric->nodes.count; n++) {
		const struct node *node = fabric_node(sweep->fabric, n);

		if (may_have_unknowns(sweep, n) && (!(node->known & KNOWN_DESCRIPTION) ||
						    (node->type == NODE_SWITCH && !(node->known & KNOWN_SWITCH_INFO))))
			sweep_revisit(sweep, node->first_port);
	}
}

/* A switch port's P_Keys count among the unknowns of the host that it faces. */
static void touch_hosts_of_unread_ports(const struct sweep *sweep)
{
	struct fabric *fabric = sweep->fabric;

	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		if (!may_have_unknowns(sweep, n))
			continue;
		fabric_each_port(p, fabric_node(fabric, n))
			if (!(fabric_port(fabric, p)->known & KNOWN_PKEYS) && port_faces_endport(fabric, p))
				fabric_touch_link(fabric, p);
	}
}

/* The one pass over the whole model. Returns whether it found a node that was not pending already. */
static bool list_unknowns(struct sweep *sweep)
{
	size_t before = sweep->pending.count;
	g_autofree bool *unknown = g_new(bool, sweep->fabric->nodes.count);
	size_t ports = sweep->options->known_until ? 0 : sweep->fabric->ports.count;

	if (sweep->options->known_until && sweep->options->tables & DISCOVER_PKEYS)
		touch_hosts_of_unread_ports(sweep);
	parallel_each(sweep->fabric->nodes.count, ports * NANOSECONDS_PER_PORT, scan_node,
		      &(struct scan){ sweep, unknown });
	for (uint32_t n = 0; n < sweep->fabric->nodes.count; n++)
		if (unknown[n])
			sweep_revisit(sweep, fabric_node(sweep->fabric, n)->first_port);
	return sweep->pending.count > before;
}

static void unlist_known(struct sweep *sweep)
{
	size_t kept = 0;

	vec_each(node, &sweep->pending) {
		sweep->nodes.items[*node].listed = has_unknowns(sweep, *node);
		if (sweep->nodes.items[*node].listed)
			sweep->pending.items[kept++] = *node;
	}
	sweep->pending.count = kept;
}

static void update_paths(struct sweep *sweep)
{
	if (sweep->paths_stale)
		fabric_find_paths(sweep->fabric);
	sweep->paths_stale = false;
}

/* Tables wait until the cabling is settled. Nodes that are listed meanwhile wait for the next round and its paths. */
static void ask_round(struct sweep *sweep, bool all_listed)
{
	unlist_known(sweep);
	size_t count = sweep->pending.count;

	if (sweep->fabric->local_port == NONE)
		links_probe_local(sweep);
	for (size_t i = 0; i < count; i++)
		nodes_read(sweep, sweep->pending.items[i]);
	if (sweep->busy || !all_listed)
		return;
	links_recheck_clashes(sweep);
	if (sweep->busy)
		return;
	for (size_t i = 0; i < count; i++)
		tables_read(sweep, sweep->pending.items[i]);
}

static bool run_rounds(struct sweep *sweep, GError **error)
{
	const char *name = smp_transport(sweep->smp)->name;
	struct fabric *fabric = sweep->fabric;
	unsigned local_failures = 0;
	bool all_listed = false;

	list_marked_nodes(sweep);

	for (unsigned round = 0; round < MAX_ROUNDS; round++) {
		sweep->busy = sweep->local_failed = false;
		update_paths(sweep);
		ask_round(sweep, all_listed);
		if (!sweep->busy) {
			bool asked_all = all_listed || (!sweep->pending.count && !sweep->clashes.count);

			if (!list_unknowns(sweep) && asked_all)
				return true;
			all_listed = true;
		}
		if (!smp_drain(sweep->smp, error))
			return false;
		local_failures += sweep->local_failed;
		if (local_failures == MAX_LOCAL_FAILURES)
			return error_set(error,
					 "%s does not answer; if it has an M_Key, name the key file with --key-file",
					 name);
		if (local_link_is_down(fabric)) {
			fabric_port(fabric, fabric->local_port)->known = 0;
			return error_set(error, "%s has no link; check its cable, or pick another port with -C and -P",
					 name);
		}
	}
	return error_set(error,
			 "the fabric kept changing while it was being read; look for a flapping link, and try again");
}

bool discover(struct fabric *fabric, struct smp_pipeline *smp, const struct discover_options *options, GError **error)
{
	struct sweep sweep = { .fabric = fabric, .smp = smp, .options = options, .mft_blocks = 1 };

	sweep_cover_new_nodes(&sweep);
	for (uint32_t p = 0; options->tables & DISCOVER_CONTINUED && p < fabric->ports.count; p++)
		sweep.ports.items[p].probed = fabric_port(fabric, p)->peer != NONE;
	bool complete = run_rounds(&sweep, error);

	if (complete && options->tables & DISCOVER_SAMPLE_MAPS) {
		vec_each(node, &fabric->nodes)
			if (node->type == NODE_SWITCH)
				tables_settle_samples(fabric, node);
		complete = run_rounds(&sweep, error);
	}

	update_paths(&sweep);
	if (complete && (sweep.relinked || sweep.pending.count))
		prune(&sweep);
	if (complete && options->tables & DISCOVER_MANAGERS) {
		tables_read_managers(&sweep);
		complete = smp_drain(smp, error);
	}
	vec_free(&sweep.ports);
	vec_free(&sweep.nodes);
	vec_free(&sweep.pending);
	vec_free(&sweep.clashes);
	idmap_clear(&sweep.neighbours);
	return complete;
}

void discover_forget_ports(struct fabric *fabric, uint32_t node)
{
	fabric_touch(fabric, node);
	fabric_node(fabric, node)->known &= (uint8_t) ~(KNOWN_DESCRIPTION | KNOWN_SWITCH_INFO);
	fabric_each_port(p, fabric_node(fabric, node))
		fabric_port(fabric, p)->known &= (uint8_t)~KNOWN_PORT_INFO;
}

void discover_forget_node(struct fabric *fabric, uint32_t node)
{
	fabric_touch(fabric, node);
	fabric_node(fabric, node)->known = 0;
	fabric_each_port(p, fabric_node(fabric, node))
		fabric_port(fabric, p)->known = 0;
}

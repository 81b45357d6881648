#include "tests/unit/tenants/tenant_site.h"

#include "policies/partitions.h"

enum { LEAVES = 3, SPINES = 2, HOSTS_PER_LEAF = 4 };

struct site *tenant_site_new(const char *yaml)
{
	return site_new(topology_two_level(LEAVES, SPINES, HOSTS_PER_LEAF), yaml);
}

struct site *tenant_site_run(const char *yaml)
{
	struct site *site = tenant_site_new(yaml);

	restart(site);
	return site;
}

void restart(struct site *site)
{
	site_start(site);
	site_run(site, SETTLE_MS);
}

uint32_t host_node(const struct site *site, unsigned host)
{
	const struct fabric *devices = site->lab->devices;

	for (uint32_t n = 0; n < devices->nodes.count; n++)
		if (fabric_node(devices, n)->type == NODE_ADAPTER && !--host)
			return n;
	fail_msg("there is no such host");
	return NONE;
}

uint32_t host_port(const struct site *site, unsigned host)
{
	return fabric_node(site->lab->devices, host_node(site, host))->first_port + 1;
}

bool holds(const struct site *site, unsigned host, unsigned pkey)
{
	return site_holds_pkey(site, host_port(site, host), pkey);
}

bool is_full_in_default(const struct site *site, unsigned host)
{
	const struct port *port = fabric_port(site->lab->devices, host_port(site, host));

	return pkeys_find(port->pkeys, port->pkey_count, PKEY_DEFAULT) & PKEY_FULL;
}

void reboot(struct site *site, unsigned host)
{
	sim_power(site->lab->sim, host_node(site, host), false);
	site_run(site, 1000);
	sim_power(site->lab->sim, host_node(site, host), true);
	site_run(site, SETTLE_MS);
}

void rename_host(struct site *site, unsigned host, const char *description)
{
	sim_describe(site->lab->sim, host_node(site, host), description);
	site_run(site, SETTLE_MS);
}

char *reload(struct site *site, const char *yaml, bool allow_disruption)
{
	g_autoptr(GError) error = NULL;

	site_declare(site, yaml);
	json_decref(
		daemon_reload(site->daemon, &(struct change_options){ .allow_disruption = allow_disruption }, &error));
	site_run(site, 0);
	return error ? g_strdup(error->message) : NULL;
}

char *apply(struct site *site, const char *yaml, bool allow_disruption)
{
	g_autoptr(daemon_view_t) view = daemon_view(site->daemon);
	const struct daemon_state *state = view->state;
	const struct scope scope = { state->target->spec, state->fabric, state->target->identity };
	struct change_options options = { .allow_disruption = allow_disruption,
					  .names = gate_names_to_accept(&scope, allow_disruption) };
	g_autoptr(GError) error = NULL;

	lab_declare(site->lab, yaml);
	json_decref(
		daemon_apply(site->daemon, site->lab->spec, &options, state->revision, state->spec->digest, &error));
	vec_free(&options.names);
	site_run(site, 0);
	return error ? g_strdup(error->message) : NULL;
}

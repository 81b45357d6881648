/*
 * Random link, switch, host, job, reload and crash events, with packets and traps lost. SOAK_EVENTS and SOAK_SEED in
 * the environment make it longer or different.
 */
#include <malloc.h>
#include <unistd.h>

#include "tests/unit/daemon/site.h"

enum { LEAVES = 4, SPINES = 3, HOSTS_PER_LEAF = 3, HOSTS = LEAVES * HOSTS_PER_LEAF, TENANTS = 2, FIRST_PKEY = 0x10 };
enum { SWEEP_MS = 2000, QUIET_MS = 3 * SWEEP_MS, EVENTS_PER_ROUND = 5 };

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
size_t __sanitizer_get_current_allocated_bytes(void);
#define allocated_bytes() __sanitizer_get_current_allocated_bytes()
#else
#define allocated_bytes() (mallinfo2().uordblks + mallinfo2().hblkhd)
#endif

struct soak {
	struct site *site;
	GRand *rand;
	uint32_t hosts[HOSTS];  /* their ports */
	uint32_t *cables;       /* by port: its peer when all is plugged in */
	bool *off;              /* by node */
	uint8_t granted[HOSTS]; /* tenants, by the file as it is */
	uint8_t allowed[HOSTS]; /* and by any since the last quiet point */
	bool has_jobs;
};

static unsigned setting(const char *name, unsigned otherwise)
{
	return g_getenv(name) ? (unsigned)g_ascii_strtoull(g_getenv(name), NULL, 10) : otherwise;
}

static unsigned pick(struct soak *soak, size_t count)
{
	return (unsigned)g_rand_int_range(soak->rand, 0, (gint32)count);
}

/* A host that was away may hold an old key, but neither after a write to its table nor once it is Active. */
static void check_keys(struct sim *sim, const struct sim_set *set, void *context)
{
	struct soak *soak = context;

	for (unsigned host = 0; host < HOSTS; host++) {
		bool matters =
			set->attribute == UMAD_SM_ATTR_PKEY_TABLE ||
			(set->attribute == UMAD_SM_ATTR_PORT_INFO && field_get(set->data, PI_STATE) == PORT_ACTIVE);

		for (unsigned tenant = 0; matters && set->port == soak->hosts[host] && tenant < TENANTS; tenant++)
			if (site_holds_pkey(soak->site, set->port, FIRST_PKEY + tenant) &&
			    !(soak->allowed[host] >> tenant & 1))
				fail_msg("host %u holds a key of tenant %u that no spec grants", host + 1, tenant);
	}
}

static void write_spec(struct soak *soak)
{
	g_autoptr(GString) yaml = g_string_new(NULL);

	g_string_printf(yaml,
			"subnet: {manager: {sweep_interval: %dms, flapping: {hold: 5s, max_hold: 20s}}}\npartitions:\n"
			"  - {name: default, pkey: 0x7fff, ipoib: true, full: [all]}\n",
			SWEEP_MS);
	for (unsigned host = 0; host < HOSTS; host++) {
		if (!pick(soak, 3))
			soak->granted[host] = (uint8_t)pick(soak, 1 << TENANTS);
		soak->allowed[host] |= soak->granted[host];
	}
	for (unsigned tenant = 0; tenant < TENANTS; tenant++) {
		g_string_append_printf(yaml, "  - {name: t%u, pkey: %#x, ipoib: true, full: [switches", tenant,
				       FIRST_PKEY + tenant);
		for (unsigned host = 0; host < HOSTS; host++)
			if (soak->granted[host] >> tenant & 1)
				g_string_append_printf(yaml, ", 'node%04u mlx5_0'", host + 1);
		g_string_append(yaml, "]}\n");
	}
	if (soak->has_jobs)
		g_string_append(yaml, "routing: {traffic: partitions}\n");
	site_declare(soak->site, yaml->str);
}

static void set_faults(struct soak *soak, uint64_t sets_allowed)
{
	sim_set_faults(soak->site->lab->sim, &(struct sim_faults){ .seed = g_rand_int(soak->rand),
								   .loss = 0.02,
								   .trap_loss = 0.3,
								   .max_delay_ms = 3,
								   .sets_allowed = sets_allowed });
}

/* Plugging in is likelier than pulling, so that most of the fabric is there most of the time. */
static void toggle_cable(struct soak *soak)
{
	struct lab *lab = soak->site->lab;
	uint32_t local = lab->devices->local_port;

	for (unsigned tries = 0;; tries++) {
		uint32_t port = pick(soak, lab->devices->ports.count);
		uint32_t peer = soak->cables[port];

		if (peer == NONE || soak->off[fabric_port(lab->devices, port)->node] ||
		    soak->off[fabric_port(lab->devices, peer)->node]) {
			if (tries > 200)
				return;
		} else if (fabric_port(lab->devices, port)->peer == NONE) {
			sim_plug(lab->sim, port, peer);
			return;
		} else if (tries > 8) {
			sim_unplug(lab->sim, port);
			if (port == local || peer == local) {
				site_run(soak->site, pick(soak, 3000));
				sim_plug(lab->sim, port, peer);
			}
			return;
		}
	}
}

static void toggle_power(struct soak *soak)
{
	struct lab *lab = soak->site->lab;
	uint32_t local = lab->devices->local_port;
	uint32_t node = pick(soak, lab->devices->nodes.count);

	for (unsigned tries = 0; tries < 8 && !soak->off[node]; tries++)
		node = pick(soak, lab->devices->nodes.count);
	if (node == fabric_port(lab->devices, local)->node)
		return;
	soak->off[node] = !soak->off[node];
	sim_power(lab->sim, node, !soak->off[node]);
	/* A quick reboot. The manager's own switch always has one. */
	if (soak->off[node] && (!pick(soak, 3) || node == fabric_port(lab->devices, soak->cables[local])->node)) {
		site_run(soak->site, pick(soak, 2) * pick(soak, 2000));
		sim_power(lab->sim, node, true);
		soak->off[node] = false;
	}
}

/* The daemon dies in the middle of its Sets, and sometimes its memory is lost with it. */
static void crash(struct soak *soak)
{
	g_autofree char *memory = g_build_filename(soak->site->state_dir, "memory", NULL);

	toggle_power(soak);
	write_spec(soak);
	set_faults(soak, 1 + pick(soak, 20));
	soak->site->device_missing = true;
	daemon_reload_soon(soak->site->daemon);
	site_run(soak->site, 1000);
	g_clear_pointer(&soak->site->daemon, daemon_free);
	soak->site->device_missing = false;
	set_faults(soak, 0);
	if (!pick(soak, 3))
		unlink(memory);
	site_start(soak->site);
}

/* It is refused if one of its hosts is away. */
static void start_or_end_job(struct soak *soak)
{
	g_autofree char *name = g_strdup_printf("job%u", pick(soak, 4));
	g_autofree char *hosts = g_strdup_printf("node[%04u,%04u,%04u]", 1 + pick(soak, HOSTS), 1 + pick(soak, HOSTS),
						 1 + pick(soak, HOSTS));
	const char *selectors[] = { hosts, NULL };
	struct job_order order = { name, "soak", .selectors = pick(soak, 3) ? selectors : NULL };

	order.moves_others = !pick(soak, 3);
	json_decref(daemon_job(soak->site->daemon, &order, NULL));
}

static void cause_event(struct soak *soak)
{
	unsigned kind = pick(soak, soak->has_jobs ? 30 : 20);

	if (kind >= 20) {
		start_or_end_job(soak);
	} else if (kind < 10) {
		toggle_cable(soak);
	} else if (kind < 16) {
		toggle_power(soak);
	} else if (kind < 19) {
		write_spec(soak);
		daemon_reload_soon(soak->site->daemon);
	} else {
		crash(soak);
	}
	site_run(soak->site, pick(soak, 2) * pick(soak, 1500));
}

static void reach_quiet_point(struct soak *soak)
{
	site_run(soak->site, SWEEP_MS);
	sim_set_faults(soak->site->lab->sim, &(struct sim_faults){ 0 });
	for (unsigned waits = 0; site_run(soak->site, QUIET_MS) || site_says(soak->site, "\"sync\":\"failing\"");
	     waits++)
		if (waits == 20)
			fail_msg("it does not settle: %s", site_status(soak->site));
	assert_says(soak->site, "\"role\":\"master\"");
	site_expect_settled(soak->site);
	memcpy(soak->allowed, soak->granted, sizeof soak->allowed);
}

static void run_soak(bool has_jobs, unsigned events)
{
	g_autoptr(site_t) site = site_new(topology_two_level(LEAVES, SPINES, HOSTS_PER_LEAF), "");
	g_autoptr(GRand) rand = g_rand_new_with_seed(setting("SOAK_SEED", 1));
	const struct fabric *devices = site->lab->devices;
	g_autofree uint32_t *cables = g_new(uint32_t, devices->ports.count);
	g_autofree bool *off = g_new0(bool, devices->nodes.count);
	struct soak soak = { site, rand, .cables = cables, .off = off, .has_jobs = has_jobs };
	unsigned rounds = setting("SOAK_EVENTS", events) / EVENTS_PER_ROUND;
	size_t peaks[2] = { 0 }; /* of the memory in use, in each half of the run */

	for (uint32_t p = 0; p < devices->ports.count; p++)
		cables[p] = fabric_port(devices, p)->peer;
	for (unsigned host = 0; host < HOSTS; host++) {
		g_autofree char *name = g_strdup_printf("node%04u mlx5_0", host + 1);

		soak.hosts[host] = topology_port(devices, name, 1);
	}
	write_spec(&soak);
	sim_observe(site->lab->sim, check_keys, &soak);
	site_start(site);
	for (unsigned round = 0; round < rounds; round++) {
		set_faults(&soak, 0);
		for (unsigned event = 0; event < EVENTS_PER_ROUND; event++)
			cause_event(&soak);
		reach_quiet_point(&soak);
		peaks[round >= rounds / 2] = MAX(peaks[round >= rounds / 2], allocated_bytes());
	}
	print_message("# peak bytes in use: %zu in the first half, %zu in the second\n", peaks[0], peaks[1]);
	assert_true(peaks[1] < peaks[0] + peaks[0] / 8);
}

static void the_fabric_is_right_at_every_quiet_point(void **state)
{
	run_soak(false, 600);
}

static void so_it_is_with_routes_for_tenants_and_jobs(void **state)
{
	run_soak(true, 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(so_it_is_with_routes_for_tenants_and_jobs),
		cmocka_unit_test(the_fabric_is_right_at_every_quiet_point),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

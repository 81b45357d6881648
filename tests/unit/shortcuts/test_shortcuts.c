/*
 * Changes of members, mostly, among the other things that befall a fabric, in a seeded order. recompute.c is the judge.
 * SEARCH_SEED and SEARCH_EVENTS give a longer run.
 */
#include "controller/manager/daemon/model.h"
#include "controller/reconcile/plan/basis.h"
#include "controller/reconcile/state/memory_file.h"
#include "controller/reconcile/state/state.h"
#include "schema/base/file.h"
#include "schema/base/gzip.h"
#include "schema/fabric/attribute_table.h"
#include "schema/fabric/changes.h"
#include "schema/fabric/place.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"
#include "tests/unit/shortcuts/recompute.h"
#include "tests/unit/tenants/tenant_site.h"

enum { HOST_COUNT = 12, TENANT_COUNT = 3, EVENTS_PER_EPISODE = 100, DEFAULT_EVENTS = 600 };

/* Rescans are frequent, so that every node is read again among the other events. */
#define SUBNET(more) "subnet: {manager: {rescan_interval: 10s}" more "}\n"

static const char *const settings[] = {
	SUBNET(""),
	SUBNET(", enforce_partitions: false"),
	SUBNET(", timeout: 1s"),
	SUBNET("") "qos: {classes: [{name: bulk, sl: 1, vl: 1}]}\n",
	SUBNET("") "routing: {traffic: partitions}\n",
	SUBNET("") "routing: {engine: layered, vls: 2}\n",
	SUBNET("") "topology: {exceptions: [{node: nowhere, state: drained}]}\n",
};
static const char *const defaults[] = {
	"full: [self], limited: [all]",
	"full: [all]",
	"full: [self, " HOSTS("02-03") "], limited: [all]",
	"full: [self, /node000/], limited: [all]",
};
static const char *const guardrails[] = {
	"",
	"guardrails: {protected: [t0]}\n",
	"guardrails: {never: [{from: [" HOSTS("02") "], to: [" HOSTS("03-05") "]}]}\n",
	"guardrails: {max_disrupted_ports: 0}\n",
};
static const char *const options[] = { "", ", index0: true", ", exclusive: true", ", ipoib: true", ", sl: 1" };

/* A file. All but the members are indexes in the lists above. */
struct draft {
	unsigned settings, defaults, guardrails, options[TENANT_COUNT];
	enum membership members[TENANT_COUNT][HOST_COUNT + 1];
};

struct episode {
	struct site *site;
	GRand *rand;
	struct draft draft;
	unsigned silent, off; /* a host, or 0 */
};

static unsigned pick(const struct episode *episode, size_t count)
{
	return (unsigned)g_rand_int_range(episode->rand, 0, (gint32)count);
}

/* Never the manager's. */
static unsigned pick_host(const struct episode *episode)
{
	return 2 + pick(episode, HOST_COUNT - 1);
}

static char *write_draft(const struct draft *draft)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "partitions:\n  - {name: default, ipoib: true, %s}\n", defaults[draft->defaults]);
	for (unsigned t = 0; t < TENANT_COUNT; t++) {
		g_string_append_printf(text, "  - {name: t%u, pkey: %u%s", t, RED + t, options[draft->options[t]]);
		for (enum membership level = MEMBER_LIMITED; level <= MEMBER_FULL; level++) {
			g_string_append_printf(text, ", %s: [", level == MEMBER_FULL ? "full" : "limited");
			/* A line for each, so that the lines of the later sections move. */
			for (unsigned host = 1; host <= HOST_COUNT; host++)
				if (draft->members[t][host] == level)
					g_string_append_printf(text, "'node%04u mlx5_0',\n      ", host);
			g_string_append_c(text, ']');
		}
		g_string_append(text, "}\n");
	}
	g_string_append_printf(text, "%s%s", guardrails[draft->guardrails], settings[draft->settings]);
	return g_string_free(text, FALSE);
}

static void change_file(struct episode *episode)
{
	struct draft draft = episode->draft;
	unsigned kind = pick(episode, 24), host = pick_host(episode), tenant = pick(episode, TENANT_COUNT);

	if (kind == 0) {
		draft.settings = pick(episode, G_N_ELEMENTS(settings));
	} else if (kind < 4) {
		draft.defaults = pick(episode, 2) ? 0 : pick(episode, G_N_ELEMENTS(defaults));
	} else if (kind < 6) {
		draft.guardrails = pick(episode, G_N_ELEMENTS(guardrails));
	} else if (kind < 8) {
		draft.options[tenant] = pick(episode, G_N_ELEMENTS(options));
	} else {
		for (unsigned t = 0; kind < 18 && t < TENANT_COUNT; t++)
			draft.members[t][host] = MEMBER_NONE;
		draft.members[tenant][host] = pick(episode, MEMBER_FULL + 1);
	}
	g_autofree char *text = write_draft(&draft);
	g_autofree char *refusal = (pick(episode, 6) ? reload : apply)(episode->site, text, !pick(episode, 3));

	if (!refusal)
		episode->draft = draft;
}

/* As root on a host may, or on its switch. The daemon then reads that table again, as a rescan would in time. */
static void tamper(const struct episode *episode)
{
	struct daemon *daemon = episode->site->daemon;
	struct fabric *devices = episode->site->lab->devices;
	uint32_t port = host_port(episode->site, pick_host(episode));

	if (pick(episode, 2) && fabric_port(devices, port)->peer != NONE)
		port = fabric_port(devices, port)->peer;
	uint32_t known = fabric_find_place(model_fabric(daemon), port_place(devices, port));

	if (known == NONE || !fabric_port(devices, port)->pkeys)
		return;
	fabric_port(devices, port)->pkeys[pick(episode, 4)] = pick(episode, 2) ? 0 : PKEY_FULL | RED;
	attribute_forget(model_fabric(daemon), known, UMAD_SM_ATTR_PKEY_TABLE);
	model_mark_stale(daemon, "rescan");
}

static void toggle_host(struct episode *episode, bool silences)
{
	unsigned *host = silences ? &episode->silent : &episode->off;
	bool is_back = *host;

	*host = is_back ? *host : pick_host(episode);
	if (silences)
		sim_silence(episode->site->lab->sim, host_node(episode->site, *host), !is_back);
	else
		sim_power(episode->site->lab->sim, host_node(episode->site, *host), is_back);
	*host = is_back ? 0 : *host;
}

/* A host or its switch fails to take P_Keys while members change. */
static void change_despite_defect(struct episode *episode, uint32_t port)
{
	struct site *site = episode->site;
	const struct port *own = fabric_port(site->lab->devices, port);
	uint32_t node =
		own->peer != NONE && pick(episode, 3) ? fabric_port(site->lab->devices, own->peer)->node : own->node;
	enum sim_manner manner = SIM_REFUSES + pick(episode, SIM_DROPS);

	sim_set_defect(site->lab->sim, node, (struct sim_defect){ manner, UMAD_SM_ATTR_PKEY_TABLE, 0 });
	change_file(episode);
	change_file(episode);
	sim_set_defect(site->lab->sim, node, (struct sim_defect){ SIM_OBEYS });
	change_file(episode);
}

static void cause_event(struct episode *episode)
{
	struct site *site = episode->site;
	unsigned host = pick_host(episode);
	uint32_t port = host_port(site, host);
	g_autofree char *name = g_strdup_printf("node%04u mlx5_0", pick(episode, 2) ? host : pick_host(episode));

	switch (pick(episode, 32)) {
	case 0:
	case 1:
		tamper(episode);
		break;
	case 2:
		toggle_host(episode, true);
		break;
	case 3:
		toggle_host(episode, false);
		break;
	case 4:
		sim_describe(site->lab->sim, host_node(site, host), name);
		break;
	case 5:
		port = topology_random_isl(site->lab->devices, episode->rand);
		uint32_t peer = fabric_port(site->lab->devices, port)->peer;

		sim_unplug(site->lab->sim, port);
		site_run(site, 200);
		change_file(episode);
		sim_plug(site->lab->sim, port, peer);
		break;
	case 6:
		if (host != episode->silent && port_get(site->lab->devices, port, PI_STATE) == PORT_ACTIVE)
			site_join_broadcast(site, port);
		break;
	case 7:
		change_despite_defect(episode, port);
		break;
	case 8:
		json_decref(daemon_quarantine(site->daemon, (const char *const[]){ name, NULL },
					      pick(episode, 3) ? NULL : "stolen", NULL, NULL));
		break;
	default:
		change_file(episode);
	}
}

static unsigned setting(const char *name, unsigned otherwise)
{
	return g_getenv(name) ? (unsigned)g_ascii_strtoull(g_getenv(name), NULL, 10) : otherwise;
}

static void each_shortcut_equals_a_full_recompute(void **state)
{
	static const unsigned pauses_ms[] = { 0, 0, 200, 200, 200, 2000, SETTLE_MS };
	const struct shortcut_counts *counts = &shortcut_counts;
	unsigned seed = setting("SEARCH_SEED", 1), events = setting("SEARCH_EVENTS", DEFAULT_EVENTS);

	for (unsigned played = 0; played < events; played += EVENTS_PER_EPISODE, seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct episode episode = { .rand = rand };
		g_autofree char *text = write_draft(&episode.draft);
		g_autoptr(site_t) site = episode.site = tenant_site_run(text);

		print_message("# seed %u\n", seed);
		for (unsigned event = 0; event < EVENTS_PER_EPISODE; event++) {
			cause_event(&episode);
			site_run(site, pauses_ms[pick(&episode, G_N_ELEMENTS(pauses_ms))]);
		}
	}
	print_message("# %u plans: %u with Sets, %u with routes anew, %u objected to, %u with ports waiting\n",
		      counts->plans, counts->plans_with_sets, counts->plans_with_new_routes, counts->plans_objected_to,
		      counts->plans_with_ports_waiting);
	assert_true(counts->plans_with_sets > events / 5);
	assert_true(counts->plans_with_new_routes && counts->plans_objected_to && counts->plans_with_ports_waiting);
	assert_true(counts->identities && counts->discoveries && counts->frozen_copies && counts->views &&
		    counts->appended_memories);
}

static void a_member_takes_the_shortcut_after_any_other_change(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(TENANTS(HOSTS("02"), HOSTS("05")));

	for (unsigned host = 3; host <= 4; host++) {
		g_autofree char *text = g_strdup_printf(TENANTS(HOSTS("02-%02u"), HOSTS("05")), host);
		unsigned before = shortcut_counts.plans_with_sets;

		assert_taken(reload(site, text, false));
		assert_int_equal(shortcut_counts.plans_with_sets, before + 1);
		assert_true(holds(site, host, RED));
		reboot(site, 7);
		site_run(site, SETTLE_MS);
	}
}

#define ASSERT_BASIS_FAILS_WITH(member, value)      \
	do {                                        \
		__auto_type earlier_ = (member);    \
		assert_true(basis_holds(&inputs));  \
		(member) = (value);                 \
		assert_false(basis_holds(&inputs)); \
		(member) = earlier_;                \
	} while (0)

/* These seldom change alone, so a search would not show that one has been overlooked. */
static void no_basis_holds_for_other_inputs(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_two_level(2, 2, 2));
	struct memory *memory = lab->memory;

	lab_declare(lab, TENANTS(HOSTS("02"), HOSTS("03")));
	lab_apply(lab);
	lab_apply(lab);
	struct multicast_member member = { fabric_port(lab->seen, lab->seen->local_port)->guid, true };
	const struct multicast_demand demand = { 1, &(struct multicast_membership){ LID_MULTICAST_BASE, 1, &member } };
	struct plan_inputs inputs = { .target = { lab->spec, lab->seen, memory, &lab->keyring, &demand,
						  .today = 20260101 },
				      .kind = PLAN_ENFORCE,
				      .changes = &(struct fabric_changes){ 0 } };
	g_autoptr(plan_t) plan = plan_build(&inputs, NULL);

	inputs.basis = plan->basis;
	ASSERT_BASIS_FAILS_WITH(inputs.target.today, 20260102);
	ASSERT_BASIS_FAILS_WITH(inputs.target.stuck_count, 1);
	ASSERT_BASIS_FAILS_WITH(inputs.target.gate.mode, GATE_DOUBT);
	ASSERT_BASIS_FAILS_WITH(inputs.reregistration, REREGISTER_ALL);
	ASSERT_BASIS_FAILS_WITH(lab->keyring.m_keys[0].value, 7);
	ASSERT_BASIS_FAILS_WITH(lab->keyring.generated.seed, 7);
	ASSERT_BASIS_FAILS_WITH(memory->holds.count, 1);
	ASSERT_BASIS_FAILS_WITH(memory->quarantine.count, 1);
	ASSERT_BASIS_FAILS_WITH(memory->disabled.count, 1);
	ASSERT_BASIS_FAILS_WITH(memory->edition, memory->edition + 1);

	plan->basis->writes_routes = false;
	assert_true(basis_keeps_routes(&inputs));
	member.receives = false;
	assert_false(basis_keeps_routes(&inputs));

	lab_declare(lab, TENANTS(HOSTS("02"), HOSTS("03")) "  - {name: green, pkey: 0x30, sl: 2}\n");
	ASSERT_BASIS_FAILS_WITH(inputs.target.spec, lab->spec);
}

static void a_frozen_copy_that_somebody_holds_never_changes(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_two_level(2, 2, 2));

	lab_apply(lab);
	uint32_t port = lab->seen->local_port;
	g_autoptr(fabric_t) held = fabric_freeze(lab->seen);

	fabric_port(lab->seen, port)->pkeys[1] = RED;
	fabric_touch_link(lab->seen, port);
	g_autoptr(fabric_t) next = fabric_refreeze(lab->seen, fabric_ref(held));

	assert_int_equal(fabric_port(next, port)->pkeys[1], RED);
	assert_int_equal(fabric_port(held, port)->pkeys[1], 0);
}

/* They are read along with the host's, so discovery has to pass from the one node to the other, and back. */
static void the_keys_of_a_switch_port_are_read_again_and_compared(void **state)
{
	for (unsigned touches_host = 0; touches_host < 2; touches_host++) {
		g_autoptr(lab_t) lab = lab_new(topology_two_level(2, 2, 2));
		struct port *device =
			fabric_port(lab->devices,
				    fabric_port(lab->devices, topology_port(lab->devices, "node0003 mlx5_0", 1))->peer);

		lab_declare(lab, "partitions: [{name: red, pkey: 0x10, full: [hosts]}]");
		lab_apply(lab);
		struct discover_options options = { DISCOVER_PKEYS, &lab->keyring, .memory = lab->memory };

		assert_true(discover(lab->seen, lab->smp, &options, NULL));
		options.known_until = lab->seen->clock;
		uint32_t port = fabric_port(lab->seen, topology_port(lab->seen, "node0003 mlx5_0", 1))->peer;

		device->pkeys[2] = PKEY_FULL | BLUE;
		attribute_forget(lab->seen, port, UMAD_SM_ATTR_PKEY_TABLE);
		if (touches_host)
			fabric_touch_link(lab->seen, port);
		g_autoptr(fabric_t) before = fabric_freeze(lab->seen);

		assert_true(discover(lab->seen, lab->smp, &options, NULL));
		assert_int_equal(fabric_port(lab->seen, port)->pkeys[2], PKEY_FULL | BLUE);
		assert_true(fabric_pkeys_differ(before, lab->seen));
	}
}

/* A record that is cut short was never acted on. Any other damage loses the memory, as it does without records. */
static void a_memory_is_read_up_to_its_last_whole_record(void **state)
{
	g_autoptr(site_t) site = tenant_site_new("");
	g_autofree char *path = g_build_filename(site->directory, "memory", NULL);
	g_autoptr(memory_t) memory = memory_new();
	struct memory_file file = { 0 };
	size_t ends[3];

	for (; memory->revision < G_N_ELEMENTS(ends); memory->revision++) {
		assert_true(memory_file_update(&file, site->directory, memory, NULL));
		ends[memory->revision] = (size_t)file.status.st_size;
	}
	memory_file_clear(&file);
	g_autoptr(GBytes) stored = file_read(path, ends[2], NULL);

	assert_true(ends[0] < ends[1] && ends[1] < ends[2]);
	for (size_t size = 0; size <= ends[2]; size++) {
		g_autoptr(GBytes) cut = g_bytes_new_from_bytes(stored, 0, size);
		g_autoptr(memory_t) loaded = memory_decode(cut, NULL, NULL);

		assert_int_equal(loaded ? loaded->revision + 1 : 0,
				 (size >= ends[0]) + (size >= ends[1]) + (size >= ends[2]));
	}
	g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(stored, NULL), ends[2]);
	g_autoptr(GBytes) damaged = g_bytes_new_static(bytes, ends[2]);

	for (size_t bit = 8 * ends[0]; bit < 8 * ends[2]; bit++) {
		g_autoptr(GError) error = NULL;

		bytes[bit / 8] ^= 1 << bit % 8;
		g_autoptr(memory_t) loaded = memory_decode(damaged, NULL, &error);

		/* Some bits, such as those of gzip's time, mean nothing. */
		assert_true(loaded ? loaded->revision == 2 : strstr(error->message, "damaged") != NULL);
		bytes[bit / 8] ^= 1 << bit % 8;
	}
	/* After a power cut, a file may have grown by blocks that were never written. */
	for (size_t written = ends[2]; written >= ends[1]; written--) {
		memset(bytes + written, 0, ends[2] - written);
		g_autoptr(memory_t) loaded = memory_decode(damaged, NULL, NULL);
		bool has_its_crc = !memcmp(bytes, g_bytes_get_data(stored, NULL), ends[2] - 4);

		assert_non_null(loaded);
		assert_int_equal(loaded->revision, has_its_crc ? 2 : 1);
	}
}

/* Sizes of one block and of several, and one whose last field a single bit turns into zeros. */
static void no_flipped_bit_makes_a_record_look_cut_short(void **state)
{
	static const size_t sizes[] = { 1, 256, 70000 };

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		g_autoptr(GBytes) plain = g_bytes_new_take(g_strnfill(sizes[i], 'x'), sizes[i]);
		gsize size = 0;
		g_autofree uint8_t *bytes =
			g_bytes_unref_to_data(gzip_wrap(g_bytes_get_data(plain, NULL), sizes[i]), &size);
		g_autoptr(GBytes) record = g_bytes_new_static(bytes, size);
		g_autoptr(GBytes) sound = gzip_unwrap_next(record, &(size_t){ 0 }, &(bool){ false });

		assert_true(g_bytes_equal(sound, plain));
		for (size_t bit = 0; bit < 8 * size; bit++) {
			bool is_cut_short = false;

			if (bytes[bit / 8] == 'x' && bit % 1001)
				continue;
			bytes[bit / 8] ^= 1 << bit % 8;
			g_autoptr(GBytes) read = gzip_unwrap_next(record, &(size_t){ 0 }, &is_cut_short);

			assert_true(read ? g_bytes_equal(read, plain) : !is_cut_short);
			bytes[bit / 8] ^= 1 << bit % 8;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_shortcut_equals_a_full_recompute),
		cmocka_unit_test(a_member_takes_the_shortcut_after_any_other_change),
		cmocka_unit_test(no_basis_holds_for_other_inputs),
		cmocka_unit_test(a_frozen_copy_that_somebody_holds_never_changes),
		cmocka_unit_test(the_keys_of_a_switch_port_are_read_again_and_compared),
		cmocka_unit_test(a_memory_is_read_up_to_its_last_whole_record),
		cmocka_unit_test(no_flipped_bit_makes_a_record_look_cut_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

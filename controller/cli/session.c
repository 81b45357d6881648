#include "controller/cli/session.h"

#include <stdio.h>
#include <unistd.h>

#include "controller/cli/output.h"
#include "controller/cli/simulation.h"
#include "controller/fabric/discover/path_sls.h"
#include "controller/fabric/mad/umad.h"
#include "controller/reconcile/state/keyfile.h"
#include "controller/reconcile/state/state.h"
#include "policies/cabling/cabling.h"
#include "policies/delegation/effective.h"
#include "policies/generated_key.h"
#include "policies/managers.h"
#include "policies/takeover.h"
#include "schema/base/bitset.h"
#include "schema/base/date.h"
#include "schema/base/file.h"
#include "schema/base/json.h"
#include "schema/base/log.h"
#include "schema/base/text.h"
#include "schema/spec/load.h"

/* About two seconds of Gets. */
enum { MOST_MAPS_READ_UNASKED = 100000 };

struct spec *session_load_spec(const struct options *options, bool optional, GError **error)
{
	const char *path = options->file ? options->file : "fabric.yaml";
	g_auto(diags_t) diags = { 0 };
	g_autoptr(GString) report = g_string_new(NULL);

	if (!options->file && optional)
		return spec_default();
	if (!options->file && access(path, F_OK)) {
		error_set(error, "there is no fabric.yaml here; name the file with -f");
		return NULL;
	}
	struct spec *spec = spec_load_file(path, &diags);

	diags_sort(&diags);
	diags_format(&diags, report);
	fputs(report->str, stderr);
	if (!spec)
		error_set(error, "%s has %zu error%s; nothing was changed", path, diags.errors,
			  text_plural(diags.errors));
	return spec;
}

static void attach(struct session *session, struct transport *transport)
{
	/* A second one is the simulation for --without, whose packets never were. */
	if (!session->transport)
		transport = pcap_file_tap(session->pcap, transport);
	smp_pipeline_free(session->smp);
	transport_close(session->transport);
	session->transport = transport;
	session->smp = smp_pipeline_new(transport, &session->spec->subnet.manager.smp);
}

static void simulate(struct session *session, struct fabric *fabric)
{
	session->sim = simulation_start(session->options, fabric, SIM_CLOCK_VIRTUAL);
	attach(session, sim_attach(session->sim, NONE));
}

static void note_sampled_maps(struct session *session, const struct fabric *fabric)
{
	bool sampled = false;

	vec_each(port, &fabric->ports)
		sampled |= (port->known & KNOWN_BY_SAMPLE) != 0;
	if (sampled && qos_manages_tables(session->spec))
		findings_add(&session->findings,
			     (struct finding){ .kind = FINDING_QOS,
					       .severity = SEVERITY_WARNING,
					       .subject = session->options->sim },
			     "holds only a sample of each switch's SL-to-VL maps; to check them all, take the snapshot "
			     "with -f and this file");
}

static bool open_simulator(struct session *session, GError **error)
{
	g_auto(snapshot_t) snapshot = { 0 };

	if (!simulation_load(session->options, session->spec, &snapshot, error))
		return false;
	session->cabling_only = !snapshot.taken;
	note_sampled_maps(session, snapshot.fabric);
	if (!session->state_dir || !state_has_memory(session->state_dir))
		session->memory = g_steal_pointer(&snapshot.memory);
	simulate(session, g_steal_pointer(&snapshot.fabric));
	return true;
}

static bool open_adapter(struct session *session, GError **error)
{
	struct transport *transport =
		umad_transport_open(session->options->device, (unsigned)session->options->port, error);

	if (transport)
		attach(session, transport);
	return transport;
}

static bool take_lock(struct session *session, GError **error)
{
	session->lock = state_lock(session->state_dir, "apply", error);
	session->locked = session->lock >= 0;
	session->keeps_state = session->locked && state_claim(session->state_dir, session->options->sim);
	if (session->locked && !session->keeps_state)
		log_warning("%s belongs to a real fabric, so this simulation only reads it", session->state_dir);
	return session->locked;
}

/* `name` is "mlx5_0 port 1". Half of a name stands for the port that a daemon would take, where that can be told. */
static bool names_port(const struct options *options, const char *name)
{
	g_autofree char *device = g_strconcat(options->device ? options->device : "", " port ", NULL);
	g_autofree char *port = g_strdup_printf(" port %d", options->port);
	g_autofree char *chosen =
		!options->device != !options->port ? umad_port_name(options->device, (unsigned)options->port) : NULL;

	if (chosen)
		return g_str_equal(chosen, name);
	return (!options->device || g_str_has_prefix(name, device)) && (!options->port || g_str_has_suffix(name, port));
}

/* A daemon has its own port and keys, so options that name others would be ignored. */
static bool check_daemon(struct session *session, bool writer, GError **error)
{
	const struct options *options = session->options;

	if (options->pcap)
		return error_set(error,
				 "this command goes through the daemon of %s, and sends no packet itself; leave out "
				 "--pcap, or give it to `fabctl run`",
				 session->state_dir);
	if (!options->device && !options->port && !options->key_file)
		return true;
	json_auto_t *status = client_call(session->client, "status", NULL, error);

	if (!status)
		return false;
	if (!names_port(options, json_text_of(status, "device")))
		return error_set(error,
				 "the daemon of %s runs on %s, which is not the port that -C and -P name; for another "
				 "subnet, give that subnet's own --state-dir",
				 session->state_dir, json_text_of(status, "device"));
	const char *own = json_string_value(json_object_get(status, "key_file"));

	if (!options->key_file || file_is_same(options->key_file, own ? own : session->spec->subnet.manager.key_file))
		return true;
	g_autofree char *message = g_strdup_printf(
		"--key-file %s has no effect, since the daemon of %s uses its own keys; leave it out, and "
		"name the file in subnet.manager.key_file or to `fabctl run`",
		options->key_file, session->state_dir);

	if (writer)
		return error_set(error, "%s", message);
	log_warning("%s", message);
	return true;
}

static bool find_daemon(struct session *session, bool writer, GError **error)
{
	GError *cause = NULL;

	session->client = client_connect(session->state_dir, &cause);
	if (cause)
		g_propagate_error(error, cause);
	return !cause && (!session->client || check_daemon(session, writer, error));
}

bool session_open(struct session *session, const struct options *options, struct spec *spec, bool writer,
		  GError **error)
{
	session->options = options;
	session->spec = spec_ref(spec);
	session->keyring = KEYRING_DEFAULT;
	if (writer && options->without && !options->sim)
		return error_set(error, "--without only asks what if; use it with `plan`, or with --sim");
	if (!sim_save_spares_inputs(options, spec, error))
		return false;
	if (!options->sim || state_named_directory(options->state_dir))
		session->state_dir = state_directory(options->state_dir);
	if (!options->sim && (writer || session->prefer_daemon) && !find_daemon(session, writer, error))
		return false;
	if (session->client)
		return true;
	if (writer && session->state_dir && !take_lock(session, error))
		return false;
	/* What a simulation remembers is not true of the real fabric. */
	if (!options->sim && !writer && state_is_simulated(session->state_dir))
		g_clear_pointer(&session->state_dir, g_free);
	/* A snapshot holds no key, and the machine that plans on one should need none. */
	const char *key_file = options->key_file || options->sim ? options->key_file : spec->subnet.manager.key_file;

	if (options->pcap && !(session->pcap = pcap_file_create(options->pcap, error)))
		return false;
	if (!keyfile_load(key_file, options->sim && !session->keeps_state ? NULL : session->state_dir,
			  &session->keyring, error) ||
	    !(options->sim ? open_simulator(session, error) : open_adapter(session, error)))
		return false;
	if (!session->memory)
		session->memory = session->state_dir ? state_load_memory(session->state_dir, &session->findings, error)
						     : memory_new();
	return session->memory;
}

static bool read_from_daemon(struct session *session, GError **error)
{
	json_t *bundle = spec_to_bundle(session->spec);
	bool answered = client_snapshot(session->client, bundle, &session->daemon, error);

	json_decref(bundle);
	if (!answered)
		return false;
	fabric_unref(session->fabric);
	memory_free(session->memory);
	session->fabric = g_steal_pointer(&session->daemon.snapshot.fabric);
	session->memory = g_steal_pointer(&session->daemon.snapshot.memory);
	if (!session->memory)
		session->memory = memory_new();
	fabric_find_paths(session->fabric);
	return true;
}

bool session_survey(struct session *session, unsigned topics, const uint64_t *ports, GError **error)
{
	const struct survey_options options = { topics, session->spec->subnet.manager.smp, .ports = ports };

	return session->client || survey(session->fabric, session->transport, &options, error);
}

/* The memory lists the other daemons of the subnet. With this host's own, no manager of ours passes for a stranger. */
static void note_own_daemon(struct session *session)
{
	uint64_t guid = session->fabric->managers.count && !session->sim && !session->locked && session->state_dir
				? client_find_manager(session->state_dir)
				: 0;
	uint32_t port = guid ? fabric_find_port(session->fabric, guid) : NONE;

	if (port != NONE && !memory_find_manager(session->memory, guid))
		vec_push(&session->memory->managers,
			 (struct known_manager){ guid, (uint16_t)port_get(session->fabric, port, PI_LID) });
}

static bool read_from_devices(struct session *session, unsigned tables, GError **error)
{
	const struct discover_options options = { tables, &session->keyring, .memory = session->memory };

	if (!session->fabric)
		session->fabric = fabric_new();
	if (!discover(session->fabric, session->smp, &options, error) ||
	    !session_survey(session, session->topics, NULL, error))
		return false;
	generated_key_follow_fabric(&session->keyring.generated, session->spec, session->options->key_file,
				    session->fabric);
	log_debug("read %s nodes through %s; %s Gets so far", text_count(session->fabric->nodes.count).text,
		  session->transport->name, text_count(smp_counters(session->smp)->gets).text);
	/* Only a plan has a use for path SLs. */
	if (!session->sim && !session->given_sls && tables == plan_tables_needed(session->spec) &&
	    takeover_needs_path_sls(session->spec, session->fabric, session->memory, date_today()))
		discover_path_sls(session->fabric, session->transport, &session->given_sls);
	return true;
}

static bool read_fabric(struct session *session, unsigned tables, GError **error)
{
	if (!(session->client ? read_from_daemon(session, error) : read_from_devices(session, tables, error)))
		return false;
	note_own_daemon(session);
	return true;
}

bool session_find_without(const struct scope *scope, const char *name, uint32_t *port, GError **error)
{
	if (g_str_equal(name, WITHOUT_ANY) && !identity_lookup(scope, name, port, NULL))
		return error_set(error, "only `plan` takes --without any; name a node or a port");
	if (identity_lookup(scope, name, port, error))
		return true;
	g_prefix_error(error, "--without: ");
	return false;
}

static bool take_away(struct session *session, const struct scope *scope, const char *name, GError **error)
{
	const struct fabric *simulated = sim_fabric(session->sim);
	uint32_t port = NONE;

	if (!session_find_without(scope, name, &port, error))
		return false;
	uint32_t node = fabric_find_node(simulated, port_node(scope->fabric, port)->guid);
	unsigned number = fabric_port(scope->fabric, port)->number;

	if (port == scope->fabric->local_port || fabric_port(scope->fabric, port)->peer == scope->fabric->local_port)
		return error_set(error,
				 "--without %s: fabctl itself is attached there; take the snapshot from another host",
				 name);
	if (number)
		sim_unplug(session->sim, fabric_node(simulated, node)->first_port + number);
	else
		sim_power(session->sim, node, false);
	return true;
}

bool session_suppose(struct session *session, char **without, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct scope scope = session_scope(session, arena);

	g_clear_pointer(&session->client, client_free);
	if (!session->sim)
		simulate(session, fabric_copy(session->fabric));
	for (char **name = without; *name; name++)
		if (!take_away(session, &scope, *name, error))
			return false;
	return true;
}

bool session_discover(struct session *session, unsigned tables, GError **error)
{
	char **without = session->fabric ? NULL : session->options->without;

	return read_fabric(session, tables, error) &&
	       (!without || (session_suppose(session, without, error) && session_rediscover(session, tables, error)));
}

bool session_rediscover(struct session *session, unsigned tables, GError **error)
{
	g_clear_pointer(&session->fabric, fabric_unref);
	return read_fabric(session, tables, error);
}

bool session_discover_for_snapshot(struct session *session, GError **error)
{
	/* No plan that is made from a snapshot writes multicast tables, and they can be large. */
	unsigned tables = DISCOVER_EVERYTHING & ~DISCOVER_MFT;
	size_t maps = 0;

	if (!session_discover(session, tables & ~DISCOVER_QOS, error))
		return false;
	for (uint32_t p = 0; p < session->fabric->ports.count; p++)
		if (fabric_port(session->fabric, p)->peer != NONE)
			maps += port_sl2vl_count(session->fabric, p);
	if (maps > MOST_MAPS_READ_UNASKED && !qos_manages_tables(session->spec))
		tables |= DISCOVER_SAMPLE_MAPS;
	session->topics = TOPIC_INVENTORY;
	return session_discover(session, tables | DISCOVER_CONTINUED, error);
}

void session_warn_of_faults(const struct session *session)
{
	size_t faults = 0;

	vec_each(port, &session->fabric->ports)
		faults += port->fault != FAULT_NONE;
	if (faults)
		log_warning("what lies behind %zu port%s could not be read; `fabctl audit` says where", faults,
			    text_plural(faults));
}

struct scope session_scope(const struct session *session, struct arena *arena)
{
	g_auto(findings_t) ignored = { 0 };
	const struct spec *spec = arena_adopt(arena, spec_with_delegated(session->spec, session->memory->delegated),
					      (GDestroyNotify)spec_unref);

	return (struct scope){ spec, session->fabric,
			       identity_resolve(arena, session->spec, session->fabric, session->memory, date_today(),
						&ignored) };
}

bool session_survey_cables(struct session *session, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct scope scope = session_scope(session, arena);
	uint64_t *ports = arena_array(arena, uint64_t, bitset_words(session->fabric->ports.count));

	return !cabling_list_places(&scope, date_today(), ports) || session_survey(session, TOPIC_CABLES, ports, error);
}

bool session_discover_for_audit(struct session *session, GError **error)
{
	session->topics = plan_topics_needed(session->spec);
	return session_discover(session, plan_tables_needed(session->spec), error) &&
	       session_survey_cables(session, error);
}

struct plan_inputs session_plan_inputs(const struct session *session)
{
	return (struct plan_inputs){ .target = { .spec = session->spec,
						 .fabric = session->fabric,
						 .memory = session->memory,
						 .keyring = &session->keyring,
						 .given_sls = session->given_sls,
						 .stuck = session->daemon.stuck.items,
						 .stuck_count = session->daemon.stuck.count,
						 .today = date_today(),
						 .beside_manager = !session->daemon.master &&
								   managers_count_masters(session->fabric) },
				     .kind = PLAN_REVIEW };
}

bool session_save_sim(struct session *session, GError **error)
{
	return simulation_save(session->options, session->sim, session->memory, error);
}

void session_close(struct session *session)
{
	smp_pipeline_free(session->smp);
	transport_close(session->transport);
	pcap_file_close(session->pcap);
	g_clear_pointer(&session->sim, sim_free);
	g_clear_pointer(&session->client, client_free);
	vec_free(&session->daemon.stuck);
	g_clear_pointer(&session->spec, spec_unref);
	fabric_unref(session->fabric);
	memory_free(session->memory);
	revision_log_close(session->log);
	spec_unref(session->stored.spec);
	path_sls_free(session->given_sls);
	findings_clear(&session->findings);
	g_free(session->state_dir);
	if (session->locked)
		close(session->lock);
	*session = (struct session){ 0 };
}

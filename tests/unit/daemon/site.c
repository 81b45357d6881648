#include "tests/unit/daemon/site.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <stdio.h>

#include "controller/reconcile/state/state.h"
#include "schema/base/file.h"

static void discard(enum log_level level G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

struct site *site_new(struct fabric *devices, const char *yaml)
{
	struct site *site = g_new0(struct site, 1);

	log_set_sink(g_getenv("FABCTL_TEST_LOG") ? journal_sink : discard);
	site->lab = lab_new(devices);
	site->directory = g_dir_make_tmp("fabctl-test-XXXXXX", NULL);
	site->file = g_build_filename(site->directory, "fabric.yaml", NULL);
	site->state_dir = g_build_filename(site->directory, "state", NULL);
	site_declare(site, yaml);
	return site;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int type G_GNUC_UNUSED,
			struct FTW *walk G_GNUC_UNUSED)
{
	return remove(path);
}

void site_free(struct site *site)
{
	daemon_free(site->daemon);
	lab_free(site->lab);
	nftw(site->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	g_free(site->directory);
	g_free(site->file);
	g_free(site->state_dir);
	g_free(site);
}

void site_write(const struct site *site, const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(site->directory, name, NULL);

	assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
}

void site_lose(const struct site *site, const char *name)
{
	g_autofree char *path = g_build_filename(site->state_dir, name, NULL);

	assert_int_equal(remove(path), 0);
}

void site_declare(struct site *site, const char *yaml)
{
	g_autofree char *text = g_strconcat("version: 1\n", yaml, "\n", NULL);

	site_write(site, "fabric.yaml", text);
	lab_declare(site->lab, yaml);
}

static struct transport *open_device(void *context, GError **error)
{
	struct site *site = context;

	if (!site->device_missing)
		return sim_attach(site->lab->sim, NONE);
	error_set(error, "the adapter is missing");
	return NULL;
}

void site_start(struct site *site)
{
	const struct daemon_config config = {
		.file = site->file, .state_dir = site->state_dir, .priority = -1, .open = open_device, .context = site
	};
	g_autoptr(GError) error = NULL;

	g_clear_pointer(&site->daemon, daemon_free);
	site->daemon = daemon_new(&config, &error);
	assert_no_error(error);
}

uint64_t site_run(struct site *site, unsigned milliseconds)
{
	uint64_t before = sim_totals(site->lab->sim).sets;

	daemon_run_for(site->daemon, milliseconds);
	return sim_totals(site->lab->sim).sets - before;
}

void site_expect_settled(struct site *site)
{
	g_auto(findings_t) findings = { 0 };

	memory_free(site->lab->memory);
	site->lab->memory = state_load_memory(site->state_dir, &findings, NULL);
	assert_int_equal(findings.list.count, 0);
	lab_expect_settled(site->lab);
}

void site_join_broadcast(struct site *site, uint32_t port)
{
	const struct fabric *devices = site->lab->devices;
	g_autoptr(transport_t) transport = sim_attach(site->lab->sim, port);
	struct umad_sa_packet mad = { .mad_hdr = { UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
						   UMAD_METHOD_SET, .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC) },
				      .comp_mask = htobe64(0x10083) };
	struct umad_sa_mcmember_record record = { .pkey = 0xffff, .scope_state = 1 };

	inet_pton(AF_INET6, "ff12:401b:ffff::ffff:ffff", record.mgid);
	inet_pton(AF_INET6, "fe80::", record.portgid);
	field_set(record.portgid, FIELD(64, 64), fabric_port(devices, port)->guid);
	memcpy(mad.data, &record, sizeof record);
	const struct mad_packet packet = {
		{ (uint16_t)port_get(devices, port, PI_SM_LID), .qpn = 1 }, (const uint8_t *)&mad, MAD_SIZE, false
	};

	assert_true(transport->ops->send(transport, &packet, 100, NULL));
}

char *site_status(const struct site *site)
{
	g_autoptr(daemon_view_t) view = daemon_view(site->daemon);
	json_auto_t *status = daemon_view_status(view);

	/* They tell of the past. */
	json_object_del(status, "events");
	return json_dumps(status, JSON_COMPACT);
}

bool site_says(const struct site *site, const char *part)
{
	g_autofree char *status = site_status(site);

	return strstr(status, part);
}

bool site_holds_pkey(const struct site *site, uint32_t port, unsigned pkey)
{
	const struct port *holder = fabric_port(site->lab->devices, port);

	for (unsigned index = 0; index < holder->pkey_count; index++)
		if ((holder->pkeys[index] & PKEY_BASE) == pkey)
			return true;
	return false;
}

#include "tests/unit/tenants/draft.h"

#include <inttypes.h>

#include "schema/spec/load.h"

struct writer {
	const struct testbed *testbed;
	const struct tenancy *tenancy;
	struct mistake mistake;
	struct draft *revision;
	GString *text;
};

/* False if the line lies beyond the cut. */
G_GNUC_PRINTF(2, 3)
static bool write_line(struct writer *writer, const char *format, ...)
{
	va_list args;

	if (writer->mistake.is_cut && writer->revision->lines == writer->mistake.lines_kept)
		return false;
	writer->revision->lines++;
	va_start(args, format);
	g_string_append_vprintf(writer->text, format, args);
	va_end(args);
	g_string_append_c(writer->text, '\n');
	return true;
}

static bool write_member(struct writer *writer, unsigned index)
{
	const struct host *host = &writer->testbed->hosts[index];
	const struct fabric *devices = writer->testbed->devices;

	switch (writer->tenancy->chosen_by[index]) {
	case BY_NAME:
		return write_line(writer, "      - '%s'", host_name(index, host->renames).text);
	case BY_PATTERN:
		return write_line(writer, "      - '/^node%u/'", index + 1);
	case BY_PLACE:
		return write_line(writer, "      - 'at:leaf%u:%u'", host->leaf + 1,
				  fabric_port(devices, host->switch_port)->number);
	default:
		return write_line(writer, "      - 0x%016" PRIx64, fabric_port(devices, host->port)->guid);
	}
}

static void write_members(struct writer *writer, unsigned bit, bool full)
{
	unsigned written = 0;

	for (unsigned host = 0; host < HOSTS; host++) {
		struct keys meant = writer->tenancy->keys[host];

		if (!((full ? meant.full : meant.member & ~meant.full) & bit))
			continue;
		if (!written++)
			write_line(writer, "    %s:", full ? "full" : "limited");
		if (!write_member(writer, host))
			return;
		writer->revision->keys[host].member |= bit;
		writer->revision->keys[host].full |= full ? bit : 0;
	}
}

/* Returns whether any partition is left of them. */
static bool write_partitions(struct writer *writer)
{
	unsigned in_use = 0;
	bool any = false;

	write_line(writer, "partitions:");
	if (writer->mistake.opens_default)
		any = write_line(writer, "  - {name: default, full: [all]}");
	else if (writer->tenancy->declares_default)
		any = write_line(writer, "  - {name: default, full: [self], limited: [all]}");
	for (unsigned host = 0; host < HOSTS; host++)
		in_use |= writer->tenancy->keys[host].member;
	for (unsigned tenant = 0; tenant < TENANTS; tenant++) {
		if (!(in_use >> tenant & 1))
			continue;
		any |= write_line(writer, "  - name: %c%u", 'a' + tenant, writer->tenancy->founded[tenant]);
		write_line(writer, "    pkey: %#x", FIRST_PKEY + tenant);
		write_members(writer, 1U << tenant, true);
		write_members(writer, 1U << tenant, false);
	}
	return any;
}

struct draft *draft_new(const struct testbed *testbed, const struct tenancy *tenancy, struct mistake mistake)
{
	struct draft *revision = g_new0(struct draft, 1);
	struct writer writer = { testbed, tenancy, mistake, revision, g_string_new(NULL) };
	g_auto(diags_t) diags = { 0 };

	write_line(&writer, "version: 1");
	write_line(&writer, "subnet:");
	write_line(&writer,
		   "  manager: {sweep_interval: %dms, rescan_interval: 20s, failover: %dms, smp: {timeout: 10ms}, "
		   "flapping: {threshold: 0}}",
		   SWEEP_MS, FAILOVER_MS);
	if (mistake.ends_enforcement)
		write_line(&writer, "  enforce_partitions: false");
	bool has_partitions = write_partitions(&writer);

	revision->text = g_string_free(writer.text, FALSE);
	revision->spec = spec_load_text("fabric.yaml", revision->text, &diags);
	assert_true(revision->spec || mistake.is_cut);
	revision->forbidden = !revision->spec || !has_partitions || mistake.opens_default || mistake.ends_enforcement;
	for (unsigned host = 0; host < HOSTS; host++) {
		revision->keys[host].member |= DEFAULT_BIT;
		revision->renames[host] = testbed->hosts[host].renames;
	}
	revision->pairs = pairs_from_keys(revision->keys);
	return revision;
}

void draft_free(struct draft *revision)
{
	spec_unref(revision->spec);
	g_free(revision->text);
	g_free(revision);
}

bool draft_is(const struct draft *revision, const struct spec *spec)
{
	return revision && revision->spec && spec && g_str_equal(revision->spec->digest, spec->digest);
}

struct pairs pairs_from_keys(const struct keys keys[HOSTS])
{
	struct pairs pairs = { 0 };

	for (unsigned a = 0; a < HOSTS; a++)
		for (unsigned b = 0; b < HOSTS; b++)
			pairs.of[a] |= (a != b && keys_meet(keys[a], keys[b])) << b;
	return pairs;
}

bool keys_keep_tenants_apart(const struct keys keys[HOSTS])
{
	for (unsigned a = 0; a < HOSTS; a++)
		for (unsigned b = 0; b < a; b++)
			if (keys[a].full && keys[b].full && !keys_meet(keys[a], keys[b]))
				return true;
	return false;
}

char *draft_describe(const struct draft *revision, const struct tenancy *tenancy)
{
	static const char *const ways[] = { "name", "pattern", "at", "guid" };
	GString *text = g_string_new(revision->forbidden ? "forbidden;" : "");

	for (unsigned tenant = 0; tenant < TENANTS; tenant++) {
		unsigned members = 0;

		for (unsigned host = 0; host < HOSTS; host++) {
			if (!(revision->keys[host].member >> tenant & 1))
				continue;
			if (!members++)
				g_string_append_printf(text, " %#x:", FIRST_PKEY + tenant);
			g_string_append_printf(text, " %u/%s%s", host + 1, ways[tenancy->chosen_by[host]],
					       revision->keys[host].full >> tenant & 1 ? "" : "/limited");
		}
	}
	return g_strchug(g_string_free(text, FALSE));
}

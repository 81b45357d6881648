#include "policies/firmware.h"

#include "policies/cabling/select.h"
#include "policies/cabling/summary.h"
#include "schema/base/bitset.h"
#include "schema/base/text.h"
#include "schema/fabric/vendor_facts.h"

/* More devices than this with one wrong version share a finding. */
enum { MOST_LISTED_APART = 16 };

struct mismatch {
	uint32_t node;
	const char *version;
};

struct review {
	struct arena *arena;
	const struct scope *scope;
	struct findings *findings;
	bool *claimed;  /* by node: an earlier entry is for it */
	bool *doubtful; /* by node: it gave no PSID, so an entry may have missed it */
};

static bool is_selected(const struct fabric *fabric, const uint64_t *ports, uint32_t node)
{
	fabric_each_port(p, fabric_node(fabric, node))
		if (bitset_has(ports, p))
			return true;
	return false;
}

static bool is_expected(const struct spec_firmware *entry, const char *version)
{
	vec_each(allowed, &entry->versions)
		if (g_str_equal(*allowed, version))
			return true;
	return false;
}

static int by_version(const void *a, const void *b)
{
	const struct mismatch *x = a, *y = b;
	int order = strcmp(x->version, y->version);

	return order ? order : COMPARE(x->node, y->node);
}

static void report(const struct review *review, const struct spec_firmware *entry, const struct mismatch *alike,
		   size_t count)
{
	const struct scope *scope = review->scope;
	const char **names = arena_array(review->arena, const char *, count);
	struct finding finding = { FINDING_FIRMWARE, SEVERITY_ERROR, .at = entry->at };
	g_autoptr(GString) expected = g_string_new(NULL);

	vec_each(version, &entry->versions)
		g_string_append_printf(expected, "%s%s", expected->len ? " or " : "", *version);
	for (size_t i = 0; i < count; i++) {
		finding.subject = names[i] = scope->identity->name[alike[i].node];
		finding.node_guid = fabric_node(scope->fabric, alike[i].node)->guid;
		if (count <= MOST_LISTED_APART)
			findings_add(review->findings, finding, "%s runs firmware %s, not %s; update it, or the file",
				     names[i], alike->version, expected->str);
	}
	finding.node_guid = 0;
	finding.subject = names_summary(review->arena, names, count);
	if (count > MOST_LISTED_APART)
		findings_add(review->findings, finding,
			     "%s devices run firmware %s, not %s; `fabctl inventory` lists them",
			     text_count(count).text, alike->version, expected->str);
}

static void check_entry(const struct review *review, const struct spec_firmware *entry, const uint64_t *ports)
{
	const struct fabric *fabric = review->scope->fabric;
	VEC(struct mismatch) wrong = { 0 };

	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		if (review->claimed[n] || node_is_aggregation(fabric, n) ||
		    (entry->nodes.count && !is_selected(fabric, ports, n)))
			continue;
		struct firmware firmware = node_firmware(fabric, fabric_node(fabric, n));

		review->doubtful[n] |= !*firmware.version || (entry->psid && !*firmware.psid);
		review->claimed[n] = !entry->psid || g_str_equal(entry->psid, firmware.psid);
		if (review->claimed[n] && *firmware.version && !is_expected(entry, firmware.version))
			vec_push(&wrong, (struct mismatch){ n, arena_strdup(review->arena, firmware.version) });
	}
	vec_sort(&wrong, by_version);
	for (size_t first = 0, end = 0; first < wrong.count; first = end) {
		while (end < wrong.count && g_str_equal(wrong.items[first].version, wrong.items[end].version))
			end++;
		report(review, entry, &wrong.items[first], end - first);
	}
	vec_free(&wrong);
}

/* A mistyped one would otherwise pass every device. */
static void check_psid(const struct review *review, const struct spec_firmware *entry)
{
	const struct fabric *fabric = review->scope->fabric;

	vec_each(node, &fabric->nodes)
		if (g_str_equal(entry->psid, node_firmware(fabric, node).psid))
			return;
	findings_add(review->findings,
		     (struct finding){ FINDING_FIRMWARE, SEVERITY_WARNING, entry->psid, .at = entry->at },
		     "no device gives the PSID %s, so this entry checks nothing; `fabctl inventory` lists the PSIDs",
		     entry->psid);
}

static void report_unknown(const struct review *review)
{
	const struct scope *scope = review->scope;
	const char **names = arena_array(review->arena, const char *, scope->fabric->nodes.count);
	size_t count = 0;

	for (uint32_t n = 0; n < scope->fabric->nodes.count; n++)
		if (review->doubtful[n])
			names[count++] = scope->identity->name[n];
	if (count)
		findings_add(review->findings,
			     (struct finding){ FINDING_FIRMWARE, SEVERITY_WARNING,
					       names_summary(review->arena, names, count),
					       .at = scope->spec->topology.firmware.items[0].at },
			     "the firmware of %s device%s is unknown, so it was not checked", text_count(count).text,
			     text_plural(count));
}

bool firmware_check(const struct scope *scope, struct findings *findings, GError **error)
{
	const struct fabric *fabric = scope->fabric;

	if (!scope->spec->topology.firmware.count || !vendor_was_asked(fabric, TOPIC_FIRMWARE))
		return true;
	g_autoptr(arena_t) arena = arena_new();
	const struct review review = { arena, scope, findings, arena_array(arena, bool, fabric->nodes.count),
				       arena_array(arena, bool, fabric->nodes.count) };

	vec_each(entry, &scope->spec->topology.firmware) {
		g_autofree uint64_t *ports = g_new0(uint64_t, bitset_words(fabric->ports.count));

		if (!select_ports(scope, &entry->nodes, ports, findings, error))
			return false;
		check_entry(&review, entry, ports);
		if (entry->psid)
			check_psid(&review, entry);
	}
	report_unknown(&review);
	return true;
}

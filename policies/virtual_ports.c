#include "policies/virtual_ports.h"

#include <inttypes.h>

#include "policies/cabling/summary.h"
#include "policies/partitions.h"
#include "schema/base/text.h"
#include "schema/fabric/vports.h"

/* Returns whether its P_Keys are known. */
static bool check_vport(const struct scope *scope, uint32_t port, uint32_t index, const uint16_t *host_keys,
			struct findings *findings)
{
	const struct vport vport = vport_read(scope->fabric, port, index);

	for (unsigned i = 0; i < vport.pkey_count; i++) {
		uint16_t key = vport.pkeys[i];
		uint16_t allowed =
			host_keys ? pkeys_find(host_keys, fabric_port(scope->fabric, port)->pkey_count, key) : 0;
		const struct spec_partition *partition = spec_find_partition(scope->spec, key & PKEY_BASE);

		if (allowed && (allowed & PKEY_FULL || !(key & PKEY_FULL)))
			continue;
		g_autoptr(arena_t) arena = arena_new();
		struct finding finding = port_finding(arena, scope, port, FINDING_VIRTUAL_PORT, SEVERITY_ERROR);

		if (partition && partition->at.file)
			finding.at = partition->at;
		findings_add(findings, finding,
			     "virtual port %u of %s (GUID 0x%016" PRIx64
			     ") is a %s member of %s (0x%04x), but its host "
			     "may %s; take the key away in the manager that gave it, or add the host to the file",
			     index, finding.subject, vport.guid, key & PKEY_FULL ? "full" : "limited",
			     partition ? partition->name : "an undeclared partition", key & PKEY_BASE,
			     allowed ? "only be a limited one" : "not use it");
	}
	return vport.has_pkeys;
}

void virtual_ports_check(const struct scope *scope, const uint16_t *const *pkeys, struct findings *findings)
{
	const struct fabric *fabric = scope->fabric;

	if (!vendor_was_asked(fabric, TOPIC_VIRTUAL_PORTS))
		return;
	g_autoptr(arena_t) arena = arena_new();
	const char **unknown = arena_array(arena, const char *, fabric->ports.count);
	size_t count = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_offers_vports(fabric, p) || port_get(fabric, p, PI_STATE) <= PORT_INIT)
			continue;
		bool known = vports_are_known(fabric, p);

		port_each_vport(index, fabric, p)
			known &= check_vport(scope, p, index, pkeys[p], findings);
		if (!known)
			unknown[count++] = port_name(arena, scope, p);
	}
	if (count)
		findings_add(findings,
			     (struct finding){ FINDING_VIRTUAL_PORT, SEVERITY_WARNING,
					       .subject = names_summary(arena, unknown, count) },
			     "the P_Keys of the virtual ports on %s host port%s are unknown, so they were not checked",
			     text_count(count).text, text_plural(count));
}

static void describe(const struct scope *scope, uint32_t port, uint32_t index, struct findings *findings)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GString) keys = g_string_new(NULL);
	const struct vport vport = vport_read(scope->fabric, port, index);
	struct finding finding = port_finding(arena, scope, port, FINDING_VIRTUAL_PORT, SEVERITY_INFO);

	vport_format_pkeys(&vport, keys);
	findings_add(findings, finding, "virtual port %u of %s is %s: GUID %s, P_Keys %s", index, finding.subject,
		     port_state_name(vport_state(scope->fabric, port, index)),
		     vport.identified ? arena_printf(arena, "0x%016" PRIx64, vport.guid) : "unknown", keys->str);
}

void virtual_ports_describe(const struct scope *scope, size_t most, struct findings *findings)
{
	const struct fabric *fabric = scope->fabric;
	size_t count = 0;

	if (!vendor_was_asked(fabric, TOPIC_VIRTUAL_PORTS))
		return;
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		port_each_vport(index, fabric, p)
			count++;
	if (count > most)
		findings_add(
			findings, (struct finding){ FINDING_VIRTUAL_PORT, .severity = SEVERITY_INFO },
			"%s virtual ports are up; `fabctl audit -v` and `fabctl inventory` list them with their P_Keys",
			text_count(count).text);
	for (uint32_t p = 0; count <= most && p < fabric->ports.count; p++)
		port_each_vport(index, fabric, p)
			describe(scope, p, index, findings);
}

/* Ports whose link is up, but whose far end is not in the model: one finding for each device behind them. */
#include <inttypes.h>

#include "policies/cabling/check.h"
#include "policies/cabling/summary.h"

/* More faulty ports than this, with nothing to tell their devices apart, are most likely one switch. */
enum { MOST_NAMELESS_APART = 2 };

struct fault {
	enum port_fault kind;
	uint32_t declared; /* what the file puts behind the port, or NONE */
	uint64_t guid;     /* what the device gave, where the file is no help; or 0 */
	uint32_t port;
	const char *name;
};

static int compare_devices(const struct fault *a, const struct fault *b)
{
	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	return a->declared != b->declared ? COMPARE(a->declared, b->declared) : COMPARE(a->guid, b->guid);
}

static int by_device(const void *left, const void *right)
{
	const struct fault *a = left;
	const struct fault *b = right;
	int order = compare_devices(a, b);

	return order ? order : strcmp(a->name, b->name);
}

/* Where a node is cabled, for telling two with one GUID apart. */
static const char *location(const struct check *check, uint32_t node)
{
	fabric_each_port(p, fabric_node(check->fabric, node))
		if (fabric_port(check->fabric, p)->peer != NONE)
			return arena_printf(check->arena, "%s, behind %s", check->identity->name[node],
					    check_place(check, fabric_port(check->fabric, p)->peer));
	return check->identity->name[node];
}

static void report_duplicate(const struct check *check, struct finding finding, const char *where, uint64_t guid)
{
	uint32_t owner = node_with_guid(check->fabric, guid);

	finding.kind = FINDING_DUPLICATE_GUID;
	findings_add(check->findings, finding,
		     "the device behind %s has GUID 0x%016" PRIx64
		     ", as does %s; it is left out until one of them gets "
		     "another GUID",
		     where, guid, owner == NONE ? "another device" : location(check, owner));
}

static void report_device(const struct check *check, const struct fault *faults, size_t count)
{
	static const char *const problems[] = {
		[FAULT_SILENT] = "does not answer, though the link is up; check its firmware and its M_Key",
		[FAULT_NONSENSE] = "gives answers that cannot be worked with; check its firmware",
		[FAULT_TOO_FAR] = "lies beyond the 63 hops that management packets can travel",
	};
	struct finding finding =
		port_finding(check->arena, check->scope, faults->port, FINDING_NODE_UNRESPONSIVE, SEVERITY_INFO);
	const char **names = arena_array(check->arena, const char *, count);

	for (size_t i = 0; i < count; i++) {
		names[i] = faults[i].name;
		if (check->index->port_excepted[faults[i].port] || finding.severity == SEVERITY_ERROR)
			continue;
		/* A switch that boots has its links up before it answers. */
		finding.severity = faults->kind == FAULT_SILENT && check->index->port_under_work[faults[i].port]
					   ? SEVERITY_WARNING
					   : SEVERITY_ERROR;
	}
	const char *where = count == 1 ? check_place(check, faults->port) : names_summary(check->arena, names, count);

	if (faults->kind == FAULT_DUPLICATE) {
		report_duplicate(check, finding, where, fabric_port(check->fabric, faults->port)->fault_guid);
		return;
	}
	const char *who = faults->guid ? arena_printf(check->arena, "0x%016" PRIx64, faults->guid)
			  : count > 1  ? "whatever is"
				       : "the device";

	if (faults->declared != NONE) {
		enum severity severity =
			check->index->declared_excepted[faults->declared] ? SEVERITY_INFO : finding.severity;

		finding = check_declared_finding(check, faults->declared, FINDING_NODE_UNRESPONSIVE);
		finding.severity = severity;
		who = finding.subject;
	}
	findings_add(check->findings, finding, "%s behind %s %s", who, where, problems[faults->kind]);
}

void check_faults(const struct check *check)
{
	VEC(struct fault) faults = { 0 };

	for (uint32_t p = 0; p < check->fabric->ports.count; p++) {
		const struct port *port = fabric_port(check->fabric, p);

		if (port->fault == FAULT_NONE)
			continue;
		const struct spec_port *far =
			cable_index_far(&check->index->cables, check->identity->declared[port->node], port->number);

		vec_push(&faults, (struct fault){ port->fault, far ? far->node : NONE, far ? 0 : port->fault_guid, p,
						  port_name(check->arena, check->scope, p) });
	}
	vec_sort(&faults, by_device);
	for (size_t first = 0, end = 0; first < faults.count; first = end) {
		const struct fault *fault = &faults.items[first];

		while (end < faults.count && !compare_devices(fault, &faults.items[end]))
			end++;
		if (fault->declared != NONE || fault->guid || end - first > MOST_NAMELESS_APART)
			report_device(check, fault, end - first);
		else
			for (size_t i = first; i < end; i++)
				report_device(check, &faults.items[i], 1);
	}
	vec_free(&faults);
}

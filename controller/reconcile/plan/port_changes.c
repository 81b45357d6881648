#include "controller/reconcile/plan/port_changes.h"

#include <inttypes.h>

#include "schema/fabric/path.h"

/* One port's PortInfo, before and after. */
struct port_diff {
	struct builder *builder;
	uint32_t port, peer;
	const uint8_t *from, *to;
	bool in_service;
};

static void say(const struct port_diff *diff, struct change change)
{
	change.port = diff->port;
	change.action = change.action ? change.action : CHANGE_MODIFY;
	change.disruption = diff->in_service ? change.disruption : NULL;
	builder_change(diff->builder, change);
}

static const char *lid_range(const struct port_diff *diff, const uint8_t *info)
{
	unsigned base = field_get(info, PI_LID);
	unsigned lmc = field_get(info, PI_LMC);

	return lmc ? builder_text(diff->builder, "LIDs %u-%u", base, base + (1U << lmc) - 1)
		   : builder_text(diff->builder, "LID %u", base);
}

static bool has_lid(const uint8_t *info)
{
	return field_get(info, PI_LID) && field_get(info, PI_LID) <= LID_UNICAST_MAX;
}

static void describe_lid(const struct port_diff *diff, uint32_t fields)
{
	struct builder *builder = diff->builder;
	struct change change = { .kind = FINDING_LID, .severity = SEVERITY_ERROR };
	const char *wanted = lid_range(diff, diff->to);
	unsigned lmc = field_get(diff->to, PI_LMC);

	if (!has_lid(diff->from)) {
		change.action = CHANGE_ADD;
		change.text = builder_text(builder, "gets %s", wanted);
		change.summary = lmc ? builder_text(builder, "get %u LIDs each", 1U << lmc) : "get a LID";
		change.drift = "has no LID";
		say(diff, change);
		return;
	}
	change.text = builder_text(builder, "goes from %s to %s", lid_range(diff, diff->from), wanted);
	change.summary = fields & MANAGED_LID ? "move to another LID" : builder_text(builder, "get LMC %u", lmc);
	change.drift =
		fields & MANAGED_LMC
			? builder_text(builder, "has LMC %u, but should have %u", field_get(diff->from, PI_LMC), lmc)
			: builder_text(builder, "has %s, but should have %s", lid_range(diff, diff->from), wanted);
	if (fields & MANAGED_LMC)
		change.at = builder->scope.spec->subnet.lmc_at;
	if (fields & MANAGED_LID || lmc < field_get(diff->from, PI_LMC))
		change.disruption = "a LID changes, which breaks the connections that use it";
	say(diff, change);
}

/* Settings that only need naming. */
static void describe_settings(const struct port_diff *diff, uint32_t fields, enum finding_kind kind,
			      enum severity severity)
{
	if (!fields)
		return;
	g_autofree char *names = fields_names(fields);

	say(diff, (struct change){ .kind = kind,
				   .severity = severity,
				   .text = builder_text(diff->builder, "gets a new %s", names),
				   .summary = builder_text(diff->builder, "get a new %s", names),
				   .drift = builder_text(diff->builder, "differs from the file in its %s", names) });
}

static void describe_address(const struct port_diff *diff, uint32_t fields)
{
	struct builder *builder = diff->builder;
	uint64_t prefix = field_get64(diff->to, PI_GID_PREFIX);

	if (fields & (MANAGED_LID | MANAGED_LMC))
		describe_lid(diff, fields);
	describe_settings(diff, fields & FIELDS_M_KEY, FINDING_MANAGER, SEVERITY_ERROR);
	/* The rest goes without saying for a port that is getting its first LID. */
	if (!has_lid(diff->from))
		return;
	if (fields & MANAGED_PREFIX)
		say(diff,
		    (struct change){ .kind = FINDING_LID,
				     .severity = SEVERITY_ERROR,
				     .text = builder_text(builder, "gets the subnet prefix 0x%016" PRIx64, prefix),
				     .summary = builder_text(builder, "get the subnet prefix 0x%016" PRIx64, prefix),
				     .drift = builder_text(builder,
							   "has the subnet prefix 0x%016" PRIx64
							   ", but should have 0x%016" PRIx64,
							   field_get64(diff->from, PI_GID_PREFIX), prefix),
				     .disruption = "its GID changes, which breaks the connections that use it",
				     .at = builder->scope.spec->subnet.at });
	describe_settings(diff, fields & (MANAGED_SM_LID | MANAGED_SM_SL | MANAGED_SUBNET_TIMEOUT), FINDING_PORT,
			  SEVERITY_WARNING);
}

static void describe_enforcement(const struct port_diff *diff)
{
	bool on = field_get(diff->to, PI_ENFORCE_INBOUND) || field_get(diff->to, PI_ENFORCE_OUTBOUND);

	say(diff,
	    (struct change){ .kind = FINDING_PARTITION,
			     .severity = on ? SEVERITY_ERROR : SEVERITY_WARNING,
			     .text = on ? "starts enforcing partitions" : "stops enforcing partitions",
			     .summary = on ? "start enforcing partitions" : "stop enforcing partitions",
			     .drift = on ? "does not enforce partitions" : "enforces partitions, but should not" });
}

/* `reading` is the PortInfo of whichever end is wrong. */
static void describe_restart(const struct port_diff *diff, uint32_t field, const uint8_t *reading)
{
	struct builder *builder = diff->builder;
	bool is_mtu = field == MANAGED_MTU;
	unsigned from = is_mtu ? mtu_bytes(field_get(reading, PI_NEIGHBOR_MTU))
			       : vl_count(field_get(reading, PI_OPERATIONAL_VLS));
	unsigned to = is_mtu ? mtu_bytes(field_get(diff->to, PI_NEIGHBOR_MTU))
			     : vl_count(field_get(diff->to, PI_OPERATIONAL_VLS));
	const char *name = is_mtu ? "MTU" : "VL count";

	say(diff, (struct change){
			  .kind = is_mtu ? FINDING_MTU : FINDING_QOS,
			  .severity = SEVERITY_ERROR,
			  .text = builder_text(builder, "changes its link's %s from %u to %u", name, from, to),
			  .summary = builder_text(builder, "change their links' %s to %u", name, to),
			  .drift = builder_text(builder, "has a link whose %s is %u, but should be %u", name, from, to),
			  .disruption = "the link is bounced",
			  .at = is_mtu ? builder->scope.spec->subnet.at : builder->scope.spec->qos.at });
}

static void describe_power(const struct port_diff *diff)
{
	bool off = field_get(diff->to, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED;

	say(diff, (struct change){ .action = off ? CHANGE_REMOVE : CHANGE_ADD,
				   .kind = FINDING_PORT,
				   .severity = SEVERITY_ERROR,
				   .text = off ? "is disabled" : "is enabled again",
				   .summary = off ? "are disabled" : "are enabled again",
				   .drift = off ? "is enabled, but should be disabled"
						: "is still disabled, though nothing asks for that now",
				   .disruption = off && port_faces_endport(diff->builder->scope.fabric, diff->port)
							 ? "its host goes off the fabric"
							 : NULL });
}

/* A link is spoken of by its hosts, or else by its nearer end. */
static bool speaks_for_link(const struct port_diff *diff)
{
	const struct fabric *fabric = diff->builder->scope.fabric;

	if (diff->peer == NONE || !port_on_switch(fabric, diff->port))
		return true;
	return port_on_switch(fabric, diff->peer) && fabric_near_end(fabric, diff->port, NULL) == diff->port;
}

static void describe_activation(const struct port_diff *diff)
{
	const struct fabric *fabric = diff->builder->scope.fabric;
	bool peer_is_active = diff->peer == NONE || port_get(fabric, diff->peer, PI_STATE) == PORT_ACTIVE;
	bool is_isl = port_is_isl(fabric, diff->port);

	if (!peer_is_active && !speaks_for_link(diff))
		return;
	say(diff, (struct change){ .action = CHANGE_ADD,
				   .kind = FINDING_PORT,
				   .severity = SEVERITY_ERROR,
				   .text = is_isl ? builder_text(diff->builder, "brings up its link to %s",
								 port_name(diff->builder->plan->arena,
									   &diff->builder->scope, diff->peer))
						  : "becomes Active",
				   .summary = is_isl ? "bring up their links to other switches" : "become Active",
				   .drift = builder_text(diff->builder, "is in state %s, not Active",
							 port_state_name(field_get(diff->from, PI_STATE))) });
}

static void describe_bounce(const struct port_diff *diff, const uint32_t *fields)
{
	const uint8_t *far = fabric_port(diff->builder->scope.fabric, diff->peer)->info;

	if (diff->builder->scope.identity->use[diff->port] == USE_ISOLATED)
		say(diff, (struct change){ .action = CHANGE_REMOVE,
					   .kind = FINDING_PORT,
					   .severity = SEVERITY_ERROR,
					   .text = "is isolated",
					   .summary = "are isolated",
					   .drift = "is undeclared but on the fabric, and should be isolated",
					   .disruption = "it goes off the fabric",
					   .at = diff->builder->scope.spec->topology.at });
	for (uint32_t field = MANAGED_MTU; field <= MANAGED_VLS; field <<= 1)
		if ((fields[diff->port] | fields[diff->peer]) & field)
			describe_restart(diff, field, fields[diff->port] & field ? diff->from : far);
}

void describe_port(struct builder *builder, uint32_t port, const uint8_t *wanted, const uint32_t *fields, bool restarts)
{
	const struct fabric *fabric = builder->scope.fabric;
	const struct port_diff diff = { builder,
					port,
					fabric_port(fabric, port)->peer,
					fabric_port(fabric, port)->info,
					wanted,
					builder_in_service(builder, port) };
	bool comes_up = field_get(diff.to, PI_STATE) == PORT_ACTIVE && field_get(diff.from, PI_STATE) != PORT_ACTIVE;
	bool link_in_service = diff.in_service || (diff.peer != NONE && builder_in_service(builder, diff.peer));

	describe_address(&diff, fields[port]);
	if (field_get(diff.to, PI_PHYSICAL_STATE) != field_get(diff.from, PI_PHYSICAL_STATE))
		describe_power(&diff);
	if (restarts && link_in_service && speaks_for_link(&diff))
		describe_bounce(&diff, fields);
	/* A link's settings go without saying while it is brought up. */
	if (comes_up) {
		describe_activation(&diff);
		return;
	}
	if (fields[port] & FIELDS_ENFORCEMENT)
		describe_enforcement(&diff);
	describe_settings(&diff, fields[port] & MANAGED_HIGH_LIMIT, FINDING_QOS, SEVERITY_ERROR);
	describe_settings(&diff, fields[port] & FIELDS_LINK_TUNING, FINDING_PORT, SEVERITY_WARNING);
}

void describe_severing(struct builder *builder, uint32_t port)
{
	builder_change(
		builder,
		(struct change){ .action = CHANGE_REMOVE,
				 .kind = FINDING_PARTITION,
				 .severity = SEVERITY_ERROR,
				 .port = port,
				 .text = "takes down its link to a silent device, before it joins the rest",
				 .summary = "take down their links to silent devices, before they join the rest",
				 .drift = "leads to a silent device, behind which other tenants' P_Keys may be held",
				 .disruption = "that device is cut off until it answers" });
}

void describe_reregistration(struct builder *builder, uint32_t port)
{
	builder_change(builder, (struct change){ .action = CHANGE_MODIFY,
						 .kind = FINDING_MANAGER,
						 .severity = SEVERITY_INFO,
						 .port = port,
						 .text = "is told to register with the SA again",
						 .summary = "are told to register with the SA again",
						 .drift = "has yet to register with this manager's SA" });
}

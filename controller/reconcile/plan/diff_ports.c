/* PortInfo: which Sets each port needs, and in which stages. */
#include "controller/fabric/mad/attributes.h"
#include "controller/reconcile/plan/builder.h"
#include "controller/reconcile/plan/port_changes.h"
#include "policies/ports.h"
#include "schema/base/bitset.h"
#include "schema/base/parallel.h"
#include "schema/fabric/path.h"

enum { BATCH = 1024, NANOSECONDS_PER_PORT = 50 };

static unsigned state_of(const struct builder *builder, uint32_t port)
{
	return port_get(builder->scope.fabric, port, PI_STATE);
}

static void write_fields(struct builder *builder, uint32_t port, enum stage stage, unsigned phase, uint32_t fields,
			 const uint8_t *data)
{
	builder_set(builder, (struct set){ .port = port,
					   .attribute = UMAD_SM_ATTR_PORT_INFO,
					   .modifier = port_info_modifier(builder->scope.fabric, port),
					   .stage = (uint8_t)stage,
					   .phase = (uint16_t)phase,
					   .fields = fields,
					   .data = data });
}

/* The wanted PortInfo, with one field of its own. */
static const uint8_t *wanted_with(struct builder *builder, const uint8_t *wanted, unsigned field, unsigned value)
{
	uint8_t *data = builder_data(builder, wanted);

	field_set(data, field, value);
	return data;
}

/* Links that go down do so from the far edge inwards, so that no Set has to cross one that is down. */
static unsigned phase_by_distance(const struct builder *builder, uint32_t port)
{
	unsigned hops = 0;

	fabric_near_end(builder->scope.fabric, port, &hops);
	return SMP_MAX_HOPS + 1 - hops;
}

/* What differs on each port. Every port is looked at for every plan, so two cores share the work. */
struct survey {
	const struct builder *builder;
	uint32_t *fields; /* by port: those to write */
	uint32_t *unkept; /* by port: those that differ, but that it is known not to keep */
	bool *unsettled;  /* by port: it may need a Set */
};

static void survey_port(const struct survey *survey, struct unkept_reader *reader, uint32_t port)
{
	const struct builder *builder = survey->builder;
	const struct fabric *fabric = builder->scope.fabric;
	uint8_t wanted[SMP_DATA_SIZE];

	if (!port_wanted(builder->plan->target, fabric, port, wanted))
		return;
	uint32_t differing = fields_differing(UINT32_MAX, fabric_port(fabric, port)->info, wanted);
	uint32_t fields = differing & (FIELDS_ADDRESS | FIELDS_LINK);
	bool is_new_link = state_of(builder, port) == PORT_INIT && field_get(wanted, PI_STATE) == PORT_ACTIVE;

	if (fields && !is_new_link) {
		survey->unkept[port] = fields & unkept_mask(reader, fabric, port, UMAD_SM_ATTR_PORT_INFO, wanted);
		/* The routes are for the wanted LIDs, so those are never left. */
		if (builder->inputs->routes_only && builder_in_service(builder, port))
			fields &= FIELDS_ESSENTIAL;
	}
	survey->fields[port] = fields & ~survey->unkept[port];
	survey->unsettled[port] =
		survey->fields[port] || differing & (MANAGED_STATE | MANAGED_PHYSICAL_STATE) ||
		builder->scope.identity->use[port] == USE_ISOLATED ||
		(builder->inputs->reregistration == REREGISTER_ALL && builder->plan->target->lids->base[port]);
}

static void survey_ports(void *context, size_t batch, unsigned worker G_GNUC_UNUSED)
{
	const struct survey *survey = context;
	const struct fabric *fabric = survey->builder->scope.fabric;
	struct unkept_reader reader = survey->builder->known_unkept;

	for (uint32_t p = (uint32_t)batch * BATCH; p < MIN((batch + 1) * BATCH, fabric->ports.count); p++) {
		fabric_prefetch_peer(fabric, p);
		survey_port(survey, &reader, p);
	}
}

/* A link takes a new MTU or VL count when it starts, except that two switches in Init take them at once. */
static bool must_restart(const struct builder *builder, uint32_t port, const uint32_t *fields)
{
	const struct fabric *fabric = builder->scope.fabric;
	uint32_t peer = fabric_port(fabric, port)->peer;

	if (peer == NONE)
		return false;
	bool is_up = state_of(builder, port) > PORT_INIT || state_of(builder, peer) > PORT_INIT;
	bool here = fields[port] & FIELDS_NEEDING_BOUNCE;
	bool there = fields[peer] & FIELDS_NEEDING_BOUNCE;

	if (builder->scope.identity->use[port] == USE_ISOLATED)
		return is_up;
	return (here && (is_up || !port_on_switch(fabric, port))) ||
	       (there && (is_up || !port_on_switch(fabric, peer)));
}

/*
 * An adapter whose MTU or VLs change, as with OpenSM. Else the nearer end, unless its switch is worse stuck than the
 * other, and so may not take this Set either.
 */
static uint32_t restarting_end(const struct builder *builder, uint32_t port, const uint32_t *fields)
{
	const struct fabric *fabric = builder->scope.fabric;
	const uint8_t *stuck = builder->plan->target->stuck;
	uint32_t near = fabric_near_end(fabric, port, NULL);
	uint32_t far = fabric_port(fabric, near)->peer;

	if (port_faces_endport(fabric, near) && fields[far] & FIELDS_NEEDING_BOUNCE)
		return far;
	if (!stuck || !port_is_isl(fabric, near))
		return near;
	return stuck[fabric_port(fabric, near)->node] > stuck[fabric_port(fabric, far)->node] ? far : near;
}

/*
 * An adapter takes its settings in the Set that restarts it. Its switch port follows, since a change there might cut
 * the way to the adapter; only enforcement on a working link cannot wait. Returns the fields that are left to write.
 */
static uint32_t diff_restart(struct builder *builder, uint32_t port, const uint8_t *wanted, const uint32_t *fields)
{
	const struct fabric *fabric = builder->scope.fabric;
	uint32_t end = restarting_end(builder, port, fields);
	uint32_t link_fields = fields[port] & FIELDS_LINK;
	uint32_t taken = 0;

	if (end == port) {
		taken = port_on_switch(fabric, port) ? 0 : link_fields;
		write_fields(builder, port, STAGE_BOUNCE, phase_by_distance(builder, port), MANAGED_STATE | taken,
			     wanted_with(builder, wanted, PI_STATE, PORT_DOWN));
	} else if (port_faces_endport(fabric, port)) {
		taken = link_fields & ~(builder_in_service(builder, port) ? (uint32_t)FIELDS_ENFORCEMENT : 0);
		if (taken)
			write_fields(builder, port, STAGE_RELINK, 0, taken, wanted);
	}
	return link_fields & ~taken;
}

static bool should_reregister(const struct builder *builder, uint32_t port, uint32_t fields, bool comes_up)
{
	const struct plan_inputs *inputs = builder->inputs;

	return builder->plan->target->lids->base[port] &&
	       port_can(builder->scope.fabric, port, CAP_CLIENT_REREGISTER) &&
	       (inputs->reregistration == REREGISTER_ALL ||
		(inputs->reregistration == REREGISTER_NEW && (comes_up || fields & MANAGED_SM_LID)));
}

/* Link settings ride on the Set that arms a port, unless something before that depends on them. */
static void diff_link(struct builder *builder, uint32_t port, const uint8_t *wanted, const uint32_t *fields,
		      bool restarts)
{
	const struct fabric *fabric = builder->scope.fabric;
	uint32_t peer = fabric_port(fabric, port)->peer;
	uint32_t link_fields = restarts ? diff_restart(builder, port, wanted, fields) : fields[port] & FIELDS_LINK;
	bool comes_up =
		field_get(wanted, PI_STATE) == PORT_ACTIVE && (restarts || state_of(builder, port) != PORT_ACTIVE);
	bool needs_arming = comes_up && (restarts || state_of(builder, port) == PORT_INIT);
	bool is_isl = bitset_has(builder->isls, port) || (restarts && state_of(builder, port) == PORT_ACTIVE &&
							  port_on_switch(fabric, port) && port_on_switch(fabric, peer));
	bool reregisters = should_reregister(builder, port, fields[port], comes_up);

	if (link_fields &&
	    (!needs_arming || restarts || (link_fields & MANAGED_VLS && qos_manages_tables(builder->scope.spec)))) {
		write_fields(builder, port, STAGE_LINK, 0, link_fields, wanted);
		link_fields = 0;
	}
	if (needs_arming)
		write_fields(builder, port, is_isl ? STAGE_ARM_ISLS : STAGE_ARM, 0, MANAGED_STATE | link_fields,
			     wanted_with(builder, wanted, PI_STATE, PORT_ARMED));
	if (reregisters)
		wanted = wanted_with(builder, wanted, PI_CLIENT_REREGISTER, 1);
	if (comes_up)
		write_fields(builder, port, is_isl ? STAGE_ACTIVATE_ISLS : STAGE_ACTIVATE, 0,
			     MANAGED_STATE | (reregisters ? MANAGED_REREGISTER : 0), wanted);
	else if (reregisters)
		write_fields(builder, port, STAGE_REREGISTER, 0, MANAGED_REREGISTER, wanted);
	if (reregisters && !comes_up)
		describe_reregistration(builder, port);
}

static void diff_port(struct builder *builder, uint32_t port, const uint32_t *fields)
{
	const struct fabric *fabric = builder->scope.fabric;
	uint8_t *wanted = arena_alloc(builder->plan->arena, SMP_DATA_SIZE, 1);
	bool restarts = must_restart(builder, port, fields);
	size_t sets_before = builder->plan->sets.count;

	port_wanted(builder->plan->target, fabric, port, wanted);
	if (fields[port] & FIELDS_ADDRESS)
		write_fields(builder, port, STAGE_ADDRESS, port != fabric->local_port, fields[port] & FIELDS_ADDRESS,
			     wanted);
	diff_link(builder, port, wanted, fields, restarts);
	if (field_get(wanted, PI_PHYSICAL_STATE) != port_get(fabric, port, PI_PHYSICAL_STATE))
		write_fields(builder, port, STAGE_POWER, phase_by_distance(builder, port), MANAGED_PHYSICAL_STATE,
			     wanted);
	if (restarts || builder->plan->sets.count > sets_before)
		describe_port(builder, port, wanted, fields, restarts);
}

/* This is how hosts that cannot be reached lose their keys. The link stays in Init while its far end is silent. */
static void sever(struct builder *builder, uint32_t port)
{
	write_fields(builder, port, STAGE_REVOKE, 0, MANAGED_STATE,
		     wanted_with(builder, fabric_port(builder->scope.fabric, port)->info, PI_STATE, PORT_DOWN));
	describe_severing(builder, port);
}

void diff_ports(struct builder *builder)
{
	const struct fabric *fabric = builder->scope.fabric;
	const uint64_t *severed = builder->plan->target->gate->severed;
	size_t ports = fabric->ports.count;
	g_autofree uint32_t *fields = g_new0(uint32_t, ports);
	g_autofree uint32_t *unkept = g_new0(uint32_t, ports);
	g_autofree bool *unsettled = g_new0(bool, ports);

	parallel_each(ports / BATCH + 1, ports * NANOSECONDS_PER_PORT, survey_ports,
		      &(struct survey){ builder, fields, unkept, unsettled });
	/* A link restarts at both its ends. */
	for (uint32_t p = 0; p < ports; p++)
		if (fields[p] & FIELDS_NEEDING_BOUNCE && fabric_port(fabric, p)->peer != NONE)
			unsettled[fabric_port(fabric, p)->peer] = true;
	for (uint32_t p = 0; p < ports; p++) {
		if (unkept[p])
			unkept_count(&builder->unkept, p, UMAD_SM_ATTR_PORT_INFO, unkept[p]);
		if (severed && bitset_has(severed, p))
			sever(builder, p);
		else if (unsettled[p])
			diff_port(builder, p, fields);
	}
}

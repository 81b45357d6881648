/* P_Key tables: every revocation is written before any grant, so two tenants never meet while hosts change sides. */
#include "controller/fabric/mad/attributes.h"
#include "controller/reconcile/plan/builder.h"
#include "policies/partitions.h"

static void write_block(struct builder *builder, uint32_t port, unsigned block, const uint16_t *keys, enum stage stage)
{
	uint8_t data[SMP_DATA_SIZE] = { 0 };

	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++)
		field_set(data, block_entry16(i), keys[i]);
	builder_set(builder, (struct set){ .port = port,
					   .attribute = UMAD_SM_ATTR_PKEY_TABLE,
					   .modifier = pkey_modifier(builder->scope.fabric, port, block),
					   .stage = (uint8_t)stage,
					   .data = builder_data(builder, data) });
}

static bool grants_anything(const struct port *port, const uint16_t *wanted, unsigned block)
{
	for (unsigned i = block * PKEY_BLOCK_SIZE; i < (block + 1) * PKEY_BLOCK_SIZE; i++)
		if (wanted[i] && wanted[i] & ~pkeys_find(port->pkeys, port->pkey_count, wanted[i]))
			return true;
	return false;
}

static void diff_block(struct builder *builder, uint32_t index, const uint16_t *wanted, unsigned block)
{
	const struct port *port = fabric_port(builder->scope.fabric, index);
	const uint16_t *from = port->pkeys + block * PKEY_BLOCK_SIZE;
	const uint16_t *to = wanted + block * PKEY_BLOCK_SIZE;
	uint16_t reduced[PKEY_BLOCK_SIZE];

	if (!memcmp(from, to, sizeof reduced))
		return;
	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++)
		reduced[i] = from[i] ? from[i] & pkeys_find(wanted, port->pkey_count, from[i]) : 0;
	/* A port that is not in service talks to nobody until it is activated, which comes last. */
	bool revokes = builder_in_service(builder, index) && memcmp(from, reduced, sizeof reduced) != 0;
	bool grants = grants_anything(port, wanted, block);

	if (revokes)
		write_block(builder, index, block, grants ? reduced : to, STAGE_REVOKE);
	if (grants || !revokes)
		write_block(builder, index, block, to, STAGE_GRANT);
}

/* One that is left, or deleted, has the name that it had; with its P_Key, if that name has gone to another. */
static const char *partition_name(struct builder *builder, uint16_t key, bool is_left)
{
	const struct spec *outgoing = builder->inputs->target.gate.outgoing;
	const struct spec_partition *partition = spec_find_partition(builder->scope.spec, key & PKEY_BASE);
	const struct spec_partition *earlier =
		(is_left || !partition) && outgoing ? spec_find_partition(outgoing, key & PKEY_BASE) : NULL;

	if (!earlier || (partition && g_str_equal(partition->name, earlier->name)))
		return partition ? partition->name : builder_text(builder, "partition 0x%04x", key & PKEY_BASE);
	vec_each(other, &builder->scope.spec->partitions)
		if (g_str_equal(other->name, earlier->name))
			return builder_text(builder, "%s (0x%04x)", earlier->name, earlier->pkey);
	return builder_text(builder, "%s", earlier->name);
}

static struct change partition_change(struct builder *builder, uint32_t port, enum change_action action, uint16_t key)
{
	const struct spec_partition *partition = spec_find_partition(builder->scope.spec, key & PKEY_BASE);

	return (struct change){ .action = action,
				.kind = FINDING_PARTITION,
				.severity = SEVERITY_ERROR,
				.port = port,
				.pkey = key & PKEY_BASE,
				.partition = partition_name(builder, key, action == CHANGE_REMOVE),
				.at = partition ? partition->at : (struct position){ 0 } };
}

static void describe_membership(struct builder *builder, uint32_t port, uint16_t had, uint16_t has)
{
	const char *level = has & PKEY_FULL ? "full" : "limited";
	struct change change = partition_change(builder, port,
						!had   ? CHANGE_ADD
						: !has ? CHANGE_REMOVE
						       : CHANGE_MODIFY,
						had | has);
	const char *name = change.partition;

	if (!had) {
		change.text = builder_text(builder, "joins %s (%s)", name, level);
		change.summary = builder_text(builder, "join %s (%s)", name, level);
		change.drift = builder_text(builder, "is not in %s, but should be a %s member", name, level);
	} else if (!has) {
		change.text = builder_text(builder, "leaves %s", name);
		change.summary = builder_text(builder, "leave %s", name);
		change.drift = builder_text(builder, "is in %s, but should not be", name);
	} else {
		change.text = builder_text(builder, "becomes a %s member of %s", level, name);
		change.summary = builder_text(builder, "become %s members of %s", level, name);
		change.drift = builder_text(builder, "is a %s member of %s, but should be a %s one",
					    had & PKEY_FULL ? "full" : "limited", name, level);
	}
	builder_change(builder, change);
}

static void describe_index0(struct builder *builder, uint32_t port, uint16_t key)
{
	struct change change = partition_change(builder, port, CHANGE_MODIFY, key);
	const char *name = change.partition;

	change.text = builder_text(builder, "gets %s at P_Key index 0", name);
	change.summary = builder_text(builder, "get %s at P_Key index 0", name);
	change.drift = builder_text(builder, "does not have %s at P_Key index 0", name);
	if (builder_in_service(builder, port))
		change.disruption = "P_Key index 0 changes, which breaks connections and IPoIB on it";
	builder_change(builder, change);
}

/* Returns whether it had anything to say. */
static bool describe_endport(struct builder *builder, uint32_t index, const uint16_t *wanted)
{
	const struct port *port = fabric_port(builder->scope.fabric, index);
	size_t before = builder->plan->changes.count;

	for (unsigned i = 0; i < port->pkey_count; i++) {
		uint16_t held = port->pkeys[i];

		if (held && !pkeys_find(wanted, port->pkey_count, held) && !pkeys_find(port->pkeys, i, held))
			describe_membership(builder, index, held, 0);
	}
	for (unsigned i = 0; i < port->pkey_count; i++)
		if (wanted[i] && pkeys_find(port->pkeys, port->pkey_count, wanted[i]) != wanted[i])
			describe_membership(builder, index, pkeys_find(port->pkeys, port->pkey_count, wanted[i]),
					    wanted[i]);
	if (wanted[0] && (wanted[0] ^ port->pkeys[0]) & PKEY_BASE)
		describe_index0(builder, index, wanted[0]);
	return builder->plan->changes.count > before;
}

static bool differs(const struct builder *builder, uint32_t index)
{
	const struct port *port = fabric_port(builder->scope.fabric, index);
	const uint16_t *wanted = builder->plan->target->pkeys[index];

	return wanted && memcmp(wanted, port->pkeys, port->pkey_count * sizeof *wanted) != 0;
}

static void describe(struct builder *builder, uint32_t port, const uint16_t *wanted)
{
	const struct fabric *fabric = builder->scope.fabric;
	struct change change = {
		.action = CHANGE_MODIFY, .kind = FINDING_PARTITION, .severity = SEVERITY_ERROR, .port = port
	};

	if (!port_faces_endport(fabric, port)) {
		if (describe_endport(builder, port, wanted))
			return;
		change.text = "loses a repeated P_Key";
		change.summary = "lose a repeated P_Key";
		change.drift = "holds a P_Key twice";
	} else if (differs(builder, fabric_port(fabric, port)->peer)) {
		return; /* it follows its host, whose change says it all */
	} else {
		const char *host = port_name(builder->plan->arena, &builder->scope, fabric_port(fabric, port)->peer);

		change.text = builder_text(builder, "gets the P_Keys of %s to enforce", host);
		change.summary = "get their hosts' P_Keys to enforce";
		change.drift =
			builder_text(builder, "has an enforcement table that differs from the partitions of %s", host);
	}
	builder_change(builder, change);
}

void diff_pkeys(struct builder *builder)
{
	const struct fabric *fabric = builder->scope.fabric;
	const uint64_t *focus = builder->shortcut ? builder->shortcut->focus : NULL;

	fabric_each_port_in(p, fabric, focus)
	{
		const struct port *port = fabric_port(fabric, p);
		const uint16_t *table = builder->plan->target->pkeys[p];

		if (!differs(builder, p))
			continue;
		for (unsigned block = 0; block * PKEY_BLOCK_SIZE < port->pkey_count; block++)
			diff_block(builder, p, table, block);
		describe(builder, p, table);
	}
}

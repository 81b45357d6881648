/* GUIDInfoRecord: the further GUIDs that a port takes for its virtual functions. */
#include "controller/manager/sa/registry.h"

enum { HAS_PLACE = 3, FIRST_GUID_COMPONENT = 4 };

static struct alias_table *table_at(const struct registry *registry, uint32_t index)
{
	return index == NONE ? NULL : registry->alias_tables->pdata[index];
}

uint64_t alias_owner(const struct registry *registry, uint64_t alias)
{
	const struct alias_table *table = table_at(registry, idmap_get(&registry->table_by_alias, alias));

	return table ? table->port_guid : 0;
}

static uint64_t guid_at(const struct registry *registry, uint64_t port_guid, unsigned index)
{
	const struct alias_table *table = table_at(registry, idmap_get(&registry->table_by_port, port_guid));

	if (!index)
		return port_guid;
	return table ? table->guids[index] : 0;
}

static void write_block(const struct registry *registry, uint64_t port_guid, unsigned block, uint8_t *data)
{
	for (unsigned i = 0; i < GUID_BLOCK_SIZE; i++)
		field_set(data, guid_entry(i), guid_at(registry, port_guid, block * GUID_BLOCK_SIZE + i));
}

void alias_put(struct registry *registry, uint64_t port_guid, unsigned index, uint64_t alias)
{
	uint32_t position = idmap_get(&registry->table_by_port, port_guid);

	if (position == NONE) {
		position = registry->alias_tables->len;
		g_ptr_array_add(registry->alias_tables, g_new0(struct alias_table, 1));
		idmap_put(&registry->table_by_port, port_guid, position);
	}
	struct alias_table *table = table_at(registry, position);

	if (table->guids[index])
		idmap_put(&registry->table_by_alias, table->guids[index], NONE);
	if (alias)
		idmap_put(&registry->table_by_alias, alias, position);
	if (!table->unwritten)
		vec_push(&registry->unwritten_tables, position);
	table->port_guid = port_guid;
	table->guids[index] = alias;
	table->unwritten |= 1U << index / GUID_BLOCK_SIZE;
	registry->generation++;
	registry->tables_changed = true;
}

bool aliases_next_block(struct registry *registry, struct alias_block *block)
{
	if (!registry->unwritten_tables.count)
		return false;
	struct alias_table *table = table_at(registry, *vec_last(&registry->unwritten_tables));

	block->port_guid = table->port_guid;
	block->block = (uint8_t)__builtin_ctz(table->unwritten);
	write_block(registry, table->port_guid, block->block, block->data);
	table->unwritten &= table->unwritten - 1;
	registry->unwritten_tables.count -= !table->unwritten;
	return true;
}

/* An alias also goes when a real port turns up with that GUID. */
void aliases_follow(const struct turnover *turnover)
{
	struct registry *registry = turnover->registry;

	for (uint32_t position = 0; position < registry->alias_tables->len; position++) {
		const struct alias_table *table = table_at(registry, position);
		bool kept = turnover_keeps(turnover, table->port_guid);

		for (unsigned index = 1; index < MAX_PORT_GUIDS; index++)
			if (table->guids[index] &&
			    (!kept || fabric_find_port(turnover->after->fabric, table->guids[index]) != NONE))
				alias_put(registry, table->port_guid, index, 0);
	}
}

static unsigned guid_capacity(const struct view *view, uint32_t port)
{
	return MAX(port_get(view->fabric, port, PI_GUID_CAP), 1);
}

static void describe(struct request *request, uint32_t port, uint8_t *record)
{
	for (unsigned block = 0; block * GUID_BLOCK_SIZE < guid_capacity(request->view, port); block++) {
		field_set(record, GIR_BLOCK, block);
		write_block(request->registry, view_guid(request->view, port), block, record + SA_TABLE_AT);
		request_offer(request, record);
	}
}

static bool is_taken(const struct request *request, uint64_t guid)
{
	return alias_owner(request->registry, guid) || fabric_find_port(request->view->fabric, guid) != NONE ||
	       idmap_get(&request->view->hidden_by_guid, guid) != NONE;
}

/* Under the OpenFabrics OUI, and derived from its place, so that a virtual function gets the same one again. */
static uint64_t invent_alias(const struct request *request, unsigned index)
{
	uint64_t seed = view_guid(request->view, request->requester) * MAX_PORT_GUIDS + index, alias;

	do {
		seed = (seed ^ seed >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
		alias = (uint64_t)UMAD_OPENIB_OUI << 40 | seed >> 24;
	} while (is_taken(request, alias));
	return alias;
}

static void replace_alias(struct request *request, unsigned index, uint64_t alias)
{
	struct registry *registry = request->registry;
	const struct view *view = request->view;
	uint64_t port_guid = view_guid(view, request->requester), old = guid_at(registry, port_guid, index);

	if (old == alias)
		return;
	alias_put(registry, port_guid, index, alias);
	if (old) {
		notice_port(registry, view, UMAD_SM_GID_OUT_OF_SERVICE_TRAP, request->requester, old);
		registry->aliases_dropped = true;
	}
	if (alias)
		notice_port(registry, view, UMAD_SM_GID_IN_SERVICE_TRAP, request->requester, alias);
}

/* Zero asks the SA to choose. Returns the alias, or 0 to refuse it. */
static uint64_t grant_alias(struct request *request, unsigned index, uint64_t wanted)
{
	uint64_t held = guid_at(request->registry, view_guid(request->view, request->requester), index);

	if (held && (!wanted || wanted == held))
		return held;
	if (wanted && is_taken(request, wanted))
		return 0;
	uint64_t alias = wanted ? wanted : invent_alias(request, index);

	replace_alias(request, index, alias);
	return alias;
}

static unsigned change(struct request *request)
{
	const struct view *view = request->view;
	unsigned block = field_get(request->record, GIR_BLOCK), capacity = guid_capacity(view, request->requester);
	unsigned named = request->components >> FIRST_GUID_COMPONENT & UINT8_MAX;
	uint8_t record[BLOCK_RECORD_SIZE] = { 0 };

	if (!request_has(request, HAS_PLACE))
		return UMAD_SA_STATUS_INSUF_COMPS;
	if (view_port_of_lid(view, field_get(request->record, RECORD_LID)) != request->requester ||
	    block * GUID_BLOCK_SIZE >= capacity || (!block && named & 1))
		return UMAD_SA_STATUS_REQ_INVALID;
	field_set(record, RECORD_LID, field_get(request->record, RECORD_LID));
	field_set(record, GIR_BLOCK, block);
	write_block(request->registry, view_guid(view, request->requester), block, record + SA_TABLE_AT);
	for (unsigned i = 0; i < GUID_BLOCK_SIZE; i++) {
		unsigned index = block * GUID_BLOCK_SIZE + i;
		uint64_t alias = 0;

		if (!(named >> i & 1) || index >= capacity)
			continue;
		if (request->method == UMAD_METHOD_SET)
			alias = grant_alias(request, index, field_get64(request->record + SA_TABLE_AT, guid_entry(i)));
		else
			replace_alias(request, index, 0);
		field_set(record + SA_TABLE_AT, guid_entry(i), alias);
	}
	request_add(request, record);
	return UMAD_SA_STATUS_SUCCESS;
}

const struct record_type guid_record_type = {
	.attribute = UMAD_SA_ATTR_GUID_INFO_REC,
	.size = BLOCK_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64),
	.unmatched = COMPONENT(2) | COMPONENT(3),
	.registered = true,
	.list = request_each_endport,
	.describe = describe,
	.set = change,
	.remove = change,
};

/* Records that each carry one block of a device's table. */
#include "controller/manager/sa/registry.h"
#include "policies/multicast/multicast.h"

static void write_block16(uint8_t *record, const uint16_t *entries, size_t stride)
{
	for (unsigned i = 0; i < SMP_DATA_SIZE / 2; i++)
		field_set(record + SA_TABLE_AT, block_entry16(i), entries[i * stride]);
}

/* A port number means something only on a switch, so for any other port it matches whatever the query gives. */
static void write_port_number(const struct request *request, uint32_t port, uint8_t *record, unsigned field,
			      unsigned number)
{
	bool echoed = !port_on_switch(request->view->fabric, port) && field_get(request->filter, field);

	field_set(record, field, echoed ? field_get(request->record, field) : number);
}

static void describe_pkeys(struct request *request, uint32_t endport, uint8_t *record)
{
	endport_each_port(index, request->view->fabric, endport) {
		const struct port *port = fabric_port(request->view->fabric, index);

		write_port_number(request, index, record, PKR_PORT, port->number);
		for (unsigned block = 0; port->pkeys && block * PKEY_BLOCK_SIZE < port->pkey_count; block++) {
			field_set(record, PKR_BLOCK, block);
			write_block16(record, port->pkeys + block * PKEY_BLOCK_SIZE, 1);
			request_offer(request, record);
		}
	}
}

static unsigned list_pkeys(struct request *request)
{
	return request->trusted ? request_each_endport(request) : UMAD_SA_STATUS_REQ_INVALID;
}

const struct record_type pkey_record_type = {
	.attribute = UMAD_SA_ATTR_PKEY_TABLE_REC,
	.size = BLOCK_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 16, 8),
	.list = list_pkeys,
	.describe = describe_pkeys,
};

static void describe_sl2vl(struct request *request, uint32_t endport, uint8_t *record)
{
	const struct fabric *fabric = request->view->fabric;

	endport_each_port(index, fabric, endport) {
		const struct port *port = fabric_port(fabric, index);

		write_port_number(request, index, record, SL2VLR_OUT, port_on_switch(fabric, index) ? port->number : 0);
		for (unsigned in = 0; port->sl2vl && in < port_sl2vl_count(fabric, index); in++) {
			write_port_number(request, index, record, SL2VLR_IN, in);
			memcpy(record + SA_TABLE_AT, port->sl2vl[in], SL2VL_SIZE);
			if (!request_offer(request, record))
				return;
		}
	}
}

const struct record_type sl2vl_record_type = {
	.attribute = UMAD_SA_ATTR_SLVL_REC,
	.size = SL2VL_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 8, 8),
	.list = request_each_endport,
	.describe = describe_sl2vl,
};

static void describe_vlarb(struct request *request, uint32_t endport, uint8_t *record)
{
	endport_each_port(index, request->view->fabric, endport) {
		const struct port *port = fabric_port(request->view->fabric, index);

		write_port_number(request, index, record, VLAR_PORT, port->number);
		for (unsigned block = 0; port->vlarb && block < VLARB_BLOCKS; block++) {
			field_set(record, VLAR_BLOCK, block + 1);
			memcpy(record + SA_TABLE_AT, port->vlarb[block], SMP_DATA_SIZE);
			request_offer(request, record);
		}
	}
}

const struct record_type vlarb_record_type = {
	.attribute = UMAD_SA_ATTR_VL_ARB_REC,
	.size = BLOCK_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 8, 8),
	.list = request_each_endport,
	.describe = describe_vlarb,
};

static void describe_lft(struct request *request, uint32_t port, uint8_t *record)
{
	const struct routes *routes = request->view->routes;
	uint32_t row = routes->row[fabric_port(request->view->fabric, port)->node];

	for (unsigned block = 0; row != NONE && block <= routes->top / LFT_BLOCK_SIZE; block++) {
		field_set(record, LFTR_BLOCK, block);
		memcpy(record + SA_TABLE_AT, routes_table(routes, row) + block * LFT_BLOCK_SIZE, LFT_BLOCK_SIZE);
		request_offer(request, record);
	}
}

const struct record_type lft_record_type = {
	.attribute = UMAD_SA_ATTR_LINEAR_FT_REC,
	.size = BLOCK_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 16),
	.list = request_each_endport,
	.describe = describe_lft,
};

struct trees {
	const struct multicast_routes *tables;
	unsigned mlids; /* up to the highest in use */
};

static void describe_mft(struct request *request, uint32_t port, uint8_t *record)
{
	const struct trees *trees = request->context;
	const struct fabric *fabric = request->view->fabric;
	uint32_t row = request->view->routes->row[fabric_port(fabric, port)->node];
	unsigned positions = node_mft_positions(port_node(fabric, port));

	for (unsigned block = 0; row != NONE && block * MFT_BLOCK_SIZE < trees->mlids; block++) {
		for (unsigned position = 0; position < positions; position++) {
			field_set(record, MFTR_POSITION, position);
			field_set(record, MFTR_BLOCK, block);
			write_block16(record, trees->tables->mft[row] + block * MFT_BLOCK_SIZE * positions + position,
				      positions);
			request_offer(request, record);
		}
	}
}

/* Joins change these tables far more often than the view changes, so they are worked out when asked for. */
static unsigned list_mfts(struct request *request)
{
	struct scope scope = view_scope(request->view);
	g_autoptr(arena_t) arena = arena_new();
	g_auto(findings_t) findings = { 0 };
	const struct multicast_demand *demand = NULL;

	g_mutex_lock(&request->registry->lock);
	if (request_spend(request, request->registry->memberships.total + scope.fabric->ports.count))
		demand = groups_demand(request->registry, arena);
	g_mutex_unlock(&request->registry->lock);
	if (!demand || !demand->group_count)
		return UMAD_SA_STATUS_SUCCESS;
	g_autoptr(multicast_routes_t) tables = multicast_compute(&scope, request->view->routes, demand, &findings);
	struct trees trees = { tables, demand->groups[demand->group_count - 1].mlid - LID_MULTICAST_BASE + 1U };

	request->context = &trees;
	unsigned status = request_each_endport(request);

	request->context = NULL;
	return status;
}

const struct record_type mft_record_type = {
	.attribute = UMAD_SA_ATTR_MCAST_FT_REC,
	.size = BLOCK_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 4, 3, 9),
	.unmatched = COMPONENT(2),
	.list = list_mfts,
	.describe = describe_mft,
};

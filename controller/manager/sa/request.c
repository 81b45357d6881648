#include "controller/manager/sa/request.h"

#include "controller/manager/sa/quality.h"
#include "schema/base/log.h"

enum {
	RMPP_ACK_TIMEOUT_MS = 2000,
	SA_STATUS_SHIFT = 8,
};

static const struct record_type *const record_types[] = {
	&path_record_type,    &member_record_type, &class_port_info_type,  &node_record_type, &port_record_type,
	&link_record_type,    &switch_record_type, &manager_record_type,   &pkey_record_type, &sl2vl_record_type,
	&vlarb_record_type,   &lft_record_type,    &multipath_record_type, &mft_record_type,  &guid_record_type,
	&service_record_type, &inform_info_type,   &inform_record_type,
};

void record_mask(const struct record_type *type, uint64_t components, uint8_t mask[UMAD_LEN_SA_DATA])
{
	unsigned bit = 0;

	memset(mask, 0, UMAD_LEN_SA_DATA);
	for (const uint16_t *width = type->components; components && width && *width; width++, components >>= 1) {
		for (unsigned at = bit; components & 1 && at < bit + *width; at++)
			mask[at / 8] |= (uint8_t)(0x80 >> at % 8);
		bit += *width;
	}
}

bool request_spend(struct request *request, size_t records)
{
	request->work += records;
	if (request->work > request->max_work || (request->cancelled && g_atomic_int_get(request->cancelled)))
		request->exhausted = true;
	/* A second record is enough to refuse a Get. */
	return !request->exhausted && !(request->method == UMAD_METHOD_GET && request->count > 1);
}

bool request_matches(const struct request *request, const uint8_t *record)
{
	uint8_t difference = 0;

	for (unsigned i = 0; i < request->type->size; i++)
		difference |= (record[i] ^ request->record[i]) & request->filter[i];
	return !difference;
}

static size_t reply_size(const struct request *request)
{
	return SA_HEADER_SIZE + request->count * request->type->size;
}

static uint8_t *reply_data(struct request *request)
{
	return request->long_reply.items ? request->long_reply.items : request->reply;
}

void request_add(struct request *request, const uint8_t *record)
{
	size_t at = reply_size(request), end = at + request->type->size;

	if (end > request->max_size) {
		request->exhausted = true;
		return;
	}
	if (end > MAD_SIZE) {
		bool moving = !request->long_reply.items;

		vec_reserve(&request->long_reply, end);
		if (moving)
			memcpy(request->long_reply.items, request->reply, at);
	}
	memcpy(reply_data(request) + at, record, request->type->size);
	request->count++;
}

bool request_offer(struct request *request, const uint8_t *record)
{
	if (!request_spend(request, 1))
		return false;
	if (request_matches(request, record))
		request_add(request, record);
	return true;
}

unsigned request_quality(const struct request *request, uint64_t components, unsigned field)
{
	return request_has(request, components) ? field_get(request->record, field) : QUALITY_ANY;
}

static void describe_endport(struct request *request, uint32_t port)
{
	uint8_t record[UMAD_LEN_SA_DATA] = { 0 };

	if (!view_sees(request->view, request->requester, port))
		return;
	field_set(record, RECORD_LID, request->view->lids->base[port]);
	request->type->describe(request, port, record);
}

unsigned request_each_endport(struct request *request)
{
	const struct view *view = request->view;

	if (request_has(request, COMPONENT(0))) {
		/* Any of a port's LIDs names it. */
		field_set(request->filter, RECORD_LID, 0);
		describe_endport(request, view_port_of_lid(view, field_get(request->record, RECORD_LID)));
		return UMAD_SA_STATUS_SUCCESS;
	}
	for (size_t i = 0; i < view->endports.count && request_spend(request, 1); i++)
		describe_endport(request, view->endports.items[i]);
	return UMAD_SA_STATUS_SUCCESS;
}

static unsigned find_handler(struct request *request, record_handler **handler)
{
	static const struct record_type unknown;
	const struct record_type *type = &unknown;
	unsigned attribute = field_get(request->packet->data, MAD_ATTRIBUTE);

	for (size_t i = 0; i < G_N_ELEMENTS(record_types) && type == &unknown; i++)
		if (record_types[i]->attribute == attribute)
			type = record_types[i];
	request->type = type;
	switch (request->method) {
	case UMAD_METHOD_GET:
		*handler = type->list;
		break;
	case UMAD_SA_METHOD_GET_TABLE:
		*handler = type->get_only ? NULL : type->list;
		break;
	case UMAD_METHOD_SET:
		*handler = type->set;
		break;
	case UMAD_SA_METHOD_DELETE:
		*handler = type->remove;
		break;
	case UMAD_SA_METHOD_GET_MULTI:
		*handler = type->list_multi;
		break;
	default:
		return UMAD_STATUS_METHOD_NOT_SUPPORTED;
	}
	return *handler ? UMAD_STATUS_SUCCESS : UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

unsigned request_decode(struct request *request, record_handler **handler)
{
	const uint8_t *mad = request->packet->data;
	size_t sent = MIN(request->packet->length, MAD_SIZE) - SA_HEADER_SIZE;

	request->method = field_get(mad, MAD_METHOD);
	request->components = field_get64(mad, SA_COMPONENTS);
	memcpy(request->record, mad + SA_HEADER_SIZE, sent);
	unsigned status = find_handler(request, handler);

	if (field_get(mad, MAD_CLASS_VERSION) != UMAD_SA_CLASS_VERSION)
		return UMAD_STATUS_BAD_VERSION;
	if (status)
		return status;
	/* A record may come without its padding, and a query with no components without a record. */
	if (sent + 8 <= request->type->size && (request->components || *handler != request->type->list))
		return UMAD_SA_STATUS_REQ_INVALID << SA_STATUS_SHIFT;
	record_mask(request->type, request->components & ~request->type->unmatched, request->filter);
	return UMAD_STATUS_SUCCESS;
}

unsigned request_status(const struct request *request, unsigned result)
{
	if (request->exhausted)
		result = UMAD_SA_STATUS_NO_RESOURCES;
	else if (!result && request->method == UMAD_METHOD_GET && request->count != 1)
		result = request->count ? UMAD_SA_STATUS_TOO_MANY_RECORDS : UMAD_SA_STATUS_NO_RECORDS;
	return result << SA_STATUS_SHIFT;
}

static void write_header(const struct request *request, uint8_t *mad, unsigned status)
{
	memset(mad, 0, SA_HEADER_SIZE);
	memcpy(mad, request->packet->data, MAD_HEADER_SIZE);
	field_set(mad, MAD_METHOD,
		  request->method == UMAD_METHOD_SET ? UMAD_METHOD_GET_RESP : request->method | UMAD_METHOD_RESP_MASK);
	field_set(mad, MAD_STATUS, status);
	field_set(mad, SA_COMPONENTS, field_get64(request->packet->data, SA_COMPONENTS));
	if (request->method == UMAD_SA_METHOD_GET_MULTI && field_get(mad, MAD_ATTRIBUTE) == UMAD_SA_ATTR_MULTI_PATH_REC)
		field_set(mad, MAD_ATTRIBUTE, UMAD_SA_ATTR_PATH_REC);
	if (!status && request->count)
		field_set(mad, SA_RECORD_WORDS, request->type->size / 8);
}

void request_reply(struct request *request, struct transport *transport, unsigned status)
{
	bool table =
		!status && (request->method == UMAD_SA_METHOD_GET_TABLE || request->method == UMAD_SA_METHOD_GET_MULTI);
	uint8_t *mad = table ? reply_data(request) : request->reply;
	struct mad_packet packet = { request->packet->address, mad, table ? reply_size(request) : MAD_SIZE, false };
	g_autoptr(GError) error = NULL;

	write_header(request, mad, status);
	if (status)
		memcpy(mad + SA_HEADER_SIZE, request->record, UMAD_LEN_SA_DATA);
	if (table) {
		field_set(mad, RMPP_VERSION, UMAD_RMPP_VERSION);
		field_set(mad, RMPP_TYPE, RMPP_TYPE_DATA);
		field_set(mad, RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
	}
	/* The kernel refuses to answer a retransmission while the first answer is on its way, which does no harm. */
	if (!transport->ops->send(transport, &packet, table ? RMPP_ACK_TIMEOUT_MS : 0, &error))
		log_debug("an SA reply to LID %u was not sent: %s", packet.address.lid, error->message);
}

void request_clear(struct request *request)
{
	vec_free(&request->long_reply);
}

/* One request on its way to an answer, and the description of each kind of record that drives it. */
#pragma once

#include "controller/fabric/mad/transport.h"
#include "controller/manager/sa/view.h"

struct registry;
struct request;

/* Returns a UMAD_SA_STATUS_*. */
typedef unsigned record_handler(struct request *request);

struct record_type {
	uint16_t attribute;
	uint16_t size;
	/* The width in bits of each component, in the order of both the record and the mask. Ends with 0. */
	const uint16_t *components;
	uint64_t unmatched; /* components that are reserved, or that the handlers compare in their own way */
	bool registered;    /* the handlers run with the registry locked */
	bool get_only;      /* an attribute, which forms no table */
	record_handler *list, *set, *remove, *list_multi;
	/* For request_each_endport(): offers a port's records. `record` is zero but for the port's LID. */
	void (*describe)(struct request *request, uint32_t endport, uint8_t *record);
};

#define COMPONENT_WIDTHS(...) ((const uint16_t[]){ __VA_ARGS__, 0 })

extern const struct record_type class_port_info_type, node_record_type, port_record_type, link_record_type,
	switch_record_type, manager_record_type, pkey_record_type, sl2vl_record_type, vlarb_record_type,
	lft_record_type, mft_record_type, path_record_type, multipath_record_type, member_record_type,
	service_record_type, guid_record_type, inform_info_type, inform_record_type;

struct request {
	const struct view *view;
	struct registry *registry;
	const struct mad_packet *packet;
	uint64_t now;
	uint32_t requester; /* an endport; in a query for paths it may be a hidden one */
	bool trusted;       /* it gave the SA key, and view_honours_key() */

	const struct record_type *type;
	unsigned method;
	uint64_t components;
	uint8_t record[UMAD_LEN_SA_DATA]; /* zero beyond what was sent */
	uint8_t filter[UMAD_LEN_SA_DATA]; /* the bits of it that a listed record must share */
	const void *context;              /* from a handler to its type's describe() */

	size_t work, max_work; /* records looked at */
	size_t max_size;       /* of the answer */
	const int *cancelled;  /* atomic; or NULL */
	bool exhausted;        /* the answer is incomplete, and must not be sent */

	size_t count;
	uint8_t reply[MAD_SIZE];
	VEC(uint8_t) long_reply; /* replaces `reply` once that is too small */
};

static inline bool request_has(const struct request *request, uint64_t components)
{
	return (request->components & components) == components;
}

/* Marks the bits of a record that these components occupy. */
void record_mask(const struct record_type *type, uint64_t components, uint8_t mask[UMAD_LEN_SA_DATA]);

/* Accounts for looking at so many records. False once the handler should stop. */
bool request_spend(struct request *request, size_t records);
bool request_matches(const struct request *request, const uint8_t *record);
/* Adds a record to the answer. */
void request_add(struct request *request, const uint8_t *record);
/* Spends one record, and adds it if it matches. False once the handler should stop. */
bool request_offer(struct request *request, const uint8_t *record);
/* The selector and code that the query gives in a field, or QUALITY_ANY unless it has both components. */
unsigned request_quality(const struct request *request, uint64_t components, unsigned field);

/* Has the type describe each endport that the requester may see and that component 0 allows. */
unsigned request_each_endport(struct request *request);

/* Takes apart a packet of at least SA_HEADER_SIZE bytes. Returns a MAD status, and the handler if that is 0. */
unsigned request_decode(struct request *request, record_handler **handler);
/* The MAD status for what a handler returned. */
unsigned request_status(const struct request *request, unsigned result);
void request_reply(struct request *request, struct transport *transport, unsigned status);
void request_clear(struct request *request);

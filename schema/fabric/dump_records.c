/*
 * Dumps with a record for each node: ibnetdiscover's (plain, -g and -f), ibdiagnet's and ibsim's.
 *
 *   switchguid=0x2c90200000010(2c90200000010)
 *   Switch 36 "S-0002c90200000010"  # "leaf01" enhanced port 0 lid 2 lmc 0
 *   [1] "H-0002c90300000010"[1](2c90300000011)  # "node01 mlx5_0" lid 1 4xEDR
 */
#include "schema/fabric/dump_listing.h"

struct reader {
	struct listing *listing;
	unsigned line;
	struct listing_node next; /* what the lines above a node's own have said; `line` is the latest of them */
};

static bool read_attribute(struct reader *reader, const char *at)
{
	static const char *const keys[] = { "vendid=", "devid=", "sysimgguid=", "switchguid=", "caguid=", "rtguid=" };
	struct listing_node *next = &reader->next;
	uint64_t value = 0;
	size_t key = 0;

	while (key < G_N_ELEMENTS(keys) && !scan_word(&at, keys[key]))
		key++;
	if (key == G_N_ELEMENTS(keys))
		return false;
	scan_hex(&at, &value);
	if (key == 0)
		next->vendor = (uint32_t)value;
	else if (key == 1)
		next->device = (uint32_t)value;
	else if (key == 2)
		next->system_guid = value;
	else
		next->guid = value;
	next->line = reader->line;
	return true;
}

static const char *scan_id(struct listing *listing, const char **at)
{
	const char *start = *at;
	const char *end = scan_word(&start, "\"") ? strchr(start, '"') : NULL;

	if (!end)
		return NULL;
	*at = end + 1;
	return listing_text(listing, start, end);
}

/* The GUID in an ID such as "S-0002c90200000010", or 0. */
static uint64_t guid_in_id(const char *id)
{
	uint64_t guid = 0;

	if (strlen(id) != 18 || id[1] != '-')
		return 0;
	id += 2;
	return scan_hex(&id, &guid) && !*id ? guid : 0;
}

static void scan_lid(const char **at, uint16_t *lid, uint8_t *lmc)
{
	unsigned value;

	if (scan_word(at, "lid") && scan_decimal(at, &value) && value <= LID_PERMISSIVE)
		*lid = (uint16_t)value;
	if (scan_word(at, "lmc") && scan_decimal(at, &value) && value <= 7)
		*lmc = (uint8_t)value;
}

static enum node_type scan_node_type(const char **at)
{
	if (scan_word(at, "Switch"))
		return NODE_SWITCH;
	if (scan_word(at, "Ca") || scan_word(at, "Hca"))
		return NODE_ADAPTER;
	return scan_word(at, "Rt") || scan_word(at, "Router") ? NODE_ROUTER : 0;
}

static void read_node(struct reader *reader, const char *at)
{
	struct listing_node node = reader->next;

	node.type = scan_node_type(&at);
	if (!node.type || !scan_decimal(&at, &node.port_count) || !(node.id = scan_id(reader->listing, &at)))
		return;
	/* ibdiagnet puts the chassis in switchguid=. */
	if (guid_in_id(node.id) && (node.type == NODE_SWITCH || !node.guid))
		node.guid = guid_in_id(node.id);

	/* Quotes in a description are not escaped, so it runs to the last one. */
	const char *open = strchr(at, '"');
	const char *close = strrchr(at, '"');

	node.description = open != close ? listing_text(reader->listing, open + 1, close) : node.id;
	if (close)
		at = close + 1;
	else
		scan_word(&at, "#");
	node.base_port0 = scan_word(&at, "base port 0");
	scan_word(&at, "enhanced port 0");
	scan_lid(&at, &node.lid, &node.lmc);
	node.line = reader->line;
	vec_push(&reader->listing->nodes, node);
	reader->next = (struct listing_node){ 0 };
}

/* "[3]", then any of a port GUID "(2c90300000011)", a panel label "(1/2/1)" or "(3)", and "[ext 3]". */
static bool scan_port(const char **at, unsigned *number, uint64_t *guid)
{
	if (!scan_word(at, "[") || !scan_decimal(at, number) || !scan_word(at, "]"))
		return false;
	for (;;) {
		const char *end = scan_word(at, "(") ? strchr(*at, ')') : scan_word(at, "[") ? strchr(*at, ']') : NULL;
		uint64_t value;

		if (!end)
			return true;
		if (end - *at > 3 && scan_hex(at, &value) && *at == end)
			*guid = value;
		*at = end + 1;
	}
}

static void read_cable_details(const char *at, struct listing_end *end)
{
	const char *close = strrchr(at, '"');
	unsigned lanes;
	uint16_t far_lid;
	uint8_t far_lmc;

	if (scan_word(&at, "w=") && scan_decimal(&at, &lanes) && width_code(lanes))
		end->rate.lanes = (uint8_t)lanes;
	if (!scan_word(&at, "#"))
		return;
	scan_lid(&at, &end->lid, &end->lmc);
	if (close)
		at = close + 1;
	scan_lid(&at, &far_lid, &far_lmc);
	scan_rate(&at, &end->rate);
}

static bool read_port(struct reader *reader, const char *at, GError **error)
{
	struct listing *listing = reader->listing;
	struct listing_end end = { .node = (uint32_t)listing->nodes.count - 1, .line = reader->line };

	/* A shell prompt may start with a bracket too. */
	if (!scan_port(&at, &end.number, &end.guid) || !scan_word(&(const char *){ at }, "\""))
		return true;
	if (!listing->nodes.count || reader->next.line)
		return listing_error(listing, end.line, error, "no Switch, Ca or Rt line comes before this port: %s",
				     LISTING_INCOMPLETE);
	end.far_id = scan_id(listing, &at);
	if (!end.far_id || !scan_port(&at, &end.far_number, &end.far_guid))
		return listing_error(listing, end.line, error, "expected a cable such as [1] \"S-<GUID>\"[2]: %s",
				     LISTING_INCOMPLETE);
	read_cable_details(at, &end);
	vec_push(&listing->ends, end);
	return true;
}

static void read_origin(struct listing *listing, const char *at)
{
	if (scan_word(&at, "#") && scan_word(&at, "Initiated from node") && scan_hex(&at, &listing->origin_node) &&
	    scan_word(&at, "port"))
		scan_hex(&at, &listing->origin_port);
}

bool listing_read_records(struct listing *listing, char *const *lines, GError **error)
{
	struct reader reader = { .listing = listing };

	for (; *lines; lines++) {
		reader.line++;
		if (**lines == '#')
			read_origin(listing, *lines);
		else if (**lines == '[' && !read_port(&reader, *lines, error))
			return false;
		else if (**lines != '[' && !read_attribute(&reader, *lines))
			read_node(&reader, *lines);
	}
	if (reader.next.line)
		return listing_error(listing, reader.next.line, error, "the last node has no Switch, Ca or Rt line: %s",
				     LISTING_INCOMPLETE);
	return true;
}

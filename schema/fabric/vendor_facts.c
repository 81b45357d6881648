#include "schema/fabric/vendor_facts.h"

#include "schema/base/text.h"
#include "schema/fabric/counters.h"

bool can_route_adaptively(const struct node *node)
{
	unsigned device = field_get(node->info, NI_DEVICE_ID);

	return node->type == NODE_SWITCH && (device == 0xcb20 || device == 0xcf08 || (device & 0xfff0) == 0xd2f0);
}

bool node_is_nvidia(const struct node *node)
{
	return field_get(node->info, NI_VENDOR_ID) == VENDOR_ID_NVIDIA || can_route_adaptively(node);
}

enum adaptive_routing node_adaptive_routing(const struct fabric *fabric, const struct node *node)
{
	const uint8_t *info =
		node->type == NODE_SWITCH ? vendor_get(fabric, node->first_port, VENDOR_ADAPTIVE_ROUTING, 0) : NULL;

	if (!info)
		return can_route_adaptively(node) ? ADAPTIVE_UNKNOWN : ADAPTIVE_INCAPABLE;
	return field_get(info, AR_ENABLED) || field_get(info, AR_HASHING_ENABLED) ? ADAPTIVE_ON : ADAPTIVE_OFF;
}

/* Devices pad with spaces or with zeros. */
static void take_text(char text[NVIDIA_TEXT_SIZE + 1], const uint8_t *bytes)
{
	memcpy(text, bytes, NVIDIA_TEXT_SIZE);
	text[NVIDIA_TEXT_SIZE] = '\0';
	text_make_inert(g_strstrip(text));
}

struct firmware node_firmware(const struct fabric *fabric, const struct node *node)
{
	const uint8_t *block = vendor_get(fabric, node->first_port, VENDOR_FIRMWARE, 0);
	struct firmware firmware = { 0 };

	if (!block && !(block = vendor_get(fabric, node->first_port, VENDOR_FIRMWARE_BY_LID, 0)))
		return firmware;
	bool is_long = field_get(block, FW_MAJOR);

	if (is_long || field_get(block, FW_SHORT_MAJOR))
		g_snprintf(firmware.version, sizeof firmware.version, FIRMWARE_VERSION_FORMAT,
			   field_get(block, is_long ? FW_MAJOR : FW_SHORT_MAJOR),
			   field_get(block, is_long ? FW_MINOR : FW_SHORT_MINOR),
			   field_get(block, is_long ? FW_SUBMINOR : FW_SHORT_SUBMINOR));
	take_text(firmware.psid, block + FIRMWARE_PSID_OFFSET);
	return firmware;
}

/* A device with no sensor says 0. */
static double degrees(const uint8_t *data, unsigned field, unsigned parts)
{
	return data && field_get(data, field) ? (int16_t)field_get(data, field) / (double)parts : NAN;
}

double node_temperature(const struct fabric *fabric, const struct node *node)
{
	return degrees(vendor_get(fabric, node->first_port, VENDOR_TEMPERATURE, 0), MTMP_TEMPERATURE, 8);
}

/* Either end may be the one that has said. */
static const uint8_t *extended_info(const struct fabric *fabric, uint32_t port)
{
	const uint8_t *info = vendor_get(fabric, port, VENDOR_EXTENDED_PORT_INFO, 0);
	uint32_t peer = fabric_port(fabric, port)->peer;

	return info || peer == NONE ? info : vendor_get(fabric, peer, VENDOR_EXTENDED_PORT_INFO, 0);
}

struct link_rate port_exact_rate(const struct fabric *fabric, uint32_t port)
{
	struct link_rate rate = port_rate(fabric, port);
	const uint8_t *info = rate.speed == SPEED_QDR ? extended_info(fabric, port) : NULL;

	if (info && field_get(info, EPI_SPEED_ACTIVE) & EPI_SPEED_FDR10)
		rate.speed = SPEED_FDR10;
	return rate;
}

bool port_may_be_fdr10(const struct fabric *fabric, uint32_t port)
{
	return port_rate(fabric, port).speed == SPEED_QDR && !extended_info(fabric, port);
}

static double module_length(const uint8_t *page)
{
	static const double tenths[] = { 1, 10, 100, 1000 };
	unsigned length = field_get(page, MODULE_LENGTH), identifier = field_get(page, MODULE_IDENTIFIER);
	bool is_cmis = identifier < 16 && MODULES_WITH_CMIS >> identifier & 1;
	double metres = is_cmis ? (length & 0x3f) * tenths[length >> 6] / 10 : length;

	return metres > 0 ? metres : NAN;
}

/* A lane that the module lacks is dark both ways. */
static void take_power(struct module *module, const uint8_t *page)
{
	if (field_get(page, PDDR_POWER_UNIT) != POWER_IN_MICROWATTS)
		return;
	for (unsigned lane = 0; lane < MODULE_LANES; lane++) {
		unsigned received = field_get(page + MODULE_RECEIVED_OFFSET, block_entry16(lane));
		unsigned sent = field_get(page + MODULE_SENT_OFFSET, block_entry16(lane));

		module->received_mw[lane] = received / 1000.0;
		module->sent_mw[lane] = sent / 1000.0;
		if (received || sent)
			module->lanes = lane + 1;
	}
}

struct module port_module(const struct fabric *fabric, uint32_t port)
{
	const uint8_t *page = vendor_get(fabric, port, VENDOR_MODULE, 0);
	struct module module = { .metres = NAN, .celsius = NAN };

	if (page && field_get(page, MODULE_TYPE) <= MODULE_UNPLUGGED)
		module.type = field_get(page, MODULE_TYPE);
	if (!page || module.type == MODULE_UNPLUGGED)
		return module;
	take_text(module.vendor, page + MODULE_VENDOR_OFFSET);
	take_text(module.part, page + MODULE_PART_OFFSET);
	take_text(module.serial, page + MODULE_SERIAL_OFFSET);
	module.metres = module_length(page);
	if (module.type != MODULE_PASSIVE) {
		module.celsius = degrees(page, MODULE_TEMPERATURE, 256);
		take_power(&module, page);
	}
	return module;
}

double port_error_rate(const struct fabric *fabric, uint32_t port, enum error_rate which)
{
	static const unsigned offsets[BER_COUNT] = { PPCNT_RAW_BER, PPCNT_EFFECTIVE_BER, PPCNT_SYMBOL_BER };
	const uint8_t *counters = vendor_get(fabric, port, VENDOR_ERROR_RATES, 0);
	unsigned magnitude = counters ? field_get(counters + offsets[which], BER_MAGNITUDE) : 0;

	/* Firmware leaves a rate that it lacks at zero, and gives a link with no error the highest magnitude. */
	if (!magnitude)
		return NAN;
	return magnitude == UINT8_MAX ? 0 : field_get(counters + offsets[which], BER_COEFFICIENT) / pow(10, magnitude);
}

bool port_counts_rs_fec(const struct fabric *fabric, uint32_t port)
{
	const uint8_t *class = vendor_get(fabric, port, VENDOR_PERFORMANCE_CLASS, 0);
	const uint8_t *info = vendor_get(fabric, port, VENDOR_FEC_MODE, 0);

	return class && field_get(class, PERF_CAPABILITIES) & PERF_CAP_RS_FEC && info &&
	       field_get(info, PIE_HAS_FEC_MODE) &&
	       (field_get(info, PIE_FEC_MODE) == FEC_MODE_RS || field_get(info, PIE_FEC_MODE) == FEC_MODE_RS_544);
}

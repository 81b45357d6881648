/* The `subnet` section: what most devices hold, where that is not the default. */
#include <inttypes.h>

#include "controller/convert/capture/sections.h"

enum setting { PREFIX, LMC, TIMEOUT, SWITCH_LIFETIME, QUEUE_LIFETIME, HOST_QUEUE_LIFETIME, ENFORCEMENT, SETTING_COUNT };
enum { LIFETIME_FOR_EVER = 31, LONGEST_USEFUL_TIMEOUT = 23 };

static void poll_port(const struct fabric *fabric, uint32_t p, struct tally *tallies)
{
	const struct node *node = port_node(fabric, p);

	if (port_is_endport(fabric, p) && port_get(fabric, p, PI_LID)) {
		tally_add(&tallies[PREFIX], field_get64(fabric_port(fabric, p)->info, PI_GID_PREFIX), p);
		tally_add(&tallies[TIMEOUT], port_get(fabric, p, PI_SUBNET_TIMEOUT), p);
		if (node->type == NODE_SWITCH)
			tally_add(&tallies[SWITCH_LIFETIME], field_get(node->switch_info, SI_LIFETIME), p);
		else if (!node_is_aggregation(fabric, fabric_port(fabric, p)->node))
			tally_add(&tallies[LMC], port_get(fabric, p, PI_LMC), p);
	}
	if (node->type != NODE_SWITCH || !link_is_configured(fabric, p))
		return;
	tally_add(&tallies[port_faces_endport(fabric, p) ? HOST_QUEUE_LIFETIME : QUEUE_LIFETIME],
		  port_get(fabric, p, PI_HOQ_LIFE), p);
	if (port_can_enforce(fabric, p))
		tally_add(&tallies[ENFORCEMENT],
			  port_get(fabric, p, PI_ENFORCE_INBOUND) || port_get(fabric, p, PI_ENFORCE_OUTBOUND), p);
}

static void append_value(GString *out, enum setting setting, uint64_t value)
{
	if (setting == PREFIX) {
		g_string_append_printf(out, "0x%016" PRIx64, value);
	} else if (setting == LMC) {
		g_string_append_printf(out, "%u", (unsigned)value);
	} else if (setting == ENFORCEMENT) {
		g_string_append(out, value ? "true" : "false");
	} else if (setting != TIMEOUT && value == LIFETIME_FOR_EVER) {
		g_string_append(out, "infinite");
	} else {
		uint64_t us = (UINT64_C(4096) << value) / 1000;

		if (us < 10000)
			g_string_append_printf(out, "%" PRIu64 "us", us);
		else if (us < 10000000)
			g_string_append_printf(out, "%" PRIu64 "ms", us / 1000);
		else
			g_string_append_printf(out, "%" PRIu64 "s", us / 1000000);
	}
}

/* The largest MTU in use, if some link could carry more; else 0. */
static unsigned mtu_cap(const struct fabric *fabric)
{
	unsigned used = 0;
	unsigned possible = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!link_is_configured(fabric, p))
			continue;
		used = MAX(used, port_get(fabric, p, PI_NEIGHBOR_MTU));
		possible = MAX(possible, MIN(port_get(fabric, p, PI_MTU_CAP),
					     port_get(fabric, fabric_port(fabric, p)->peer, PI_MTU_CAP)));
	}
	return used < possible ? mtu_bytes(used) : 0;
}

void capture_subnet(const struct capture *capture)
{
	const struct spec_subnet *usual = &capture->defaults->subnet;
	const struct {
		const char *key;
		uint64_t usual;
		enum finding_kind kind;
	} settings[SETTING_COUNT] = {
		[PREFIX] = { "prefix", usual->prefix, FINDING_LID },
		[LMC] = { "lmc", usual->lmc, FINDING_LID },
		[TIMEOUT] = { "timeout", usual->timeout, FINDING_PORT },
		[SWITCH_LIFETIME] = { "switch_lifetime", usual->switch_lifetime, FINDING_PORT },
		[QUEUE_LIFETIME] = { "queue_lifetime", usual->queue_lifetime, FINDING_PORT },
		[HOST_QUEUE_LIFETIME] = { "host_queue_lifetime", usual->host_queue_lifetime, FINDING_PORT },
		[ENFORCEMENT] = { "enforce_partitions", usual->enforce_partitions, FINDING_PARTITION },
	};
	struct tally tallies[SETTING_COUNT] = { 0 };
	g_autoptr(GString) body = g_string_new(NULL);
	unsigned mtu = mtu_cap(capture->fabric);

	for (uint32_t p = 0; p < capture->fabric->ports.count; p++)
		poll_port(capture->fabric, p, tallies);
	if (mtu && mtu != usual->mtu)
		g_string_append_printf(body, "  mtu: %u\n", mtu);
	for (enum setting s = 0; s < SETTING_COUNT; s++) {
		const struct tally *tally = &tallies[s];

		/* A prefix or a time of zero was never set, and no fabric would work with it. */
		bool is_set = tally->total && (tally->winner || s == LMC || s == ENFORCEMENT);

		if (is_set && tally->winner != settings[s].usual) {
			g_string_append_printf(body, "  %s: ", settings[s].key);
			append_value(body, s, tally->winner);
			if (s == TIMEOUT && tally->winner > LONGEST_USEFUL_TIMEOUT)
				g_string_append(body, "  # CHECK: hosts would wait this long for a lost packet");
			g_string_append_c(body, '\n');
		}
		capture_dissent(capture, settings[s].kind, arena_printf(capture->arena, "subnet.%s", settings[s].key),
				tally->votes, tally->total);
		tally_clear(&tallies[s]);
	}
	if (body->len)
		g_string_append_printf(capture->out, "\nsubnet:\n%s", body->str);
}

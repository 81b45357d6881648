/* What the answers of vendor.h mean. A number that is unknown is NAN, and a text is empty. All text is inert. */
#pragma once

#include <math.h>

#include "schema/fabric/vendor.h"
#include "schema/wire/nvidia.h"

/* NVIDIA's switches since Switch-IB. */
bool can_route_adaptively(const struct node *node);
/* Only these are asked for NVIDIA's attributes, whose numbers may mean something else to another vendor. */
bool node_is_nvidia(const struct node *node);

enum adaptive_routing { ADAPTIVE_INCAPABLE, ADAPTIVE_UNKNOWN, ADAPTIVE_OFF, ADAPTIVE_ON };

/* Hash-based forwarding counts, since it too leaves the linear table behind. */
enum adaptive_routing node_adaptive_routing(const struct fabric *fabric, const struct node *node);

struct firmware {
	char version[3 * sizeof "4294967295"]; /* "28.39.1002" */
	char psid[NVIDIA_TEXT_SIZE + 1];
};

struct firmware node_firmware(const struct fabric *fabric, const struct node *node);
/* Of its chip, in degrees Celsius. */
double node_temperature(const struct fabric *fabric, const struct node *node);

/* As port_rate(), but FDR10 where the port has said so. */
struct link_rate port_exact_rate(const struct fabric *fabric, uint32_t port);
/* It reads as QDR, and has not said whether it runs at FDR10. */
bool port_may_be_fdr10(const struct fabric *fabric, uint32_t port);

/* One end of a cable, or a transceiver. */
struct module {
	enum module_type type;
	char vendor[NVIDIA_TEXT_SIZE + 1], part[NVIDIA_TEXT_SIZE + 1], serial[NVIDIA_TEXT_SIZE + 1];
	double metres, celsius;
	unsigned lanes; /* for which it gives optical power; else 0 */
	double received_mw[MODULE_LANES], sent_mw[MODULE_LANES];
};

struct module port_module(const struct fabric *fabric, uint32_t port);

/* Before FEC, after it, and after the link's retransmission too. */
enum error_rate { BER_RAW, BER_EFFECTIVE, BER_SYMBOL, BER_COUNT };

/* As the device has worked it out since its counters were cleared. */
double port_error_rate(const struct fabric *fabric, uint32_t port, enum error_rate which);
/* Whether its PortExtendedSpeedsCounters have the form for RS-FEC. */
bool port_counts_rs_fec(const struct fabric *fabric, uint32_t port);

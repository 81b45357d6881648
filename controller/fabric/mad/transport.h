/* The one way to a fabric. Nothing above this knows whether libibumad or the simulator is behind it. */
#pragma once

#include "schema/base/error.h"
#include "schema/wire/smp.h"

/* The far end of a MAD, in host order. A reply goes to the address that its request came from, unchanged. */
struct mad_address {
	uint16_t lid; /* LID_PERMISSIVE for a directed route */
	uint32_t qpn; /* 0 for SMPs */
	uint8_t sl, path_bits;
	uint16_t pkey_index; /* in the local port's table */
	bool has_grh;
	uint8_t gid[16], gid_index, hop_limit, traffic_class;
	uint32_t flow_label;
};

struct mad_packet {
	struct mad_address address;
	const uint8_t *data;
	size_t length; /* over MAD_SIZE only for an SA message with the RMPP Active flag */
	/* Received only: this is our own request, which got no answer. Just its 24-byte header is valid. */
	bool timed_out;
};

enum transport_event { TRANSPORT_IDLE, TRANSPORT_PACKET, TRANSPORT_BROKEN };

struct transport;

/* Any thread may call any of these, but only one at a time may be in receive(). */
struct transport_ops {
	/*
	 * A request carries a timeout, or its answer is dropped; the transport never resends it. A response or
	 * TrapRepress has timeout 0, except that an RMPP response gives the time to wait for each acknowledgement.
	 * Only the low 32 bits of a request's TID come back. An accepted packet may still vanish without a word.
	 */
	bool (*send)(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms, GError **error);
	/* Waits up to wait_ms. The data stays valid until the next call. Broken means that the device is gone. */
	enum transport_event (*receive)(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					GError **error);
	/* Monotonic milliseconds. Every deadline uses this clock, so that a simulator can run ahead of real time. */
	uint64_t (*now)(struct transport *transport);
	/* Starts or stops being a subnet manager: sets IsSM, and receives SMInfo requests, traps and SA requests. */
	bool (*serve)(struct transport *transport, bool serving, GError **error);
	void (*close)(struct transport *transport);
};

struct transport {
	const struct transport_ops *ops;
	char name[64];      /* for people: "mlx5_0 port 1" */
	uint64_t port_guid; /* of the local port, whose derived M_Key is needed before anything answers */
};

static inline void transport_close(struct transport *transport)
{
	if (transport)
		transport->ops->close(transport);
}

typedef struct transport transport_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(transport_t, transport_close)

/*
 * Shares one transport. The responses of each class go to a channel, which is a transport for one thread; all else
 * goes to a hook at once.
 *
 * Whoever waits on a channel reads the device itself, so a burst of SMPs pays for no switch between threads. The
 * listener thread reads it whenever no channel has for a moment. Without a listener, everything runs on one thread.
 */
#pragma once

#include "controller/fabric/mad/transport.h"

enum channel { CHANNEL_SMP, CHANNEL_PERFORMANCE, CHANNEL_COUNT };

/* Called by whichever thread reads the device, one at a time. They may send. */
struct dispatcher_hooks {
	void (*packet)(void *context, const struct mad_packet *packet);
	void (*tick)(void *context); /* a few times a second */
	void (*broken)(void *context);
	void *context;
};

struct dispatcher;

/* Takes over the device. */
struct dispatcher *dispatcher_new(struct transport *device, const struct dispatcher_hooks *hooks);
void dispatcher_free(struct dispatcher *dispatcher);

/* The dispatcher owns it, and closing it does nothing. It outlives changes of the device. */
struct transport *dispatcher_channel(struct dispatcher *dispatcher, enum channel channel);

/* For a device on the real clock. */
void dispatcher_start_listener(struct dispatcher *dispatcher);
void dispatcher_stop_listener(struct dispatcher *dispatcher);

/* In place of a listener: waits for one packet, and passes it on. False if the device is gone. */
bool dispatcher_read_once(struct dispatcher *dispatcher, unsigned wait_ms);

/* Fails if the device is gone. */
bool dispatcher_check(struct dispatcher *dispatcher, GError **error);
/* Takes over a device in place of one that is gone. */
void dispatcher_replace(struct dispatcher *dispatcher, struct transport *device);
/* Rises whenever someone waits for an SMP: a sign of life. */
unsigned dispatcher_activity(struct dispatcher *dispatcher);

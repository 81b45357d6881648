/* What a port's PortInfo Sets mean, in words. */
#pragma once

#include "controller/reconcile/plan/builder.h"

/* `fields` is by port: what is being written. `restarts` is whether the port's link is bounced. */
void describe_port(struct builder *builder, uint32_t port, const uint8_t *wanted, const uint32_t *fields,
		   bool restarts);
void describe_severing(struct builder *builder, uint32_t port);
void describe_reregistration(struct builder *builder, uint32_t port);

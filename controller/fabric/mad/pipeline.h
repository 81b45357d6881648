/* Directed-route SMPs, on the MAD engine, with a window overall and one for each node. */
#pragma once

#include "controller/fabric/mad/engine.h"
#include "schema/fabric/path.h"
#include "schema/spec/spec.h"

enum smp_outcome { SMP_ANSWERED = MAD_ANSWERED, SMP_REFUSED = MAD_REFUSED, SMP_SILENT = MAD_SILENT };

struct smp_request;

struct smp_reply {
	enum smp_outcome outcome;
	uint16_t status;
	unsigned attempts;
	const uint8_t *data; /* SMP_DATA_SIZE bytes, or NULL if silent */
};

/* May submit more requests. */
typedef void smp_callback(const struct smp_request *request, const struct smp_reply *reply);

struct smp_request {
	struct dr_path path;
	uint32_t queue; /* a small number, such as the node's index: requests that share one share a node's window */
	bool probing;   /* silence is no surprise, so it does not count against the queue's node */
	bool slow_set;  /* as a Set, it may keep the device busy for up to a second */
	uint8_t method;
	uint16_t attribute;
	uint32_t modifier;
	uint64_t m_key;
	uint8_t data[SMP_DATA_SIZE];
	smp_callback *done;
	void *context;
	uint32_t subject, detail; /* the caller's own */
};

struct smp_counters {
	uint64_t gets, sets; /* requests, however often each was sent */
	uint64_t retries, silent;
};

/*
 * For one thread. It takes every packet that its transport receives. Once a node has been silent twice running, its
 * remaining requests fail unsent until the next drain, so that a dead switch costs seconds and not minutes.
 */
struct smp_pipeline;

struct smp_pipeline *smp_pipeline_new(struct transport *transport, const struct spec_smp *limits);
void smp_pipeline_free(struct smp_pipeline *pipeline);
typedef struct smp_pipeline smp_pipeline_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(smp_pipeline_t, smp_pipeline_free)

/* Queues a copy. Outside a callback it may run the pipeline for a while, so that the backlog stays bounded. */
void smp_submit(struct smp_pipeline *pipeline, const struct smp_request *request);
/* Runs until every request has had its callback. If the transport broke, the rest were silent, and this fails. */
bool smp_drain(struct smp_pipeline *pipeline, GError **error);
/* Lets time pass on the transport's clock. */
void smp_pause(struct smp_pipeline *pipeline, unsigned milliseconds);
uint64_t smp_now(const struct smp_pipeline *pipeline);
const struct transport *smp_transport(const struct smp_pipeline *pipeline);
const struct smp_counters *smp_counters(const struct smp_pipeline *pipeline);

/* A Get for a port of the fabric, with its route, queue and M_Key, and `subject` the port. False if no route. */
bool smp_prepare(struct smp_request *request, const struct fabric *fabric, uint32_t port, unsigned attribute,
		 uint32_t modifier);
/* For a client of the engine that sends SMPs in its own way. */
void smp_encode(const struct smp_request *request, struct mad_attempt *attempt);

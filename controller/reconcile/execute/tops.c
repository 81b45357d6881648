#include "controller/reconcile/execute/tops.h"

#include "schema/base/bitset.h"

struct reading {
	const struct fabric *fabric;
	const struct set *sets;
	uint64_t *harmless;
};

/* Port 0 is the switch itself, which passes nothing on. */
static bool has_stray_route(const uint8_t *held, const uint8_t *wanted)
{
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		if (held[i] && held[i] != LFT_NO_ROUTE && held[i] != wanted[i])
			return true;
	return false;
}

/* A switch that refuses the block has none there yet, and takes it only once the top covers it. */
static void got_block(const struct smp_request *request, const struct smp_reply *reply)
{
	const struct reading *reading = request->context;

	if (reply->outcome == SMP_SILENT ||
	    (reply->outcome == SMP_ANSWERED && has_stray_route(reply->data, reading->sets[request->detail].data)))
		bitset_remove(reading->harmless, fabric_port(reading->fabric, request->subject)->node);
}

uint64_t *tops_find_harmless(const struct fabric *fabric, struct smp_pipeline *smp, const struct set *first,
			     const struct set *end, GError **error)
{
	g_autofree uint64_t *harmless = g_new0(uint64_t, bitset_words(fabric->nodes.count));
	struct reading reading = { fabric, first, harmless };
	struct smp_request request;

	for (const struct set *set = first; set < end; set++)
		bitset_add(harmless, fabric_port(fabric, set->port)->node);
	for (const struct set *set = first; set < end; set++) {
		if (!smp_prepare(&request, fabric, set->port, set->attribute, set->modifier))
			continue;
		request.done = got_block;
		request.context = &reading;
		request.detail = (uint32_t)(set - first);
		smp_submit(smp, &request);
	}
	return smp_drain(smp, error) ? g_steal_pointer(&harmless) : NULL;
}

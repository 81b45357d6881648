/* The `routing` section. */
#include "schema/spec/keywords.h"
#include "schema/spec/loader.h"

const char *const rebalance_keywords[] = { "auto", "manual", NULL };
const char *const traffic_keywords[] = { "uniform", "partitions", NULL };

static const struct field routing_fields[] = {
	{ "engine", INTO(struct spec_routing, engine), KEYWORD(engine_keywords) },
	{ "rebalance", INTO(struct spec_routing, rebalance), KEYWORD(rebalance_keywords) },
	{ "traffic", INTO(struct spec_routing, traffic), KEYWORD(traffic_keywords) },
	{ "vls", INTO(struct spec_routing, vls), INTEGER(1, VL_DROP) },
	{ 0 },
};

bool read_routing(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_routing *routing = target;
	unsigned available = loader->spec->qos.vls;
	bool sound = read_mapping(loader, field->key, routing_fields, value, routing);

	routing->at = value->at;
	if (available && routing->vls > available)
		return reject(loader, tree_get(value, "vls")->at,
			      "`vls` is %u, but links run only %u; lower it, or raise `qos.vls`", routing->vls,
			      available);
	if (routing->traffic == TRAFFIC_UNIFORM)
		return sound;
	if (routing->rebalance == REBALANCE_MANUAL)
		return reject(loader, tree_get(value, "traffic")->at,
			      "`traffic: partitions` moves routes as tenants and jobs come and go, which `rebalance: "
			      "manual` forbids; remove one of them");
	if (routing->engine == ENGINE_LAYERED || routing->engine == ENGINE_TORUS || routing->engine == ENGINE_DRAGONFLY)
		return reject(
			loader, tree_get(value, "traffic")->at,
			"the %s engine cannot route for tenants and jobs; remove `traffic`, or use `engine: up-down`",
			engine_name(routing->engine));
	return sound;
}

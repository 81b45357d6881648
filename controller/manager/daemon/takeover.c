#include "controller/manager/daemon/takeover.h"

#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/storage.h"
#include "policies/gate/masters.h"
#include "policies/obstacles.h"
#include "policies/takeover.h"
#include "schema/base/date.h"

static char *find_obstacle(const struct daemon *daemon, struct fabric *fabric)
{
	const struct memory *memory = storage_memory(daemon);
	struct past_masters masters = past_masters_find(fabric, NULL, memory, 0);
	bool after_stranger = takeover_follows_stranger(fabric, memory);
	g_autoptr(arena_t) arena = arena_new();
	g_auto(findings_t) findings = { 0 };

	if (!masters.stranger && (masters.known || !(masters.self || after_stranger)))
		return NULL;
	/* A broken transport fails the next discovery too. */
	model_survey(daemon, fabric, TOPIC_ADAPTIVE_ROUTING | (after_stranger ? TOPIC_VIRTUAL_PORTS : 0), NULL);
	if (current_settings(daemon)->force_takeover || !obstacles_exist(fabric, after_stranger))
		return NULL;
	const struct scope scope = { current_spec(daemon), fabric,
				     identity_resolve(arena, current_spec(daemon), fabric, memory, date_today(),
						      NULL) };

	obstacles_find(&scope, after_stranger, &findings);
	return g_strdup_printf("this daemon only observes, since %s; " OBSTACLES_OVERRIDE,
			       findings.list.items[0].message);
}

static bool refuses(struct daemon *daemon, struct fabric *fabric)
{
	g_autofree char *obstacle = find_obstacle(daemon, fabric);

	alarm_set(daemon, ALARM_TAKEOVER, obstacle);
	if (obstacle)
		daemon->transport->ops->serve(daemon->transport, false, NULL);
	return obstacle;
}

bool takeover_is_refused(struct daemon *daemon)
{
	return refuses(daemon, model_fabric(daemon));
}

static void keep_port_info(const struct smp_request *request, const struct smp_reply *reply)
{
	if (reply->outcome == SMP_ANSWERED)
		memcpy(request->context, reply->data, SMP_DATA_SIZE);
}

/* One Get tells whether a stranger may be master, so that no other start pays for a second discovery. */
static bool own_port_names_stranger(const struct daemon *daemon)
{
	uint8_t info[SMP_DATA_SIZE] = { 0 };
	struct smp_request request = { .method = UMAD_METHOD_GET,
				       .attribute = UMAD_SM_ATTR_PORT_INFO,
				       .probing = true,
				       .done = keep_port_info,
				       .context = info };

	keyring_try(current_keys(daemon), 0, daemon->transport->port_guid, &request.m_key);
	smp_submit(daemon->smp, &request);
	smp_drain(daemon->smp, NULL);
	unsigned master = field_get(info, PI_SM_LID);

	return master && master != field_get(info, PI_LID) && !past_master_is_known(storage_memory(daemon), master);
}

bool takeover_is_refused_early(struct daemon *daemon)
{
	if (current_settings(daemon)->force_takeover || !own_port_names_stranger(daemon))
		return false;
	g_autoptr(fabric_t) fabric = model_discover_apart(daemon, 0, NULL);

	return fabric && refuses(daemon, fabric);
}

bool takeover_bars_election(struct daemon *daemon)
{
	const struct fabric *fabric = model_fabric(daemon);
	bool has_observed = fabric->local_port != NONE && !port_can(fabric, fabric->local_port, CAP_IS_SM);

	if (current_settings(daemon)->mode == MODE_OBSERVE) {
		alarm_set(daemon, ALARM_TAKEOVER, NULL);
		return false;
	}
	return alarm_get(daemon, ALARM_TAKEOVER) || (has_observed && takeover_is_refused_early(daemon));
}

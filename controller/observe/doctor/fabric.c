/* The managers and the keys that the fabric shows. No message holds a key. */
#include "controller/observe/doctor/doctor.h"
#include "policies/managers.h"
#include "schema/base/text.h"

/* A number of ports, and one to name. */
struct tally {
	size_t count;
	uint32_t example;
};

static void count_port(struct tally *tally, uint32_t port)
{
	if (!tally->count++)
		tally->example = port;
}

static void check_master(struct diagnosis *diagnosis, const struct scope *scope, const struct manager *manager,
			 bool daemon_runs)
{
	uint32_t port = fabric_find_port(scope->fabric, manager->port_guid);
	const char *name = port == NONE ? "a port out of sight" : port_name(diagnosis->arena, scope, port);

	if (!manager->answered)
		diagnosis_add(diagnosis, SEVERITY_WARNING, "manager",
			      "see whether it hangs; if it wants an M_Key, name the key file with --key-file",
			      "the subnet manager on %s does not answer", name);
	else if (manager->state != SM_MASTER)
		return;
	else if (managers_count_masters(scope->fabric) > 1)
		diagnosis_add(diagnosis, SEVERITY_ERROR, "manager",
			      "give every manager the same sm_key, or stop all but one",
			      "%s is one of several masters, which undo each other's work", name);
	else if (daemon_runs && port == scope->fabric->local_port)
		diagnosis_add(diagnosis, SEVERITY_INFO, "manager", NULL, "the fabctl daemon here is the master");
	else
		diagnosis_add(diagnosis, SEVERITY_WARNING, "manager",
			      "`plan` and `audit` are safe beside it. To take over, stop it, or `fabctl run` with a "
			      "higher priority and its sm_key",
			      "another subnet manager is master: on %s, with priority %u", name, manager->priority);
}

static void check_managers(struct diagnosis *diagnosis, const struct scope *scope, bool daemon_runs)
{
	bool all_answered = true;

	vec_each(manager, &scope->fabric->managers) {
		check_master(diagnosis, scope, manager, daemon_runs);
		all_answered &= manager->answered;
	}
	if (all_answered && !managers_count_masters(scope->fabric))
		diagnosis_add(diagnosis, SEVERITY_WARNING, "manager", "start `fabctl run`",
			      "no subnet manager is master, so hosts cannot resolve paths or join IPoIB");
}

static void check_m_keys(struct diagnosis *diagnosis, const struct scope *scope, const struct keyring *keyring)
{
	const struct fabric *fabric = scope->fabric;
	struct tally silent = { 0 }, foreign = { 0 }, open = { 0 };

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		const struct port *port = fabric_port(fabric, p);
		uint64_t key = field_get64(port->info, PI_M_KEY);

		if (port->fault == FAULT_SILENT)
			count_port(&silent, p);
		if (!port_is_endport(fabric, p) || keyring_has(keyring, port->guid, key))
			continue;
		/* At protection 1 a port shows a key of 0 to whoever lacks the right one. */
		count_port(key || port_get(fabric, p, PI_M_KEY_PROTECTION) == 1 ? &foreign : &open, p);
	}
	if (silent.count)
		diagnosis_add(diagnosis, SEVERITY_ERROR, "m-key",
			      "a wrong M_Key looks like this: add theirs to the key file as previous_m_key. Else the "
			      "device hangs: restart it",
			      "the far end of %s link%s does not answer, for example at %s",
			      text_count(silent.count).text, text_plural(silent.count),
			      port_name(diagnosis->arena, scope, silent.example));
	if (foreign.count)
		diagnosis_add(diagnosis, SEVERITY_ERROR, "m-key",
			      "put it in the key file as m_key or previous_m_key, and name that with --key-file. If a "
			      "daemon generated it, run this with that daemon's --state-dir",
			      "an M_Key that is not in the key file guards %s port%s, for example %s",
			      text_count(foreign.count).text, text_plural(foreign.count),
			      port_name(diagnosis->arena, scope, foreign.example));
	if (open.count)
		diagnosis_add(
			diagnosis, SEVERITY_WARNING, "default-keys",
			"set m_key in the file that subnet.manager.key_file names, and apply. With tenants and no "
			"key file the daemon makes one, unless `fabctl status` says why not",
			"there is no M_Key on %s port%s, so root on any host can reconfigure the fabric",
			text_count(open.count).text, text_plural(open.count));
	if (!silent.count && !foreign.count && !open.count)
		diagnosis_add(diagnosis, SEVERITY_INFO, "m-key", NULL, "every port has an M_Key that fabctl knows");
}

static void check_default_keys(struct diagnosis *diagnosis, const struct keyring *keyring)
{
	if (keyring->sm_key == KEYRING_DEFAULT.sm_key)
		diagnosis_add(diagnosis, SEVERITY_WARNING, "default-keys",
			      "set sm_key in the key file, the same for every manager; or list them in "
			      "subnet.manager.allowed",
			      "the SM_Key is the default, so it proves nothing about another manager");
	if (keyring->sa_key == KEYRING_DEFAULT.sa_key)
		diagnosis_add(diagnosis, SEVERITY_WARNING, "default-keys", "set sa_key in the key file",
			      "the SA_Key is the default, so only the managers' own ports can make trusted queries");
}

void diagnose_fabric(struct diagnosis *diagnosis, const struct scope *scope, const struct keyring *keyring,
		     bool daemon_runs)
{
	size_t nodes = scope->fabric->nodes.count;

	diagnosis_add(diagnosis, SEVERITY_INFO, "fabric", NULL, "%s node%s answered", text_count(nodes).text,
		      text_plural(nodes));
	check_managers(diagnosis, scope, daemon_runs);
	check_m_keys(diagnosis, scope, keyring);
	check_default_keys(diagnosis, keyring);
}

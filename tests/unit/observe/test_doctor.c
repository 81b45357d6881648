/* The doctor's diagnoses of the machine and of the fabric. */
#include <errno.h>

#include "controller/observe/doctor/doctor.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

static const struct machine sound = { .has_devices = true,
				      .has_umad_module = true,
				      .has_port = true,
				      .port_name = "mlx5_0 port 1",
				      .state = PORT_INIT,
				      .physical_state = PHYSICAL_LINK_UP };

static void expect_fault(const struct diagnosis *diagnosis, const char *check, enum severity severity,
			 const char *remedy)
{
	vec_each(checkup, &diagnosis->checkups) {
		if (g_str_equal(checkup->check, check) && checkup->severity == severity) {
			assert_contains(checkup->remedy, remedy);
			return;
		}
	}
	fail_msg("no %s about %s", severity_name(severity), check);
}

static void expect_of_machine(const struct machine *machine, const char *check, enum severity severity,
			      const char *remedy)
{
	g_auto(diagnosis_t) diagnosis = diagnosis_new();

	assert_int_equal(diagnose_machine(&diagnosis, machine, false), severity != SEVERITY_ERROR);
	assert_int_equal(diagnosis_count(&diagnosis, SEVERITY_ERROR) + diagnosis_count(&diagnosis, SEVERITY_WARNING),
			 1);
	expect_fault(&diagnosis, check, severity, remedy);
}

#define expect_with(member, value, ...)                   \
	do {                                              \
		struct machine machine = sound;           \
		machine.member = (value);                 \
		expect_of_machine(&machine, __VA_ARGS__); \
	} while (0)

static void each_fault_of_the_machine_has_its_remedy(void **state G_GNUC_UNUSED)
{
	expect_with(has_devices, false, "device", SEVERITY_ERROR, "mlx5_ib");
	expect_with(has_port, false, "device", SEVERITY_ERROR, "ibstat");
	expect_with(has_umad_module, false, "module", SEVERITY_ERROR, "modprobe ib_umad");
	expect_with(is_ethernet, true, "link-layer", SEVERITY_ERROR, "LINK_TYPE");
	expect_with(open_error, EACCES, "permissions", SEVERITY_ERROR, "as root");
	expect_with(open_error, ENOENT, "permissions", SEVERITY_ERROR, "container");
	expect_with(issm_error, EACCES, "permissions", SEVERITY_WARNING, "issm");
	expect_with(issm_error, ENOENT, "permissions", SEVERITY_WARNING, "container");
	expect_with(state, PORT_DOWN, "link", SEVERITY_ERROR, "cable");
	expect_with(physical_state, PHYSICAL_DISABLED, "link", SEVERITY_ERROR, "enable");
	expect_with(is_manager, true, "issm", SEVERITY_WARNING, "fuser");
}

static void a_foreign_key_is_found_at_every_protection(void **state G_GNUC_UNUSED)
{
	for (unsigned protection = 0; protection < 4; protection++) {
		g_autoptr(lab_t) lab = lab_new(topology_two_level(2, 1, 2));
		g_auto(diagnosis_t) diagnosis = diagnosis_new();
		g_auto(findings_t) ignored = { 0 };
		uint8_t *info = fabric_port(lab->devices, topology_port(lab->devices, "node0003 mlx5_0", 1))->info;

		field_set(info, PI_M_KEY, 0x1122334455667788);
		field_set(info, PI_M_KEY_PROTECTION, protection);
		lab_restart(lab);
		lab_update(lab);
		const struct scope scope = { lab->spec, lab->seen,
					     identity_resolve(diagnosis.arena, lab->spec, lab->seen, lab->memory, 0,
							      &ignored) };

		diagnose_fabric(&diagnosis, &scope, &lab->keyring, false);
		expect_fault(&diagnosis, "m-key", SEVERITY_ERROR, "previous_m_key");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_fault_of_the_machine_has_its_remedy),
		cmocka_unit_test(a_foreign_key_is_found_at_every_protection),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

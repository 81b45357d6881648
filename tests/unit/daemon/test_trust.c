/* Which ports may run a manager, on a fabric whose tenants the spec may not know of. */
#include "policies/managers.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

#define TENANTS(full) \
	"partitions: [{name: red, pkey: 0x10, full: [/0005/, /0006/]}, {name: default, " full ", limited: [all]}]\n"
#define FULL "node0003 mlx5_0"
#define TENANT "node0005 mlx5_0"

static enum manager_permit permit(struct lab *lab, const char *yaml, const char *host, bool has_secret_key)
{
	g_autoptr(arena_t) arena = arena_new();
	g_auto(findings_t) ignored = { 0 };
	struct manager_rules rules;

	lab_declare(lab, yaml);
	const struct scope scope = { lab->spec, lab->devices,
				     identity_resolve(arena, lab->spec, lab->devices, lab->memory, 0, &ignored) };

	assert_true(managers_read_rules(&rules, arena, &scope, lab->devices->local_port, has_secret_key, NULL, NULL));
	return managers_permit(&rules, topology_port(lab->devices, host, 1));
}

static struct lab *lab_with(const char *yaml)
{
	struct lab *lab = lab_new(topology_two_level(3, 2, 2));

	lab_declare(lab, yaml);
	lab_apply(lab);
	return lab;
}

static void the_selectors_decide_and_not_the_tables(void **state)
{
	g_autoptr(lab_t) lab = lab_with("");

	assert_int_equal(permit(lab, "", TENANT, false), MANAGER_PERMITTED);
	assert_int_equal(permit(lab, TENANTS("full: [self, /0003/]"), FULL, false), MANAGER_PERMITTED);
	assert_int_equal(permit(lab, TENANTS("full: [self, /0003/]"), TENANT, false), MANAGER_LIMITED);
	assert_int_equal(permit(lab, TENANTS("full: [all], full_except: [/0005/]"), TENANT, false), MANAGER_LIMITED);
	assert_int_equal(permit(lab, TENANTS("full: [self]"), TENANT, true), MANAGER_PERMITTED);
}

static void a_list_outranks_membership_and_the_key(void **state)
{
	g_autoptr(lab_t) lab = lab_with("");
	const char *yaml = TENANTS("full: [self, /0003/]") "subnet: {manager: {allowed: [/0005/]}}";

	assert_int_equal(permit(lab, yaml, TENANT, false), MANAGER_PERMITTED);
	assert_int_equal(permit(lab, yaml, FULL, true), MANAGER_UNLISTED);
}

static void under_an_open_spec_the_switch_port_must_agree(void **state)
{
	g_autoptr(lab_t) lab = lab_with(TENANTS("full: [self, /0003/]"));

	assert_int_equal(permit(lab, "", FULL, false), MANAGER_PERMITTED);
	assert_int_equal(permit(lab, "", TENANT, false), MANAGER_LIMITED);
	fabric_port(lab->devices, topology_port(lab->devices, TENANT, 1))->pkeys[0] |= PKEY_FULL;
	assert_int_equal(permit(lab, "", TENANT, false), MANAGER_LIMITED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_selectors_decide_and_not_the_tables),
		cmocka_unit_test(a_list_outranks_membership_and_the_key),
		cmocka_unit_test(under_an_open_spec_the_switch_port_must_agree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

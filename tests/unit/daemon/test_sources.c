/* Which spec a daemon goes by: its file, an apply, or what it has stored. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/daemon/small_site.h"

static void a_bad_file_leaves_the_last_good_spec_in_force(void **state)
{
	static const char *const files[] = {
		"version: 1\npartitons: []\n",
		"version: 1\n" RED("2-3") "subnet: {manager: {key_file: absent}}\n",
		"version: 1\n" RED("2") "guardrails: {protected: [red]}\n",
		"version: 1\n" RED("2-3") "guardrails: {never: [{from: [/0002/], to: [/0003/]}]}\n",
	};
	g_autoptr(site_t) site = running_site(RED("2-3"));

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autoptr(GError) error = NULL;

		site_write(site, "fabric.yaml", files[i]);
		assert_null(daemon_reload(site->daemon, &(struct change_options){ 0 }, &error));
		assert_contains(error->message, i == 1 ? "cannot open the key file" : "fabric.yaml:");
		assert_int_equal(site_run(site, 3000) + restart(site), 0);
		assert_says(site, "the last good spec");
		site_expect_settled(site);
	}
	site_write(site, "fabric.yaml", files[2]);
	json_decref(daemon_reload(site->daemon, &(struct change_options){ .allow_disruption = true }, NULL));
	assert_false(is_red(site, "node0003 mlx5_0"));
	assert_says(site, IN_SYNC);
}

static void an_apply_stays_until_the_file_is_edited(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2-3"));
	g_autoptr(spec_t) first = spec_ref(site->lab->spec);
	const struct change_options options = { 0 };
	g_autoptr(GError) error = NULL;

	lab_declare(site->lab, RED("2-4"));
	json_decref(daemon_apply(site->daemon, site->lab->spec, &options, 1, first->digest, NULL));
	assert_true(is_red(site, "node0004 mlx5_0"));
	assert_null(daemon_apply(site->daemon, first, &options, 1, first->digest, &error));
	assert_contains(error->message, "revision 2");
	assert_int_equal(restart(site), 0);
	assert_says(site, "the next edit of");
	json_decref(daemon_reload(site->daemon, &options, NULL));
	assert_true(is_red(site, "node0004 mlx5_0"));
	site_declare(site, RED("2"));
	json_decref(daemon_reload(site->daemon, &options, NULL));
	assert_false(is_red(site, "node0004 mlx5_0"));
}

static void apply_declared(struct site *site)
{
	g_autoptr(daemon_view_t) view = daemon_view(site->daemon);
	json_auto_t *result = daemon_apply(site->daemon, site->lab->spec, &(struct change_options){ 0 },
					   view->state->revision, view->state->spec->digest, NULL);

	assert_non_null(result);
}

static void an_apply_outranks_earlier_edits_of_the_file(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2"));

	site_declare(site, RED("2-3"));
	apply_declared(site);
	assert_false(site_says(site, "the next edit of"));
	site_declare(site, RED("2-4"));
	lab_declare(site->lab, RED("2-5"));
	apply_declared(site);
	assert_int_equal(restart(site), 0);
	assert_true(is_red(site, "node0005 mlx5_0"));
}

static void a_damaged_state_directory_is_reported_and_survived(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2-3"));
	g_autofree char *memory = g_build_filename(site->state_dir, "memory", NULL);

	g_clear_pointer(&site->daemon, daemon_free);
	site_write(site, "state/sa", "torn");
	site_write(site, "state/revisions.db", "torn, and longer than a header would be");
	site_write(site, "state/spec.json", "{\"version\": 1, \"sp");
	site_declare(site, RED("2"));
	restart(site);
	/* The lost spec may have been an apply, so the file does not replace it unasked. */
	assert_says(site, "spec.json");
	assert_says(site, "revisions.db.damaged");
	assert_true(is_red(site, "node0003 mlx5_0"));
	assert_true(daemon_resume(site->daemon, &(struct change_options){ 0 }, NULL));
	site_expect_settled(site);

	assert_int_equal(unlink(memory) || symlink("/dev/full", memory), 0);
	unplug(site, port_of(site, "leaf02", 3));
	site_run(site, 1000);
	assert_says(site, "No space left");
	assert_false(carries_routes(site, port_of(site, "leaf02", 3)));
	assert_int_equal(unlink(memory), 0);
	site_run(site, 11000);
	assert_false(site_says(site, "No space left"));
}

static void with_all_state_torn_the_file_does_not_undo_an_apply(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2"));

	lab_declare(site->lab, RED("2-3"));
	apply_declared(site);
	g_clear_pointer(&site->daemon, daemon_free);
	site_write(site, "state/memory", "torn");
	site_write(site, "state/spec.json", "torn");
	site_write(site, "state/revisions.db", "torn, and longer than a header would be");
	restart(site);
	assert_says(site, "\"partitions_held\":true");
	assert_true(is_red(site, "node0003 mlx5_0"));
	site_declare(site, RED("2-3"));
	restart(site);
	assert_says(site, "\"partitions_held\":false");
}

static void an_apply_outlives_its_key_file(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2-3"));
	g_autofree char *keys = g_build_filename(site->directory, "keys", NULL);
	g_autofree char *yaml = g_strdup_printf(RED("2") "subnet: {manager: {key_file: '%s'}}", keys);

	site_write(site, "keys", "sa_key = 0x5a\n");
	lab_declare(site->lab, yaml);
	apply_declared(site);
	assert_int_equal(unlink(keys), 0);
	restart(site);
	assert_false(is_red(site, "node0003 mlx5_0"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bad_file_leaves_the_last_good_spec_in_force),
		cmocka_unit_test(an_apply_stays_until_the_file_is_edited),
		cmocka_unit_test(an_apply_outranks_earlier_edits_of_the_file),
		cmocka_unit_test(a_damaged_state_directory_is_reported_and_survived),
		cmocka_unit_test(with_all_state_torn_the_file_does_not_undo_an_apply),
		cmocka_unit_test(an_apply_outlives_its_key_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

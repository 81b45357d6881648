/*
 * What ten times the tenants and hosts costs in partitions and guardrails: the least processor time of five runs.
 *
 *   bench-guardrails
 *
 * Each tenant has ten hosts, a group that is a pattern, an exclusive partition, a `never` by pattern, a `never` by
 * name and an `always`.
 */
#include <stdio.h>
#include <time.h>

#include "policies/guardrails/guardrails.h"
#include "policies/partitions.h"
#include "schema/spec/load.h"
#include "tests/support/topologies.h"

enum { RUNS = 5, HOSTS_PER_POD = 1024 };
enum step { VALIDATE, PARTITIONS, GUARDRAILS, STEPS };

static char *tenants_file(unsigned hosts)
{
	GString *text = g_string_new(NULL);
	unsigned tenants = hosts / 10 - 1;

	g_string_printf(text, "version: 1\ntopology: {hosts: ['node[0001-%04u] mlx5_0']}\ngroups:\n", hosts);
	for (unsigned t = 1; t <= tenants; t++)
		g_string_append_printf(text, "- {name: t%u, members: ['/^node%03u\\d /']}\n", t, t);
	g_string_append(text, "partitions:\n");
	for (unsigned t = 1; t <= tenants; t++)
		g_string_append_printf(text, "- {name: t%u, pkey: %u, exclusive: true, full: [group:t%u]}\n", t, t, t);
	g_string_append(text, "guardrails:\n  never:\n");
	for (unsigned t = 1; t <= tenants; t++)
		g_string_append_printf(text,
				       "  - {from: group:t%u, to: group:t%u}\n"
				       "  - {from: 'node%03u[0-9] mlx5_0', to: 'node0002 mlx5_0'}\n",
				       t, t % tenants + 1, t);
	g_string_append(text, "  always:\n");
	for (unsigned t = 1; t <= tenants; t++)
		g_string_append_printf(text, "  - {from: group:t%u, to: [group:t%u, self]}\n", t, t);
	return g_string_free(text, FALSE);
}

static void keep_least(double *least, clock_t start)
{
	*least = MIN(*least, (double)(clock() - start) * 1e3 / CLOCKS_PER_SEC);
}

static void run(const struct fabric *fabric, const char *text, double least[STEPS])
{
	g_autoptr(arena_t) arena = arena_new();
	g_auto(diags_t) diags = { 0 };
	g_auto(findings_t) findings = { 0 };
	g_autoptr(GError) error = NULL;
	clock_t start = clock();
	g_autoptr(spec_t) spec = spec_load_text("fabric.yaml", text, &diags);

	if (!spec || !guardrails_check_spec(spec, &diags))
		g_error("%s", vec_last(&diags.list)->message);
	keep_least(&least[VALIDATE], start);
	const struct scope scope = { spec, fabric, identity_resolve(arena, spec, fabric, NULL, 0, NULL) };

	start = clock();
	const uint16_t **pkeys = partitions_compute(arena, &scope, fabric->local_port, &findings, &error);

	keep_least(&least[PARTITIONS], start);
	start = clock();
	if (!pkeys || !guardrails_check(&scope, pkeys, NULL, &findings, &error))
		g_error("%s", error->message);
	keep_least(&least[GUARDRAILS], start);
	if (findings.list.count)
		g_error("%s", findings.list.items->message);
}

int main(void)
{
	static const char *const steps[] = { "load and validate", "P_Key tables", "guardrails on them" };
	static const unsigned pods[] = { 4, 40 };
	double least[2][STEPS];

	for (unsigned size = 0; size < 2; size++) {
		g_autoptr(fabric_t) fabric = topology_three_level(pods[size], 32);
		g_autofree char *text = tenants_file(pods[size] * HOSTS_PER_POD);

		for (unsigned step = 0; step < STEPS; step++)
			least[size][step] = G_MAXDOUBLE;
		for (unsigned i = 0; i < RUNS; i++)
			run(fabric, text, least[size]);
	}
	printf("%-20s %6u hosts %6u hosts  ratio\n", "", pods[0] * HOSTS_PER_POD, pods[1] * HOSTS_PER_POD);
	for (unsigned step = 0; step < STEPS; step++)
		printf("%-20s %9.1f ms %9.1f ms %6.1f\n", steps[step], least[0][step], least[1][step],
		       least[1][step] / least[0][step]);
	return 0;
}

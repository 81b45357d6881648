/*
 * Cold fabrics for tests, as a complete discovery would give them: links in Init, no LIDs, empty tables, paths found.
 * Hosts are "node0001 mlx5_0", one adapter each; the first is the local port. Links are 4x EDR. GUIDs are scrambled.
 */
#pragma once

#include "schema/fabric/routes.h"

#define FACTORY_DESCRIPTION "MT4123 ConnectX6 Mellanox Technologies"

/* By hand. A switch has an enhanced port 0; a host has one port. Call topology_finish() last. */
uint32_t topology_add_switch(struct fabric *fabric, const char *description, unsigned ports);
uint32_t topology_add_host(struct fabric *fabric, const char *description);
/* Cables the lowest free port of each node, and returns the port on `a`. */
uint32_t topology_cable(struct fabric *fabric, uint32_t a, uint32_t b);
void topology_finish(struct fabric *fabric);

/* Switches are "leaf01" and "spine01"; in three levels "leaf01-01", "spine01-01" and "core01-01". */
struct fabric *topology_two_level(unsigned leaves, unsigned spines, unsigned hosts_per_leaf);
/* A pod is k leaves of k hosts, and k spines. */
struct fabric *topology_three_level(unsigned pods, unsigned k);
struct fabric *topology_torus(unsigned x, unsigned y, unsigned z, unsigned hosts_per_switch);
struct fabric *topology_dragonfly(unsigned switches_per_group, unsigned global_links, unsigned hosts_per_switch);
/* Connected. */
struct fabric *topology_random(GRand *rand, unsigned switches, unsigned degree, unsigned hosts_per_switch);

/* The node with this description; it must exist. */
uint32_t topology_node(const struct fabric *fabric, const char *description);
/* Its port of that number. */
uint32_t topology_port(const struct fabric *fabric, const char *description, unsigned number);
/* A port on a random cable between switches; there must be one. */
uint32_t topology_random_isl(const struct fabric *fabric, GRand *rand);

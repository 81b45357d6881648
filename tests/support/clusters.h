/* Jobs that are scattered as on a cluster that has been busy for months, and what forwarding tables give them. */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/fabric/routes.h"
#include "schema/state/jobs.h"

enum { ADAPTERS_PER_SERVER = 8 };

/* Renames the hosts of a fabric from topologies.h in their order, as "gpu0001 mlx5_0" to "gpu0001 mlx5_7" and so on. */
void cluster_name_servers(struct fabric *fabric);
/* Deals this share of the servers that have the most adapters out to jobs of 4 to 32, called "job1" and so on. */
struct jobs *cluster_deal_jobs(const struct fabric *fabric, GRand *rand, double fill);

/* With all the jobs running. A bandwidth is that of a job's slowest flow, as a mean over the adapters. */
struct job_figures {
	double ring, backward_ring;
	double tree;       /* each server sends to its parent in a binary tree */
	unsigned max_load; /* the most pairs on a link, when each job's hosts all send to each other */
};

/* It shares no code with the product. `each`, unless NULL, gets each job's `ring`. */
struct job_figures cluster_judge(const struct fabric *fabric, const struct lid_map *lids, const struct routes *routes,
				 const struct jobs *jobs, double *each);

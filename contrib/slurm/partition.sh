# shellcheck shell=bash
# What the prolog and the epilog share. /etc/fabctl/slurm.conf may set these:
delegation=slurm            # empty for no partitions
routes=yes                  # no: do not tell fabctl of the jobs
managers=()                 # the managers' hosts, to reach by ssh; none for this one
fabctl=(sudo -n fabctl)     # how to run it there, as the daemon's user
patience=30                 # seconds to keep trying, as through a failover
routes_patience=5           # seconds to wait for a job's routes

PATH=${PATH:-/usr/local/bin:/usr/bin:/bin}
settings=${FABCTL_SLURM_CONF:-/etc/fabctl/slurm.conf}
# shellcheck source=/dev/null
[[ ! -e $settings ]] || . "$settings"

on_any_manager() {
	local manager
	((${#managers[@]})) || {
		"$@"
		return
	}
	for manager in "${managers[@]}"; do
		ssh -o BatchMode=yes -o ConnectTimeout=5 -- "$manager" "${*@Q}" && return
	done
	return 1
}

report() {
	echo "$1" >&2
	logger -t fabctl-slurm -- "job $SLURM_JOB_ID: $1" || true
}

# job_routes start|end ARGUMENT...: tried once, since a job runs without its routes too. A command that is slow is left
# to itself, since `timeout` may not signal sudo.
job_routes() {
	local failure status=0
	[[ $routes != no ]] || return 0
	read -r -d '' -t "$routes_patience" failure < <(
		exec 2>/dev/null
		output=$(on_any_manager "${fabctl[@]}" job "$@" 2>&1) || echo "$output"
	) || status=$?
	((status <= 128)) || failure="no answer to \`fabctl job $1\` in $routes_patience s; going on without it"
	[[ -z $failure ]] || report "$failure"
}

# job_partition add|remove ARGUMENT...: the job has its nodes to itself, so nothing else is disrupted.
job_partition() {
	local verb=$1 deadline=$((SECONDS + patience)) output
	[[ $delegation ]] || return 0
	shift
	until output=$(on_any_manager "${fabctl[@]}" partition "$verb" auto --name "job-${SLURM_JOB_ID:?}" \
		--as "$delegation" --allow-disruption "$@" 2>&1); do
		if ((SECONDS >= deadline)); then
			report "$output"
			return 1
		fi
		sleep 1
	done
}

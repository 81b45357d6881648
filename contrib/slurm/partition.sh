# shellcheck shell=bash
# What the prolog and the epilog share. /etc/fabctl/slurm.conf may set these:
delegation=slurm            # empty for no partitions
routes=yes                  # no: do not tell fabctl of the jobs
managers=()                 # the managers' hosts, to reach by ssh; none for this one
fabctl=(sudo -n fabctl)     # how to run it there, as the daemon's user
patience=30                 # seconds to keep trying, as through a failover
routes_patience=5           # seconds to wait for each manager's answer about a job's routes
partition_patience=10       # the same, about its partition

PATH=${PATH:-/usr/local/bin:/usr/bin:/bin}
settings=${FABCTL_SLURM_CONF:-/etc/fabctl/slurm.conf}
# shellcheck source=/dev/null
[[ ! -e $settings ]] || . "$settings"

# within SECONDS WHAT COMMAND...: prints why the command has failed, if it has. One that is slow is left to itself,
# since `timeout` may not signal sudo.
within() {
	local limit=$1 what=$2 failure status=0
	shift 2
	read -r -d '' -t "$limit" failure < <(
		exec </dev/null 2>/dev/null
		output=$("$@" 2>&1) || echo "${output:-$what has failed}"
	) || status=$?
	((status <= 128)) || failure="no answer to $what in $limit s"
	[[ -z $failure ]] || { echo "$failure" && false; }
}

# on_any_manager SECONDS ARGUMENT...: runs fabctl on one manager after another, until it succeeds.
on_any_manager() {
	local limit=$1 what="\`fabctl $2 $3\`" command=("${fabctl[@]}" "${@:2}") manager
	((${#managers[@]})) || {
		within "$limit" "$what" "${command[@]}"
		return
	}
	for manager in "${managers[@]}"; do
		within "$limit" "$what on $manager" ssh -o BatchMode=yes -o ConnectTimeout=5 -- "$manager" "${command[*]@Q}" &&
			return
	done
	return 1
}

# Slurm joins host lists by commas, as in "gpu[01-04,07],cpu1". Prints each on a line.
host_lists() {
	grep -oE '([^],[]|\[[^]]*\])+' <<<"$SLURM_JOB_NODELIST"
}

report() {
	echo "$1" >&2
	logger -t fabctl-slurm -- "job $SLURM_JOB_ID: $1" || true
}

# job_routes start|end ARGUMENT...: tried once, since a job runs without its routes too.
job_routes() {
	local output
	[[ $routes != no ]] || return 0
	output=$(on_any_manager "$routes_patience" job "$@") || report "$output"
}

# job_partition add|remove ARGUMENT...: the job has its nodes to itself, so nothing else is disrupted.
job_partition() {
	local verb=$1 deadline=$((SECONDS + patience)) output
	[[ $delegation ]] || return 0
	shift
	until output=$(on_any_manager "$partition_patience" partition "$verb" auto --name "job-${SLURM_JOB_ID:?}" \
		--as "$delegation" --allow-disruption "$@"); do
		if ((SECONDS >= deadline)); then
			report "$output"
			return 1
		fi
		sleep 1
	done
}

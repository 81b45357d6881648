# shellcheck shell=dash disable=SC2034
# What every script in the guest can use, beside the manager_* functions of /manager.sh.

# The port GUIDs of softib0, where the manager runs, and of softib1.
GUID0=0x0200000000000111
GUID1=0x0200000000000121
TENANT_PKEY=0x0010
MANAGER_LOG=/tmp/manager.log
PATIENCE=40

# Some builds of busybox prefer their own ip, which knows neither namespaces nor IPoIB.
ip() {
	/usr/bin/ip "$@"
}

now() {
	local seconds rest
	IFS=. read -r seconds rest </proc/uptime
	echo "$seconds"
}

# wait_for COMMAND...: repeats it until it succeeds, for at most PATIENCE seconds. Shows its last output.
wait_for() {
	local deadline=$(($(now) + PATIENCE)) output
	until output=$("$@" 2>&1); do
		if [ "$(now)" -ge "$deadline" ]; then
			echo "$output"
			echo "gave up after $PATIENCE s on: $*"
			return 1
		fi
		sleep 0.2
	done
	[ -z "$output" ] || echo "$output"
}

# prints PATTERN COMMAND...: whether it succeeds with a line that matches. Shows that line, or else everything.
prints() {
	local pattern="$1" output
	shift
	output=$("$@" 2>&1) && echo "$output" | grep -E -e "$pattern" && return
	echo "$output"
	return 1
}

# sma_count sets|refused_sets
sma_count() {
	cat "/sys/module/softib/parameters/$1"
}

ports_are_active() {
	prints ACTIVE cat /sys/class/infiniband/softib0/ports/1/state &&
		prints ACTIVE cat /sys/class/infiniband/softib1/ports/1/state
}

# Asks from the far adapter, so that the answer crosses the link.
manager_is_master() {
	prints "sm guid $(printf %#x $GUID0),.*SMINFO_MASTER" sminfo -C softib1 -P 1
}

sa_answers() {
	saquery -C softib1 -P 1 -c >/dev/null
}

manager_has_exited() {
	! grep -qs '^State:.[^Z]' "/proc/$manager_pid/status"
}

manager_has_settled() {
	manager_has_exited || { manager_is_master && ports_are_active && sa_answers; }
}

manager_start() {
	manager_exec >>$MANAGER_LOG 2>&1 &
	manager_pid=$!
	wait_for manager_has_settled || return
	if manager_has_exited; then
		echo "the manager exited:"
		tail -n 20 $MANAGER_LOG
		return 1
	fi
}

manager_reload() {
	kill -HUP "$manager_pid"
}

# Fails unless the manager leaves with status 0.
manager_stop() {
	kill -TERM "$manager_pid" && wait_for manager_has_exited && wait "$manager_pid"
}

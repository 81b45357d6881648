# shellcheck shell=dash disable=SC2317,SC2154
# A subnet manager's life as two Linux hosts see it. test_kernel.py reads what each step reports.
#
# Host n is the network namespace hostn, with adapter softibn. Its interfaces are "fabric", on the
# default partition, and "tenant".

FABRIC_NET=10.0.0
TENANT_NET=10.0.16
GROUPS_PER_HOST=16

# step FUNCTION: runs it and reports the result after its output.
step() {
	local result=passed
	"$1" || result=failed
	echo
	echo "@@ $1 $result at $(now) s"
	[ $result = passed ]
}

finish() {
	echo "The manager's log:"
	tail -n 200 "$MANAGER_LOG"
	exit "$1"
}

on_both_hosts() {
	"$@" 0 && "$@" 1
}

create_host() {
	ip netns add "host$1" &&
		ip link add link "ib$1" name tenant type ipoib pkey "$TENANT_PKEY" &&
		ip link set tenant netns "host$1" &&
		ip link set "ib$1" netns "host$1" name fabric &&
		ip -n "host$1" address add "$FABRIC_NET.$(($1 + 1))/24" dev fabric &&
		ip -n "host$1" address add "$TENANT_NET.$(($1 + 1))/24" dev tenant &&
		set_interfaces up "$1"
}

# set_interfaces up|down HOST
set_interfaces() {
	ip -n "host$2" link set fabric "$1" && ip -n "host$2" link set tenant "$1"
}

# has_carrier INTERFACE HOST
has_carrier() {
	prints LOWER_UP ip -n "host$2" link show "$1"
}

# pings NET: a full-sized packet and its echo. ARP has to run first, so the broadcast group is tested too.
pings() {
	ip -n host0 neighbour flush all && ip netns exec host0 ping -q -c 1 -W 1 -s 2016 "$1.2"
}

far_port_lacks_tenant_key() {
	local table
	table=$(smpquery -C softib1 -P 1 -D pkeys 0) || return
	echo "$table"
	! echo "$table" | grep -q "0x[08]${TENANT_PKEY#0x0}"
}

join_groups() {
	local group
	for group in $(seq "$GROUPS_PER_HOST"); do
		echo "address add 239.0.$(($1 + 1)).$group/32 dev fabric autojoin"
	done | ip -n "host$1" -batch -
}

# sa_lists COUNT PATTERN SAQUERY-ARGUMENT...: whether exactly that many distinct lines match.
sa_lists() {
	local wanted="$1" pattern="$2" table found
	shift 2
	table=$(saquery -C softib1 -P 1 "$@") || return
	found=$(echo "$table" | grep -E "$pattern" | sort -u | wc -l)
	echo "saquery $*: $found of $wanted"
	[ "$found" -eq "$wanted" ] && return
	echo "$table"
	return 1
}

sa_lists_joined_groups() {
	sa_lists $((2 * GROUPS_PER_HOST)) 'MGID\.+ff12:401b:ffff::f00:[12]..$' -g
}

# The steps.

apply_activates_ports() {
	manager_configure "$GUID0" "$GUID1" && manager_apply && ports_are_active && [ "$(sma_count sets)" -gt 0 ]
}

second_apply_sends_nothing() {
	local before sent
	before=$(sma_count sets)
	manager_apply || return
	sent=$(($(sma_count sets) - before))
	echo "the adapters received $sent Sets"
	[ "$sent" -eq 0 ]
}

# The interfaces come up with no SA to answer them, as on hosts that boot before the manager.
hosts_start() {
	on_both_hosts create_host
}

daemon_becomes_master() {
	manager_start
}

default_partition_gains_carrier() {
	on_both_hosts wait_for has_carrier fabric
}

default_partition_pings() {
	wait_for pings "$FABRIC_NET"
}

tenant_gains_carrier() {
	on_both_hosts wait_for has_carrier tenant
}

tenant_pings() {
	wait_for pings "$TENANT_NET"
}

# An RMPP segment holds 200 bytes of records: two NodeRecords take two segments, and the groups at least nine.
saquery_lists_all_nodes() {
	sa_lists 2 'NodeDescription\.+host[01] softib[01]$' NodeRecord
}

saquery_lists_all_groups() {
	on_both_hosts join_groups && wait_for sa_lists_joined_groups
}

removing_member_stops_tenant_ping() {
	wait_for pings "$TENANT_NET" && manager_configure "$GUID0" && manager_reload &&
		wait_for far_port_lacks_tenant_key && ! pings "$TENANT_NET"
}

default_partition_outlives_removal() {
	wait_for pings "$FABRIC_NET"
}

restoring_member_restores_tenant_ping() {
	manager_configure "$GUID0" "$GUID1" && manager_reload && wait_for pings "$TENANT_NET"
}

daemon_stops_cleanly() {
	manager_stop
}

daemon_becomes_master_again() {
	manager_start
}

groups_return_after_restart() {
	wait_for sa_lists_joined_groups
}

both_partitions_ping_after_restart() {
	wait_for pings "$FABRIC_NET" && wait_for pings "$TENANT_NET"
}

# Hosts may still be using what the old daemon told them. Going down makes them forget their groups and paths.
new_joins_and_paths_work_after_restart() {
	on_both_hosts set_interfaces down && on_both_hosts set_interfaces up &&
		wait_for pings "$FABRIC_NET" && wait_for pings "$TENANT_NET"
}

# What a successor faces: it knows nothing of the groups, and must have the hosts register again.
groups_are_rebuilt_without_state() {
	kill -KILL "$manager_pid" && wait_for manager_has_exited && rm -rf /tmp/state && manager_start &&
		wait_for sa_lists_joined_groups && both_partitions_ping_after_restart
}

no_set_was_refused() {
	dmesg | grep -E 'softib[01]: (invalid|refused)'
	[ "$(sma_count refused_sets)" -eq 0 ]
}

kernel_did_not_warn() {
	local taint_warn=512
	[ $(($(cat /proc/sys/kernel/tainted) & taint_warn)) -eq 0 ]
}

touch "$MANAGER_LOG"
step apply_activates_ports
step second_apply_sends_nothing
step hosts_start || finish 1
step daemon_becomes_master || finish 1
step default_partition_gains_carrier || finish 1
step default_partition_pings || finish 1
step tenant_gains_carrier
step tenant_pings
step saquery_lists_all_nodes
step saquery_lists_all_groups
step removing_member_stops_tenant_ping
step default_partition_outlives_removal
step restoring_member_restores_tenant_ping
step daemon_stops_cleanly
step daemon_becomes_master_again || finish 1
step groups_return_after_restart
step both_partitions_ping_after_restart
step new_joins_and_paths_work_after_restart
step groups_are_rebuilt_without_state
step no_set_was_refused
step kernel_did_not_warn
finish 0

# shellcheck shell=dash
# Runs osmtest's flows and prints the result of each. Arguments choose flows by name.
# It knows only the default SA key, which counts on the manager's own port, so it runs there.

FLOW_SECONDS=300
failures=0

# flow NAME OSMTEST-ARGUMENT...
flow() {
	local name="$1" log="/tmp/osmtest-$1.log"
	shift
	# The flows that follow read the inventory.
	case " inventory ${chosen:-$name} " in
	*" $name "*) ;;
	*) return ;;
	esac

	if timeout -s KILL $FLOW_SECONDS osmtest -g "$GUID0" -i /tmp/inventory "$@" >"$log" 2>&1 &&
		grep -q 'OSMTEST: TEST .* PASS' "$log"; then
		echo "$name: passed"
	else
		echo "$name: failed"
		tail -n 12 "$log" | sed 's/^/    /'
		failures=$((failures + 1))
	fi
}

chosen=$*
manager_configure "$GUID0" "$GUID1"
if ! manager_start >/tmp/start.log; then
	cat /tmp/start.log "$MANAGER_LOG"
	exit 1
fi

flow inventory -f c
flow validate -f v
flow services -f s
flow events -f e
flow multicast -f m
flow multicast-long -f m -M3
flow qos -f q
flow all -f a
flow stress-small -f f -s1
flow stress-large -f f -s2
flow stress-paths -f f -s3
flow stress-get-path -f f -s4
[ $failures -eq 0 ]

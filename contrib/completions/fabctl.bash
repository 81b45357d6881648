# shellcheck shell=bash disable=SC2207
# Bash completion for fabctl. Commands, options and their values are read from --help, so they match the program.

_fabctl() {
	local program=$1 current=$2 previous=$3 commands command help word value words='' arguments=0 i
	COMPREPLY=()
	commands=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\)  *.*/\1/p')
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ -z ${command-} && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
			command=$word
		elif [[ ${command-} && $word != [-=]* && ${COMP_WORDS[i - 1]} != [-=]* ]]; then
			((++arguments))
		fi
	done
	if [[ -z ${command-} ]]; then
		COMPREPLY=($(compgen -W "$commands --help --version" -- "$current"))
		return 0
	fi

	# Readline splits --option=value at the equals sign.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $current != = ]] || current=
	help=$(LC_ALL=C "$program" "$command" --help 2>/dev/null)
	if [[ $previous =~ ^-[a-zA-Z0-9-]+$ ]]; then
		value=$(sed -nE -e "s/^  $previous, --[a-z0-9-]+=([^ ]+).*/\1/p" -e "s/^  (-., )?$previous=([^ ]+).*/\2/p" <<<"$help")
	fi

	case ${value-} in
	'')
		if [[ $current == -* ]]; then
			words=$(sed -nE 's/^  (-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")
		elif ((!arguments)); then
			words=$(sed -n 's/^  fabctl [a-z-]* \[OPTION[^]]*\]//p' <<<"$help" | grep -owE '[a-z][a-z-]+')
		fi
		[[ $words ]] || compopt -o default 2>/dev/null
		;;
	*'|'*) words=${value//|/ } ;;
	'NODE[:PORT]') [[ $command != plan ]] || words=any ;;
	DEVICE) words=$(ls /sys/class/infiniband 2>/dev/null) ;;
	DIR) compopt -o dirnames 2>/dev/null ;;
	FILE* | PLAN)
		compopt -o default 2>/dev/null
		[[ $previous != --sim || $current != dec* ]] || words=declared
		;;
	esac
	COMPREPLY=($(compgen -W "$words" -- "$current"))
	return 0
}

complete -F _fabctl fabctl

# Completion of phasectl for bash.
# shellcheck shell=bash

# An option that takes a value ends in "=".
_phasectl_options() {
	case $1 in
	attach | run)
		echo --budget= --marker= --no-markers --apply= --param= --total= --events= --code= \
			--memory= --no-bpf
		;;&
	run | analyze) echo --output= --quiet ;;&
	run) echo --record= ;;&
	analyze) echo --accesses --all-samples --param= --total= ;;
	attach) echo --container ;;
	watch) echo --type= ;;
	top) echo --once --expand ;;
	wait) echo --stalled --for= --iterations= --loop --timeout= ;;
	explain) echo --top= --all --rank= --pid= --loop= --loops ;;
	report) echo --html= --loop= ;;
	diff) echo --threshold= --loop= ;;
	export) echo --format= --loop= ;;
	eta) echo --total= --done= --deadline= --loop= --like= ;;
	model) echo --predict= --next --machine= --measured-on= --use= --mixed --extrap= \
		--network= --latency= --shape= ;;
	calibrate) echo --timeout= --output= --network ;;
	skeleton) echo --output= --measured-on= ;;
	offload) echo --machine= --device= --train --threads= --timeout= --tree ;;
	tune) echo --param= --per= --trials= --timeout= --verbose ;;
	'') echo --socket= --version ;;
	esac
	[[ $1 == export || $1 == skeleton ]] || echo --json
	echo --help
}

_phasectl_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_phasectl_files() {
	compopt -o filenames 2>/dev/null
	_phasectl_offer -f
}

_phasectl_pids() {
	local paths=(/proc/[0-9]*)
	_phasectl_offer -W "${paths[*]##*/}"
}

_phasectl() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' i
	local commands='attach detach run analyze doctor list status watch top wait explain report diff
		history stacks memory export eta model calibrate skeleton offload tune'
	COMPREPLY=()

	# Bash splits --format=csv into three words.
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $current == = ]] && current=''

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- && ($command == run || $command == tune) ]]; then
			if ((i + 1 == COMP_CWORD)); then _phasectl_offer -c; else _phasectl_files; fi
			return
		fi
		[[ -z $command && " $commands " == *[[:space:]]"${COMP_WORDS[i]}"[[:space:]]* ]] &&
			command=${COMP_WORDS[i]}
	done

	local options
	options=$(_phasectl_options "$command")
	case $previous in
	--format | -f) _phasectl_offer -W 'trace csv folded events prometheus' ;;
	--apply) _phasectl_offer -W 'prefetch hugepages demote prefetch,hugepages' ;;
	--code) _phasectl_offer -W 'auto branch cycles clock' ;;
	--memory) _phasectl_offer -W 'auto pebs ibs decode none' ;;
	--output | -o | --record | --html | --extrap | --network | --machine | --measured-on | --socket)
		[[ $command == calibrate && $previous == --network ]] || _phasectl_files ;;
	*)
		[[ $previous == --* && $options == *"$previous="* ]] && return
		case $current:$command in
		-*) _phasectl_offer -W "${options//=/}" ;;
		*:) _phasectl_offer -W "$commands" ;;
		*:attach | *:detach | *:status | *:watch) _phasectl_pids ;;
		*:run | *:tune) _phasectl_offer -W "-- ${options//=/}" ;;
		*:list | *:history | *:doctor | *:calibrate) ;;
		[0-9]*) _phasectl_pids ;&
		*) _phasectl_files ;;
		esac
		;;
	esac
}

complete -F _phasectl phasectl

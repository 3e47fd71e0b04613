# Completion for evlog's tools. The options come from --help, so they are never out of date.

_evlog_choices() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_evlog() {
    local tool=${1/#\~/$HOME} word=$2 previous=$3 line section='' i
    local option='^ +((-.), )?(--[a-z-]+)( ([^ ]+))?'
    local -A arguments=()
    local -A values=([KIND]='@KIND@' [LEVEL]='@LEVEL@' [KEY]='@KEY@' [WHEN]='@WHEN@' [WHAT]='@WHAT@'
        [GROUPS]='@GROUPS@' [KEYS]='@KEYS@' [FIELD]='@FIELD@')

    COMPREPLY=()
    while IFS= read -r line; do
        if [[ $line != ' '* ]]; then
            section=$line
        elif [[ $section == Formats: && $line =~ ^\ \ ([a-z]+) ]]; then
            values[FORMAT]+=" ${BASH_REMATCH[1]}"
        elif [[ $line =~ $option && $line != '       '* ]]; then
            arguments[${BASH_REMATCH[3]}]=${BASH_REMATCH[5]}
            [[ -z ${BASH_REMATCH[2]} ]] || arguments[${BASH_REMATCH[2]}]=${BASH_REMATCH[5]}
        fi
    done < <("$tool" --help 2>/dev/null)

    if [[ $tool == *evlog-record ]]; then
        for ((i = 1; i < COMP_CWORD; i++)); do
            [[ ${COMP_WORDS[i]} == -- ]] || continue
            # bash-completion has this function; without it, file names are offered.
            ! declare -F _command_offset >/dev/null || _command_offset $((i + 1))
            return
        done
    fi

    # The command follows the trace.
    if [[ $tool == *evlog-ctl && $word != -* && $COMP_CWORD -gt 1 ]]; then
        if [[ $previous == log-level ]]; then
            _evlog_choices '@LEVEL@' "$word"
            return
        elif [[ $COMP_CWORD == 2 && $previous != -* ]]; then
            _evlog_choices '@COMMAND@' "$word"
            return
        fi
    fi

    # Bash splits --format=json into three words.
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    case ${arguments[${previous:-none}]-} in
    FILE) ;;
    '') [[ $word != -* ]] || _evlog_choices "${!arguments[*]}" "$word" ;;
    *)
        compopt +o default 2>/dev/null
        _evlog_choices "${values[${arguments[$previous]}]-}" "$word"
        ;;
    esac
}

complete -o default -F _evlog evlog-dump evlog-summary evlog-view evlog-convert evlog-record evlog-ctl

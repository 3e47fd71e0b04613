#compdef evlog-dump evlog-summary evlog-view evlog-convert evlog-record evlog-ctl
# The options come from --help, so they are never out of date.

local help="$(_call_program options ${~words[1]} --help 2>/dev/null)"
local -a specs match mbegin mend
local -A values=(KIND '@KIND@' LEVEL '@LEVEL@' KEY '@KEY@' WHEN '@WHEN@' WHAT '@WHAT@'
    GROUPS '@GROUPS@' KEYS '@KEYS@' FIELD '@FIELD@')
local line about value MATCH MBEGIN MEND

values[FORMAT]=$(print -r -- $help | sed -n '/^Formats:/,/^$/s/^  \([a-z][a-z]*\).*/\1/p' | xargs)
for line in ${(f)help}; do
    [[ $line =~ '^(  (-.), |      )(--[a-z-]+)( ([^ ]+))? *(.*)' ]] || continue
    about="[${match[6]//(#m)[][:\\]/\\$MATCH}]"
    case $match[5] in
    '') value= ;;
    FILE) value=':file:_files' ;;
    *) value=":$match[5]:(${values[$match[5]]})" ;;
    esac
    specs+=("*$match[3]${value:+=}$about$value")
    [[ -z $match[2] ]] || specs+=("$match[2]${value:++}$about$value")
done

if [[ $service == evlog-record ]]; then
    _arguments -S $specs '(-)*::command:_normal'
elif [[ $service == evlog-ctl ]]; then
    [[ $words[CURRENT-1] == log-level ]] && value='@LEVEL@' || value=
    _arguments -S $specs '1:trace:_files' '2:command:(@COMMAND@)' "*:argument:($value)"
else
    _arguments -S $specs '*:trace:_files'
fi

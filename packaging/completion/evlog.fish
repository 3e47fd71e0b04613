# Completion for the evlog tool that this file is named after. The options come from --help, so
# they are never out of date.

set -l tool (string replace .fish '' (status basename))
command -q $tool; or exit
set -l help ($tool --help)
set -l values_KIND @KIND@
set -l values_LEVEL @LEVEL@
set -l values_KEY @KEY@
set -l values_KEYS @KEYS@
set -l values_FIELD @FIELD@
set -l values_WHEN @WHEN@
set -l values_WHAT @WHAT@
set -l values_GROUPS @GROUPS@
set -l values_FORMAT (printf '%s\n' $help | sed -n '/^Formats:/,/^$/s/^  \([a-z][a-z]*\).*/\1/p')

for line in $help
    string match -qr '^  (-(?<letter>.), |    )--(?<name>[a-z-]+) ?(?<value>\S*) *(?<about>.*)' \
        -- $line; or continue
    set -l flags -c $tool -l $name -d $about
    test -z "$letter"; or set -a flags -s $letter
    set -l values values_(string escape --style=var -- $value)
    switch $value
        case ''
        case FILE
            set -a flags -r
        case '*'
            set -a flags -xa "$$values"
    end
    complete $flags
end

if test $tool = evlog-record
    complete -c $tool -n 'contains -- -- (commandline -opc)' \
        -xa '(__fish_complete_subcommand -o --output --only --without --options)'
end

if test $tool = evlog-ctl
    complete -c $tool -n 'test (count (commandline -opc | string match -v -- "-*")) = 2' \
        -xa '@COMMAND@'
    complete -c $tool -n 'contains -- log-level (commandline -opc)' -xa '@LEVEL@'
end

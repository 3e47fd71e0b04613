"""Asks each shell for completions, and holds them against the installed tools."""

import os
import pty
import re
import subprocess
import unittest

from evlog_test import TIMEOUT, Exact
from user import StagedTest, needs, run

BASH = r"""
source "$1"
read -ra COMP_WORDS <<<"${2//=/ = }"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
function=$(complete -p "${COMP_WORDS[0]}" | sed 's/.*-F \([^ ]*\).*/\1/')
"$function" "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""

# Zsh completes only in its line editor. This one completes $LINE as it starts, notes each match
# and leaves.
ZSHRC = r"""
fpath=($FUNCTIONS $fpath)
autoload compinit && compinit -uD
compadd() {
    local -a matches
    if [[ ${@[1,(i)(-|--)]} != *-(O|A|D)\ * ]]; then
        builtin compadd -O matches "$@"
        print -rl -- $matches >>$ZDOTDIR/matches
    fi
    builtin compadd "$@"
}
zle-line-init() {
    LBUFFER=$LINE
    zle complete-word
    BUFFER=exit
    zle accept-line
}
zle -N zle-line-init
"""

# Options that take one of a few words.
CHOICES = {
    "dump": ["--format", "--kind"],
    "summary": ["--format", "--sort", "--color"],
    "view": [],
    "ctl": [],
    "convert": ["--format", "--weight"],
    "record": ["--only"],
}


class ShellTests:
    def installed(self):
        return [name for name in CHOICES if (self.tools / f"evlog-{name}").exists()]

    def path(self):
        return f"{self.tools}:{os.environ['PATH']}"

    def test_offers_the_options_of_the_help(self):
        for name in self.installed():
            with self.subTest(name):
                options = re.findall(r"(?m)^  (?:-., |    )(--[a-z-]+)",
                                     self.tool(name, "--help").stdout)
                self.assertIn("--help", options)
                self.assertEqual(self.complete(f"evlog-{name} --"), set(options))

    def test_offers_the_words_that_a_tool_takes(self):
        trace = Exact()
        trace.thread("main").begin(100, "parse").end(350, "parse")
        self.write(trace)
        rest = {"convert": ["--format", "folded", self.trace], "record": ["-o", "r.evl", "true"]}
        for name in self.installed():
            for option in CHOICES[name]:
                with self.subTest(f"{name} {option}"):
                    words = self.complete(f"evlog-{name} {option} ")
                    for word in words:
                        self.tool(name, option, word, *rest.get(name, [self.trace]), binary=True)
                    refusal = self.tool(name, option, "?", self.trace, status=2).stderr
                    listed = re.search(r"[\w-]+(, [\w-]+)+ (and|or) [\w-]+", refusal)[0]
                    self.assertLessEqual(set(re.split(", | and | or ", listed)), words)

    def test_offers_the_commands_of_evlog_ctl(self):
        listed = self.tool("ctl", "--help").stdout.split("Commands:")[1].split("Options:")[0]
        self.assertEqual(self.complete("evlog-ctl trace.evl "),
                         set(re.findall(r"(?m)^  ([a-z-]+)", listed)))
        self.assertEqual(self.complete("evlog-ctl trace.evl log-level "),
                         {"debug", "info", "warn", "error"})

    def test_completes_a_word_after_an_equals_sign(self):
        words = self.complete("evlog-dump --format=js")
        self.assertEqual([word.split("=")[-1] for word in words], ["jsonl"])


@needs("bash")
class BashTest(ShellTests, StagedTest):
    def complete(self, line):
        script = self.data / "bash-completion/completions" / line.split()[0]
        return set(run("bash", "-c", BASH, "bash", script, line, PATH=self.path()).split())


@needs("fish")
class FishTest(ShellTests, StagedTest):
    def complete(self, line):
        listing = run("fish", "--no-config", "-c",
                      "set fish_complete_path $argv[1]; complete -C $argv[2]",
                      self.data / "fish/vendor_completions.d", line,
                      PATH=self.path(), HOME=self.new_folder())
        return {match.split("\t")[0] for match in listing.splitlines()}


@needs("zsh")
class ZshTest(ShellTests, StagedTest):
    def complete(self, line):
        home = self.new_folder()
        (home / ".zshrc").write_text(ZSHRC)
        variables = {"PATH": self.path(), "ZDOTDIR": home, "TERM": "vt100", "LINE": line,
                     "FUNCTIONS": self.data / "zsh/site-functions"}
        ours, terminal = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, terminal)
        subprocess.run(["zsh", "-d", "-i"], env=variables, cwd=home, start_new_session=True,
                       stdin=terminal, stdout=terminal, stderr=terminal, timeout=TIMEOUT)
        return set((home / "matches").read_text().split())


if __name__ == "__main__":
    unittest.main()

"""Every function of Lua as a phase, beside uftrace."""
import shutil
import subprocess

from measure import heading, printed, row, skip, timed

SORT_AND_REWRITE = """
local words, seed = {}, 1
for i = 1, 30000 do
    seed = seed * 48271 % 2147483647
    words[i] = string.format("%x item %d", seed, i)
end
table.sort(words, function(a, b) return a < b end)
for i, word in ipairs(words) do
    words[i] = word:gsub("%d+", function(digits) return #digits end):upper()
end
print(#table.concat(words, " "))
"""

# What is beside the interpreter in Lua's sources.
OTHER_SOURCES = {"luac.c", "onelua.c", "ltests.c"}


def build_lua(bench, name, flags, libraries=()):
    """Compiles apart from linking, since -pg would otherwise start gprof's timer too."""
    sources = bench.lua / "src" if (bench.lua / "src").is_dir() else bench.lua
    folder = bench.folder / name
    folder.mkdir()
    subprocess.run(["gcc", "-O2", "-DLUA_USE_POSIX", *flags, "-c",
                    *(path for path in sorted(sources.glob("*.c"))
                      if path.name not in OTHER_SOURCES)], cwd=folder, check=True)
    subprocess.run(["gcc", *sorted(folder.glob("*.o")), *libraries, "-lm", "-o", folder / "lua"],
                   check=True)
    return folder / "lua"


def measure(bench):
    heading("every function of Lua", "added CPU", "MB", "report")
    if not bench.lua or not shutil.which("uftrace"):
        skip("functions", "since it needs --lua and uftrace")
        return
    script, data = bench.folder / "sort.lua", bench.folder / "uftrace.data"
    library = bench.build / "tools" / "functions"
    script.write_text(SORT_AND_REWRITE)
    plain, profiled = build_lua(bench, "plain", []), build_lua(bench, "profiled", ["-pg"])
    hooked = build_lua(bench, "hooked", ["-pg", "-mfentry", "-minstrument-return=call"],
                       [f"-L{library}", f"-Wl,-rpath,{library}", "-levlog-functions"])

    def run_each():
        bench.trace.unlink(missing_ok=True)
        shutil.rmtree(data, ignore_errors=True)
        alone = timed(plain, script)["cpu"]
        # Neither records the calls of libraries.
        return {
            "our cpu": timed("env", f"EVLOG={bench.trace}", hooked, script)["cpu"] - alone,
            "our size": bench.trace.stat().st_size,
            "our report": timed(bench.tool("summary"), bench.trace)["wall"],
            "their cpu": timed("uftrace", "record", "--no-libcall", "--no-event", "-d", data,
                               profiled, script)["cpu"] - alone,
            "their size": sum(path.stat().st_size for path in data.iterdir()),
            "their report": timed("uftrace", "report", "-d", data)["wall"],
        }

    figures = bench.medians(run_each, in_c=())
    summary = printed(bench.tool("summary"), "--format", "json", bench.trace)
    if summary["dropped"]:
        raise SystemExit(f"functions: {summary['dropped']} events were dropped")
    for name, whose in [("evlog", "our"), ("uftrace", "their")]:
        row(f"{name}, times in seconds", figures[f"{whose} cpu"] / 1e9,
            figures[f"{whose} size"] / 1e6, figures[f"{whose} report"] / 1e9)

    def share(key):
        return figures[f"our {key}"] / figures[f"their {key}"]

    heading(f"{summary['events']:,} entries and exits", "evlog", "must", "aim")
    bench.target("functions: added CPU over uftrace's", share("cpu"), 0.25, 0.14, digits=3)
    bench.target("functions: uftrace's file over ours", 1 / share("size"), 50, 100, at_least=True)
    bench.target("functions: uftrace's report time over ours", 1 / share("report"), 15, 30,
                 at_least=True)
    row("added CPU an event, C", figures["our cpu"] / summary["events"] / figures["c"])

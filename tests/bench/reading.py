"""What an event costs the tools."""
import subprocess

from measure import heading, peak_memory, row, timed


def readers(bench):
    summary, dump = bench.tool("summary"), bench.tool("dump")

    def read(events, *command):
        figures = bench.medians(lambda: timed(*command, bench.trace), in_c=("wall", "cpu"))
        return figures | {"each": figures["wall"] / events}

    heading("reading", "evlog", "must", "aim")
    text = read(bench.evlog("messages")["events"], dump)
    bench.target("evlog-dump: a message, C", text["each"], 4.5, 2)
    small = read(bench.evlog("phases")["events"], summary)
    bench.target("evlog-summary: an event of phases, C", small["each"], 0.9, 0.3)
    for workload in ["nested", "mixed"]:
        row(f"evlog-summary: an event of {workload}, C",
            read(bench.evlog(workload)["events"], summary)["each"])
    row("evlog-dump: cores in use", text["cpu"] / text["wall"])
    row("evlog-summary: cores in use", small["cpu"] / small["wall"])

    bench.trace.unlink()
    subprocess.run([bench.program("requests"), "5000000", bench.trace], check=True)
    plain = read(1, summary)["wall"]
    for options in ["--by", "op"], ["--name", "request", "--by", "op"]:
        bench.target(f"summary {' '.join(options)}, times plain",
                     read(1, summary, *options)["wall"] / plain, 2)
    bench.target("summary --by a million keys, MiB",
                 peak_memory(summary, "--by", "key", "--value", "bytes", bench.trace) / 2**20, 256)

    events = bench.evlog("phases", events=200_000_000)["events"]
    large = read(events, summary)
    window = read(events, dump, "--from", "1s", "--to", "1001ms")
    bench.target("summary time, 200M events over 20M", large["wall"] / small["wall"], 12)
    bench.target("summary memory at 200M events, MiB",
                 peak_memory(summary, bench.trace) / 2**20, 64)
    bench.target("dump of 1 ms, % of that summary", 100 * window["wall"] / large["wall"], 5)

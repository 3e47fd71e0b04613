tracers = {'evlog': evlog_dep, 'fwrite': []}
lttng = dependency('lttng-ust', version: '>=2.13', required: false)
if lttng.found()
  tracers += {'lttng': lttng}
endif

foreach name, tracer : tracers
  executable('throughput-' + name, 'throughput.c', 'workloads.c',
    c_args: '-DTRACER="with_@0@.h"'.format(name),
    dependencies: [tracer, threads],
  )
endforeach

executable('latency', 'latency.c', dependencies: evlog_dep)
executable('server', 'server.c', dependencies: evlog_dep)
executable('requests', 'requests.c', dependencies: evlog_dep)

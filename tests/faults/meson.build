subject_sources = files('subject.c', 'lanes.c', 'seams.c', 'threads.c', 'habits.c')
seams = ['-Wl,--wrap=evlog_output_write,--wrap=syscall',
  '-Wl,--wrap=evlog_system_thread_id',
  '-Wl,--wrap=sched_getaffinity,--wrap=pthread_create,--wrap=madvise']
if get_option('b_sanitize').contains('thread')
  subject_sources += files('faulting_atomics.c')
  seams += '-Wl,--wrap=evlog_bus_guard_watch'
  foreach call : ['32_load', '32_store', '64_load', '64_store']
    seams += '-Wl,--wrap=__tsan_atomic' + call
  endforeach
endif

fault_programs = [
  executable('audit', 'audit.c', dependencies: evlog_reader_dep),
  executable('subject', subject_sources, 'hazards.c', 'rights.c',
    dependencies: writing_dep,
    link_args: seams,
    export_dynamic: true,
  ),
  executable('subject-with-false-clocks', subject_sources, 'false_clocks.c', writer_sources,
    collector_sources,
    include_directories: [include_directories('false_counter'), private_include],
    link_with: [parts['unwind'], shared_parts],
    dependencies: [zstd, threads],
    link_args: [seams, '-Wl,--wrap=clock_gettime,--wrap=evlog_system_has_counter'],
  ),
]
foreach name : ['one', 'two']
  fault_programs += shared_module('plug-in-' + name, 'plug_in.c',
    c_args: '-DNAME="@0@"'.format(name),
    include_directories: public_include,
  )
endforeach

foreach name : ['clocks', 'deaths', 'files', 'footprint', 'forks', 'host', 'live', 'live_damage',
    'load', 'losses', 'recorder', 'rotated_crash']
  test('faults-' + name, python,
    args: files('test_@0@.py'.format(name)),
    env: tool_test_env,
    depends: [fault_programs, tools, libevlog],
    suite: 'faults',
    timeout: 600,
  )
endforeach

foreach name : ['copies', 'leftovers', 'meddling', 'rights']
  test('faults-' + name, python,
    args: files('test_@0@.py'.format(name)),
    env: tool_test_env,
    depends: [fault_programs, tools, libevlog, libevlog_static],
    suite: 'faults',
    timeout: 600,
  )
endforeach

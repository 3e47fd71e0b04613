# The tests make traces with the builder too.
builder_sources = files('builder.c', 'frame_list.c')

convert_sources = builder_sources + files(
  'chrome.c',
  'evl.c',
  'folded.c',
  'main.c',
  'otlp.c',
  'otlp_json.c',
  'perfetto.c',
  'pprof.c',
  'protobuf.c',
  'tracks.c',
)

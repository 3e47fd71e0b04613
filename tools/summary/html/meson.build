# The page is put together here, at configure time. fs.read() makes a change to a part reconfigure.
fs = import('fs')

# In the order in which they run.
page_scripts = [
  'format.js', 'dom.js', 'theme.js', 'trace.js', 'view.js', 'server.js', 'layout.js', 'columns.js',
  'lanes.js', 'plots.js', 'stalls.js', 'ruler.js', 'timeline.js', 'notice.js', 'details.js',
  'selection.js', 'tasks.js', 'search.js', 'matches.js', 'controls.js', 'links.js', 'table.js',
  'flame.js', 'heap.js', 'range.js', 'drawer.js', 'header.js', 'address.js', 'main.js',
]

hex_values = {'a': 10, 'b': 11, 'c': 12, 'd': 13, 'e': 14, 'f': 15}
foreach value : range(10)
  hex_values += {value.to_string(): value}
endforeach
base64_digits = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'

page_text = fs.read('page/page.html')
foreach tag, parts_of_tag : {'style': ['page.css'], 'script': page_scripts}
  elements = []
  hashes = []
  foreach part : parts_of_tag
    elements += '<' + tag + '>' + fs.read('page' / part) + '</' + tag + '>'

    # The page's policy admits a part by its hash in base 64: two digits for each three of hex.
    hex = fs.hash('page' / part, 'sha256') + '00'
    hash = ''
    foreach i : range(0, 66, 3)
      bits = hex_values[hex[i]] * 256 + hex_values[hex[i + 1]] * 16 + hex_values[hex[i + 2]]
      hash += base64_digits[bits / 64] + base64_digits[bits % 64]
    endforeach
    hashes += '\'sha256-' + hash.substring(0, 43) + '=\''
  endforeach
  page_text = page_text.replace('{' + tag + ' hashes}', ' '.join(hashes))
  page_text = page_text.replace('{' + tag + ' elements}', '\n'.join(elements))
endforeach

# As C strings, in which two question marks could start a trigraph.
page_text = page_text.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?')
page_parts = page_text.replace('\n', '\\n"\n"').replace('{connect}', '{data}').split('{data}')

html_sources = files('html.c', 'note.c', 'tables_json.c', 'timeline_json.c') + [
  configure_file(input: 'template.c.in', output: 'template.c',
    configuration: {'START': page_parts[0], 'BEFORE': page_parts[1], 'AFTER': page_parts[2]}),
]

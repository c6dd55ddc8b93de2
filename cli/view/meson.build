cli_sources += files(
  'board.c',
  'brief.c',
  'counts.c',
  'csv.c',
  'document.c',
  'events.c',
  'feed.c',
  'folded.c',
  'load.c',
  'nest.c',
  'page.c',
  'past.c',
  'prometheus.c',
  'screen.c',
  'source.c',
  'summary.c',
  'threads.c',
  'trace.c',
)

# Plugins say things in the same words.
wording = declare_dependency(
  link_with: static_library(
    'wording',
    'diagnosis.c',
    'text.c',
    'words.c',
    include_directories: '..',
    dependencies: layer['insight'],
  ),
  include_directories: '..',
  dependencies: layer['insight'],
)
cli_dependencies += [wording, dependency('ncursesw')]

# Each file of the page becomes a string macro, such as PAGE_REPORT_CSS.
page_parts = configuration_data()
foreach part : [
  'report.html', 'report.css', 'parts.js', 'timeline.js', 'flame.js', 'fold.js', 'report.js',
]
  text = import('fs').read('page' / part)
  text = text.replace('\\', '\\\\').replace('?', '\\?').replace('\n', '\\n')
  page_parts.set_quoted('PAGE_' + part.underscorify().to_upper(), text)
endforeach
cli_sources += configure_file(output: 'page-parts.h', configuration: page_parts)

install_data(
  'completions/phasectl.bash',
  rename: 'phasectl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('completions/_phasectl', install_dir: get_option('datadir') / 'zsh/vendor-completions')

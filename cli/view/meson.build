cli_sources += files(
  'board.c',
  'brief.c',
  'csv.c',
  'diagnosis.c',
  'document.c',
  'feed.c',
  'folded.c',
  'load.c',
  'nest.c',
  'page.c',
  'prometheus.c',
  'screen.c',
  'summary.c',
  'text.c',
  'threads.c',
  'trace.c',
  'words.c',
)
cli_dependencies += dependency('ncursesw')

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

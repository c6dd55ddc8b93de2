cli_sources += files('plan.c')

skeleton_parts = configuration_data()
foreach name, path : {'TEMPLATE': 'template.c', 'KERNELS': '../machine/kernels.h'}
  text = import('fs').read(path).replace('/* SPDX-License-Identifier: MIT */\n#pragma once\n\n', '')
  text = text.replace('\\', '\\\\').replace('?', '\\?').replace('\n', '\\n')
  skeleton_parts.set_quoted('SKELETON_' + name, text)
endforeach
cli_sources += configure_file(output: 'skeleton-parts.h', configuration: skeleton_parts)

subdir('llvm')
subdir('slurm')

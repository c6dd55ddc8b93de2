subdir('onnx')
subdir('llvm')
subdir('slurm')

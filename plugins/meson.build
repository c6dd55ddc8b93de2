subdir('opencl')
subdir('onnx')
subdir('llvm')
subdir('slurm')

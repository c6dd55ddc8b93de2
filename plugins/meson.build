subdir('opencl')
subdir('onnx')
subdir('slurm')

subdir('onnx')
subdir('slurm')

"""Safe, fast strided copies between host and GPU memory on AMD ROCm and CUDA."""

"""The GPU. ROCm and CUDA builds of torch both appear as `torch.cuda`."""

"""Launches under PyTorch's autograd and compiler. Only these modules import PyTorch."""

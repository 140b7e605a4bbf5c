"""The binding for torch.fx graphs of ATen ops."""

"""Times dslc on the objects of xDSL and of torch.fx, beside their own rewriters."""

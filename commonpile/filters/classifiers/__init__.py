"""The models behind the filters, prepared once and run by compiled kernels."""

"""The same numbers, sooner: batch-norm folding, CUDA graphs, and the choice of hardware."""

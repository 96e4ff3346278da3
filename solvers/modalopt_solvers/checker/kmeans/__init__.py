"""The claim of k-means, with one module for each kind of step in its proof."""

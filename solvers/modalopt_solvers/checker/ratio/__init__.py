"""The claim of a ratio problem, with one module for each kind of leaf in its proof."""

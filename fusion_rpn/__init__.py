"""The detector of the thesis: a Fusion RPN, and a boosted forest on its features."""

"""What the labels of bands and levels mean. Headers of wide tables and cells of long ones are read alike."""

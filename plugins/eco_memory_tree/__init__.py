name = "eco-memory-tree"

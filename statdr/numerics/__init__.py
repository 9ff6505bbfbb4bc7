"""Arrays in, arrays out: row blocks, moments, decompositions and regression paths."""

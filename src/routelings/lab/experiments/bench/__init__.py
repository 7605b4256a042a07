"""Compare a router's variants on the same tickets."""

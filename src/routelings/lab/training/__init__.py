"""Train a classifier from labelled cases. Front ends may import only `options`, `report` and `suspects`."""

"""What surrounds a filter: lags, scaling, late labels, intervals and running metrics."""

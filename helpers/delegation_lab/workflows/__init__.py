"""Building, sweeping, running and studying a model, and the cache behind them."""

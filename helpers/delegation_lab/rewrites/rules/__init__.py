"""One small module for each kind of layer. A new one is found with no edit elsewhere."""

"""What a model is fed: images, calibration samples and labels."""

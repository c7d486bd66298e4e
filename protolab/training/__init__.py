"""Episodes, augmentation, the training loop and evaluation."""

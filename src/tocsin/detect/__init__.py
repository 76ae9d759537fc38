"""Training, scanning, calibration, evaluation and the model file. Nothing here names a kind or a member."""

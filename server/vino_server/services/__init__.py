"""Teaching, preparing and detecting, round the one worker that runs the model."""

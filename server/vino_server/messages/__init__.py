"""What a request may say, and how a refusal is worded."""

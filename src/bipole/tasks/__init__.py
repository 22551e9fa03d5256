"""What a user calls: open the input, pick the model, run it and write the result."""

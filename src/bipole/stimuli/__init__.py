"""Drawing only: what the models are shown."""

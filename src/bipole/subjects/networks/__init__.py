"""Other people's networks: load them, list their layers and tap their activations."""

"""The two papers' figures: a paradigm run on our circuit and its lesions, or a recording."""

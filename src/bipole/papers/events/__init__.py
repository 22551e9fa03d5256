"""Experiments on event cameras and spiking circuits."""

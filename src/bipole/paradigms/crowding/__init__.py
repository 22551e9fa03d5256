"""Doerig, Bornet, Choung & Herzog (2020): crowding in networks and in people."""

"""Layers and apps that live outside the project: starting, building and recognising them."""

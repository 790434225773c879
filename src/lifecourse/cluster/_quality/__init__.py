"""Cluster quality indices and agreement between typologies."""
